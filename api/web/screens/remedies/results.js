/** What each question found, from its job. */

import { html } from "../../core/dom.js";
import * as format from "../../core/format.js";
import * as column from "../../ui/columns.js";
import { dataGaps } from "../../ui/gaps.js";
import { card, figures, hint, tabs } from "../../ui/layout.js";
import { tableOf } from "../../ui/progress.js";
import { empty, notice } from "../../ui/states.js";
import { downloads, remoteTable, table } from "../../ui/table.js";
import { origin } from "../network/origin.js";
import { ruleNamed } from "../stress/rules.js";

const MEASURES = {
  own_knock_on_loss: "The lender's knock-on loss",
  all_creditors_loss: "Loss of all creditors, inside and outside",
  knock_on_loss: "Knock-on loss",
  lenders_knock_on_loss: "Lenders' knock-on loss",
  failures: "Failures",
  knock_on_failures: "Knock-on failures",
  direct_failures: "Direct failures",
  baseline_loss: "Loss without any shock",
  defaulted_before: "Failures without any shock",
};
const MEASURE = column.text("Measure", "measure", (name) => MEASURES[name]);

/** A search ends a hair beyond the edge that it looks for, and that hair is not shown. */
const amount = (title, key) =>
  column.number(title, key, (value) => format.amount(value && Math.round(value * 1e4) / 1e4 + 0));

function fate(_, { fails_before, fails_after, defaulted_before }) {
  if (defaulted_before) return "Had failed before";
  if (fails_after) return html("strong.bad", fails_before ? "✕ Still fails" : "✕ Now fails");
  if (fails_before == null) return "No balance sheet";
  return fails_before ? html("strong", "Rescued") : "Survives";
}

const BEFORE_AND_AFTER = [
  amount("Direct loss", "direct_loss"),
  amount("Knock-on before", "knock_on_before"),
  amount("Knock-on after", "knock_on_after"),
  amount("Equity before", "equity_before"),
  amount("Equity after", "equity_after"),
  column.token("Outcome", "id", fate),
];

/** A job from the command line or Python keeps no tables, so its summary's `leaders` stand in. */
function list(job, name, label, columns, { leaders = [], ...more } = {}) {
  if (job.tables.includes(name))
    return remoteTable({ label, path: tableOf(job, name), columns, ...more });
  return [
    leaders.length > 0 && table(label, columns, leaders),
    hint("This run's whole table was not kept. Cypher reads its findings."),
  ];
}

/** What every result begins with. */
function opening(summary, tone, ...headline) {
  const { conclusion, rule, capital_ratio } = summary;
  const [first, ...rest] = conclusion;
  return [
    notice(tone, first, rest.length > 0 && html("p", rest.join(" "))),
    headline.length > 0 && figures(...headline),
    hint(
      `Under the ${ruleNamed(rule).title} rule.`,
      capital_ratio > 0 && ` A firm fails at a capital ratio of ${format.share(capital_ratio)}.`,
    ),
    origin(summary),
    dataGaps(summary),
  ];
}

function totals({ totals: rows }) {
  const label = "Before and after";
  const amounts = ["before", "after", "saved"].map((key) => amount(format.title(key), key));
  return card(label, table(label, [MEASURE, ...amounts], rows));
}

export function reverse(job) {
  const { summary } = job.result;
  const isReached = summary.verdict !== "unreachable";
  const columns = [
    column.firm(),
    column.count("Fails in round", "round"),
    column.text("Through", "cause"),
    amount("Direct loss", "direct_loss"),
    amount("Knock-on loss", "knock_on_loss"),
    amount("Equity after", "equity"),
  ];
  const route = "From the shock to the target";
  return [
    opening(
      summary,
      "info",
      summary.verdict === "found" && [
        "Smallest shock",
        format.share(summary.share),
        `Of ${summary.measure}`,
      ],
      [
        "Direct loss",
        format.shortAmount(summary.direct_loss),
        `At ${format.counted(summary.shocked, "firm")}`,
      ],
      ["Knock-on loss", format.shortAmount(summary.knock_on_loss), "Passed on to others"],
      ["Failures", format.count(summary.direct_failures + summary.knock_on_failures), "In all"],
    ),
    card(
      {
        title: route,
        note: isReached
          ? "Each firm lost most to the one above it. The shock's file is for a stress test."
          : "Under the largest shock.",
        actions:
          isReached && job.tables.length > 0 && downloads("The shock", tableOf(job, "shock")),
      },
      table(route, columns, summary.route),
    ),
    card("Firms hit", list(job, "entities", "Firms hit", columns, { query: { order: "-loss" } })),
  ];
}

export function support(job) {
  const { summary } = job.result;
  const columns = [column.firm(), amount("Support", "support"), ...BEFORE_AND_AFTER];
  const views = tabs("Firms", {
    "The plan": () =>
      list(job, "plan", "The plan", columns, {
        nothing: empty("Nobody gets any"),
        leaders: summary.largest_support,
      }),
    "Firms hit": () => list(job, "entities", "Firms hit", columns),
  });
  return [
    opening(
      summary,
      "info",
      ["Spent", format.shortAmount(summary.spent), `Of ${format.shortAmount(summary.budget)}`],
      ["Saved", format.shortAmount(summary.saved), "Confirmed by a stress test"],
      ["Recipients", format.count(summary.recipients)],
      ["The plan", summary.optimal ? "Optimal" : "Not proven best", `By a ${summary.method}`],
    ),
    totals(summary),
    html("section.card", views),
  ];
}

export function mitigate(job) {
  const { summary } = job.result;
  const columns = [column.firm(), ...BEFORE_AND_AFTER];
  return [
    opening(summary, "info"),
    totals(summary),
    card(
      "Firms hit",
      list(job, "entities", "Firms hit", columns, { leaders: summary.most_changed }),
    ),
  ];
}

export function reconstruct(job) {
  const { summary } = job.result;
  const levels = (prefix) =>
    Object.entries({
      low: "Low",
      median: "Median",
      high: "High",
      worst: "Worst",
      max_entropy: "Maximum entropy",
    }).map(([key, title]) => amount(title, prefix + key));
  const banks = [
    column.firm("Bank"),
    amount("Equity", "initial_equity"),
    amount("Direct loss", "direct_loss"),
    ...levels("knock_on_"),
    column.share("Fails in", "fails_in"),
    amount("Shortfall", "shortfall"),
  ];
  const loans = [
    column.text("Network", "case", format.title),
    column.firm("Supposed lender", "supposed_lender"),
    column.firm("Supposed borrower", "supposed_borrower"),
    amount("Estimated amount", "estimated_amount"),
  ];
  const views = tabs("Estimates", {
    "Each bank": () => [
      hint(
        "Its estimated knock-on loss, the share of the networks in which it fails, and the " +
          "equity that it lacks at the 95th percentile.",
      ),
      list(job, "entities", "Each bank", banks, {
        query: { order: "-knock_on_high" },
        leaders: summary.most_at_risk,
      }),
    ],
    "Estimated loans": () => [
      hint("Two of the networks drawn. None of these loans is known to exist."),
      list(job, "estimated_loans", "Estimated loans", loans, {
        query: { order: "-estimated_amount" },
      }),
    ],
  });
  const label = "The estimated range";
  return [
    opening(summary, "warning"),
    card(
      {
        title: label,
        note: "Low and high leave out 5% of the networks each, and are no confidence interval.",
      },
      table(label, [MEASURE, ...levels("")], summary.ranges),
    ),
    html("section.card", views),
  ];
}
