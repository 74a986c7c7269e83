/** Pans and zooms an SVG. The camera looks at a point, which it keeps in the middle. */

import { set } from "../core/dom.js";
import { CELL } from "./layout.js";

const ZOOM = { least: 0.1, most: 3, mostWhenFitting: 1.15, leastForLabels: 0.45 };
const DRAG_PIXELS = 4;

const clamp = (value, least, most) => Math.min(most, Math.max(least, value));

export class Camera {
  #view = { x: 0, y: 0, zoom: 1 };
  #canvas;
  #scene;
  #fitted = [];

  /** `scene` is the group within `canvas` that holds the picture. */
  constructor(canvas, scene) {
    this.#canvas = canvas;
    this.#scene = scene;
    new ResizeObserver(() => this.fit(this.#fitted)).observe(canvas);
    canvas.addEventListener("wheel", (event) => this.#wheel(event), { passive: false });
    canvas.addEventListener("pointerdown", (event) => this.#drag(event));
  }

  fit(points) {
    this.#fitted = points;
    if (!points.length) return;
    const extent = (axis) => {
      const values = points.map((point) => point[axis]);
      const [least, most] = [Math.min(...values), Math.max(...values)];
      return { middle: (least + most) / 2, size: most - least };
    };
    const [x, y] = [extent("x"), extent("y")];
    const zoom = Math.min(
      ZOOM.mostWhenFitting,
      this.#canvas.clientWidth / (x.size + 1.3 * CELL.width),
      this.#canvas.clientHeight / (y.size + 1.3 * CELL.height),
    );
    this.#look({ x: x.middle, y: y.middle + CELL.height / 6, zoom });
  }

  /** By pixels of the screen. */
  pan(right, down) {
    const { x, y, zoom } = this.#view;
    this.#look({ x: x + right / zoom, y: y + down / zoom, zoom });
  }

  /** The point that is `right` and `down` pixels from the middle stays where it is. */
  zoom(factor, right = 0, down = 0) {
    this.pan(right, down);
    this.#look({ ...this.#view, zoom: this.#view.zoom * factor });
    this.pan(-right, -down);
  }

  /** Pans no further than it takes to show the point. */
  reveal(point) {
    const { x, y, zoom } = this.#view;
    const reachX = this.#canvas.clientWidth / 2 / zoom - 0.6 * CELL.width;
    const reachY = this.#canvas.clientHeight / 2 / zoom - 0.4 * CELL.height;
    this.#look({
      x: clamp(x, point.x - reachX, point.x + reachX),
      y: clamp(y, point.y - reachY, point.y + reachY),
      zoom,
    });
  }

  #look({ x, y, zoom: wanted }) {
    const zoom = clamp(wanted, ZOOM.least, ZOOM.most);
    const middle = `${this.#canvas.clientWidth / 2} ${this.#canvas.clientHeight / 2}`;
    this.#view = { x, y, zoom };
    set(this.#scene, { transform: `translate(${middle}) scale(${zoom}) translate(${-x} ${-y})` });
    this.#canvas.classList.toggle("distant", zoom < ZOOM.leastForLabels);
  }

  /** The wheel scrolls the page as usual, until the user has entered the graph or pinches. */
  #wheel(event) {
    if (!event.ctrlKey && !this.#canvas.matches(":focus-within")) return;
    event.preventDefault();
    const { left, top, width, height } = this.#canvas.getBoundingClientRect();
    const factor = Math.exp(-clamp(event.deltaY, -30, 30) / 200);
    this.zoom(factor, event.clientX - left - width / 2, event.clientY - top - height / 2);
  }

  /** Capturing the pointer keeps the end of a drag from counting as a click on a node. */
  #drag(last) {
    if (last.button !== 0) return;
    const drag = new AbortController();
    const move = (event) => {
      const [right, down] = [last.clientX - event.clientX, last.clientY - event.clientY];
      const isDragging = this.#canvas.hasPointerCapture(event.pointerId);
      if (!isDragging && Math.hypot(right, down) < DRAG_PIXELS) return;
      this.#canvas.setPointerCapture(event.pointerId);
      this.pan(right, down);
      last = event;
    };
    addEventListener("pointermove", move, { signal: drag.signal });
    for (const end of ["pointerup", "pointercancel"]) {
      addEventListener(end, () => drag.abort(), { signal: drag.signal });
    }
  }
}
