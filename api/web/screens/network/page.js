/** The network explorer. */

import * as api from "../../core/api.js";
import { fill, html } from "../../core/dom.js";
import * as format from "../../core/format.js";
import { go, href, visitSignal } from "../../core/route.js";
import { inPortfolio, scoresFirms, session } from "../../core/session.js";
import { Exploration, NEIGHBOURS_AT_ONCE } from "../../graph/exploration.js";
import { button, linkButton } from "../../ui/buttons.js";
import * as column from "../../ui/columns.js";
import { card, facts, hint, pageHead, row, stack, tabs } from "../../ui/layout.js";
import { firmDetails, firmLink, gradeBadge, gradeInUse, pdInUse } from "../../ui/risk.js";
import { firmSearch } from "../../ui/search.js";
import { empty, later } from "../../ui/states.js";
import { localTable, table } from "../../ui/table.js";
import { failureButton } from "../stress/page.js";
import { pathFinder } from "./paths.js";

export async function network({ id, paths }) {
  if (!session.portfolio.relations) return [pageHead("Network"), noRelations()];
  if (!id) return [pageHead("Network", "Start from a firm, and open its counterparties."), start()];

  const firm = await api.get(inPortfolio("firms", id));
  const selected = selection(firm);
  const relations = html("div");
  const exploration = new Exploration(firm, (chosen) => {
    selected.show(chosen, exploration);
    fill(relations, relationsTable(exploration));
  });
  const visit = visitSignal();
  await exploration.begin();
  visit.throwIfAborted();
  const views = { Drawing: () => exploration.element, Table: () => relations };
  return [
    pageHead(`Network of ${format.nameOf(firm)}`, "Click a firm to add its counterparties."),
    html(
      "div.explorer",
      html("section.card", tabs("View", views)),
      stack(pathFinder(firm, paths, exploration), selected.element),
    ),
  ];
}

export const noRelations = () =>
  html(
    "section.card",
    empty(
      "This portfolio has no relations",
      "Add a table of who supplies, lends to, owns or guarantees whom.",
      linkButton("Upload relations", "upload", { append: true }),
    ),
  );

function start() {
  const toExplorer = (id, firm) =>
    html("a", { href: href("network", { id }) }, format.nameOf(firm));
  const columns = [column.text("Firm", "id", toExplorer), ...column.ofFirms().slice(1)];
  const query = { limit: 10, live: scoresFirms() ? true : null };
  const label = scoresFirms() ? "Or one of the riskiest" : "Or one of these";
  return card(
    "Choose a firm",
    firmSearch("Firm to start from", ({ id }) => go("network", { id })),
    hint(`${label}:`),
    later(async () => table(label, columns, (await api.get(inPortfolio("firms"), query)).items)),
  );
}

function offer(remaining) {
  if (remaining === undefined) return "Show its counterparties";
  if (remaining === 0) return "All are shown";
  return `Show ${Math.min(remaining, NEIGHBOURS_AT_ONCE)} more of ${format.count(remaining)}`;
}

/** The card on the selected firm. Its button stays in place, and so keeps the focus. */
function selection(centre) {
  const [about, links] = [stack(), row()];
  let openMore;
  const more = button(null, () => openMore());

  function show(firm, exploration) {
    const page = exploration.opened.get(firm.id);
    const remaining = exploration.remaining(firm.id);
    openMore = () => exploration.open(firm.id);
    more.ariaDisabled = remaining === 0;
    more.textContent = offer(remaining);
    const unit = session.portfolio.unit ?? "";
    fill(
      about,
      html("div", html("p.headline", firmLink(firm)), hint(firmDetails(firm))),
      facts([
        ["Grade", firm.final_grade && gradeBadge(gradeInUse(firm))],
        ["PD", pdInUse(firm) == null ? null : format.pd(pdInUse(firm))],
        ["Exposure", firm.exposure ? `${format.amount(firm.exposure)} ${unit}`.trim() : null],
        [
          "Counterparties",
          page && `${format.count(page.shown)} of ${format.count(page.total)} shown`,
        ],
      ]),
    );
    const recentre = linkButton("Start from here", "network", { id: firm.id });
    fill(links, firm.id !== centre.id && recentre, failureButton(firm.id));
  }

  return { element: card("Selected", about, row(more), links), show };
}

function relationsTable(exploration) {
  const party = (id) => {
    const firm = exploration.firms.get(id);
    const attributes = {
      class: "small",
      "aria-label": `Show more counterparties of ${format.nameOf(firm)}`,
    };
    return html(
      "div.party",
      firm.final_grade && gradeBadge(gradeInUse(firm)),
      firmLink(firm),
      exploration.remaining(id) !== 0 && button("+", () => exploration.open(id), attributes),
    );
  };
  return localTable({
    label: "Relations in the drawing",
    rows: [...exploration.relations.values()],
    size: 50,
    columns: [
      column.text("From", "source", party),
      column.token("Relation", "type", format.words),
      column.text("To", "target", party),
      column.amount("Amount", "amount"),
      column.amount("Receivable", "receivable"),
      column.share("Share", "share"),
    ],
    nothing: empty("It has no relations in force"),
  });
}
