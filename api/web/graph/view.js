/**
 * An interactive drawing of nodes and links. The graph is one tab stop, within which the arrow
 * keys go from node to node.
 *
 * A node has an `id`, `label`, `description`, `shape` and `grade`, and may have `more`, the number
 * of its neighbours that are not drawn. A link has a `source`, `target`, `type` and `description`.
 */

import { fill, html, prefersStillness, set, svg, uniqueId } from "../core/dom.js";
import { iconButton } from "../ui/buttons.js";
import { Camera } from "./camera.js";
import { layOut } from "./layout.js";
import { legend, linkMark, nodeMark } from "./marks.js";

export const MOST_NODES = 300;

const MOVE_MS = 350;
const PAN_PIXELS = 80;
const ZOOM_STEP = 1.3;
const DIRECTIONS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

const KEYS = "Arrow keys move, Enter opens, Shift and arrows pan, + and − zoom, 0 fits.";

export class GraphView {
  #linkLayer = svg("g", { "aria-hidden": true });
  #nodeLayer = svg("g");
  #legend = html("div");
  #marks = new Map();
  #places = new Map();
  #links = [];
  #selected;
  #frame;
  #canvas;
  #camera;
  #handlers;

  /** `onSelect` and `onOpen` get a node's id. A click does both. */
  constructor(label, handlers) {
    const help = html("p.keys", { id: uniqueId() }, KEYS);
    const scene = svg("g", this.#linkLayer, this.#nodeLayer);
    this.#handlers = handlers;
    this.#canvas = svg(
      "svg.canvas",
      {
        role: "application",
        tabindex: -1,
        "aria-label": label,
        "aria-describedby": help.id,
        onkeydown: (event) => this.#press(event),
      },
      scene,
    );
    this.#camera = new Camera(this.#canvas, scene);
    const controls = html(
      "div.zoom",
      iconButton("plus", "Zoom in", () => this.#camera.zoom(ZOOM_STEP)),
      iconButton("minus", "Zoom out", () => this.#camera.zoom(1 / ZOOM_STEP)),
      iconButton("fit", "Fit to the window", () => this.#fit()),
    );
    this.element = html("div.graph", html("div.stage", this.#canvas, controls, help), this.#legend);
  }

  /** Nodes that were there before keep their places. If ids are `highlighted`, the others fade. */
  show(nodes, links, highlighted = []) {
    const before = this.#places;
    const hasChanged = nodes.length !== before.size || nodes.some(({ id }) => !before.has(id));
    if (hasChanged) this.#places = layOut(nodes, links, before);
    this.#links = links;
    for (const [id, mark] of this.#marks) {
      if (this.#places.has(id)) continue;
      this.#marks.delete(id);
      mark.remove();
    }
    for (const node of nodes) {
      const mark = fill(this.#markOf(node.id), nodeMark(node));
      const more = node.more ? `, ${node.more} more counterparties` : "";
      mark.ariaLabel = `${node.label}: ${node.description}${more}`;
      mark.classList.toggle("highlighted", highlighted.includes(node.id));
    }
    this.#canvas.classList.toggle("highlighting", highlighted.length > 0);
    fill(this.#legend, legend(nodes, links));
    this.select(this.#marks.has(this.#selected) ? this.#selected : nodes[0].id);
    this.#moveFrom(before);
    if (hasChanged) this.#fit();
  }

  select(id) {
    this.#selected = id;
    for (const [own, mark] of this.#marks) {
      set(mark, { tabindex: own === id ? 0 : -1, "aria-current": own === id });
    }
    this.#handlers.onSelect?.(id);
  }

  #markOf(id) {
    if (!this.#marks.has(id)) {
      const onclick = () => {
        this.select(id);
        this.#handlers.onOpen?.(id);
      };
      this.#marks.set(id, this.#nodeLayer.appendChild(svg("g.node", { role: "button", onclick })));
    }
    return this.#marks.get(id);
  }

  #fit() {
    this.#camera.fit([...this.#places.values()]);
  }

  /** Nodes glide to their places, and new ones come out of the selected one. */
  #moveFrom(before) {
    const began = performance.now();
    const isInstant = prefersStillness() || !before.size || before === this.#places;
    const step = () => {
      const left = isInstant ? 0 : Math.max(0, 1 - (performance.now() - began) / MOVE_MS) ** 3;
      const between = ([id, to]) => {
        const from = before.get(id) ?? before.get(this.#selected) ?? to;
        return [id, { x: to.x + (from.x - to.x) * left, y: to.y + (from.y - to.y) * left }];
      };
      this.#draw(new Map([...this.#places].map(between)));
      if (left) this.#frame = requestAnimationFrame(step);
    };
    cancelAnimationFrame(this.#frame);
    step();
  }

  #draw(places) {
    for (const [id, { x, y }] of places) {
      set(this.#marks.get(id), { transform: `translate(${x} ${y})` });
    }
    const pairs = Map.groupBy(this.#links, ({ source, target, type }) =>
      JSON.stringify([type === "route", ...[source, target].sort()]),
    );
    const parallel = (links) =>
      links.map((link, index) => {
        const lane = (2 * index + 1 - links.length) * (link.source < link.target ? 1 : -1);
        return linkMark(link, places.get(link.source), places.get(link.target), lane);
      });
    fill(this.#linkLayer, [...pairs.values()].map(parallel));
  }

  #press(event) {
    const direction = DIRECTIONS[event.key];
    const open = () => this.#handlers.onOpen?.(this.#selected);
    const zoomIn = () => this.#camera.zoom(ZOOM_STEP);
    const move = () =>
      event.shiftKey
        ? this.#camera.pan(...direction.map((step) => step * PAN_PIXELS))
        : this.#goTo(this.#nearest(direction));
    const action = direction
      ? move
      : {
          Enter: open,
          " ": open,
          PageDown: () => this.#goTo(this.#inOrder(1)),
          PageUp: () => this.#goTo(this.#inOrder(-1)),
          Home: () => this.#goTo([...this.#marks.keys()][0]),
          "+": zoomIn,
          "=": zoomIn,
          "-": () => this.#camera.zoom(1 / ZOOM_STEP),
          0: () => this.#fit(),
        }[event.key];
    if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    action();
  }

  #goTo(id) {
    this.select(id);
    this.#camera.reveal(this.#places.get(id));
    this.#marks.get(id).focus({ preventScroll: true });
  }

  #inOrder(step) {
    const ids = [...this.#marks.keys()];
    return ids.at((ids.indexOf(this.#selected) + step) % ids.length);
  }

  /** The closest node that way, where straying to the side counts double. */
  #nearest([right, down]) {
    const from = this.#places.get(this.#selected);
    let best = { id: this.#selected, cost: Infinity };
    for (const [id, { x, y }] of this.#places) {
      const ahead = (x - from.x) * right + (y - from.y) * down;
      const cost = ahead + 2 * Math.abs((x - from.x) * down + (y - from.y) * right);
      if (ahead > 1 && cost < best.cost) best = { id, cost };
    }
    return best.id;
  }
}
