/** A field and a type for each `$name` in a query. */

import { html } from "../../core/dom.js";
import { field, input, select } from "../../ui/forms.js";

const TYPES = [
  ["", "Detect"],
  ["text", "Text"],
  ["number", "Number"],
  ["date", "Date"],
  ["datetime", "Date and time"],
  ["boolean", "True or false"],
];

export const namesIn = (query) =>
  [...new Set(query.match(/(?<=\$)[\p{L}\d_]+/gu))].filter((name) => name !== "portfolio");

/** An id is text, even if it looks like a number. */
export const blank = (name) => ({ text: "", type: /(^|_)id$/.test(name) ? "text" : "" });

/** Keeps `typed`, which has a `text` and a `type`, up to date. */
export function parameterFields(name, typed, onChange) {
  const [text, type] = [input(null, { value: typed.text }), select(null, TYPES, typed.type)];
  function oninput() {
    Object.assign(typed, { text: text.value, type: type.value });
    onChange();
  }
  const typeField = field("Type", Object.assign(type, { ariaLabel: `Type of ${name}` }));
  return html("div.parameter", { oninput }, field(`$${name}`, text), typeField);
}

function detected(text) {
  if (/^\d{4}-\d\d-\d\d$/.test(text.trim())) return [text.trim(), "date"];
  if (/^\d{4}-\d\d-\d\dT[\d:.]+$/.test(text.trim())) return [text.trim(), "datetime"];
  try {
    return [JSON.parse(text)];
  } catch {
    return [text];
  }
}

/** The `parameters` and `types` of a question, from pairs of a name and what is typed for it. */
export function asAsked(pairs) {
  const read = pairs.map(([name, { text, type }]) => [
    name,
    ...(type ? [text, type] : detected(text)),
  ]);
  return {
    parameters: Object.fromEntries(read),
    types: Object.fromEntries(
      read.filter(([, , type]) => type).map(([name, , type]) => [name, type]),
    ),
  };
}
