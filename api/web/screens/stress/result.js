/** What a stress test found. */

import * as api from "../../core/api.js";
import { html } from "../../core/dom.js";
import * as format from "../../core/format.js";
import { bar } from "../../ui/charts.js";
import * as column from "../../ui/columns.js";
import { dataGaps } from "../../ui/gaps.js";
import { card, figures, hint, tabs } from "../../ui/layout.js";
import { tableOf } from "../../ui/progress.js";
import { empty } from "../../ui/states.js";
import { downloads, localTable, remoteTable } from "../../ui/table.js";
import { origin } from "../network/origin.js";
import { cascade } from "./cascade.js";
import { player } from "./player.js";

const outcome = (_, { round, defaulted, defaulted_before, cause }) => {
  if (round != null)
    return html("strong.bad", `✕ Fails ${round ? `in round ${round}` : "at once"}`);
  if (defaulted_before) return format.title(cause);
  return defaulted == null ? "No balance sheet" : "Survives";
};
const DIRECT_LOSS = column.amount("Direct loss", "direct_loss");
const END_STATE = [
  column.number("Equity before", "initial_equity", (equity, row) =>
    format.amount(equity - row.baseline_loss),
  ),
  column.amount("Equity after", "equity"),
  column.token("Outcome", "id", outcome),
  column.firm("Mostly because of", "caused_by"),
];

/** A rule that follows lost output does not measure what lenders lose. */
const followsDebts = (summary) => summary.measure !== "output";

export async function stressResult(job) {
  const { summary } = job.result;
  const largest = (table, by, having) =>
    api.get(tableOf(job, table), { order: `-${by}`, having, limit: api.LONGEST_PAGE });
  const [timeline, failed, struck, reached, transfers, lenders] = await Promise.all([
    api.getAll(tableOf(job, "timeline")),
    largest("entities", "loss", "round"),
    largest("entities", "loss", "hit_round"),
    largest("entities", "knock_on_loss", "hit_round"),
    largest("transfers", "loss"),
    api.getAll(tableOf(job, "entities"), {
      having: "lender",
      equal: true,
      order: "-knock_on_loss",
    }),
  ]);
  const picture = cascade(
    [failed, struck, reached].flatMap(({ items }) => items),
    transfers.items,
  );
  const note = [
    "The failures and the largest losses, with what each firm loses in the end.",
    borneBy(picture.drawn, summary),
  ];
  return [
    headline(summary),
    origin(summary),
    dataGaps(summary),
    card(
      { title: "Round by round", note },
      player(timeline, picture.showRound),
      picture.element,
      basis(summary),
    ),
    followsDebts(summary) && lenders.length > 0 && lendersLosses(lenders),
    card("All results", tables(job, timeline)),
  ];
}

function borneBy(firms, summary) {
  const part = (key, name) => {
    const drawn = firms.reduce((sum, firm) => sum + firm[key], 0);
    return summary[key] > 0 && `${format.share(Math.min(1, drawn / summary[key]))} of the ${name}`;
  };
  const parts = [part("direct_loss", "direct loss"), part("knock_on_loss", "knock-on loss")];
  return parts.some(Boolean) && ` These firms bear ${format.list(parts.filter(Boolean))}.`;
}

const headline = (summary) =>
  figures(
    [
      "Direct loss",
      format.shortAmount(summary.direct_loss),
      `Of ${summary.measure}, at ${format.counted(summary.shocked, "firm")}`,
    ],
    ["Knock-on loss", format.shortAmount(summary.knock_on_loss), "Passed on to others"],
    !followsDebts(summary) &&
      summary.output > 0 && [
        "Output lost",
        format.share((summary.direct_loss + summary.knock_on_loss) / summary.output),
        "Of all the firms' output in a year",
      ],
    followsDebts(summary) && [
      "Lenders' knock-on loss",
      format.shortAmount(summary.lenders_knock_on_loss),
      "Their part of that",
    ],
    [
      "Failures",
      format.count(summary.direct_failures + summary.knock_on_failures),
      `${format.count(summary.knock_on_failures)} of them knocked on`,
    ],
  );

const basis = ({ defaulted_before, baseline_loss }) =>
  defaulted_before > 0 &&
  hint(
    `Not counted: ${format.counted(defaulted_before, "firm")} in default or insolvent before the ` +
      `shock, and the ${format.amount(baseline_loss)} that this had already cost others.`,
  );

function lendersLosses(lenders) {
  const rows = lenders.filter(({ knock_on_loss }) => knock_on_loss > 0);
  const loss = (value) => bar(value, rows[0].knock_on_loss, format.amount(value));
  const label = "What lenders lose";
  return card(
    label,
    localTable({
      label,
      rows,
      columns: [
        column.firm("Lender"),
        column.number("Knock-on loss", "knock_on_loss", loss),
        ...(rows.some(({ direct_loss }) => direct_loss > 0) ? [DIRECT_LOSS] : []),
        ...END_STATE,
      ],
      nothing: empty("No loss is passed on to a lender"),
    }),
  );
}

const tables = (job, timeline) =>
  tabs("Results", {
    "Firms hit": () =>
      remoteTable({
        label: "Firms hit",
        path: tableOf(job, "entities"),
        query: { having: "hit_round", order: "-loss" },
        columns: [
          column.firm(),
          DIRECT_LOSS,
          column.amount("Knock-on loss", "knock_on_loss"),
          column.share("Output lost", "output_lost"),
          ...END_STATE,
          column.text("Data gap", "note"),
        ],
      }),
    "Losses passed on": () =>
      remoteTable({
        label: "Losses passed on",
        path: tableOf(job, "transfers"),
        columns: [
          column.count("Round", "round"),
          column.firm("From", "sender"),
          column.firm("To", "receiver"),
          column.text("Through", "channel"),
          column.amount("Loss", "loss"),
        ],
      }),
    "The shock": () =>
      remoteTable({
        label: "The shock",
        path: tableOf(job, "shock_rows"),
        columns: [
          column.firm(),
          column.text("Region", "region"),
          column.text("Industry", "industry"),
          column.amount("Loss", "loss"),
          column.share("Share", "share"),
          column.text("Fails", "fails", (fails) => (fails ? "Yes" : "No")),
        ],
      }),
    Rounds: () =>
      localTable({
        label: "Rounds",
        rows: timeline,
        actions: downloads("Rounds", tableOf(job, "timeline")),
        columns: [
          column.count("Round", "round"),
          column.count("First hit", "hit"),
          column.count("Failures", "failures"),
          column.amount("Loss", "loss"),
          column.amount("Loss so far", "total_loss"),
        ],
      }),
  });
