/** The first rows of each file or sheet, with the role of each column, which can be changed. */

import { html } from "../../core/dom.js";
import * as format from "../../core/format.js";
import { button } from "../../ui/buttons.js";
import { field, select } from "../../ui/forms.js";
import { card, hint, row } from "../../ui/layout.js";

const FEATURE = ":feature";
const LEFT_OUT = ":out";
const TABLES = ["entities", "statements", "relations", "events", "labels", "transactions"];
const MEANINGS = {
  label: "whether it failed",
  trusted: "the label is sure",
  date: "of the figures",
  source: "lender, seller",
  target: "borrower, buyer",
  key: "a loan's number",
  available: "published on",
};

/** What the user has said of the sheets. `onChange` is called after each new answer. */
export function answers(onChange) {
  const roles = new Map();
  const tables = new Map();
  let positive;

  function setRole({ origin, flat, table }, { header, as_feature, role: before }, role) {
    const own = roles.get(origin) ?? roles.set(origin, new Map()).get(origin);
    const name = role === FEATURE ? as_feature : role;
    const key = role !== LEFT_OUT && (flat ? name : `${table}.${name}`);
    own.forEach((taken, other) => key && taken === key && own.delete(other));
    own.set(header, key);
    if ([role, before].includes("label")) positive = null;
    onChange();
  }

  const leftOut = ({ origin }) =>
    [...(roles.get(origin) ?? [])].filter(([, key]) => !key).map(([header]) => header);

  function takeBack({ origin }, header) {
    roles.get(origin).delete(header);
    onChange();
  }

  function setTable({ origin }, table) {
    roles.delete(origin);
    if (table) tables.set(origin, table);
    else tables.delete(origin);
    onChange();
  }

  function setPositive(value) {
    positive = value;
    onChange();
  }

  function clear() {
    roles.clear();
    tables.clear();
    positive = null;
  }

  /** As pairs of a field of the upload and its value. */
  const fields = () => [
    ...[...roles.values()]
      .flatMap((own) => [...own])
      .map(([header, key]) => (key ? ["map", `${key}=${header}`] : ["skip", header])),
    ...[...tables].map(([origin, table]) => ["read", `${origin}=${table}`]),
    ...(positive ? [["positive", positive]] : []),
  ];

  return {
    setRole,
    leftOut,
    takeBack,
    setTable,
    setPositive,
    clear,
    fields,
    tables,
    positive: () => positive,
  };
}

export function sheetCard(sheet, said) {
  const size = `${format.counted(sheet.rows, "row")}, ${format.counted(sheet.columns.length, "column")}`;
  return card(
    {
      title: sheet.origin,
      note: sheet.table ? size : "It is not read.",
      actions: tablePicker(sheet, said),
    },
    sheet.table && [
      firstRows(sheet, said),
      suggestions(sheet, said),
      leftOut(sheet, said),
      positivePicker(sheet, said),
    ],
  );
}

function picker(label, choices, chosen, onPick) {
  const control = select("", choices, chosen);
  control.ariaLabel = label;
  control.onchange = () => onPick(control.value);
  return control;
}

function tablePicker(sheet, said) {
  const found = sheet.flat ? "One flat table" : format.title(sheet.table ?? "not read");
  const chosen = said.tables.get(sheet.origin);
  const choices = [
    ["", chosen ? "Detect" : found],
    ...TABLES.map((table) => [table, format.title(table)]),
    ["none", "Leave it out"],
  ].filter(([table]) => chosen || sheet.flat || table !== (sheet.table ?? "none"));
  const label = `Read ${sheet.origin} as`;
  return row(
    hint("Read as ", html("code.option", "--read")),
    picker(label, choices, chosen, (table) => said.setTable(sheet, table)),
  );
}

/** Turned on its side, so that no column's role lies beyond the edge of the screen. */
function firstRows(sheet, said) {
  const label = `First rows of ${sheet.origin}`;
  const choices = [
    ...sheet.roles.map((role) => [role, [role, MEANINGS[role]].filter(Boolean).join(": ")]),
    [FEATURE, "A feature"],
    [LEFT_OUT, "Leave it out"],
  ];

  function line(column, place) {
    const { header, name, role, kind } = column;
    const chosen = name == null ? LEFT_OUT : role === "feature" ? FEATURE : role;
    const pick = (role) => said.setRole(sheet, column, role);
    return html(
      "tr",
      { class: role && role !== "feature" && "has-role" },
      html(
        "th",
        { scope: "row" },
        html("span.headline", header || "(no header)"),
        html("span.hint", name == null ? "not read" : [name, kind].filter(Boolean).join(", ")),
      ),
      html("td", picker(`Role of ${header} in ${sheet.origin}`, choices, chosen, pick)),
      sheet.first_rows.map((cells) => html("td.unbroken", format.shortened(cells[place], 26))),
    );
  }

  const titles = ["Your column", "Role", ...sheet.first_rows.map((_, row) => `Row ${row + 1}`)];
  return html(
    "div.table.sheet",
    { role: "group", "aria-label": label, tabindex: 0 },
    html(
      "table",
      html("caption.unseen", label),
      html(
        "thead",
        html(
          "tr",
          titles.map((title) => html("th", { scope: "col" }, title)),
        ),
      ),
      html("tbody", sheet.columns.map(line)),
    ),
  );
}

/** Roles that may be meant, but are too unsure to be given unasked. */
function suggestions(sheet, said) {
  const offers = sheet.columns.flatMap((column) =>
    column.suggestions.map(({ name }) =>
      button(`Read “${column.header}” as ${name}`, () => said.setRole(sheet, column, name), {
        class: "small",
      }),
    ),
  );
  return offers.length > 0 && row(hint("Perhaps:"), offers);
}

function leftOut(sheet, said) {
  const offer = (header, take) => button(`Read “${header}” after all`, take, { class: "small" });
  const offers = [
    ...said.leftOut(sheet).map((header) => offer(header, () => said.takeBack(sheet, header))),
    ...sheet.skipped.map((each) => offer(each.header, () => said.setRole(sheet, each, FEATURE))),
  ];
  return offers.length > 0 && row(hint("Left out:"), offers);
}

function positivePicker(sheet, said) {
  const label = sheet.columns.find(({ role }) => role === "label");
  if (!label?.values.length) return null;
  const control = select("", [["", "Detect"], ...label.values], said.positive());
  control.onchange = () => said.setPositive(control.value);
  control.ariaLabel = "The label that means failure";
  return html("div.row.inline", field(control.ariaLabel, control, { option: "--positive" }));
}
