/** How nodes and links look. Shapes and dashes say what colour alone would not. */

import { html, svg } from "../core/dom.js";
import * as format from "../core/format.js";
import { session } from "../core/session.js";
import { DEFAULTED, gradeInUse, gradeInWords, isStanding, pdInUse, riskClass } from "../ui/risk.js";

const RADIUS = 15;
const LINE_LENGTH = 18;
const BEND = 14;
const DASHED_TYPES = ["supplies", "lends_to", "owns", "guarantees"];

const SHAPES = {
  firm: (r) => svg("circle.shape", { r }),
  lender: (r) =>
    svg("rect.shape", { x: 1 - r, y: 1 - r, width: 2 * r - 2, height: 2 * r - 2, rx: 2 }),
  person: (r) => svg("path.shape", { d: `M0 ${-r - 1}L${r + 1} 0 0 ${r + 1} ${-r - 1} 0z` }),
  other: (r) => svg("rect.shape", { x: -r, y: -r / 2, width: 2 * r, height: r, rx: r / 2 }),
};

/** An entity as a node of a `GraphView`. */
export function firmNode(firm) {
  const types = firm.type?.split(";") ?? [];
  const [grade, pd] = [gradeInUse(firm), pdInUse(firm)];
  const risk = [gradeInWords(grade), pd != null && `PD ${format.pd(pd)}`];
  return {
    id: firm.id,
    label: format.nameOf(firm),
    shape: ["lender", "person"].find((type) => types.includes(type)) ?? "firm",
    grade: isStanding(grade) && grade !== DEFAULTED ? null : grade,
    description: [...types, ...risk].filter(Boolean).join(", "),
  };
}

/** Up to two lines, broken at a space. */
function lines(label) {
  const space = label.lastIndexOf(" ", LINE_LENGTH);
  const fits = label.length <= LINE_LENGTH || space <= 0;
  const parts = fits ? [label] : [label.slice(0, space), label.slice(space + 1)];
  return parts.map((part) => format.shortened(part, LINE_LENGTH));
}

export function nodeMark({ label, shape, grade, description, more }) {
  const line = (text, index) => svg("tspan", { x: 0, y: RADIUS + 14 + 13 * index }, text);
  return [
    svg("title", `${label}: ${description}`),
    svg("circle.ring", { r: RADIUS + 6 }),
    svg(
      `g.${riskClass(grade)}`,
      SHAPES[shape](RADIUS),
      svg("text.letter", grade === DEFAULTED ? "✕" : grade?.slice(0, 3)),
    ),
    svg("text.label", lines(label).map(line)),
    more > 0 && svg("text.more", { x: RADIUS + 6, y: -RADIUS }, `+${format.count(more)}`),
  ];
}

const linkClass = (type) => `link-${[...DASHED_TYPES, "route"].includes(type) ? type : "other"}`;

/** An arrow from `from` to `to`. Those between the same two nodes differ in their `lane`. */
export function linkMark({ type, description, label }, from, to, lane) {
  const length = Math.hypot(to.x - from.x, to.y - from.y) || 1;
  const angle = (Math.atan2(to.y - from.y, to.x - from.x) * 180) / Math.PI;
  const [start, end, bend] = [RADIUS + 2, length - RADIUS - 4, lane * BEND];
  const slope = (Math.atan2(-bend, length / 2) * 180) / Math.PI;
  const side = bend / 3;
  return svg(
    `g.link.${linkClass(type)}`,
    { transform: `translate(${from.x} ${from.y}) rotate(${angle})` },
    svg("title", description),
    svg("path.line", { d: `M${start} ${side}Q${length / 2} ${bend} ${end - 5} ${side}` }),
    svg("path.head", { d: "M0 0-9-4v8z", transform: `translate(${end} ${side}) rotate(${slope})` }),
    label && svg("text", { transform: `translate(${length / 2} 0) rotate(${-angle})` }, label),
  );
}

/** Explains those shapes, dashes and colours that the graph has. */
export function legend(nodes, links) {
  const entry = (mark, text, width = 18) =>
    html(
      "li",
      svg(
        "svg",
        { width, height: 18, viewBox: `${-width / 2} -9 ${width} 18`, "aria-hidden": true },
        mark,
      ),
      text,
    );
  const distinct = (items, key) => [...new Set(items.map((item) => item[key]))].sort();
  const shape = (name) => entry(svg("g.risk-none", SHAPES[name](7)), name);
  const dash = ([kind, types]) =>
    entry(
      svg(`g.link.${kind}`, svg("path.line", { d: "M-13 0h26" })),
      types.map(format.words).join(", "),
      28,
    );
  const colour = ([kind, grades]) =>
    html("li", html(`span.grade.${kind}`, [...new Set([grades[0], grades.at(-1)])].join("–")));
  const grades = distinct(nodes, "grade");
  return html(
    "ul.legend",
    { "aria-label": "Legend" },
    grades.some(Boolean) && [...Map.groupBy(session.grades, riskClass)].map(colour),
    grades.includes(DEFAULTED) && html("li", html("span.grade.risk-default", "✕"), "in default"),
    distinct(nodes, "shape").map(shape),
    [...Map.groupBy(distinct(links, "type"), linkClass)].map(dash),
  );
}
