/** Filling the gaps in firms' numbers, and how far to trust the filled values. */

import * as api from "../core/api.js";
import { fill, html } from "../core/dom.js";
import * as format from "../core/format.js";
import { remember } from "../core/route.js";
import { amountsIn, inPortfolio, session } from "../core/session.js";
import { button, primary, writing } from "../ui/buttons.js";
import * as column from "../ui/columns.js";
import { card, figures, hint, pageHead, row } from "../ui/layout.js";
import { jobList, jobWithId, recentJobs } from "../ui/progress.js";
import { firmLink } from "../ui/risk.js";
import { firmSearch } from "../ui/search.js";
import { empty, notice, slot } from "../ui/states.js";
import { localTable, remoteTable } from "../ui/table.js";

const ALL_COLUMNS = "(all)";

export async function imputations({ id }) {
  const shown = slot();
  let firm = id && (await api.get(inPortfolio("firms", id)));
  const draw = () => shown.show(() => latest(firm, (chosen) => (firm = chosen)));
  const jobs = jobList(async ({ result }) => {
    await draw();
    return notice("success", `${format.counted(result.cells, "gap")} filled`);
  });
  const [recent] = await Promise.all([recentJobs(session.portfolio.name, "impute", 5), draw()]);
  recent.filter((job) => !api.hasEnded(job)).forEach((job) => jobs.run(jobWithId(job.id)));
  const start = () => jobs.start(api.submission(inPortfolio("imputations")));
  return [
    pageHead(
      "Imputations",
      "Estimates for blank numbers. Reported values never change, and no model trains on these.",
      writing(primary(button("Fill the gaps", start))),
    ),
    jobs.element,
    shown.element,
  ];
}

async function latest(firm, onFirm) {
  const { items } = await api.get(inPortfolio("analyses"), { kind: "imputation" });
  const analysis = items.find((each) => each.latest);
  const nothing = (...said) => html("section.card", empty(...said));
  if (!analysis) return nothing("No gaps have been filled yet", "Each gets a value and a range.");
  const { revision, created, summary } = analysis;
  const outdated =
    revision < session.portfolio.revision &&
    notice(
      "warning",
      `These are of revision ${revision}, and the data is now at revision ${session.portfolio.revision}`,
    );
  if (!summary.cells) {
    const why = "No number is blank, or too few firms report the columns that are.";
    return [outdated, nothing("There was nothing to fill", why)];
  }
  const columns = summary.errors.filter((each) => each.column !== ALL_COLUMNS && each.filled > 0);
  return [
    outdated,
    figures(
      [
        "Gaps filled",
        format.count(summary.cells),
        `In ${format.counted(columns.length, "column")}`,
      ],
      ["On revision", format.count(revision), format.moment(created)],
    ),
    values(firm, onFirm),
    accuracy(columns),
  ];
}

/** An entity's own column may hold years. */
const figure = (value, { date }) => (date ? format.item : format.anything)(value);

function values(firm, onFirm) {
  const query = { firm: firm?.id };
  const whose = html("div.slot");
  const list = remoteTable({
    label: "Imputed values",
    path: inPortfolio("imputations"),
    query,
    columns: [
      column.firm(),
      column.token("Statement", "date"),
      column.text("Column", "column", format.title),
      column.number("Estimate", "value", figure),
      column.number("Low", "low", figure),
      column.number("High", "high", figure),
    ],
    nothing: empty("Nothing was filled for this firm"),
  });
  const describe = (firm) =>
    fill(
      whose,
      firm &&
        row(
          hint("Only ", firmLink(firm)),
          button("Show all", () => choose(), { class: "small" }),
        ),
    );

  function choose(firm) {
    query.firm = firm?.id;
    remember({ id: firm?.id });
    onFirm(firm);
    describe(firm);
    list.refresh(0);
  }

  const note = ["Low to high is a 90% interval", amountsIn()].filter(Boolean).join(". ") + ".";
  return card(
    { title: "Values", note },
    firmSearch("Only this firm", choose),
    describe(firm),
    list,
  );
}

const percentiles = (rank) => format.amount(100 * rank);

const accuracy = (rows) =>
  card(
    {
      title: "How far to trust them",
      note: "On reported values that were hidden. Errors are in percentiles of the column. Where gaps differ from reported values, the true error is larger.",
    },
    localTable({
      label: "Errors by column",
      rows,
      columns: [
        column.text("Column", "column", format.title),
        column.text("Table", "table", format.title),
        column.count("Filled", "filled"),
        column.count("Checked on", "checked"),
        column.number("Mean error", "mae", percentiles),
        column.number("Error of the median", "median_mae", percentiles),
        column.share("Within the interval", "coverage"),
      ],
    }),
  );
