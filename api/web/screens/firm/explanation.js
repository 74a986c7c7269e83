/** Asks the model why a firm has its PD, and what would change it. */

import * as api from "../../core/api.js";
import { fill, html } from "../../core/dom.js";
import * as format from "../../core/format.js";
import { inPortfolio } from "../../core/session.js";
import { addButton, button, iconButton, primary, submitButton } from "../../ui/buttons.js";
import { field, form, input, select, valuesOf } from "../../ui/forms.js";
import { hint, row } from "../../ui/layout.js";
import { jobRunner } from "../../ui/progress.js";
import { later, notice } from "../../ui/states.js";
import { findings, scenario } from "./findings.js";

const asking = (firm, supposed) =>
  api.submission(inPortfolio("explanations"), { firm: firm.id, ...supposed });

export function explanation(firm) {
  const runner = jobRunner((job) => findings(job.result));
  return fill(
    runner.element,
    row(
      primary(button("Explain in full", () => runner.start(asking(firm)))),
      hint("Checks each reason on the model, and finds the counterparties that move the PD."),
    ),
  );
}

export function whatIf(firm) {
  const names = new Map();
  const runner = jobRunner((job) => scenario(job.result, names));
  const suppose = (supposed) => runner.start(asking(firm, supposed));
  return [later(() => whatIfForm(firm, suppose, names).then(runner.under)), runner.element];
}

/** A what-if starts from the statement that the score saw, which a later load may have followed. */
const seenBy = (score) => (statement) =>
  !(statement.date > score.date || statement.available > score.as_of);

/** It notes the `names` of the counterparties that it offers, by id. */
async function whatIfForm(firm, suppose, names) {
  const [statements, neighbours] = await Promise.all([
    api.get(inPortfolio("firms", firm.id, "statements"), { limit: 20 }),
    api.get(inPortfolio("firms", firm.id, "neighbourhood"), { limit: 100 }),
  ]);
  const { date, available, ...items } = statements.items.find(seenBy(firm.score)) ?? {};
  const figures = Object.entries({ ...firm.attributes, ...items })
    .map(([key, value]) => [
      key,
      `${format.title(key)} (now ${format.shortened(format.anything(value), 20)})`,
    ])
    .sort(([a], [b]) => a.localeCompare(b, "en", { numeric: true }));
  const parties = neighbours.items.map((party) => [party.id, format.nameOf(party)]);
  parties.forEach(([id, name]) => names.set(id, name));
  const [changes, problem] = [html("div.stack"), html("div.slot")];

  function addChange() {
    const remove = () =>
      fill(
        changes,
        [...changes.children].filter((other) => other !== change),
      );
    const change = html(
      "div.row.inline",
      { "data-setting": "change" },
      field("Figure", select("column", figures)),
      field("New value", input("value", { placeholder: "1200, 2.5m or +20%" })),
      changes.hasChildNodes() && iconButton("remove", "Remove this change", remove),
    );
    return changes.appendChild(change);
  }

  function submit({ without }) {
    const typed = [...changes.children].map(valuesOf).filter(({ value }) => value);
    const what_if = Object.fromEntries(typed.map(({ column, value }) => [column, value]));
    const fault =
      Object.keys(what_if).length < typed.length
        ? "A figure has two new values. Keep one of them."
        : !typed.length && !without && "Nothing is changed yet.";
    fill(problem, fault && notice("error", fault));
    if (!fault) suppose({ what_if, without: without ? [without] : [] });
  }

  if (!figures.length && !parties.length) return hint("It has nothing that could be changed.");
  if (figures.length) addChange();
  const element = form(
    submit,
    date && hint(`It starts from the statement of ${date}, as the PD above does.`),
    changes,
    parties.length > 0 &&
      html(
        "div.row.inline",
        field("Without its relations to", select("without", [["", "Nobody"], ...parties])),
      ),
    problem,
    row(
      submitButton("Work out the PD"),
      figures.length > 0 &&
        addButton("Change another figure", () => addChange().querySelector("select").focus()),
    ),
  );
  return element;
}
