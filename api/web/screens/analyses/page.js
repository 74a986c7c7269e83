/** All stored analyses and their retention, and one that has no screen of its own. */

import * as api from "../../core/api.js";
import { fill, html } from "../../core/dom.js";
import * as format from "../../core/format.js";
import { inPortfolio } from "../../core/session.js";
import { button, linkButton, submitButton, writing } from "../../ui/buttons.js";
import * as column from "../../ui/columns.js";
import { ask } from "../../ui/confirming.js";
import { choice, field, fields, form, numberInput } from "../../ui/forms.js";
import { card, disclosure, facts, hint, pageHead, row, tabs } from "../../ui/layout.js";
import { tableOf } from "../../ui/progress.js";
import { reopen } from "../../ui/results.js";
import { empty, failure, notice } from "../../ui/states.js";
import { remoteTable, table } from "../../ui/table.js";
import { analysesTable } from "./keeping.js";
import { kindInWords, titleOf } from "./kinds.js";

const LONGEST_TOKEN = 24;
const ALWAYS_KEPT = "Provisions, the latest analysis of each kind and the audit trail always stay.";

export async function analyses() {
  const nothing = empty("No analysis is stored yet", "Stress tests and the like will be here.");
  const list = analysesTable({ label: "Analyses", nothing });
  return [
    pageHead(
      "Analyses",
      "Every stored result, whether it was run here, in a command or in Python.",
    ),
    html("section.card", list.element),
    retention(await api.get(inPortfolio("retention")), list.refresh),
  ];
}

const expiredOnes = async (query) =>
  (await api.remove(inPortfolio("expired-analyses"), query)).json();

function retention(policy, onChange) {
  const [said, news] = [html("p", policy.description), html("div.slot")];
  const attempt = (action) => (values) =>
    action(values).then(
      (done) => done && (fill(news, notice("success", done)), onChange()),
      (error) => fill(news, failure(error)),
    );

  async function save(values) {
    said.textContent = (await api.patch(inPortfolio("retention"), values)).description;
    return "The policy is saved";
  }

  async function prune() {
    const { expired } = await expiredOnes();
    return `Pruned: ${format.counted(expired.length, "analysis", "analyses")}`;
  }

  async function askToPrune() {
    const { expired } = await expiredOnes({ dry_run: true });
    if (!expired.length) return "Nothing has expired";
    const question = `Prune ${format.counted(expired.length, "analysis", "analyses")}?`;
    const which = format.shortened(expired.join(", "), 300);
    ask(question, `This cannot be undone. They are ${which}.`, "Prune", attempt(prune));
  }

  const whole = (name, min) => numberInput(name, { value: policy[name], step: 1, min });
  return card(
    "Retention",
    said,
    hint(`That happens whenever another of its kind is stored. ${ALWAYS_KEPT}`),
    form(
      attempt(save),
      fields(
        field("Keep for, days", whole("days", 0), { option: "--days" }),
        field("Keep the newest", whole("newest", 1), { option: "--newest" }),
      ),
      choice("Prune old analyses", { name: "prunes", checked: policy.prunes }),
      row(
        writing(submitButton("Save the policy")),
        writing(button("Prune now", attempt(askToPrune))),
      ),
    ),
    news,
  );
}

export async function analysis({ analysis: id }) {
  const stored = await reopen(id);
  const { kind, created, revision } = stored;
  const about = `${kindInWords(kind)} of revision ${revision}, run on ${format.moment(created)}`;
  return [
    pageHead(titleOf(stored), about, linkButton("All analyses", "analyses")),
    findings(stored),
  ];
}

/** Its tables and figures as they were stored, without words for either. */
export function findings(stored) {
  const figures = Object.entries(stored.summary)
    .filter(([, value]) => typeof value !== "object")
    .map(([key, value]) => [format.title(key), format.anything(value)]);
  const panel = (name) => [format.title(name), () => anyTable(stored, name)];
  const panels = Object.fromEntries(stored.tables.map(panel));
  return [
    html("section.card", stored.tables.length ? tabs("Tables", panels) : empty("It has no rows")),
    html("section.card", disclosure("Its summary", facts(figures))),
  ];
}

function anyTable(stored, name) {
  const label = format.title(name);
  function of(key, rows) {
    if (key === "id") return column.firm();
    const isProse = rows.some((row) => format.anything(row[key]).length > LONGEST_TOKEN);
    return (isProse ? column.sentence : column.token)(key, key);
  }
  const keys = (row) => Object.keys(row).filter((key) => key !== "name" || !("id" in row));
  const draw = (rows) =>
    table(
      label,
      keys(rows[0]).map((key) => of(key, rows)),
      rows,
    );
  return remoteTable({ label, path: tableOf(stored, name), draw });
}
