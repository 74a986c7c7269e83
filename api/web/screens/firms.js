/** The list of firms. Its filters and its order are kept in the address. */

import * as api from "../core/api.js";
import { html } from "../core/dom.js";
import { after, remember, repeated } from "../core/route.js";
import { amountsIn, inPortfolio, scoresFirms, sectors, session } from "../core/session.js";
import * as column from "../ui/columns.js";
import {
  choice,
  field,
  fields,
  fieldset,
  form,
  inPerCent,
  input,
  percentInput,
  select,
  valuesOf,
} from "../ui/forms.js";
import { hint, pageHead } from "../ui/layout.js";
import { DEFAULTED, STANDINGS, UNRATED, gradeBadge } from "../ui/risk.js";
import { GUESSED } from "../ui/search.js";
import { empty } from "../ui/states.js";
import { remoteTable, table } from "../ui/table.js";

const TYPES = ["enterprise", "supplier", "lender", "person"];
const LIVE = [
  ["true", "Live or cured"],
  ["false", "Neither"],
];
/** The API's order for each column that is not sorted by its own key. */
const ORDERS = { id: "name", final_grade: "grade" };
const LARGEST_FIRST = ["grade", "pd", "exposure", "expected_loss"];
const TYPING_PAUSE_SECONDS = 0.2;

const columnsOf = (hasExposures) =>
  [
    ...column.ofFirms(),
    { ...column.amount("Exposure", "exposure"), always: hasExposures },
    column.amount("Expected loss", "expected_loss"),
  ].map((each) => ({ ...each, order: ORDERS[each.key] ?? each.key }));

const anyExposure = ({ items }) => items.some(({ exposure }) => exposure != null);

const usualDirection = (order) => (LARGEST_FIRST.includes(order) ? "descending" : "ascending");

export async function firms({ portfolio, ...given }) {
  const chosen = Object.keys(given).length
    ? { standing: given.live, ...given }
    : { standing: "true" };
  const filters = form(apply, await controls(chosen));
  const advice = html("span");
  const query = {};
  let sorted = { order: chosen.order, direction: chosen.direction };
  let timer, hasExposures;

  /** A page without exposures keeps the header that sorts by them, if the book has any. */
  async function fetchPage(span) {
    const path = inPortfolio("firms");
    const page = await api.get(path, { ...query, ...span });
    const largest = { order: "exposure", direction: "descending", limit: 1 };
    hasExposures ??= anyExposure(page) || anyExposure(await api.get(path, largest));
    return page;
  }

  /** Reads the form into `query`. One field offers the API's `live` and its `standing`. */
  function read() {
    const { standing, ...rest } = valuesOf(filters);
    const grade = [...filters.querySelectorAll(".chips :checked")].map(({ value }) => value);
    const which = LIVE.some(([value]) => value === standing) ? "live" : "standing";
    Object.keys(query).forEach((key) => delete query[key]);
    Object.assign(query, rest, sorted, { grade, [which]: standing });
    advice.textContent =
      standing === "true"
        ? "Firms that have failed, left or gone quiet are hidden. Try the standing “All”."
        : "Try fewer filters.";
  }

  function apply() {
    if (!filters.reportValidity()) return;
    read();
    // An address without parameters would mean the live firms.
    remember({ ...query, standing: query.standing ?? (query.live ? null : "all") });
    list.refresh(0);
  }

  /** A search is in the order of its best matches, until a header is chosen. */
  function sorting() {
    const order = sorted.order ?? (query.q?.trim() ? null : "pd");
    const direction = sorted.direction ?? usualDirection(order);
    const reversed = direction === "ascending" ? "descending" : "ascending";
    function onSort(wanted) {
      sorted = { order: wanted, direction: wanted === order ? reversed : usualDirection(wanted) };
      apply();
    }
    return { order, direction, onSort };
  }

  read();
  const list = remoteTable({
    label: "Firms",
    path: inPortfolio("firms"),
    query,
    fetchPage,
    size: 25,
    draw: (rows, { guessed }) => [
      guessed && hint(GUESSED),
      table("Firms", columnsOf(hasExposures), rows, sorting()),
    ],
    nothing: empty("No firm matches", advice),
  });
  filters.classList.add("filters");
  filters.addEventListener("input", ({ target }) => {
    clearTimeout(timer);
    // No firm in default is live, so that grade would otherwise add nobody to the list.
    const { standing } = filters.elements;
    if (target.checked && target.value === DEFAULTED && standing.value === "true")
      standing.value = "";
    if (target.matches("select, [type=checkbox]")) return apply();
    timer = after(TYPING_PAUSE_SECONDS, apply);
  });
  return [pageHead("Firms", amountsIn()), html("section.card", filters, list)];
}

async function controls(chosen) {
  const { regions, industries } = await sectors();
  const filter = (label, name, choices) =>
    choices.length > 0 && field(label, select(name, [["", "All"], ...choices], chosen[name]));
  const standings = ["cured", DEFAULTED, "stale", "exited"].map((key) => [key, STANDINGS[key]]);
  const chip = (value) =>
    choice(gradeBadge(value), { value, checked: repeated("grade").includes(value) });
  const threshold = (label, name) =>
    scoresFirms() && field(label, percentInput(name, { value: inPerCent(chosen[name]) }));
  return [
    fields(
      field("Name or id", input("q", { value: chosen.q, maxlength: 200 })),
      filter("Type", "type", TYPES),
      filter("Industry", "industry", industries),
      filter("Region", "region", regions),
      filter("Standing", "standing", [...LIVE, ...standings]),
      threshold("PD at least, %", "min_pd"),
      threshold("PD at most, %", "max_pd"),
    ),
    scoresFirms() &&
      html("div.chips", fieldset("Grades", [...session.grades, DEFAULTED, UNRATED].map(chip))),
  ];
}
