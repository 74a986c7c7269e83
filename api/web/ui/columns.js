/**
 * Kinds of table columns. A column has a `title`, the `key` of its value in a row, and a function
 * to `show` that value, which also gets the row.
 */

import { html } from "../core/dom.js";
import * as format from "../core/format.js";
import { STANDINGS, firmLink, gradeBadge, gradeInUse, pdInUse } from "./risk.js";

export const text = (title, key, show = format.anything) => ({ title, key, show });
export const number = (title, key, show) => ({ title, key, show, class: "number" });

/** Dates and ids, which read badly when broken across lines. */
export const token = (title, key, show) => ({ ...text(title, key, show), class: "unbroken" });
export const sentence = (title, key, show) => ({ ...text(title, key, show), class: "sentence" });

export const count = (title, key) => number(title, key, format.count);
export const amount = (title, key) => number(title, key, format.amount);
export const share = (title, key) => number(title, key, format.share);
export const pd = (title = "PD", key = "pd") => number(title, key, format.pd);
export const moment = (title, key) => token(title, key, format.moment);
export const grade = (title = "Grade", key = "final_grade") => text(title, key, gradeBadge);

export const firm = (
  title = "Firm",
  key = "id",
  nameKey = key === "id" ? "name" : `${key}_name`,
) => ({
  ...text(title, key, (id, row) => [
    firmLink({ id, name: row[nameKey] }),
    row[nameKey] != null && html("span.hint", id),
  ]),
  class: "name",
});

export const ofFirms = () => [
  firm(),
  text("Type", "type", format.types),
  text("Industry", "industry"),
  text("Region", "region"),
  text("Grade", "final_grade", (_, firm) => [
    gradeBadge(gradeInUse(firm)),
    firm.standing === "cured" && html("span.hint", ` ${STANDINGS.cured}`),
  ]),
  number("PD", "pd", (_, firm) => format.pd(pdInUse(firm))),
];
