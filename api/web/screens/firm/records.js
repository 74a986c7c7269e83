/** What is stored about a firm, a tab for each kind. */

import * as api from "../../core/api.js";
import { fill, html } from "../../core/dom.js";
import * as format from "../../core/format.js";
import { inPortfolio } from "../../core/session.js";
import { button, writing } from "../../ui/buttons.js";
import * as column from "../../ui/columns.js";
import { facts, hint, row } from "../../ui/layout.js";
import { jobRunner } from "../../ui/progress.js";
import { empty, notice } from "../../ui/states.js";
import { remoteTable, table } from "../../ui/table.js";

const listOf = (id, name, options) =>
  remoteTable({
    label: format.title(name),
    path: inPortfolio("firms", id, name),
    nothing: empty(`It has no ${name}`),
    ...options,
  });

export const scores = (id) =>
  listOf(id, "scores", {
    columns: [
      column.token("As of", "as_of"),
      column.token("Newest statement", "statement"),
      column.grade("Grade", "grade"),
      column.pd(),
      column.sentence("Reasons", "reasons", (reasons) => reasons.join(". ")),
    ],
  });

export const events = (id) =>
  listOf(id, "events", {
    draw(rows) {
      const own = keysOf(rows, ["date", "type", "text"]);
      const columns = [
        column.token("Date", "date"),
        column.text("Event", "type", format.title),
        column.sentence("Text", "text"),
        ...own.map((key) => column.text(format.title(key), key)),
      ];
      return table("Events", columns, rows);
    },
  });

const keysOf = (rows, apartFrom) =>
  [...new Set(rows.flatMap(Object.keys))].filter((key) => !apartFrom.includes(key)).sort();

/** As accounts are read: a row for each item, and a column for each date. */
function accounts(rows) {
  const dates = rows.map(({ date }, index) => column.number(date, index + 1, format.item));
  const line = (label, key) => [label, ...rows.map((statement) => statement[key])];
  const items = keysOf(rows, ["date", "available"]).map((key) => line(format.title(key), key));
  return table(
    "Statements",
    [column.text("Item", 0), ...dates],
    [...items, line("Published", "available")],
  );
}

export const statements = (id) => listOf(id, "statements", { size: 6, draw: accounts });

export function peers(id) {
  const list = html("div");
  const runner = jobRunner(() => {
    draw();
    return notice("success", "The peers are up to date");
  });
  const build = () => runner.start(api.submission(inPortfolio("similarity")));
  const draw = () =>
    fill(
      list,
      listOf(id, "peers", {
        columns: [...column.ofFirms(), column.number("Similarity", "weight", format.decimal)],
        nothing: empty("No peers are known", "They are found for all firms at once."),
      }),
    );
  draw();
  return [
    hint("The firms whose statements most resemble its own."),
    list,
    row(writing(button("Find peers", build))),
    runner.element,
  ];
}

export function details({ id, type, industry, region, attributes }) {
  const own = Object.entries(attributes).sort(([a], [b]) =>
    a.localeCompare(b, "en", { numeric: true }),
  );
  const known = [...Object.entries({ id, type, industry, region }), ...own];
  return facts(
    known.map(([key, value]) => [format.title(key), value == null ? null : format.anything(value)]),
  );
}
