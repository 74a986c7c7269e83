/** Two stress tests side by side: in total, and firm by firm. */

import * as api from "../../core/api.js";
import { html } from "../../core/dom.js";
import * as format from "../../core/format.js";
import { inPortfolio } from "../../core/session.js";
import { linkButton } from "../../ui/buttons.js";
import * as column from "../../ui/columns.js";
import { card, columns, pageHead } from "../../ui/layout.js";
import { empty, notice } from "../../ui/states.js";
import { remoteTable, table } from "../../ui/table.js";

const FIGURES = {
  direct_loss: "Direct loss",
  knock_on_loss: "Knock-on loss",
  lenders_knock_on_loss: "Lenders' knock-on loss",
  direct_failures: "Failures from the shock",
  knock_on_failures: "Failures knocked on",
};
const SIDES = ["first", "second"];

const signed = (change) => (change > 0 ? "+" : "") + format.amount(change);
const outcome = (fails) => (fails ? html("strong.bad", "✕ Fails") : "Does not fail");

export async function comparison(first, second) {
  const [path, query] = [inPortfolio("stress-comparison"), { first, second }];
  const { summary } = await api.get(path, { ...query, limit: 1 });
  const isNameShared = summary.first.name === summary.second.name;
  const called = (side) => (!isNameShared && summary[side].name) || summary[side].analysis;
  const test = (side) => {
    const { analysis, description, unit } = summary[side];
    const actions = linkButton("Open", "stress", { analysis });
    const note = [format.title(side), unit && `amounts in ${unit}`].filter(Boolean).join(", ");
    return card({ title: called(side), note, actions }, html("p.description", description));
  };
  const change = column.number("Second less first", "change", signed);
  const totals = [
    column.text("Figure", "figure", (figure) => FIGURES[figure]),
    ...SIDES.map((side) => column.amount(called(side), side)),
    change,
  ];
  const firms = [
    column.firm(),
    ...SIDES.flatMap((side) => [
      column.amount(`Loss in the ${side}`, `loss_${side}`),
      column.token("Outcome", `fails_${side}`, outcome),
    ]),
    change,
  ];
  const label = "Firm by firm";
  return [
    pageHead("Two stress tests", null, linkButton("All stress tests", "stress")),
    columns(SIDES.map(test)),
    summary.cautions.map((caution) => notice("warning", null, caution)),
    card("In total", table("In total", totals, summary.figures)),
    card(
      { title: label, note: "Those that either test hits, the largest difference first." },
      remoteTable({ label, path, query, columns: firms, nothing: empty("Neither hits a firm") }),
    ),
  ];
}
