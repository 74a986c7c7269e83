/** Getting a spreadsheet into a portfolio. */

import * as api from "../../core/api.js";
import { fill, html, scrollToShow } from "../../core/dom.js";
import * as format from "../../core/format.js";
import { session } from "../../core/session.js";
import { submitButton, writing } from "../../ui/buttons.js";
import { choice, field, fields, fieldset, form, input, select, textArea } from "../../ui/forms.js";
import { card, columns, disclosure, facts, hint, pageHead, row } from "../../ui/layout.js";
import { jobRunner } from "../../ui/progress.js";
import { notice, prose } from "../../ui/states.js";
import { dropZone } from "./drop.js";
import { loaded, refused } from "./outcome.js";

const MODES = [
  ["match", "Match the files", null, "Rows that the files lack are retired, unless most would be."],
  ["append", "Add to it", "--append", "Rows are added or corrected, and the rest stay."],
  ["replace", "Replace it", "--replace", "As matching, even if most rows are retired."],
];
const TABLES = [
  ["entities", "`id`, and a `name`, `type`, `region` or `industry`"],
  ["statements", "`id`, `date`, and figures such as `total_assets`"],
  ["relations", "`source`, `target`, `type`, and an `amount`"],
  ["events", "`id`, `type` such as `default`, and a `date`"],
  ["labels", "`id`, `label`"],
  ["transactions", "`id`, `time`, and an `entity` or `amount`"],
];

export function upload({ append }) {
  const name = input("portfolio", {
    required: true,
    value: append && session.portfolio?.name,
    list: "portfolios",
  });
  const modes = modeFields(append ? "append" : "match");
  const files = dropZone(suggestName);
  const runner = jobRunner(loaded, refused);
  let suggested = "";

  function suggestName(chosen) {
    if (name.value === suggested && chosen.length === 1) {
      name.value = suggested = chosen[0].name.replace(/(\.[^.]+)?(\.gz)?$/i, "");
    }
    name.oninput();
  }

  async function submit({ portfolio, ...options }) {
    const fault = await faultOf(files.chosen());
    if (fault) return scrollToShow(fill(runner.element, notice("error", fault)));
    const path = api.path("portfolios", portfolio, "uploads");
    runner.start(api.submission(path, formData(files.chosen(), options)));
  }

  name.oninput = () => {
    modes.hidden = modes.disabled = !session.portfolios.some((each) => each.name === name.value);
  };
  name.oninput();
  const settings = form(
    submit,
    files.element,
    field("Portfolio", name, { option: "--portfolio", hint: "A new name, or one to update." }),
    html(
      "datalist",
      { id: "portfolios" },
      session.portfolios.map(({ name }) => html("option", { value: name })),
    ),
    modes,
    flatTableFields(),
    readingFields(),
    choice("Only check, and store nothing", { name: "dry_run" }, { option: "--dry-run" }),
    row(writing(submitButton("Upload"))),
  );
  return [
    pageHead("Upload", "Everything is checked before anything is stored."),
    columns(card("Your data", settings), guide()),
    runner.element,
  ];
}

/** A browser cannot read a file that was saved again after it was chosen. */
async function faultOf(files) {
  if (!files.length) return "Choose a file first.";
  const most = session.server.upload_bytes;
  if (files.reduce((sum, file) => sum + file.size, 0) > most) {
    return `An upload may have ${format.bytes(most)} at most. Upload it in parts, and add each.`;
  }
  for (const file of files) {
    const isReadable = await file
      .slice(0, 1)
      .text()
      .then(
        () => true,
        () => false,
      );
    if (!isReadable) return `${file.name} has changed, or is not a file. Choose it again.`;
  }
}

function formData(files, { mode = "match", map = "", kind = "", ...options }) {
  const body = new FormData();
  files.forEach((file) => body.append("files", file));
  Object.entries(options).forEach(([key, value]) => body.append(key, value));
  if (mode !== "match") body.append(mode, true);
  for (const [key, lines] of Object.entries({ map, kind })) {
    lines.match(/\S.*/g)?.forEach((line) => body.append(key, line.trim()));
  }
  return body;
}

const modeFields = (chosen) =>
  fieldset(
    "This portfolio exists already",
    MODES.map(([value, label, option, hint]) =>
      choice(
        label,
        { type: "radio", name: "mode", value, checked: value === chosen },
        { option, hint },
      ),
    ),
  );

const flatTableFields = () =>
  disclosure(
    "Columns of a flat table",
    hint("Type the headers as they stand in your file."),
    fields(
      field("Firm's id", input("id"), { option: "--id" }),
      field("Date", input("date"), { option: "--date" }),
      field("Whether it failed", input("label"), { option: "--label" }),
      field("Value for failure", input("positive"), { option: "--positive" }),
    ),
  );

function readingFields() {
  const detect = ["", "Detect"];
  const decimal = select("decimal", [detect, [".", "Point: 1,234.5"], [",", "Comma: 1.234,5"]]);
  const order = select("date_order", [
    detect,
    ["dmy", "Day first (dmy)"],
    ["mdy", "Month first (mdy)"],
  ]);
  return disclosure(
    "Reading options",
    fields(
      field("Decimal mark", decimal, { option: "--decimal" }),
      field("Dates", order, { option: "--date-order" }),
      field("Encoding", input("encoding", { placeholder: "Detect" }), { option: "--encoding" }),
    ),
    field("Unit of money", input("unit", { placeholder: "EUR thousands" }), {
      option: "--unit",
      hint: "For amounts whose header or title gives none.",
    }),
    field("Your own headers", textArea("map", { placeholder: "total_assets=Bilanzsumme" }), {
      option: "--map",
      hint: "One a line: Knockon's name, then = and your header.",
    }),
    field("Kinds of columns", textArea("kind", { placeholder: "staff=category" }), {
      option: "--kind",
      hint: "One a line: the column, then = and number, category, text or date.",
    }),
  );
}

const guide = () =>
  card(
    "What you can upload",
    html(
      "p",
      html("strong", "One flat table, "),
      "with a row for each firm, or for each firm and date. Say which column is which.",
    ),
    html(
      "p",
      html("strong", "One workbook or several files, "),
      "with each sheet or file named after one of these. Any further column is a feature.",
    ),
    html("div.guide", facts(TABLES.map(([table, text]) => [table, prose(text)]))),
  );
