/** Where an upload goes, and the answers to what its files leave open. */

import { html } from "../../core/dom.js";
import { session } from "../../core/session.js";
import { choice, field, fields, fieldset, input, select, textArea } from "../../ui/forms.js";
import { disclosure } from "../../ui/layout.js";

const MODES = [
  ["match", "Match the files", null, "Rows that the files lack are retired, unless most would be."],
  ["append", "Add to it", "--append", "Rows are added or corrected, and the rest stay."],
  ["replace", "Replace it", "--replace", "As matching, even if most rows are retired."],
];
const DETECT = ["", "Detect"];
const LISTS = ["map", "kind", "where"];

const exists = (name) => session.portfolios.some((portfolio) => portfolio.name === name);
const radio = (name, value, chosen) => ({ type: "radio", name, value, checked: value === chosen });

/** The open portfolio is the first choice, unless it is a synthetic one. */
export function target(mode) {
  const open = session.portfolio;
  const first = open && (!open.synthetic || mode === "append") ? "open" : "other";
  const choices =
    open &&
    fieldset(
      "Load it into",
      choice(`The open portfolio, ${open.name}`, radio("target", "open", first)),
      choice("Another portfolio", radio("target", "other", first)),
    );
  const name = input("portfolio", { required: true, list: "portfolios" });
  const other = field("Portfolio", name, {
    option: "--portfolio",
    hint: "A new name, or one to update.",
  });
  const known = session.portfolios.map(({ name }) => html("option", { value: name }));
  const modes = fieldset(
    "This portfolio exists already",
    MODES.map(([value, label, option, hint]) =>
      choice(label, radio("mode", value, mode), { option, hint }),
    ),
  );
  const element = html(
    "div.stack",
    { oninput: arrange },
    choices,
    other,
    html("datalist", { id: "portfolios" }, known),
    modes,
  );
  let suggested = "";

  const isOpen = () => choices?.querySelector(":checked").value === "open";
  const chosen = () => (isOpen() ? open.name : name.value.trim());

  function arrange() {
    other.hidden = name.disabled = isOpen();
    modes.hidden = modes.disabled = !exists(chosen());
  }

  function suggestName(files) {
    if (name.value !== suggested || !files.length) return;
    const stem = files.length > 1 ? "portfolio" : files[0].name.replace(/(\.[^.]+)?(\.gz)?$/i, "");
    suggested = stem.trim();
    for (let number = 2; exists(suggested); number++) suggested = `${stem.trim()} ${number}`;
    name.value = suggested;
    arrange();
  }

  arrange();
  return { element, chosen, suggestName };
}

/** The form's values as pairs of a field of the upload and its value. */
export function formFields({ target, portfolio, mode = "match", ...values }) {
  const pairs = Object.entries(values).flatMap(([key, value]) =>
    LISTS.includes(key)
      ? (value.match(/\S.*/g) ?? []).map((line) => [key, line.trim()])
      : [[key, value]],
  );
  return mode === "match" ? pairs : [...pairs, [mode, true]];
}

export function readingOptions() {
  const decimal = select("decimal", [DETECT, [".", "Point: 1,234.5"], [",", "Comma: 1.234,5"]]);
  const order = select("date_order", [
    DETECT,
    ["dmy", "Day first (dmy)"],
    ["mdy", "Month first (mdy)"],
  ]);
  const parties = ["lenders", "borrowers", "suppliers", "customers", "owners", "subsidiaries"];
  const typed = (label, name, placeholder, hint) =>
    field(label, input(name, { placeholder }), { option: `--${name.replace("_", "-")}`, hint });
  const lines = (label, name, placeholder, hint) =>
    field(label, textArea(name, { placeholder }), {
      option: `--${name}`,
      hint: `One a line: ${hint}.`,
    });
  return disclosure(
    "Reading options",
    fields(
      field("Decimal mark", decimal, { option: "--decimal" }),
      field("Dates", order, { option: "--date-order" }),
      typed("Encoding", "encoding", "Detect"),
      typed("Unit of money", "unit", "EUR thousands", "For amounts that state none."),
      typed("Type of every relation", "relation_type", "lends_to"),
      field("A matrix's rows are", select("matrix_rows", [DETECT, ...parties]), {
        option: "--matrix-rows",
      }),
      typed("A long table's items", "item", "Account"),
      typed("A long table's values", "value", "Amount"),
    ),
    lines("Your own headers", "map", "total_assets=Bilanzsumme", "our name, = and your header"),
    lines("Kinds of columns", "kind", "staff=category", "a column, = and its kind"),
    lines("Only rows where", "where", "Basis=Consolidated", "a column, = and its value"),
    choice("Forget how its files were read before", { name: "forget" }, { option: "--forget" }),
    choice("Add rows that look like stored ones", { name: "as_new" }, { option: "--as-new" }),
  );
}
