/** What a contagion analysis could not know, so that nobody takes a gap for an absence of risk. */

import { html } from "../core/dom.js";
import * as format from "../core/format.js";
import { session } from "../core/session.js";
import { bullets, disclosure, hint } from "./layout.js";
import { firmLinks } from "./risk.js";
import { notice, prose } from "./states.js";

const MOST_EXAMPLES = 5;
const MOST_UNFOLDED = 3;

function described({ gap, treatment, entities, examples }, names) {
  const named = examples.slice(0, MOST_EXAMPLES);
  return [
    html("strong", `${format.title(gap)}: ${format.entities(entities)}. `),
    prose(treatment),
    hint(firmLinks(named, ", ", names), entities > named.length && " and others"),
  ];
}

/** Each is still named, but the result stays in sight. */
const folded = (gaps, descriptions) => [
  `${format.title(gaps.map(({ gap, entities }) => `${gap} (${format.count(entities)})`).join("; "))}.`,
  disclosure("What each means, and whom it concerns", bullets(descriptions)),
];

export function dataGaps(summary) {
  const gaps = summary.gaps.map((gap) => described(gap, summary.names));
  const points = gaps.length > MOST_UNFOLDED ? [folded(summary.gaps, gaps)] : gaps;
  const leftOut = Object.keys(summary.relations_left_out).map(format.words);
  if (leftOut.length) {
    points.push(`Relations of these types are left out: ${format.list(leftOut)}.`);
  }
  if (summary.revision !== session.portfolio.revision) {
    points.unshift("Data has been loaded since this was worked out. Run it again to count that.");
  }
  return points.length > 0 && notice("warning", "Where the data falls short", bullets(points));
}
