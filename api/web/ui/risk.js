/** How risk is shown. The colour follows the grade, whose letter always stands on it. */

import { html } from "../core/dom.js";
import { nameOf, types } from "../core/format.js";
import { href } from "../core/route.js";
import { session } from "../core/session.js";

export const BANDS = 5;
export const DEFAULTED = "default";

/** The class that colours a grade: `risk-0` to `risk-4`, `risk-default` or `risk-none`. */
export function riskClass(grade) {
  if (grade === DEFAULTED) return "risk-default";
  const rank = session.grades.indexOf(grade);
  return rank < 0 ? "risk-none" : `risk-${Math.floor((rank * BANDS) / session.grades.length)}`;
}

export const gradeBadge = (grade) =>
  html(`span.grade.${riskClass(grade)}`, grade === DEFAULTED ? "In default" : grade);

export function gradeInWords(grade) {
  if (grade === DEFAULTED) return "in default";
  return grade ? `grade ${grade}` : "not graded";
}

export const firmLink = (firm) => html("a", { href: href("firm", { id: firm.id }) }, nameOf(firm));

export const firmLinks = (ids, separator = ", ") =>
  ids.map((id, index) => [index > 0 && separator, firmLink({ id })]);

/** Such as "F0012 · enterprise · Retail · Coast". */
export const firmDetails = (firm) =>
  [firm.name && firm.id, firm.type && types(firm.type), firm.industry, firm.region]
    .filter(Boolean)
    .join(" · ");
