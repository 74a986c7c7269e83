/** Tables: whole, or a page at a time with downloads. `columns.js` says what a column is. */

import * as api from "../core/api.js";
import { announce, fill, html } from "../core/dom.js";
import { count, MISSING } from "../core/format.js";
import { keeping, placeOf } from "../core/place.js";
import { queryString } from "../core/route.js";
import { button, iconButton } from "./buttons.js";
import { icon } from "./icons.js";
import { row, stack } from "./layout.js";
import { empty, failure, slot } from "./states.js";

const PAGE_SIZE = 10;

/** `sorting` has the `order` and `direction` in force, and `onSort` gets a column's `order`. */
function header({ title, order, class: kind }, sorting) {
  if (!sorting || !order) return html("th", { scope: "col", class: kind }, title);
  const direction = order === sorting.order ? sorting.direction : null;
  const onclick = () => sorting.onSort(order);
  return html(
    "th",
    { scope: "col", class: kind, "aria-sort": direction },
    html("button.sort", { type: "button", value: order, onclick }, title, icon("next")),
  );
}

/** A column without any value is left out, unless it is marked `always`. */
export function table(label, columns, rows, sorting) {
  const shown = columns.filter(({ key, always }) => always || rows.some((row) => row[key] != null));
  const cell = (row, { key, show, class: kind }) =>
    html("td", { class: kind }, row[key] == null ? MISSING : show(row[key], row));
  const line = (row) =>
    html(
      "tr",
      shown.map((column) => cell(row, column)),
    );
  return html(
    "div.table",
    { role: "group", "aria-label": label, tabindex: 0 },
    html(
      "table",
      html("caption.unseen", label),
      html(
        "thead",
        html(
          "tr",
          shown.map((column) => header(column, sorting)),
        ),
      ),
      html("tbody", rows.map(line)),
    ),
  );
}

/** Buttons for all rows of a list, as CSV and as XLSX. */
export function downloads(label, path, query, body) {
  const problem = html("div.slot");
  const saving = (format) =>
    button([icon("download"), format], () => save(format.toLowerCase()), {
      class: "small",
      "aria-label": `Download as ${format}: ${label}`,
    });

  function save(format) {
    announce("Preparing the download");
    fill(problem);
    api.download(path, { ...query, format }, body).catch((error) => fill(problem, failure(error)));
  }

  return row(saving("CSV"), saving("XLSX"), problem);
}

/** The link or button in `container` that does what `earlier` did before it was drawn anew. */
const counterpart = (earlier, container) =>
  [...container.querySelectorAll("a, button")].find((each) =>
    ["href", "value", "textContent"].every((key) => each[key] === earlier[key]),
  );

/**
 * `fetchPage` takes `{ offset, limit }`, and gives `{ items, total }`, which `draw` gets too. A
 * list that says what it `asks` for is at the same page after Back. The element's `refresh` fetches
 * the page again, or the one at an offset, and keeps the focus.
 */
export function paged({ label, fetchPage, draw, nothing, size = PAGE_SIZE, actions, asks }) {
  const body = slot();
  const position = html("span.hint", { role: "status" });
  const previous = iconButton("previous", `Previous page: ${label}`, () => turnTo(start - size));
  const next = iconButton("next", `Next page: ${label}`, () => turnTo(start + size));
  const footer = html("div.table-foot", { hidden: true }, row(previous, next, position), actions);
  const [was, keep] = [placeOf(`page of ${label}`), keeping(`page of ${label}`)];
  let start = asks && was?.asks === asks() ? was.offset : 0;
  let turns = 0;

  async function turnTo(offset = start) {
    const turn = ++turns;
    let focused;
    await body.show(async () => {
      let page = await fetchPage({ offset, limit: size });
      if (offset > 0 && !page.items.length)
        page = await fetchPage({ offset: (offset = 0), limit: size });
      if (turn !== turns) return null;
      const { items, total } = page;
      const end = offset + items.length;
      start = offset;
      if (asks) keep({ asks: asks(), offset });
      previous.ariaDisabled = offset === 0;
      next.ariaDisabled = end >= total;
      previous.hidden = next.hidden = position.hidden = total <= size;
      position.textContent = `${count(offset + 1)}–${count(end)} of ${count(total)}`;
      footer.hidden = !total || (position.hidden && !actions);
      focused = body.element.querySelector(":focus");
      return total ? draw(items, page) : (nothing ?? empty("There are none"));
    });
    if (focused) counterpart(focused, body.element)?.focus({ preventScroll: true });
  }

  turnTo();
  return Object.assign(stack(body.element, footer), { refresh: turnTo });
}

/**
 * A list of the API. It is drawn as a table of `columns`, unless `draw` is given. Its `query` may
 * be changed in place, before a `refresh`.
 */
export const remoteTable = ({ label, path, query, columns, ...options }) =>
  paged({
    label,
    fetchPage: (span) => api.get(path, { ...query, ...span }),
    draw: (rows) => table(label, columns, rows),
    actions: downloads(label, path, query),
    asks: () => `${path}?${queryString(query ?? {})}`,
    ...options,
  });

export const localTable = ({ label, rows, columns, ...options }) =>
  paged({
    label,
    fetchPage: ({ offset, limit }) => ({
      items: rows.slice(offset, offset + limit),
      total: rows.length,
    }),
    draw: (items) => table(label, columns, items),
    ...options,
  });
