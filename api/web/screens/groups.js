/** Clients that are one risk, and the lenders that have too much out to them. */

import * as api from "../core/api.js";
import { fill, html, turnTo } from "../core/dom.js";
import * as format from "../core/format.js";
import { remember } from "../core/route.js";
import { inPortfolio, session } from "../core/session.js";
import { button, submitButton, writing } from "../ui/buttons.js";

import * as column from "../ui/columns.js";
import { field, fields, form, inPerCent, percentInput } from "../ui/forms.js";
import { dataGaps } from "../ui/gaps.js";
import { card, figures, hint, pageHead, row, tabs } from "../ui/layout.js";
import { jobRunner, tableOf } from "../ui/progress.js";
import { addressed, newestResult, remembering } from "../ui/results.js";
import { firmLinks } from "../ui/risk.js";
import { empty } from "../ui/states.js";
import { remoteTable } from "../ui/table.js";
import { origin } from "./network/origin.js";
import { noRelations } from "./network/page.js";

const THRESHOLDS = [
  ["control", "Control", 0.5, "Of the votes, directly or through others"],
  ["dependence", "Dependence", 0.5, "Of revenue or costs, with one partner"],
  ["limit", "Limit", 0.25, "Of a lender's equity, out to one group"],
];

export async function groups(address) {
  const head = pageHead(
    "Connected groups",
    "Clients that are one risk, and who has lent them too much.",
  );
  if (!session.portfolio.relations) return [head, noRelations()];
  const shown = (await addressed(address)) || (await newestResult("groups"));
  const runner = jobRunner(remembering(found));

  function run(thresholds) {
    remember({});
    runner.start(api.submission(inPortfolio("groups"), thresholds));
  }

  function threshold([name, label, usual, hint]) {
    const value = inPerCent(shown?.request[name] ?? usual);
    return field(`${label}, %`, percentInput(name, { value }), { option: `--${name}`, hint });
  }

  if (shown) runner.run(async () => shown);
  else fill(runner.element, html("section.card", empty("No groups have been looked for yet")));
  const settings = form(
    run,
    fields(THRESHOLDS.map(threshold)),
    row(writing(submitButton("Find groups"))),
  );
  return [head, html("section.card", runner.under(settings)), runner.element];
}

function found(job) {
  const { summary } = job.result;
  const circles = summary.mutual_guarantees + summary.longer_circles;
  return [
    figures(
      ["Groups", format.count(summary.groups), `Of ${format.entities(summary.grouped_entities)}`],
      [
        "Limit breaches",
        format.count(summary.breaches),
        `Known to pass ${format.share(summary.limit)} of equity`,
      ],
      [
        "Guarantee circles",
        format.count(circles),
        summary.circles_cut ? "There are more than are listed" : "Mutual, or longer",
      ],
    ),
    origin(summary),
    dataGaps(summary),
    tables(job),
    hint(`Worked out on ${format.moment(job.submitted)}.`),
  ];
}

function tables(job) {
  const detail = html("div.slot");
  const list = (label, table, columns, query) =>
    remoteTable({ label, path: tableOf(job, table), columns, query });

  function explain(group, name) {
    const title = `Why the group of ${name ?? group} belongs together`;
    const reasons = [
      column.firm("Member"),
      column.firm("Tied to", "counterparty"),
      column.text("Basis", "basis", format.title),
      column.share("Share", "share"),
    ];
    fill(detail, card(title, list(title, "links", reasons, { having: "group", equal: group })));
    turnTo(detail);
  }

  const group = column.text("Group", "group", (id, { group_size, group_name: name }) =>
    row(
      firmLinks([id], "", name ? { [id]: name } : {}),
      group_size > 1 &&
        button(`${format.count(group_size)} members`, () => explain(id, name), {
          class: "small",
          "aria-label": `${group_size} members of the group of ${id}`,
        }),
    ),
  );
  const exposures = [
    column.firm("Lender", "lender"),
    group,
    column.amount("Exposure", "exposure"),
    column.amount("Lender's equity", "capital"),
    column.share("Share of equity", "share_of_capital"),
    column.token("Limit", "lender", limit),
  ];
  const order = "-share_of_capital";
  const views = tabs("Findings", {
    Breaches: () =>
      list("Breaches", "exposures", exposures, { order, having: "breach", equal: true }),
    "All exposures": () => list("Exposures", "exposures", exposures, { order }),
    Members: () =>
      list("Members", "members", [
        column.firm(),
        group,
        column.firm("Controlled by", "controller"),
        column.text("Data gap", "note"),
      ]),
    "Guarantee circles": () =>
      list(
        "Guarantee circles",
        "circles",
        [
          column.sentence("Circle", "firms", (ids) =>
            firmLinks([...ids, ids[0]], " → ", job.result.summary.names),
          ),
          column.amount("Guaranteed", "amount"),
        ],
        { order: "-amount" },
      ),
  });
  return [html("section.card", views), detail];
}

function limit(_, { breach }) {
  if (breach == null) return "Unknown";
  return breach ? html("strong.bad", "✕ Breached") : "Kept";
}
