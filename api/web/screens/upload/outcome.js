/** What an upload did or would do, and what comes next; or each problem, and where it is. */

import * as api from "../../core/api.js";
import { fill, html } from "../../core/dom.js";
import * as format from "../../core/format.js";
import { go } from "../../core/route.js";
import { button, linkButton, primary, writing } from "../../ui/buttons.js";
import * as column from "../../ui/columns.js";
import { bullets, card, disclosure, hint, row } from "../../ui/layout.js";
import { jobFailure, tableOf } from "../../ui/progress.js";
import { failure, notice, prose } from "../../ui/states.js";
import { localTable, remoteTable, table } from "../../ui/table.js";

const OUTLOOKS = {
  train: ["success", "It has outcomes to train a model on"],
  reference: ["info", "It has too few outcomes to train on, so the reference model will score it"],
  score: ["info", "The active model can then score it again"],
  nothing: ["warning", "It can be stored, but no model can give it PDs like this"],
};
const NEXT_STEPS = {
  train: ["Next: train a model", "models"],
  reference: ["Next: score it with the reference model", "models"],
  score: ["Next: score it again", "scorings"],
};
const OPTIONS =
  "An option such as `--decimal` is the field with that tag, mostly under Reading options. " +
  "`--id` and `--label` are roles of columns.";

export function refused(job) {
  if (job.state === "cancelled") return jobFailure(job);
  if (!job.tables.includes("problems")) {
    const message = html("p.message", prose(job.error.message));
    return notice(
      "error",
      job.request.dry_run ? "The files cannot be loaded like this" : "Nothing was stored",
      message,
      job.error.message.includes("--") && hint(prose(OPTIONS)),
    );
  }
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
      prose(`Correct the files and choose them again, or say how to read them. ${OPTIONS}`),
    ),
    card(
      "Problems",
      remoteTable({ label: "Problems", path: tableOf(job, "problems"), columns, size: 25 }),
    ),
  ];
}

/** A sound upload, before it is stored. */
export function foreseen(result, actions) {
  const { portfolio, revision, changes } = result;
  const isSame = Object.values(changes).every(
    (each) => !each.added && !each.changed && !each.retired,
  );
  const note = isSame
    ? `${portfolio} holds these rows already.`
    : `Nothing is stored yet. ${portfolio} would be at revision ${revision}.`;
  return card(
    { title: "What this load would do", note },
    whatChanges(result),
    outlookOf(result),
    actions,
  );
}

function outlookOf({ outlook }) {
  if (!outlook) return null;
  const [tone, headline] = OUTLOOKS[outlook.next];
  return notice(tone, headline, outlook.why && html("p", prose(outlook.why)));
}

export async function loaded({ result }, next) {
  if (result.dry_run) return foreseen(result);
  const { portfolio, revision, undone, read } = result;
  const headline = undone
    ? `Revision ${undone} is undone, and ${portfolio} is at revision ${revision}`
    : `${portfolio} is loaded, as revision ${revision}`;
  return [
    notice("success", headline, await nextSteps(result, next)),
    next === "nothing" &&
      notice(
        "warning",
        "No model can give it PDs yet",
        html("p", "Add outcomes, or the figures of statements."),
      ),
    card(read ? "What was read" : "What changed", whatChanges(result)),
  ];
}

async function nextSteps({ portfolio, read }, next) {
  const { model } = await api.get(api.path("portfolios", portfolio));
  const [label, operation] = NEXT_STEPS[next ?? (model ? "score" : "train")] ?? [];
  const problem = html("div.slot");
  const submit = label && api.submission(api.path("portfolios", portfolio, operation));
  const take = () =>
    submit().then(
      (job) => go("models", { portfolio, job: job.id }),
      (error) => fill(problem, failure(error)),
    );
  const hasCloseCalls = read?.notes.some((note) => note.includes("close call"));
  return [
    row(
      label && writing(primary(button(label, take))),
      hasCloseCalls && linkButton("Review the close calls", "names", { portfolio }),
      linkButton("See the overview", "overview", { portfolio }),
    ),
    problem,
  ];
}

/** A long list, such as of the names that were matched, opens on request. */
function folded(note) {
  const [, opening, list] = note.match(/^([^:]{1,80}): (.{400,})$/s) ?? [];
  return list?.includes("; ") ? disclosure(opening, html("p", prose(list))) : prose(note);
}

function whatChanges({ changes, read = { tables: {}, notes: [] } }) {
  const tables = Object.entries(read.tables);
  const rows = Object.entries(changes)
    .map(([name, change]) => ({ name, ...read.tables[name], ...change }))
    .filter(({ origin, added, changed, retired }) => origin || added || changed || retired);
  const counts = ["rows", "added", "changed", "retired", "unchanged"].map((key) =>
    column.count(format.title(key), key),
  );
  const notes = [
    ...read.notes,
    ...tables.flatMap(([name, { notes }]) => notes.map((note) => `${format.title(name)}: ${note}`)),
  ];
  return [
    table(
      "Tables",
      [column.text("Table", "name", format.title), column.text("From", "origin"), ...counts],
      rows,
    ),
    notes.length > 0 && bullets(notes.map(folded)),
    tables.length > 0 &&
      disclosure(
        "How each column was read",
        localTable({
          label: "Columns",
          size: 25,
          rows: tables.flatMap(([table, { columns }]) =>
            columns.map((each) => ({ table, ...each })),
          ),
          columns: [
            column.text("Table", "table", format.title),
            column.text("Your header", "header"),
            column.text("Read as", "name", (name) => html("code", name)),
            column.text("Kind", "kind"),
          ],
        }),
      ),
  ];
}
