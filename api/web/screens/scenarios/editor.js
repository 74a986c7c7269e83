/** Writing a scenario: row by row, or from a spreadsheet. The server checks it when it is saved. */

import * as api from "../../core/api.js";
import { announce, fill, html } from "../../core/dom.js";
import * as format from "../../core/format.js";
import { go } from "../../core/route.js";
import { inPortfolio, sectors } from "../../core/session.js";
import { addButton, iconButton, submitButton, writing } from "../../ui/buttons.js";
import { field, fields, form, input, numberInput, select } from "../../ui/forms.js";
import { card, hint, row } from "../../ui/layout.js";
import { failure } from "../../ui/states.js";

const MOST_EDITABLE = 30;

export async function editor(stored) {
  const known = await sectors();
  const entries = new Map();
  const list = html("div.stack");
  const problem = html("div.slot");
  const refused = (error) => fill(problem, failure(error));
  const draw = () => fill(list, entries.size ? [...entries.keys()] : hint("It changes nothing."));

  function enter([controls, read]) {
    const remove = () => (entries.delete(line), draw());
    const line = html(
      "div.scenario-row",
      controls,
      iconButton("remove", "Remove this row", remove),
    );
    entries.set(line, read);
    draw();
  }

  function add(rows) {
    if (rows.length > MOST_EDITABLE) enter([format.counted(rows.length, "row"), () => rows]);
    else for (const each of rows) enter(controlsOf(each, known));
  }

  async function onchange({ target }) {
    const body = new FormData();
    body.append("file", target.files[0]);
    fill(problem);
    await api.post(inPortfolio("scenario-tables"), body).then(({ rows }) => {
      entries.clear();
      add(rows);
      announce(`${format.counted(rows.length, "row")} read.`);
    }, refused);
    target.value = "";
  }

  function save({ name }) {
    const rows = [...entries.values()].flatMap((read) => read());
    const saved = () => go("scenarios", { name });
    api.put(inPortfolio("scenarios", name), rows.length ? { rows } : {}).then(saved, refused);
  }

  add(stored?.rows ?? [{ item: "revenue", change: "-10%" }]);
  draw();
  return form(
    save,
    card(
      "What it changes",
      fields(
        field("Name", input("name", { value: stored?.name, required: true }), {
          hint: "It takes the place of any scenario of this name.",
        }),
        field("Read a spreadsheet", input(null, { type: "file", onchange }), {
          hint: "With id, region or industry, item and change; or with year and factor.",
        }),
      ),
      list,
      row(
        addButton("Add a change", () => add([{ item: "" }])),
        addButton("Add a firm that fails", () => add([{ fails: true }])),
        addButton("Add a year's factor", () => add([{ year: 1, factor: -2.33 }])),
      ),
      problem,
      row(writing(submitButton("Save the scenario"))),
    ),
  );
}

/** A row's fields, and a function that reads them. */
function controlsOf(given, { regions, industries }) {
  const text = (value, more) => input(null, { value, required: true, ...more });
  const number = (value, more) => numberInput(null, { value, required: true, min: null, ...more });
  const among = (names, chosen) =>
    select(null, [["", "All"], ...new Set([...names, chosen].filter(Boolean))], chosen);
  const sector = (label, names, chosen) => names.length > 0 && [label, among(names, chosen)];
  const change = () => ({
    industry: sector("Industry", industries, given.industry),
    region: sector("Region", regions, given.region),
    id: ["Or one firm's id", text(given.id, { required: false })],
    item: ["Item", text(given.item, { placeholder: "total_assets" })],
    ...(given.amount == null
      ? { change: ["Change", text(given.change, { placeholder: "-20%", size: 8 })] }
      : { amount: ["Amount", number(given.amount)] }),
  });
  const factor = () => ({
    year: ["Year", number(given.year, { min: 1, step: 1 })],
    factor: ["Factor: below 0 is a downturn", number(given.factor)],
    correlation: ["Correlation", number(given.correlation, { required: false, placeholder: 0.12 })],
  });
  const failing = () => ({ id: ["The id of a firm that fails", text(given.id)] });
  const kind = given.fails ? failing : given.factor == null ? change : factor;
  const controls = Object.entries(kind()).filter(([, control]) => control);
  const read = () => ({
    fails: given.fails,
    ...Object.fromEntries(controls.map(([key, [, { value }]]) => [key, value || undefined])),
  });
  return [controls.map(([, [label, control]]) => field(label, control)), () => [read()]];
}
