/** The result of an explanation, in sentences and tables. */

import { html } from "../../core/dom.js";
import * as format from "../../core/format.js";
import { session } from "../../core/session.js";
import * as column from "../../ui/columns.js";
import { bullets, hint, section } from "../../ui/layout.js";
import { gradeBadge } from "../../ui/risk.js";
import { notice, prose } from "../../ui/states.js";
import { table } from "../../ui/table.js";

const LOOSE_AGREEMENT = 0.7;
const EFFECT = [
  column.pd("PD without", "pd_without"),
  column.number("Adds", "adds", format.points),
];

const tableSection = (title, columns, rows, note) =>
  section(title, rows.length > 0 && table(title, columns, rows), note && hint(note));

export const findings = (found) => [
  cautions(found),
  !found.unrated && summary(found),
  found.reasons.length > 0 && reasons(found),
  found.search.counterparties > 0 && counterparties(found),
  found.relations.length > 0 && relations(found),
  found.precedents.length > 0 && precedents(found),
];

/** Without the one that the banner shows. */
function cautions({ notices }) {
  const own = notices.filter((text) => text !== session.portfolio.unvalidated);
  const sentences = own.map((text) => html("p", prose(text)));
  return own.length > 0 && notice("warning", null, sentences);
}

const source = ({ revision, as_of }) => `revision ${revision}${as_of ? `, as of ${as_of}` : ""}`;

function summary(found) {
  const { pd, pd_2y, pd_3y, model_id, risk } = found;
  const sentences = [
    `${model_id} gives it a PD of ${format.pd(pd)}, on ${source(found)}.`,
    pd_3y != null &&
      `Over two years it is ${format.pd(pd_2y)}, and over three ${format.pd(pd_3y)}.`,
    risk.network &&
      `Among ordinary firms it would be ${format.pd(risk.own)}, so its network ` +
        `${risk.network > 0 ? "adds" : "takes off"} ${format.points(risk.network).slice(1)}.`,
  ];
  return html("p", sentences.filter(Boolean).join(" "));
}

function reasons({ reasons, agreement }) {
  const verdicts = { true: "Confirmed", false: "Not confirmed", null: "Cannot be checked" };
  const loosely = " The reasons follow this model only loosely, so rely on the confirmed ones.";
  return tableSection(
    "Reasons",
    [
      column.sentence("Reason", "text"),
      column.pd("PD if like peers", "pd_as_peers"),
      column.token("On the model", "verdict"),
    ],
    reasons.map((reason) => ({ ...reason, verdict: verdicts[reason.confirmed] })),
    "Each PD is the model's own, with the peers' values for that one topic." +
      (agreement < LOOSE_AGREEMENT ? loosely : ""),
  );
}

function counterparties({ counterparties, search }) {
  const checked = search.cut
    ? `Of ${format.count(search.counterparties)}, the ${search.checked} likeliest to matter were`
    : "They were";
  return tableSection(
    "Counterparties that move its PD",
    [
      column.firm("Counterparty"),
      column.text("Role", "roles", format.list),
      column.amount("Amount", "amount"),
      column.amount("Owes the firm", "exposure"),
      column.text("Standing", "standing", format.title),
      column.pd("Its PD"),
      ...EFFECT,
    ],
    counterparties,
    `${checked} removed one by one, and the firm rescored.` +
      (counterparties.length ? "" : " No single one moves the PD."),
  );
}

const relations = (found) =>
  tableSection(
    "Kinds of relation",
    [column.text("All of its", "relation"), column.count("Number", "counterparties"), ...EFFECT],
    found.relations,
  );

const precedents = (found) =>
  tableSection(
    "Nearest known cases",
    [
      column.firm(),
      column.token("Date", "date"),
      column.text("Outcome", "failed", (failed) => (failed ? "Failed" : "Survived")),
      column.number("Distance", "distance", format.decimal),
    ],
    found.precedents,
  );

export const scenario = (found, names) => [cautions(found), outcome(found, names)];

const rating = ({ pd, grade, unrated }) => [
  unrated ? "none " : `${format.pd(pd)} `,
  gradeBadge(grade),
];

function outcome(found, names) {
  const { what_if } = found;
  const changed = ({ column, from, to }) =>
    `${format.words(column)} at ${format.anything(to)} (from ${format.anything(from)})`;
  const steps = [
    ...what_if.changes.map(changed),
    ...what_if.without.map((id) => `no relation with ${names.get(id) ?? id}`),
  ];
  return notice(
    what_if.warning ? "warning" : "info",
    ["The PD goes from ", ...rating(found), " to ", ...rating(what_if)],
    what_if.warning && html("p", prose(what_if.warning)),
    html(
      "p",
      `With ${format.list(steps)}, on ${source(found)}.`,
      what_if.unrated && ` It is then unrated because ${what_if.unrated}.`,
      what_if.reasons.length > 0 && " Its reasons are then:",
    ),
    bullets(what_if.reasons),
  );
}
