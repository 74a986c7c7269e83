/** What a simulation found. Every figure stands beside its sampling error. */

import * as api from "../../core/api.js";
import * as format from "../../core/format.js";
import * as column from "../../ui/columns.js";
import { dataGaps } from "../../ui/gaps.js";
import { card, figures, hint, tabs } from "../../ui/layout.js";
import { tableOf } from "../../ui/progress.js";
import { STANDINGS } from "../../ui/risk.js";
import { remoteTable, table } from "../../ui/table.js";
import { origin, unvalidated } from "../network/origin.js";
import { histogram } from "./histogram.js";

/** Whose losses are counted: a title, their key in the summary, their column, and a note. */
function books({ rule, buyer, buyer_name, measure, lenders }) {
  if (rule === "supply") {
    const [whose, alone] = buyer
      ? [`The ${measure} that ${buyer_name ?? buyer} loses`, "its direct suppliers fail"]
      : ["The output that all firms lose", "the failed firms' own is lost"];
    const note = `${whose} in a year. Without contagion, only ${alone}.`;
    return [["Lost output", "overall", "loss", note]];
  }
  return [
    ["The book", "book", "book_loss", "The exposures that the overview totals, before guarantees."],
    lenders > 0 && ["Lenders", "overall", "loss", "What the portfolio's lenders lose together."],
    ["Everybody", "network", "network_loss", "What all the portfolio's entities lose together."],
  ].filter(Boolean);
}

export async function distribution(job) {
  const { summary } = job.result;
  const bins = await api.getAll(tableOf(job, "histogram"));
  const panel = ([title, key, of, note]) => {
    const own = bins.filter((bin) => bin.of === of);
    return [title, () => [hint(note), measures(summary, summary[key], own)]];
  };
  return [
    card(
      { title: "The losses", note: summary.description },
      tabs("Whose losses", Object.fromEntries(books(summary).map(panel))),
      basis(summary),
    ),
    origin(summary),
    unvalidated(summary),
    job.tables.includes("lenders") && card("Who bears it", tables(job)),
    dataGaps(summary),
  ];
}

function measures(summary, { with_contagion: total, without_contagion: alone }, bins) {
  const show = summary.measure === "share of output" ? format.share : format.shortAmount;
  const level = format.percent(summary.confidence);
  const labels = {
    expected_loss: "Expected loss",
    var: `${level} VaR`,
    es: `${level} expected shortfall`,
  };
  const figure = ([key, label]) => [
    label,
    show(total[key]),
    `± ${show(total[`${key}_error`])}. Without contagion, ${show(alone[key])}`,
  ];
  const marks = ["expected_loss", "var"].map((key) => ({ label: labels[key], at: total[key] }));
  return [figures(...Object.entries(labels).map(figure)), histogram(bins, marks, show)];
}

const basis = ({ rule, pds, total_pds, drawn_defaults, knock_on_failures }) =>
  hint(
    `± is a standard error. On average ${format.amount(drawn_defaults)} firms are drawn to default`,
    rule === "supply"
      ? `, at the PDs (${pds}).`
      : `, and ${format.amount(knock_on_failures)} more are brought down. Defaults so far are ` +
          `included. The PDs (${pds}) are taken to ` +
          (total_pds
            ? "count contagion, so it is taken out of the draws."
            : "leave contagion out, so it is added to them."),
  );

function tables(job) {
  const list = (label, name, columns, query) => () =>
    remoteTable({ label, path: tableOf(job, name), columns, query });
  const lenders = [
    column.firm("Lender"),
    column.amount("Exposure", "exposure"),
    column.amount("Equity", "initial_equity"),
    column.amount("Expected loss", "expected_loss"),
    column.amount("VaR", "var"),
    column.amount("Expected shortfall", "es"),
    column.amount("The same without contagion", "es_without_contagion"),
  ];
  const firms = [
    column.firm(),
    column.pd(),
    column.pd("By itself", "own_pd"),
    column.pd("Through others", "knock_on_pd"),
    column.pd("PD with contagion", "adjusted_pd"),
  ];
  const felled = { order: "-knock_on_pd", having: "knock_on_pd" };
  return tabs("Who bears it", {
    ...(job.result.summary.lenders > 0 && { "Each lender": list("Lenders", "lenders", lenders) }),
    "Firms brought down": list("Firms brought down", "entities", firms, felled),
    "The book by standing": () => parts(job.result.summary.book_parts),
  });
}

function parts(rows) {
  const columns = [
    column.text("Standing", "part", (part) => STANDINGS[part] ?? format.title(part)),
    column.count("Firms", "firms"),
    column.amount("Exposure", "exposure"),
    column.amount("Expected loss", "expected_loss"),
  ];
  return [
    hint("A firm without a PD is never drawn. It loses only if the cascade brings it down."),
    table(
      "The book by standing",
      columns,
      rows.filter(({ firms }) => firms > 0),
    ),
  ];
}
