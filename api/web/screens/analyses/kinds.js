/** The kinds of stored analyses: what each is called, and the screen that shows it. */

import { html } from "../../core/dom.js";
import * as format from "../../core/format.js";
import { href } from "../../core/route.js";

const KINDS = {
  stress: ["Stress test", "stress"],
  systemic: ["Systemic ranking", "systemic"],
  simulate: ["Loss distribution", "losses"],
  groups: ["Connected groups", "groups"],
  scenario: ["Scenario run", "scenarios"],
  reverse: ["Reverse stress test", "remedies"],
  support: ["Support plan", "remedies"],
  mitigate: ["Mitigation", "remedies"],
  reconstruct: ["Reconstruction", "remedies"],
  scoring: ["Watch list"],
  trial_scoring: ["Trial watch list"],
};

export const kindInWords = (kind) => KINDS[kind]?.[0] ?? format.title(kind);

/** Without its request it has no tables either, and only its findings can be shown. */
export function screenOf({ kind, request }) {
  if (!request) return "analysis";
  return kind === "systemic" && request.rule === "supply" ? "suppliers" : KINDS[kind]?.[1];
}

export const titleOf = ({ id, name }) => (name ? `${name} (${id})` : id);

export const analysisLink = (row) =>
  html("a", { href: href(screenOf(row) ?? "analysis", { analysis: row.id }) }, row.name ?? row.id);
