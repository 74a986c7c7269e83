/** Line icons on a grid of 20. They decorate: the text beside them carries the meaning. */

import { svg } from "../core/dom.js";

const ring = (x, y, r) => `M${x - r} ${y}a${r} ${r} 0 1 0 ${2 * r} 0a${r} ${r} 0 1 0 ${-2 * r} 0`;

const PATHS = {
  overview: "M4 16v-5M8 16V4M12 16V8M16 16v-3",
  firms: "M4 17V3h8v14M12 8h4v9M2 17h16M7 7h2M7 11h2",
  network: `${ring(5, 14, 2.3)}${ring(10, 5, 2.3)}${ring(15, 14, 2.3)}M6.2 12l2.6-5M11.2 7l2.6 5`,
  stress: "M11 2 4 11h5l-1 7 8-10h-5z",
  groups: ring(7.5, 10, 5) + ring(12.5, 10, 5),
  systemic: "M3 4h14M3 8h10M3 12h6M3 16h3",
  losses: "M2 16c3 0 2-12 5-12s2 11 11 12M2 18h16",
  analyses: "M3 4h14v4H3zM4 8v9h12V8M8 11h4",
  scenarios: "M2 10h5c4 0 4-5 8-5h3M7 10c4 0 4 5 8 5h3",
  provisions: "M3 17h14M5 17v-4h3v4M8.5 17V9h3v8M12 17V4h3v13",
  suppliers: "M2 5h10v9H2zM12 8h3.5L18 11v3h-6M5 14v2M15 14v2",
  remedies: "M8 3h4v5h5v4h-5v5H8v-5H3V8h5z",
  models: "M3 3v14h14M6 14c1-6 4-8 11-9",
  upload: "M10 13V3M6 7l4-4 4 4M3 13v4h14v-4",
  overrides: "M3 17l1-4 9-9 3 3-9 9zM11 6l3 3",
  imputations: "M3 3h6v6H3zM11 3h6v6h-6zM3 11h6v6H3zM14 11.5v5M11.5 14h5",
  names: "M3 4h7l7 7-6 6-8-8zM6.5 7.5v.1",
  download: "M10 3v10M6 9l4 4 4-4M3 13v4h14v-4",
  jobs: `${ring(10, 10, 7.5)}M10 6v4l3 2`,
  cypher: "m4 5 5 5-5 5M11 15h6",
  search: `${ring(9, 9, 5.5)}M13 13l4 4`,
  info: `${ring(10, 10, 7.5)}M10 9.5V14M10 6.5v.1`,
  warning: "M10 3 2 17h16zM10 8v4M10 14.5v.1",
  error: `${ring(10, 10, 7.5)}M7.5 7.5l5 5M12.5 7.5l-5 5`,
  success: `${ring(10, 10, 7.5)}M6.5 10l2.5 2.5 4.5-5`,
  approvals: "M10 2 3.5 4.5V10c0 4 3 6.5 6.5 8 3.5-1.5 6.5-4 6.5-8V4.5zM7 10l2 2 4-4.5",
  lock: "M4 9h12v8H4zM7 9V6a3 3 0 0 1 6 0v3",
  play: "M6 4v12l10-6z",
  pause: "M7 4v12M13 4v12",
  previous: "m12 5-5 5 5 5",
  next: "m8 5 5 5-5 5",
  plus: "M10 4v12M4 10h12",
  minus: "M4 10h12",
  fit: "M3 7V3h4M13 3h4v4M17 13v4h-4M7 17H3v-4",
  remove: "M5 5l10 10M15 5 5 15",
};

export const icon = (name) =>
  svg("svg.icon", { viewBox: "0 0 20 20", "aria-hidden": true }, svg("path", { d: PATHS[name] }));
