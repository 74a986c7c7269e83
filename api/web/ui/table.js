/** Tables: whole, or a page at a time with downloads. `columns.js` says what a column is. */

import * as api from "../core/api.js";
import { announce, fill, html } from "../core/dom.js";
import { count, MISSING } from "../core/format.js";
import { button, iconButton } from "./buttons.js";
import { icon } from "./icons.js";
import { row, stack } from "./layout.js";
import { empty, failure, slot } from "./states.js";

const PAGE_SIZE = 10;

/** A column without any value is left out, unless it is marked `always`. */
export function table(label, columns, rows) {
  const shown = columns.filter(({ key, always }) => always || rows.some((row) => row[key] != null));
  const cell = (row, { key, show, class: kind }) =>
    html("td", { class: kind }, row[key] == null ? MISSING : show(row[key], row));
  const header = (column) => html("th", { scope: "col", class: column.class }, column.title);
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
      html("thead", html("tr", shown.map(header))),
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

/** `fetchPage` takes `{ offset, limit }`, and gives `{ items, total }`. */
export function paged({ label, fetchPage, draw, nothing, size = PAGE_SIZE, actions }) {
  const body = slot();
  const position = html("span.hint", { role: "status" });
  const previous = iconButton("previous", `Previous page: ${label}`, () => turnTo(start - size));
  const next = iconButton("next", `Next page: ${label}`, () => turnTo(start + size));
  const footer = html("div.table-foot", { hidden: true }, row(previous, next, position), actions);
  let start = 0;

  function turnTo(offset) {
    body.show(async () => {
      const { items, total } = await fetchPage({ offset, limit: size });
      const end = offset + items.length;
      start = offset;
      previous.ariaDisabled = offset === 0;
      next.ariaDisabled = end >= total;
      previous.hidden = next.hidden = position.hidden = total <= size;
      position.textContent = `${count(offset + 1)}–${count(end)} of ${count(total)}`;
      footer.hidden = !total || (position.hidden && !actions);
      return total ? draw(items) : (nothing ?? empty("There are none"));
    });
  }

  turnTo(0);
  return stack(body.element, footer);
}

/** A list of the API. It is drawn as a table of `columns`, unless `draw` is given. */
export const remoteTable = ({ label, path, query, columns, ...options }) =>
  paged({
    label,
    fetchPage: (span) => api.get(path, { ...query, ...span }),
    draw: (rows) => table(label, columns, rows),
    actions: downloads(label, path, query),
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
