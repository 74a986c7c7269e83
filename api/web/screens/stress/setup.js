/** The form of a stress test: who is struck and how hard, and the rule. */

import * as api from "../../core/api.js";
import { announce, fill, html } from "../../core/dom.js";
import * as format from "../../core/format.js";
import { inPortfolio, sectors, session } from "../../core/session.js";
import { button, iconButton, submitButton } from "../../ui/buttons.js";
import {
  choice,
  field,
  fields,
  form,
  inPerCent,
  input,
  numberInput,
  percentInput,
  select,
  valuesOf,
} from "../../ui/forms.js";
import { card, columns, hint, row, tabs } from "../../ui/layout.js";
import { firmSearch } from "../../ui/search.js";
import { failure, notice } from "../../ui/states.js";
import { ruleNamed } from "./rules.js";

const SECTOR_SHARE = 0.3;
const MOST_EDITABLE = 20;

/** It starts from these rows of a shock, if any, and from the settings of a `request`. */
export async function stressForm(blows, request, run) {
  const shock = await shockFields(blows);
  const name = field("Name", input("name", { maxlength: 100, "data-aside": true }), {
    option: "--name",
    hint: "Optional. A test with a name is never pruned.",
  });
  const settings = html(
    "div.stack",
    ruleFields(session.server.rules, request.rule, request),
    session.canWrite ? name : hint("You may only read this portfolio, so the test is not stored."),
  );

  function submit() {
    const rows = shock.blows();
    if (rows.length) run({ ...valuesOf(settings), shock: rows });
  }

  return form(
    submit,
    columns(
      card("Who is struck", shock.element),
      card("How losses spread", settings, row(submitButton("Run the stress test"))),
    ),
  );
}

/** `blows` gives the shock's rows. Where there are none it says so, unless they are `optional`. */
export async function shockFields(first) {
  const shock = shockList();
  const problem = html("div.slot");
  const add = (blows) => {
    fill(problem);
    shock.add(blows);
  };
  const addFirm = ({ id, name }) => add([{ id, name, share: 1 }]);
  const known = await sectors();
  const sources = {
    Firms: () => firmSearch("Add a firm", addFirm),
    ...(known.regions.length + known.industries.length && {
      "A region or industry": () => sectorPicker(known, add),
    }),
    "A shock file": () => filePicker(add, (error) => fill(problem, failure(error))),
  };

  function blows({ optional } = {}) {
    const rows = shock.blows();
    if (!rows.length && !optional)
      fill(problem, notice("error", "A test needs a shock", "Add a firm, a sector or a file."));
    return rows;
  }

  if (first) add(first);
  return { element: [tabs("Add to the shock", sources), problem, shock.element], blows };
}

function sectorPicker({ regions, industries }, add) {
  const choose = (label, name, values) =>
    values.length > 0 && field(label, select(name, [["", "Any"], ...values]));

  function addChosen() {
    const sector = valuesOf(element);
    if (Object.keys(sector).length) add([{ ...sector, share: SECTOR_SHARE }]);
    else element.querySelector("select").focus();
  }

  const element = html(
    "div.row.inline",
    { "data-aside": true },
    choose("Region", "region", regions),
    choose("Industry", "industry", industries),
    button("Add", addChosen),
  );
  return element;
}

function filePicker(add, onError) {
  async function onchange({ target }) {
    const body = new FormData();
    body.append("file", target.files[0]);
    await api.post(inPortfolio("shocks"), body).then(({ shock }) => add(shock), onError);
    target.value = "";
  }
  return field("Shock file", input(null, { type: "file", onchange }), {
    hint: "Each row has an id, a region or an industry, and a loss, a share or fails.",
  });
}

const nameless = ({ name, ...blow }) => blow;
const keyOf = ({ id, region, industry }) => JSON.stringify(id ?? [region, industry]);

const alreadyThere = (known, of) =>
  of === 1
    ? "That is in the shock already. Change its size there."
    : `${format.count(known)} of these ${format.count(of)} rows strike what is in the shock ` +
      "already, and are not added.";

/** The rows of the shock. Those of a long file are kept as one entry, which cannot be edited. */
function shockList() {
  const entries = new Map();
  const list = html("ul.blows");
  const remark = html("p.hint", { role: "status" });

  function draw() {
    fill(remark);
    fill(list, entries.size ? [...entries.keys()] : html("li.muted", "Nobody is struck yet."));
  }

  function enter(key, label, controls, read) {
    function remove() {
      entries.delete(item);
      draw();
    }
    const item = html(
      "li",
      { "data-setting": key },
      html("span.headline", label),
      row(controls, iconButton("remove", `Remove ${label}`, remove)),
    );
    entries.set(item, read);
  }

  function enterEditable({ name, loss, share, fails, ...who }) {
    const label = name ?? who.id ?? [who.industry, who.region].filter(Boolean).join(" in ");
    const value = loss ?? inPerCent(share ?? 0);
    const size = numberInput(null, { value, required: true, "aria-label": `Loss of ${label}` });
    const unit = select(
      null,
      [
        ["share", "per cent"],
        ["loss", "in money"],
      ],
      loss == null ? "share" : "loss",
    );
    const limit = () => (size.max = unit.value === "share" ? 100 : "");
    Object.assign(unit, { ariaLabel: `Unit of the loss of ${label}`, onchange: limit });
    limit();
    const outright =
      who.id && choice("and fails", { checked: Boolean(fails), "aria-label": `${label} fails` });
    enter(keyOf(who), label, ["loses", size, unit, outright], () => [
      {
        ...who,
        [unit.value]: size.valueAsNumber / (unit.value === "share" ? 100 : 1),
        fails: Boolean(outright?.control.checked),
      },
    ]);
  }

  /** What is there already is not added again, as it would then strike twice. */
  function add(blows) {
    const isLong = blows.length > MOST_EDITABLE;
    const keys = new Set([...entries.keys()].map((item) => item.dataset.setting));
    const whole = isLong && JSON.stringify(blows);
    const fresh = blows.filter((blow) => !keys.has(whole || keyOf(blow)));
    const [rows, known] = [fresh.length, blows.length - fresh.length];
    if (!isLong) fresh.forEach(enterEditable);
    else if (rows)
      enter(whole, `${format.counted(rows, "row")} from a file`, null, () => blows.map(nameless));
    if (rows) announce(`${format.counted(rows, "row")} added to the shock.`);
    draw();
    if (known) remark.textContent = alreadyThere(known, blows.length);
  }

  draw();
  return {
    element: [
      list,
      remark,
      hint("Per cent is of external assets, or of output under the supply chain rule."),
    ],
    add,
    blows: () => [...entries.values()].flatMap((read) => read()),
  };
}

export const debtRules = () => session.server.rules.filter((name) => name !== "supply");

/** They start from the settings that are `given`. */
export function ruleFields(rules = session.server.rules, chosen, given = {}) {
  const rule = select(
    "rule",
    rules.map((name) => [name, ruleNamed(name).title]),
    chosen,
  );
  const own = html("div.stack", { "aria-live": "polite" });
  const setting = ([name, label, placeholder]) =>
    field(label, percentInput(name, { placeholder, value: inPerCent(given[name]) }), {
      option: `--${name.replace("_", "-")}`,
    });

  rule.onchange = () => {
    const { text, settings } = ruleNamed(rule.value);
    fill(own, html("p.muted", text), settings.length > 0 && fields(settings.map(setting)));
  };
  rule.onchange();
  const asOf = input("as_of", { type: "date", value: given.as_of });
  return html(
    "div.stack",
    fields(
      field("Rule", rule, { option: "--rule" }),
      field("As of", asOf, { option: "--as-of", hint: "By default, the latest day." }),
    ),
    own,
    field(
      "Fails at a capital ratio of, %",
      percentInput("capital_ratio", {
        placeholder: 0,
        value: inPerCent(given.capital_ratio || null),
      }),
      {
        option: "--capital-ratio",
        hint: "Equity over assets, for every firm.",
      },
    ),
    choice(
      "Textbook rules",
      { name: "textbook", checked: given.textbook },
      { option: "--textbook", hint: "Ignore each LGD, and take a firm without equity as failed." },
    ),
  );
}
