/**
 * Places nodes by simulated forces: links pull, nodes repel, and labels keep clear of each other.
 * The same graph always gets the same picture, and nodes that have a place stay near it.
 */

/** The room that a node needs with its label. Forces work in these units. */
export const CELL = { width: 122, height: 78 };

const STEPS = 220;
const GOLDEN_ANGLE = Math.PI * (3 - Math.sqrt(5));
const LINK_LENGTH = 1.5;
const REPULSION = 0.3;
const GRAVITY = 0.012;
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

/** Moves two bodies apart by `distance` each, or together if it is negative. */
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
  const degrees = Map.groupBy(
    links.flatMap(({ source, target }) => [source, target]),
    String,
  );
  const springs = links.map(({ source, target }) => {
    const lesser = Math.min(degrees.get(source).length, degrees.get(target).length);
    return {
      a: byId.get(source),
      b: byId.get(target),
      rest: LINK_LENGTH + 0.5 * Math.log(lesser),
      stiffness: 0.3 / Math.sqrt(lesser),
    };
  });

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
