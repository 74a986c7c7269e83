/** Bars, and a PD over time. Every value is also there as text. */

import { fill, html, svg } from "../core/dom.js";
import * as format from "../core/format.js";
import { gradeBadge, riskClass } from "./risk.js";

const HEIGHT = 200;
const MARGIN = { top: 24, right: 34, bottom: 26, left: 52 };
const LABEL_WIDTH = 76;
const DOT_RADIUS = 10;

const percentOf = (value, largest) => `${largest ? (100 * value) / largest : 0}%`;

/** A number for a table's cell, with a bar beside it. */
export const bar = (value, largest, text) =>
  html(
    "span.bar",
    html("span.track", html("span", { style: `width: ${percentOf(value, largest)}` })),
    html("span.amount", text),
  );

/** A column for each grade. `bars` have a `grade`, a `value`, its `text` and an `href`. */
export function gradeChart(bars) {
  const largest = Math.max(...bars.map(({ value }) => value));
  const column = ({ grade, value, text, href }) => {
    const height = `height: ${percentOf(value, largest)}`;
    return html(
      "a",
      { href, "aria-label": `Grade ${grade}: ${text}` },
      html(
        "span.plot",
        html("span.hint", text),
        html(`span.column.${riskClass(grade)}`, { style: height }),
      ),
      gradeBadge(grade),
    );
  };
  return html("div.grade-chart", bars.map(column));
}

/** Round values from zero to just past the largest. */
export function ticks(largest) {
  const power = 10 ** Math.floor(Math.log10(largest / 4));
  const step = [1, 2, 5, 10].map((factor) => factor * power).find((size) => 4 * size >= largest);
  return Array.from({ length: Math.ceil(largest / step) + 1 }, (_, index) => index * step);
}

const scale = (from, to, start, end) => (value) =>
  start + (end - start) * (to === from ? 0.5 : (value - from) / (to - from));

/** Those points that are at least `gap` apart, counting back from the newest. */
const spaced = (points, gap) =>
  points.reduceRight(
    (kept, point) => (kept.length && kept[0].x - point.x < gap ? kept : [point, ...kept]),
    [],
  );

function drawHistory(scores, width) {
  const levels = ticks(Math.max(1e-4, ...scores.map((score) => score.pd_high ?? score.pd)));
  const times = scores.map((score) => Date.parse(score.as_of));
  const x = scale(times[0], times.at(-1), MARGIN.left + 24, width - MARGIN.right);
  const y = scale(0, levels.at(-1), HEIGHT - MARGIN.bottom - DOT_RADIUS, MARGIN.top);
  const points = scores.map((score, index) => ({ ...score, x: x(times[index]) }));
  const line = (some, key) => some.map((point) => `${point.x},${y(point[key])}`).join(" ");
  const banded = points.filter((point) => point.pd_low != null);
  const band = `${line(banded, "pd_high")} ${line(banded.toReversed(), "pd_low")}`;
  const said = (point) => `${point.as_of}: ${format.pd(point.pd)}, grade ${point.grade}`;

  const level = (value) => [
    svg("line.grid", { x1: MARGIN.left, x2: width, y1: y(value), y2: y(value) }),
    svg("text.level", { x: MARGIN.left - 8, y: y(value) }, format.share(value)),
  ];
  const dot = (point) =>
    svg(
      `g.dot.${riskClass(point.grade)}`,
      { transform: `translate(${point.x} ${y(point.pd)})` },
      svg("title", said(point)),
      svg("circle", { r: DOT_RADIUS }),
      svg("text", point.grade.slice(0, 3)),
    );
  const labels = (point) => [
    svg("text", { x: point.x, y: HEIGHT - 8 }, point.as_of.slice(0, 7)),
    svg("text.value", { x: point.x, y: y(point.pd) - 19 }, format.pd(point.pd)),
  ];
  return svg(
    "svg",
    { width, height: HEIGHT, role: "img", "aria-label": points.map(said).join(". ") },
    levels.map(level),
    banded.length > 0 && svg("polygon.band", { points: band }),
    svg("polyline.trend", { points: line(points, "pd") }),
    spaced(points, 2 * DOT_RADIUS).map(dot),
    spaced(points, LABEL_WIDTH).map(labels),
  );
}

/** `scores` are dated, and the oldest comes first. It is drawn anew at each width. */
export function historyChart(scores) {
  const element = html("div.history", { style: `height: ${HEIGHT}px` });
  const draw = ([{ contentRect }]) => fill(element, drawHistory(scores, contentRect.width));
  new ResizeObserver(draw).observe(element);
  return element;
}
