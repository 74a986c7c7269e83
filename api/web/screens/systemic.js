/** Whose lone failure would cost the others most, and who would suffer most from the others'. */

import { html } from "../core/dom.js";
import * as format from "../core/format.js";
import { inUnit, session } from "../core/session.js";
import { linkButton } from "../ui/buttons.js";
import * as column from "../ui/columns.js";
import { dataGaps } from "../ui/gaps.js";
import { card, figures, hint, pageHead, tabs } from "../ui/layout.js";
import { tableOf } from "../ui/progress.js";
import { empty } from "../ui/states.js";
import { remoteTable } from "../ui/table.js";
import { asking } from "./analyses/asking.js";
import { origin, unvalidated } from "./network/origin.js";
import { noRelations } from "./network/page.js";
import { usualRule } from "./stress/rules.js";
import { debtRules, ruleFields } from "./stress/setup.js";

export async function systemic(address) {
  const head = pageHead("Systemic ranking", "Each firm fails alone, in turn. Whose failure hurts?");
  if (!session.portfolio.relations) return [head, noRelations()];
  if (!address.analysis && (await usualRule()) === "supply") return [head, noDebts()];
  const question = {
    kind: "systemic",
    path: "systemic-rankings",
    wanted: ({ rule }) => rule !== "supply",
    controls: (last) => ruleFields(debtRules(), last?.rule, last),
    action: "Rank the firms",
    result: ranking,
    label: "Stored rankings",
  };
  return [head, await asking(address, question)];
}

const noDebts = () =>
  html(
    "section.card",
    empty(
      "This portfolio has supply links, but no debts",
      "Suppliers are ranked by the output that others lose when they stop.",
      linkButton("Rank the suppliers", "suppliers"),
    ),
  );

function ranking(job) {
  const { summary } = job.result;
  const [costliest] = summary.most_systemic;
  return [
    figures(
      ["Lone failures", format.count(summary.lone_failures), "Each tried by itself"],
      ["Bring down others", format.count(summary.bring_down_others), "At least one other firm"],
      costliest && [
        "Costliest failure",
        format.shortAmount(costliest.loss),
        inUnit(format.nameOf(costliest)),
      ],
    ),
    origin(summary),
    unvalidated(summary),
    card({ title: "The ranking", note: summary.description }, tables(job)),
    dataGaps(summary),
  ];
}

function tables(job) {
  const caused = [
    column.firm(),
    column.amount("Others lose", "loss"),
    column.amount("Of which knocked on", "knock_on_loss"),
    column.amount("Lenders lose", "lenders_loss"),
    column.count("Brings down", "failures"),
    column.pd(),
    column.amount("Expected loss", "expected_loss"),
  ];
  const suffered = [
    column.firm(),
    column.share("Equity lost on average", "vulnerability"),
    column.amount("Equity", "initial_equity"),
    column.amount("Worst loss", "worst_loss"),
    column.firm("From", "worst_source"),
    column.count("Failures that fell it", "felled_by"),
  ];
  const list = (label, by, columns, note) => () => [
    hint(note),
    remoteTable({
      label,
      path: tableOf(job, "entities"),
      query: { order: `-${by}`, having: by },
      columns,
    }),
  ];
  const overlap = "The rows overlap, so do not add them up.";
  return tabs("Rankings", {
    "By loss": list("Systemic firms", "loss", caused, `What its failure costs others. ${overlap}`),
    ...(job.result.summary.pds && {
      "By expected loss": list(
        "Systemic firms by expected loss",
        "expected_loss",
        caused,
        `That loss times the firm's PD. ${overlap}`,
      ),
    }),
    "Most vulnerable": list(
      "Vulnerable firms",
      "vulnerability",
      suffered,
      "The share of its equity that a firm loses, on average over all others' lone failures.",
    ),
  });
}
