/** A ranking of suppliers, and the losses if several fail together. */

import * as api from "../../core/api.js";
import { html } from "../../core/dom.js";
import * as format from "../../core/format.js";
import { inPortfolio } from "../../core/session.js";
import { button, writing } from "../../ui/buttons.js";
import * as column from "../../ui/columns.js";
import { dataGaps } from "../../ui/gaps.js";
import { card, figures, hint, tabs } from "../../ui/layout.js";
import { jobRunner, tableOf } from "../../ui/progress.js";
import { remoteTable } from "../../ui/table.js";
import { origin, unvalidated } from "../network/origin.js";

const yesOrNo = (flag) => (flag ? html("strong", "Yes") : "No");
const PD = column.number("PD", "id", (_, { pd, status }) =>
  status ? format.title(status) : format.pd(pd),
);

export function supplierRisk(job) {
  const { summary } = job.result;
  return [
    summary.buyer != null && headline(summary),
    origin(summary),
    unvalidated(summary),
    summary.buyer != null ? ofBuyer(job) : ofNetwork(job),
    summary.pds && together(job),
    dataGaps(summary),
  ];
}

const headline = (summary) =>
  figures(
    [
      "Suppliers",
      format.count(summary.suppliers),
      `${format.count(summary.direct_suppliers)} direct, down to tier ${summary.tiers}`,
    ],
    ["Sole sources", format.count(summary.sole_sources), "With no known rival at a customer"],
    ["Shared", format.count(summary.shared), "By two or more direct suppliers"],
    [
      "Without a PD",
      format.count(summary.unrated),
      `And ${format.count(summary.in_default)} already in default`,
    ],
  );

function ofBuyer(job) {
  const { buyer, buyer_name, revenue } = job.result.summary;
  const risk = [
    column.firm("Supplier"),
    column.count("Tier", "tier"),
    PD,
    column.share("Output at risk", "share_at_risk"),
    column.amount("Revenue at risk", "revenue_at_risk"),
    revenue == null
      ? column.share("Expected loss", "expected_share")
      : column.amount("Expected loss", "expected_loss"),
  ];
  const buffers = [
    column.count("Stock, days", "stock_days"),
    column.count("Recovery, days", "recovery_days"),
  ];
  const list = (label, more, query) => () =>
    remoteTable({ label, path: tableOf(job, "suppliers"), columns: [...risk, ...more], query });
  const sole = column.text("Sole source", "sole_source", yesOrNo);
  const order = "-share_at_risk";
  const views = {
    "By expected loss": list("Suppliers", [sole, ...buffers]),
    "By what is at risk": list("Suppliers by what is at risk", [sole, ...buffers], { order }),
    "Sole sources": list("Sole sources", [column.firm("Of", "customer"), ...buffers], {
      order,
      having: "sole_source",
      equal: true,
    }),
    Shared: list(
      "Shared suppliers",
      [column.count("Shared by", "shared_by"), column.sentence("The largest of them", "through")],
      { order, having: "shared", equal: true },
    ),
    "Unrated or in default": list("Unrated or in default", [sole], { order, having: "status" }),
  };
  const note =
    "At risk is what it loses in a year if that supplier alone stops. Expected loss is that times " +
    "the PD. The rows overlap, so do not add them up.";
  return card({ title: `The suppliers of ${buyer_name ?? buyer}`, note }, tabs("Suppliers", views));
}

function ofNetwork(job) {
  const { largest_error: error, pds } = job.result.summary;
  const columns = [
    column.firm("Supplier"),
    column.amount("Others lose", "loss"),
    column.amount("For lack of inputs", "downstream_loss"),
    PD,
    column.amount("Expected loss", "expected_loss"),
    column.count("Sole source to", "sole_source_to"),
    column.count("Brings down", "failures"),
  ];
  const list = (label, order) => () =>
    remoteTable({
      label,
      path: tableOf(job, "entities"),
      columns,
      query: { order, having: "supplier", equal: true },
    });
  return card(
    { title: "All suppliers", note: "The output that others lose in a year if it alone stops." },
    tabs("Suppliers", {
      "By loss": list("Suppliers", "-loss"),
      ...(pds && { "By expected loss": list("Suppliers by expected loss", "-expected_loss") }),
    }),
    error > 0 && hint(`The network is large, so a loss may be ${format.share(error)} too high.`),
  );
}

function together({ request: { rule, buyer, essential_share, as_of } }) {
  const runner = jobRunner(simulated);
  const request = { rule, buyer, essential_share, as_of };
  const run = () => runner.start(api.submission(inPortfolio("simulations"), request));
  return card(
    {
      title: "If several fail together",
      note: "Draws correlated defaults at the stored PDs, and counts each loss once.",
      actions: writing(button("Simulate", run)),
    },
    runner.element,
  );
}

function simulated({ result: { summary } }) {
  const show = summary.measure === "share of output" ? format.share : format.shortAmount;
  const [losses, level] = [summary.overall.with_contagion, format.share(summary.confidence)];
  const figure = (label, key) => [label, show(losses[key]), `± ${show(losses[`${key}_error`])}`];
  const unrated = summary.gaps.find(({ gap }) => gap === "no PD");
  return [
    figures(
      figure("Expected loss", "expected_loss"),
      figure(`${level} VaR`, "var"),
      figure(`${level} expected shortfall`, "es"),
    ),
    hint(
      `Lost ${summary.measure} in a year, over ${format.count(summary.scenarios)} scenarios.`,
      unrated && ` Never drawn, for lack of a PD: ${format.counted(unrated.entities, "firm")}.`,
    ),
  ];
}
