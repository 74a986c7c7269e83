/** The list of firms. Its filters are kept in the address. */

import { fill, html } from "../core/dom.js";
import { title } from "../core/format.js";
import { after, remember } from "../core/route.js";
import { amountsIn, inPortfolio, scoresFirms, sectors, session } from "../core/session.js";
import * as column from "../ui/columns.js";
import { field, fields, form, input, select, valuesOf } from "../ui/forms.js";
import { pageHead } from "../ui/layout.js";
import { DEFAULTED, STANDINGS, UNRATED } from "../ui/risk.js";
import { empty } from "../ui/states.js";
import { remoteTable } from "../ui/table.js";

const TYPES = ["enterprise", "supplier", "lender", "person"];
const LIVE = [
  ["true", "Live or cured"],
  ["false", "Neither"],
];
const ORDERS = [
  ["pd", "PD"],
  ...["expected_loss", "exposure", "name", "id"].map((key) => [key, title(key)]),
];
const TYPING_PAUSE_SECONDS = 0.2;

export async function firms({ portfolio, ...given }) {
  const chosen = Object.keys(given).length
    ? { standing: given.live, ...given }
    : { standing: "true" };
  const named = (...keys) => keys.map((key) => [key, STANDINGS[key]]);
  const { regions, industries } = await sectors();
  const filter = (label, name, choices) =>
    choices.length > 0 && field(label, select(name, [["", "All"], ...choices], chosen[name]));
  const list = html("div");
  const filters = form(
    apply,
    fields(
      field("Name or id", input("q", { value: chosen.q, maxlength: 200 })),
      filter("Type", "type", TYPES),
      filter("Industry", "industry", industries),
      filter("Region", "region", regions),
      scoresFirms() && filter("Grade", "grade", [...session.grades, ...named(DEFAULTED, UNRATED)]),
      filter("Standing", "standing", [...LIVE, ...named("cured", DEFAULTED, "stale", "exited")]),
      field("Sort by", select("order", ORDERS, chosen.order)),
    ),
  );
  let timer;

  function apply(query) {
    remember(query);
    fill(list, matching(query));
  }

  filters.classList.add("filters");
  filters.addEventListener("input", () => {
    clearTimeout(timer);
    timer = after(TYPING_PAUSE_SECONDS, () => apply(valuesOf(filters)));
  });
  fill(list, matching(valuesOf(filters)));
  return [pageHead("Firms", amountsIn()), html("section.card", filters, list)];
}

/** One field offers the API's `live` and its `standing`. */
const asked = ({ standing, ...rest }) => ({
  ...rest,
  [LIVE.some(([value]) => value === standing) ? "live" : "standing"]: standing,
});

const matching = (query) =>
  remoteTable({
    label: "Firms",
    path: inPortfolio("firms"),
    query: asked(query),
    size: 25,
    columns: [
      ...column.ofFirms(),
      column.amount("Exposure", "exposure"),
      column.amount("Expected loss", "expected_loss"),
    ],
    nothing: empty(
      "No firm matches",
      query.standing === "true"
        ? "Firms that have failed, left or gone quiet are hidden. Try the standing “All”."
        : "Try fewer filters.",
    ),
  });
