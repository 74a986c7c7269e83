/** Scenarios: the stored ones, writing one, and running one. */

import * as api from "../../core/api.js";
import { announce, fill, html } from "../../core/dom.js";
import * as format from "../../core/format.js";
import { go, href } from "../../core/route.js";
import { inPortfolio, scoresFirms, session } from "../../core/session.js";
import { button, linkButton, primary, submitButton, writing } from "../../ui/buttons.js";
import * as column from "../../ui/columns.js";
import { field, fields, form, percentInput, select } from "../../ui/forms.js";
import { card, columns, hint, pageHead, row } from "../../ui/layout.js";
import { following, jobRunner } from "../../ui/progress.js";
import { addressed, remembering, storedResults } from "../../ui/results.js";
import { empty, failure, notice } from "../../ui/states.js";
import { table } from "../../ui/table.js";
import { ruleNamed } from "../stress/rules.js";
import { definition } from "./definition.js";
import { editor } from "./editor.js";
import { scenarioResult } from "./result.js";

const SUBTITLE = "Change firms' accounts or the economy, and see PDs, grades and losses move.";

export async function scenarios({ name, edit, ...address }) {
  const all = linkButton("All scenarios", "scenarios");
  const shown = await addressed(address);
  if (shown) {
    name ??= shown.request.name;
    const again = name && linkButton("Run it again", "scenarios", { name });
    return [
      pageHead(name ?? "Scenario", null, again, all),
      following(async () => shown, scenarioResult),
    ];
  }
  const stored = name && (await api.get(inPortfolio("scenarios", name)));
  if (edit) return [pageHead(name ?? "New scenario", null, all), await editor(stored)];
  return stored ? one(stored, all) : overview();
}

async function overview() {
  const [stored, done] = await Promise.all([
    api.getAll(inPortfolio("scenarios")),
    storedResults("scenario"),
  ]);
  const link = (text, parameters) => html("a", { href: href("scenarios", parameters) }, text);
  const listed = [
    column.text("Name", "name", (name) => link(name, { name })),
    column.count("Changes", "changes"),
    column.count("Firms that fail", "failing"),
    column.count("Years with a factor", "years"),
    column.moment("Saved", "saved"),
    column.text("By", "by"),
  ];
  const runs = [
    column.text("Run", "created", (when, { id, request }) =>
      link(format.moment(when), { analysis: id, name: request.name }),
    ),
    column.text("Scenario", "request", ({ name }) => name),
  ];
  const add = writing(primary(button("New scenario", () => go("scenarios", { edit: 1 }))));
  return [
    pageHead("Scenarios", SUBTITLE, add),
    card(
      "Stored scenarios",
      stored.length
        ? table("Stored scenarios", listed, stored)
        : empty("There is no scenario yet", "Write one here, or read it from a spreadsheet."),
    ),
    done.length > 0 && card("Earlier runs", table("Earlier runs", runs, done)),
  ];
}

function one(stored, all) {
  const { name } = stored;
  const question = html("div.slot");
  const runner = jobRunner(remembering(scenarioResult, { name }));
  const run = (values) =>
    runner.start(api.submission(inPortfolio("scenario-runs"), { name, ...values }));

  function remove() {
    const removed = () => (announce(`${name} is deleted.`), go("scenarios"));
    api.remove(inPortfolio("scenarios", name)).then(removed, (e) => fill(question, failure(e)));
  }
  const ask = () =>
    fill(
      question,
      notice(
        "warning",
        `Delete ${name}?`,
        hint("The results of its runs stay."),
        row(
          button("Delete it", remove),
          button("Keep it", () => fill(question)),
        ),
      ),
    );
  const edit = () => go("scenarios", { name, edit: 1 });
  return [
    pageHead(
      name,
      `Saved by ${stored.by}, ${format.moment(stored.saved)}`,
      writing(button("Edit", edit)),
      writing(button("Delete", ask)),
      all,
    ),
    question,
    columns(
      card("What it changes", definition(stored.rows, stored.accounting)),
      card("How losses spread", scoresFirms() ? runner.under(settings(run)) : withoutModel()),
    ),
    runner.element,
  ];
}

const withoutModel = () =>
  empty("No model scores the firms yet", null, linkButton("Go to the models", "models"));

function settings(run) {
  const rule = select("rule", [
    ["", "Suited to the data"],
    ...session.server.rules.map((name) => [name, ruleNamed(name).title]),
    ["none", "They do not spread"],
  ]);
  const own = html("div.stack", { "aria-live": "polite" });
  const setting = ([name, label, placeholder]) =>
    field(label, percentInput(name, { placeholder }), { option: `--${name.replace("_", "-")}` });

  rule.onchange = () => {
    const { text, settings } = ruleNamed(rule.value);
    const said = rule.value ? text : "Eisenberg–Noe, or the supply chain where nothing is owed.";
    fill(own, said && html("p.muted", said), settings.length > 0 && fields(settings.map(setting)));
  };
  rule.onchange();
  return form(
    run,
    fields(
      field("Rule", rule, { option: "--rule" }),
      setting(["capital_ratio", "Fails at equity to assets, %", 0]),
    ),
    own,
    row(writing(submitButton("Run the scenario"))),
  );
}
