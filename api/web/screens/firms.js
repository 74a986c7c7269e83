/** The list of firms. Its filters are kept in the address. */

import { fill, html } from "../core/dom.js";
import { title } from "../core/format.js";
import { after, remember } from "../core/route.js";
import { inPortfolio, scoresFirms, sectors, session } from "../core/session.js";
import * as column from "../ui/columns.js";
import { field, fields, form, input, select, valuesOf } from "../ui/forms.js";
import { pageHead } from "../ui/layout.js";
import { DEFAULTED } from "../ui/risk.js";
import { empty } from "../ui/states.js";
import { remoteTable } from "../ui/table.js";

const TYPES = ["enterprise", "supplier", "lender", "person"];
const STANDINGS = [
  ["true", "Live"],
  ["false", "Not live"],
];
const ORDERS = [
  ["pd", "PD"],
  ...["expected_loss", "exposure", "name", "id"].map((key) => [key, title(key)]),
];
const TYPING_PAUSE_SECONDS = 0.2;

export async function firms({ portfolio, ...given }) {
  // Firms in default keep their last PD, and would else fill the first pages.
  const chosen = Object.keys(given).length ? given : { live: "true" };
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
      scoresFirms() && [
        filter("Grade", "grade", [...session.grades, [DEFAULTED, "In default"]]),
        filter("Standing", "live", STANDINGS),
      ],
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
  return [pageHead("Firms"), html("section.card", filters, list)];
}

const matching = (query) =>
  remoteTable({
    label: "Firms",
    path: inPortfolio("firms"),
    query,
    size: 25,
    columns: [
      ...column.ofFirms(),
      column.amount("Exposure", "exposure"),
      column.amount("Expected loss", "expected_loss"),
    ],
    nothing: empty(
      "No firm matches",
      query.live === "true"
        ? "Only scored firms that are still in business are live. Try the standing “All”."
        : "Try fewer filters.",
    ),
  });
