/** IFRS 9 stages and expected loss: the settings of a run, and the last one's result. */

import * as api from "../../core/api.js";
import { fill, html } from "../../core/dom.js";
import { remember } from "../../core/route.js";
import { inPortfolio, session } from "../../core/session.js";
import { submitButton, writing } from "../../ui/buttons.js";
import { choice, field, fields, fieldset, form, input } from "../../ui/forms.js";
import { inPerCent, numberInput, percentInput, select } from "../../ui/forms.js";
import { disclosure, hint, pageHead, row } from "../../ui/layout.js";
import { jobRunner, jobWithId, recentJobs } from "../../ui/progress.js";
import { empty } from "../../ui/states.js";
import { provided } from "./result.js";

const BASE = "base";
const WEIGHT = "weight of ";
const WAYS = ["bullet", "linear", "annuity", "revolving"];
const WRITTEN = [["", "As the values show"], "percent", "fractions"];

const optionOf = (name) => ({ option: `--${name.replaceAll("_", "-")}` });
const words = (text = "") => text.split(",").flatMap((word) => word.trim() || []);

export async function provisions({ job: id }) {
  const head = pageHead("Provisions", "Each facility's IFRS 9 stage, and its expected loss.");
  const [shown, stored] = await Promise.all([
    id ? jobWithId(id)() : lastRun(),
    api.getAll(inPortfolio("scenarios")),
  ]);
  const names = [...new Set([BASE, ...stored.map(({ name }) => name)])];
  const runner = jobRunner(provided);

  function run(values) {
    remember({});
    runner.start(api.submission(inPortfolio("provisions"), requestOf(values)));
  }

  if (shown) runner.run(async () => shown);
  else fill(runner.element, html("section.card", empty("No provisions have been worked out yet")));
  const settings = form(
    run,
    controls(shown?.request ?? {}, names),
    row(writing(submitButton("Work out provisions"))),
  );
  return [head, html("section.card", runner.under(settings)), runner.element];
}

/** The job of the last run that was no trial. A stored run outlasts its job, and stands in. */
async function lastRun() {
  const [recent, { items }] = await Promise.all([
    recentJobs(session.portfolio.name, "provisions", 20),
    api.get(inPortfolio("analyses"), { kind: "provisions", limit: 1 }),
  ]);
  if (!items.length) return null;
  const [{ id, revision, created, summary }] = items;
  const job = recent.find(({ result }) => result?.summary.analysis === id);
  if (job) return jobWithId(job.id)();
  const scenarios = Object.fromEntries(summary.scenarios.map(({ name, weight }) => [name, weight]));
  return {
    state: "done",
    request: { ...summary.policy, lender: summary.lender, scenarios },
    result: { summary: { ...summary, analysis: id, revision } },
    submitted: created,
    tables: [],
  };
}

function requestOf({ ignore, repaid_as, ...values }) {
  const entries = Object.entries(values);
  const weights = entries.filter(([name]) => name.startsWith(WEIGHT));
  return {
    ...Object.fromEntries(entries.filter(([name]) => !name.startsWith(WEIGHT))),
    scenarios: Object.fromEntries(
      weights.map(([name, share]) => [name.slice(WEIGHT.length), share]),
    ),
    ignore: words(ignore),
    repaid_as: Object.fromEntries(
      words(repaid_as).map((pair) => pair.split("=").map((word) => word.trim())),
    ),
  };
}

/** They start from the `last` run's. An empty one takes the server's default. */
function controls(last, scenarios) {
  const named = (label, name, control) => field(label, control, optionOf(name));
  const number = (label, name) => named(label, name, numberInput(name, { value: last[name] }));
  const percent = (label, name, bounds) =>
    named(`${label}, %`, name, percentInput(name, { value: inPerCent(last[name]), ...bounds }));
  const among = (label, name, choices) =>
    named(label, name, select(name, choices, String(last[name] ?? "")));
  const text = (label, name, value) => named(label, name, input(name, { value }));
  const tick = (label, name) => choice(label, { name, checked: last[name] }, optionOf(name));
  const total = Object.values(last.scenarios ?? {}).reduce((sum, weight) => sum + weight, 0);
  const weight = (name) => {
    const value = Object.hasOwn(last.scenarios ?? {}, name) ? last.scenarios[name] / total : null;
    return field(`${name}, %`, percentInput(WEIGHT + name, { value: inPerCent(value) }));
  };
  const meanings = Object.entries(last.repaid_as ?? {}).map((pair) => pair.join("="));
  return [
    fields(
      named("Reporting date", "as_of", input("as_of", { type: "date" })),
      text("Lender's id", "lender", last.lender),
      text("Start from the run", "since"),
    ),
    scenarios.length > 1 && fieldset("Weights of the scenarios", fields(scenarios.map(weight))),
    disclosure(
      "Staging",
      fields(
        number("Stage 2 beyond, days", "stage_2_days"),
        number("Stage 3 from, days", "default_days"),
        number("Stage 2 from a PD multiple of", "pd_multiple"),
        percent("Low risk under a PD of", "low_risk_pd"),
        percent("Stage 2 from a PD of", "high_risk_pd", { above: 0 }),
        number("Cure, months", "cure_months"),
        number("Probation, months", "probation_months"),
      ),
      tick("Days past due put no other facility in stage 3", "by_facility"),
    ),
    disclosure(
      "Where the tape does not say",
      fields(
        number("Remaining life, months", "life_months"),
        percent("Effective rate", "rate", { below: 100 }),
        among("Repayment", "repayment", WAYS),
        among("Payments a year", "payments_a_year", ["1", "2", "4", "12"]),
        percent("Undrawn that is drawn", "conversion_factor"),
        percent("Unsecured LGD", "lgd"),
        percent("Haircut on collateral", "haircut"),
        percent("Secured LGD", "secured_lgd"),
      ),
    ),
    disclosure(
      "Reading the tape",
      fields(
        among("Rates are in", "rates_in", WRITTEN),
        among("Origination PDs are in", "origination_pds_in", WRITTEN),
        text("Words, as in TL=annuity", "repaid_as", meanings.join(", ")),
        text("Columns to do without", "ignore", last.ignore?.join(", ")),
      ),
    ),
    tick("A trial, from which no later run starts", "trial"),
    hint("An empty field takes its default. The result names what was assumed."),
  ];
}
