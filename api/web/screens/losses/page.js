/** The distribution of a year's losses, from correlated defaults and their cascades. */

import { html } from "../../core/dom.js";
import { scoresFirms, session } from "../../core/session.js";
import { linkButton } from "../../ui/buttons.js";
import { field, fields, inPerCent, numberInput, percentInput } from "../../ui/forms.js";
import { disclosure, hint, pageHead } from "../../ui/layout.js";
import { empty } from "../../ui/states.js";
import { asking } from "../analyses/asking.js";
import { usualRule } from "../stress/rules.js";
import { ruleFields } from "../stress/setup.js";
import { distribution } from "./result.js";

const CORRELATIONS = [
  ["correlation", "Between any two firms", 12],
  ["industry_correlation", "Within an industry", 5],
  ["region_correlation", "Within a region", 3],
];

export async function losses(address) {
  const head = pageHead("Loss distribution", "Defaults are drawn at the PDs, and then spread.");
  if (!scoresFirms() && !address.analysis && !address.job) return [head, withoutPds()];
  const question = {
    kind: "simulate",
    path: "simulations",
    wanted: ({ buyer }) => !buyer,
    controls,
    action: "Simulate",
    result: distribution,
    label: "Stored distributions",
  };
  return [head, await asking(address, question)];
}

const withoutPds = () =>
  html(
    "section.card",
    empty(
      "No model scores the firms yet",
      "Defaults are drawn at the active model's PDs.",
      linkButton("Go to the models", "models"),
    ),
  );

async function controls(last = {}) {
  const option = (name) => ({ option: `--${name.replace("_", "-")}` });
  const whole = (label, name, placeholder, min) =>
    field(label, numberInput(name, { value: last[name], placeholder, min, step: 1 }), option(name));
  const percent = ([name, label, placeholder, bounds]) =>
    field(
      `${label}, %`,
      percentInput(name, { value: inPerCent(last[name]), placeholder, ...bounds }),
      option(name),
    );
  return [
    fields(
      whole("Scenarios", "scenarios", 10_000, 1),
      percent(["confidence", "Confidence", 99, { above: 0, below: 100 }]),
    ),
    ruleFields(session.server.rules, last.rule ?? (await usualRule()), last),
    disclosure(
      "Asset correlations and seed",
      fields(CORRELATIONS.map(percent), whole("Seed", "seed", 0, 0)),
      hint("The correlations add up. The same seed gives the same result."),
    ),
  ];
}
