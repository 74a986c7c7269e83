/** How an upload ended: what was read and changed, or each problem and where it is. */

import * as api from "../../core/api.js";
import { html } from "../../core/dom.js";
import * as format from "../../core/format.js";
import { linkButton, primary } from "../../ui/buttons.js";
import * as column from "../../ui/columns.js";
import { bullets, card, disclosure, row } from "../../ui/layout.js";
import { jobFailure, tableOf } from "../../ui/progress.js";
import { notice, prose } from "../../ui/states.js";
import { localTable, remoteTable, table } from "../../ui/table.js";

export function refused(job) {
  if (!job.tables.includes("problems")) return jobFailure(job);
  const columns = [
    column.text("File", "file"),
    column.number("Row", "row", String),
    column.text("Column", "column"),
    column.sentence("Problem", "message", prose),
  ];
  return [
    notice(
      "error",
      "The files have problems, so nothing was stored",
      prose(
        "Correct them and upload again. An option such as `--kind` is the field with that tag.",
      ),
    ),
    card(
      "Problems",
      remoteTable({ label: "Problems", path: tableOf(job, "problems"), columns, size: 25 }),
    ),
  ];
}

export async function loaded({ result }) {
  const { portfolio, revision, dry_run } = result;
  const verdict = dry_run
    ? notice("success", "The files are sound", "Nothing was stored. This is what would change.")
    : notice(
        "success",
        `${portfolio} is loaded, as revision ${revision}`,
        await nextSteps(portfolio),
      );
  return [verdict, whatWasRead(result)];
}

async function nextSteps(portfolio) {
  const { model } = await api.get(api.path("portfolios", portfolio));
  return row(
    primary(
      linkButton(model ? "Next: score it again" : "Next: train a model", "models", { portfolio }),
    ),
    linkButton("See the overview", "overview", { portfolio }),
  );
}

function whatWasRead({ changes, read }) {
  const tables = Object.entries(read.tables);
  const rows = Object.entries(changes)
    .map(([name, change]) => ({ name, ...read.tables[name], ...change }))
    .filter(({ origin, added, retired }) => origin || added || retired);
  const counts = ["rows", "added", "changed", "retired", "unchanged"].map((key) =>
    column.count(format.title(key), key),
  );
  const notes = [
    ...read.notes,
    ...tables.flatMap(([name, { notes }]) => notes.map((note) => `${format.title(name)}: ${note}`)),
  ];
  return card(
    "What was read",
    table(
      "Tables",
      [column.text("Table", "name", format.title), column.text("From", "origin"), ...counts],
      rows,
    ),
    notes.length > 0 && bullets(notes.map(prose)),
    disclosure(
      "How each column was read",
      localTable({
        label: "Columns",
        size: 25,
        rows: tables.flatMap(([table, { columns }]) => columns.map((each) => ({ table, ...each }))),
        columns: [
          column.text("Table", "table", format.title),
          column.text("Your header", "header"),
          column.text("Read as", "name", (name) => html("code", name)),
          column.text("Kind", "kind"),
        ],
      }),
    ),
  );
}
