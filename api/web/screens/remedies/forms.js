/** The form of each question. It calls `run` with the body of the request. */

import { fill, html } from "../../core/dom.js";
import * as format from "../../core/format.js";
import { inUnit, sectors, session } from "../../core/session.js";
import { iconButton, submitButton, writing } from "../../ui/buttons.js";
import { field, fields, form, numberInput, percentInput, select } from "../../ui/forms.js";
import { card, columns, hint, row, stack } from "../../ui/layout.js";
import { firmSearch } from "../../ui/search.js";
import { notice } from "../../ui/states.js";
import { usualRule } from "../stress/rules.js";
import { debtRules, ruleFields, shockFields } from "../stress/setup.js";

const layout = (submit, left, rules, action) =>
  form(submit, columns(left, card("How losses spread", rules, row(writing(submitButton(action))))));

/** `ids` gives the firms picked. `isGiven` says whether there are any, and asks if not. */
function firmPicker(label, { many = false, note } = {}) {
  const picked = new Map();
  const list = html("div.slot");

  function draw() {
    const item = ([id, name]) =>
      html(
        "li",
        { "data-setting": id },
        html("span.headline", name),
        iconButton("remove", `Remove ${name}`, () => picked.delete(id) && draw()),
      );
    fill(list, picked.size > 0 && html("ul.blows", [...picked].map(item)));
  }

  function pick(firm) {
    if (!many) picked.clear();
    picked.set(firm.id, format.nameOf(firm));
    draw();
  }

  function isGiven() {
    if (!picked.size) fill(list, notice("error", null, "Find a firm by its name or id."));
    return picked.size > 0;
  }

  return {
    element: stack(html("h3", label), firmSearch(label, pick), list, note && hint(note)),
    ids: () => [...picked.keys()],
    isGiven,
  };
}

export async function reverse(run) {
  const [{ regions, industries }, usual] = await Promise.all([sectors(), usualRule()]);
  const target = firmPicker("The firm that is to fail");
  const struck = firmPicker("The firms to strike", {
    many: true,
    note: "Or choose a sector. With neither, every firm is struck. Each loses the same share.",
  });
  const sector = (label, name, values) =>
    values.length > 0 &&
    field(label, select(name, [["", "Any"], ...values]), { option: `--${name}` });
  const submit = (values) =>
    target.isGiven() && run({ ...values, target: target.ids()[0], firms: struck.ids() });
  const who = card(
    "Who fails, and who is struck",
    target.element,
    struck.element,
    fields(sector("Region", "region", regions), sector("Industry", "industry", industries)),
  );
  return layout(submit, who, ruleFields(session.server.rules, usual), "Find the smallest shock");
}

/** For a question that needs a shock, and these other fields. */
async function withShock(run, title, settings, action) {
  const shock = await shockFields();

  function submit(values) {
    const blows = shock.blows();
    if (blows.length) run({ ...values, shock: blows });
  }

  const left = stack(card("Who is struck", shock.element), card(title, settings));
  return layout(submit, left, ruleFields(debtRules()), action);
}

export function support(run) {
  const protect = select("protect", [
    ["", "The default"],
    ["creditors", "All creditors"],
    ["network", "The portfolio's firms"],
    ["lenders", "Its lenders"],
  ]);
  const settings = fields(
    field("Budget", numberInput("budget", { required: true }), {
      option: "--budget",
      hint: inUnit("Given as new equity."),
    }),
    field("Protect", protect, {
      option: "--protect",
      hint: "By default all creditors, but under DebtRank the portfolio's firms.",
    }),
  );
  return withShock(run, "The support", settings, "Plan the support");
}

export async function mitigate(run) {
  const [lender, borrower] = [firmPicker("The lender"), firmPicker("The borrower")];
  const guarantor = firmPicker("The guarantor", { note: "Without one, the exposure is cut." });
  const shock = await shockFields();

  function submit(values) {
    if (![lender.isGiven(), borrower.isGiven()].every(Boolean)) return;
    const blows = shock.blows({ optional: true });
    run({
      ...values,
      lender: lender.ids()[0],
      borrower: borrower.ids()[0],
      guarantor: guarantor.ids()[0],
      shock: blows.length ? blows : null,
    });
  }

  const share = field(
    "Share to cut or guarantee, %",
    percentInput("share", { placeholder: 100, above: 0 }),
    {
      option: "--share",
    },
  );
  const left = stack(
    card("The exposure", lender.element, borrower.element, guarantor.element, share),
    card({ title: "Who is struck", note: "If nobody is, the borrower fails." }, shock.element),
  );
  return layout(submit, left, ruleFields(debtRules()), "Compare");
}

export function reconstruct(run) {
  const settings = [
    hint("Each bank needs the columns interbank_assets and interbank_liabilities."),
    fields(
      field("Networks", numberInput("networks", { placeholder: 100, min: 20, step: 1 }), {
        option: "--networks",
      }),
      field("Loans per bank", numberInput("loans_per_bank", { placeholder: "2 to 20", min: 1 }), {
        option: "--loans-per-bank",
      }),
    ),
  ];
  return withShock(run, "The networks to draw", settings, "Estimate the range");
}
