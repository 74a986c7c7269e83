/**
 * Places nodes by simulated forces: links pull, nodes repel, and labels keep clear of each other.
 * The same graph always gets the same picture, and nodes that have a place stay near it.
 */

/** The room that a node needs with its label. Forces work in these units. */
export const CELL = { width: 124, height: 72 };

const STEPS = 220;
const GOLDEN_ANGLE = Math.PI * (3 - Math.sqrt(5));
const LINK_LENGTH = 1.35;
const STIFFNESS = 0.3;
const REPULSION = 0.22;
const GRAVITY = 0.03;
const MOBILITY_OF_PLACED = 0.35;

/** A new node starts on a spiral round a neighbour that has a place, or round the centre. */
function seed(nodes, links, placed) {
  const bodies = new Map();
  for (const { id } of nodes.filter((node) => placed.has(node.id))) {
    const { x, y } = placed.get(id);
    bodies.set(id, { x: x / CELL.width, y: y / CELL.height, mobility: MOBILITY_OF_PLACED });
  }
  nodes
    .filter(({ id }) => !placed.has(id))
    .forEach(({ id }, index) => {
      const anchor = links
        .filter(({ source, target }) => source === id || target === id)
        .map(({ source, target }) => bodies.get(source === id ? target : source))
        .find(Boolean) ?? { x: 0, y: 0 };
      const [angle, radius] = [index * GOLDEN_ANGLE, 0.4 * Math.sqrt(index + 0.5)];
      const outward = placed.size ? 1.6 : 1;
      bodies.set(id, {
        x: anchor.x * outward + radius * Math.cos(angle),
        y: anchor.y * outward + radius * Math.sin(angle),
        mobility: 1,
      });
    });
  return bodies;
}

/** One for each pair of linked nodes. Those between two hubs are longer and softer. */
function springsOf(links, bodies) {
  const neighbours = new Map([...bodies.keys()].map((id) => [id, new Set()]));
  for (const { source, target } of links) {
    neighbours.get(source).add(target);
    neighbours.get(target).add(source);
  }
  const spring = (one, other) => {
    const degree = Math.min(neighbours.get(one).size, neighbours.get(other).size);
    const [a, b] = [bodies.get(one), bodies.get(other)];
    return {
      a,
      b,
      rest: LINK_LENGTH + Math.log(degree) / 2,
      stiffness: STIFFNESS / Math.sqrt(degree),
    };
  };
  return [...neighbours].flatMap(([id, others]) =>
    [...others].filter((other) => id < other).map((other) => spring(id, other)),
  );
}

/** Moves two bodies apart by what `distanceAt` gives, or together if that is negative. */
function part(a, b, distanceAt) {
  const [dx, dy] = [b.x - a.x || 1e-3, b.y - a.y];
  const length = Math.sqrt(dx * dx + dy * dy);
  const move = distanceAt(length, dx, dy) / length;
  a.x -= dx * move * a.mobility;
  a.y -= dy * move * a.mobility;
  b.x += dx * move * b.mobility;
  b.y += dy * move * b.mobility;
}

/** Gives each node's `{ x, y }` by its id. `placed` has those of the last call. */
export function layOut(nodes, links, placed) {
  const byId = seed(nodes, links, placed);
  const bodies = [...byId.values()];
  const springs = springsOf(links, byId);

  for (let step = 0; step < STEPS; step++) {
    const heat = (1 - step / STEPS) ** 2;
    for (const { a, b, rest, stiffness } of springs) {
      part(a, b, (length) => (rest - length) * stiffness * heat);
    }
    const push = (length, dx, dy) => {
      const overlap = Math.max(0, 1 - Math.max(Math.abs(dx), Math.abs(dy)));
      return overlap / 2 + (heat * REPULSION) / (1 + length * length);
    };
    bodies.forEach((body, index) => {
      for (let other = 0; other < index; other++) part(body, bodies[other], push);
      body.x *= 1 - GRAVITY * heat;
      body.y *= 1 - GRAVITY * heat;
    });
  }
  return new Map(
    [...byId].map(([id, { x, y }]) => [id, { x: x * CELL.width, y: y * CELL.height }]),
  );
}
