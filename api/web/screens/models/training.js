/** The form that trains a model. */

import { session } from "../../core/session.js";
import { submitButton, writing } from "../../ui/buttons.js";
import {
  choice,
  field,
  fields,
  form,
  input,
  numberInput,
  percentInput,
  select,
} from "../../ui/forms.js";
import { disclosure, row } from "../../ui/layout.js";

const TARGETS = [
  ["", "Whichever has labels"],
  ["firms", "Firms"],
  ["transactions", "Transactions"],
];

const whole = (name, placeholder, min = 1) => numberInput(name, { step: 1, min, placeholder });

export function trainingForm(train) {
  const models = session.server.models.map((name) => [
    name,
    [name, session.server.summaries[name]].filter(Boolean).join(": "),
  ]);

  function submit({ exclude, accepted_leaks, monotone, ...options }) {
    train({
      ...options,
      exclude: exclude && [exclude],
      accepted_leaks: accepted_leaks && [accepted_leaks],
      monotone: monotone || undefined,
    });
  }

  return form(
    submit,
    fields(
      field("Model", select("model", models), { option: "--model" }),
      field("Horizon, months", whole("horizon", 12), { option: "--horizon" }),
      field("Leave out", input("exclude"), {
        option: "--exclude",
        hint: "Columns or types, with commas between.",
      }),
    ),
    disclosure("More options", fields(furtherFields())),
    choice("Worse accounts may never lower a PD", { name: "monotone" }, { option: "--monotone" }),
    session.model &&
      !session.portfolio.needs_approval &&
      choice("Make it the active model", { name: "promote" }, { option: "--promote" }),
    row(writing(submitButton("Train"))),
  );
}

const otherPortfolios = () =>
  session.portfolios
    .filter(({ name, model }) => model && name !== session.portfolio.name)
    .map(({ name }) => name);

const furtherFields = () => [
  field("Base rate, %", percentInput("base_rate", { above: 0, below: 100 }), {
    option: "--base-rate",
    hint: "The long-run default rate, if the data's differs or it has no defaults.",
  }),
  field("Observed until", input("observed_until", { type: "date" }), {
    option: "--observed-until",
    hint: "All defaults are recorded up to this day.",
  }),
  field("Accepted leaks", input("accepted_leaks"), {
    option: "--accept-leak",
    hint: "Columns or types to keep, though they seem to give the outcome.",
  }),
  field("Seconds for auto", whole("budget", 1800), { option: "--budget" }),
  otherPortfolios().length > 0 &&
    field("Copy the model of", select("model_from", [["", "None"], ...otherPortfolios()]), {
      option: "--model-from",
      hint: "Nothing is trained. That portfolio's active model scores this one.",
    }),
  field("Seed", whole("seed", 0, 0), { option: "--seed" }),
  session.portfolio.transactions > 0 && [
    field("What to score", select("target", TARGETS), { option: "--target" }),
    field("Reviews a day", whole("reviews"), { option: "--reviews" }),
  ],
];
