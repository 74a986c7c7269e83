/** How risk is shown. The colour follows the grade, whose letter always stands on it. */

import { html } from "../core/dom.js";
import { nameOf, types } from "../core/format.js";
import { href } from "../core/route.js";
import { session } from "../core/session.js";

export const BANDS = 5;
export const DEFAULTED = "default";
export const UNRATED = "unrated";

/** The standings, and the parts of the book, in words. */
export const STANDINGS = {
  performing: "Performing",
  live: "Live",
  cured: "Cured",
  default: "In default",
  unrated: "Unrated",
  stale: "Stale",
  exited: "Exited",
};

/** 1 in default, and none for a firm that has left or gone quiet. */
export const pdInUse = ({ standing, live, pd }) =>
  standing === DEFAULTED ? 1 : live === false ? null : pd;

/** A firm that has left or gone quiet shows its standing, since its last grade no longer holds. */
export const gradeInUse = ({ standing, final_grade }) =>
  ["stale", "exited"].includes(standing) ? standing : final_grade;

export const isStanding = (grade) => [DEFAULTED, UNRATED, "stale", "exited"].includes(grade);

/** The class that colours a grade: `risk-0` to `risk-4`, `risk-default` or `risk-none`. */
export function riskClass(grade) {
  if (grade === DEFAULTED) return "risk-default";
  const rank = session.grades.indexOf(grade);
  return rank < 0 ? "risk-none" : `risk-${Math.floor((rank * BANDS) / session.grades.length)}`;
}

export const gradeBadge = (grade) =>
  html(`span.grade.${riskClass(grade)}`, isStanding(grade) ? STANDINGS[grade] : grade);

export function gradeInWords(grade) {
  if (grade === DEFAULTED) return "in default";
  return grade && !isStanding(grade) ? `grade ${grade}` : "not graded";
}

export const firmLink = (firm) => html("a", { href: href("firm", { id: firm.id }) }, nameOf(firm));

/** `names` has those that are known, by id. */
export const firmLinks = (ids, separator = ", ", names = {}) =>
  ids.map((id, index) => {
    const name = Object.hasOwn(names, id) && names[id] !== id ? `${names[id]} (${id})` : null;
    return [index > 0 && separator, firmLink({ id, name })];
  });

/** Such as "F0012 · enterprise · Retail · Coast". */
export const firmDetails = (firm) =>
  [firm.name && firm.id, firm.type && types(firm.type), firm.industry, firm.region]
    .filter(Boolean)
    .join(" · ");
