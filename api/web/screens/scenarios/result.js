/** What a scenario does: the loss in its parts, the grade migration, and who is hit. */

import * as format from "../../core/format.js";
import * as column from "../../ui/columns.js";
import { dataGaps } from "../../ui/gaps.js";
import { bullets, card, figures, hint, stack, tabs } from "../../ui/layout.js";
import { tableOf } from "../../ui/progress.js";
import { STANDINGS, gradeBadge } from "../../ui/risk.js";
import { notice, prose } from "../../ui/states.js";
import { remoteTable, table } from "../../ui/table.js";
import { ruleNamed } from "../stress/rules.js";
import { definition } from "./definition.js";

const signed = (value) => (value > 0 ? "+" : "") + format.amount(value);
const FAILS = column.text("Fails", "fails", (why) =>
  why === "direct" ? "Directly" : "Through the network",
);

export function scenarioResult(job) {
  const { summary } = job.result;
  const cautions = [summary.unvalidated, ...summary.notices].filter(Boolean);
  const losses = summary.measure
    ? [
        column.amount(summary.measure === "spend at risk" ? "Spend" : "Exposure", "exposure"),
        column.amount("Loss before", "loss_before"),
        column.number("Direct", "direct", signed),
        column.number("Network", "network", signed),
        column.amount("Loss", "loss"),
      ]
    : [];
  const listed = (label, name, columns) => () =>
    remoteTable({ label, path: tableOf(job, name), columns: [...columns, ...losses] });
  const panels = {
    Firms: listed("Firms, by added loss", "firms", [
      column.firm(),
      column.grade("Was", "grade_before"),
      column.grade("Becomes", "grade"),
      column.pd("PD before", "pd_before"),
      column.pd(),
      FAILS,
    ]),
    Industries: listed("Industries", "industries", [
      column.text("Industry", "industry"),
      column.count("Firms", "firms"),
      column.count("Failures", "failures"),
    ]),
    ...(summary.lenders.length && { Lenders: () => lenders(summary) }),
    "The scenario": () => definition(summary.definition, summary.accounting),
  };
  return stack(
    headline(summary),
    hint(origin(summary)),
    cautions.length > 0 && notice("warning", "Before you use these", bullets(cautions.map(prose))),
    migration(summary),
    card("Who is hit", tabs("Who is hit", panels)),
    dataGaps(summary),
  );
}

function headline(summary) {
  const { measure, direct_failures, network_failures } = summary;
  const failing = (firms) => `${format.counted(firms, "firm fails", "firms fail")}`;
  const pd = ["Mean PD", format.pd(summary.mean_pd), `From ${format.pd(summary.mean_pd_before)}`];
  if (!measure) {
    return figures(pd, ["Firms that fail", format.count(direct_failures + network_failures)]);
  }
  const apart = summary.exposure_without_pd;
  return figures(
    [
      `${format.title(measure)} before`,
      format.shortAmount(summary.loss_before),
      apart > 0 && `Without ${format.shortAmount(apart)} at stake that has no PD`,
    ],
    ["Direct", signed(summary.direct), failing(direct_failures)],
    ["Network", signed(summary.network), failing(network_failures)],
    [
      "In the scenario",
      format.shortAmount(summary.loss),
      `${format.shortAmount(summary.loss_on_failures)} on firms that fail`,
    ],
    pd,
  );
}

const origin = (summary) =>
  [
    `Scored by ${summary.pds}, on revision ${summary.revision}`,
    summary.as_of && `as of ${summary.as_of}`,
    `PDs within ${summary.horizon_months} months`,
    summary.rule ? `rule: ${ruleNamed(summary.rule).title}` : "losses do not spread",
    summary.capital_ratio > 0 && `failure at ${format.share(summary.capital_ratio)} of assets`,
    summary.unit && `amounts in ${summary.unit}`,
    `stored as ${summary.analysis}`,
  ]
    .filter(Boolean)
    .join(" · ");

function migration({ migration: cells, grades, downgraded, upgraded }) {
  const used = (key) => grades.filter((grade) => cells.some((cell) => cell[key] === grade));
  const matrix = (label, measure, show) => () => {
    const rows = used("grade_before").map((from) => ({
      from,
      ...Object.fromEntries(
        cells
          .filter((cell) => cell.grade_before === from)
          .map((cell) => [`to ${cell.grade}`, cell[measure]]),
      ),
    }));
    const to = used("grade").map((grade) =>
      column.number(STANDINGS[grade] ?? grade, `to ${grade}`, show),
    );
    return table(label, [column.text("From", "from", gradeBadge), ...to], rows);
  };
  return card(
    {
      title: "Grade migration",
      note: `${format.count(downgraded)} down and ${format.count(upgraded)} up, failures aside. These are the model's grades, without overrides.`,
    },
    tabs("Grade migration", {
      "In firms": matrix("Migration in firms", "firms", format.count),
      ...(cells.some((cell) => cell.exposure > 0) && {
        "In amounts": matrix("Migration in amounts", "exposure", format.amount),
      }),
    }),
  );
}

const lenders = (summary) =>
  table(
    "Lenders' equity",
    [
      column.firm("Lender"),
      column.amount("Equity before", "equity_before"),
      column.number("Direct", "direct_equity_change", signed),
      column.number("Network", "network_equity_change", signed),
      column.amount("Equity", "equity"),
      FAILS,
    ],
    summary.lenders,
  );
