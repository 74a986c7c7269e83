/** Forms, their fields, and their values as the API takes them. */

import { html, set, uniqueId } from "../core/dom.js";

/** `option` is the command line's name for the field, by which the server's messages call it. */
export function field(label, control, { option, hint } = {}) {
  const help = hint && html("p.hint", { id: uniqueId() }, hint);
  set(control, { id: uniqueId(), "aria-describedby": help?.id });
  return html("div.field", html("label", { for: control.id }, named(label, option)), control, help);
}

const named = (label, option) => [label, option && [" ", html("code.option", option)]];

export const input = (name, attributes) =>
  html("input", { name, type: "text", autocomplete: "off", spellcheck: "false", ...attributes });

export const numberInput = (name, attributes) =>
  input(name, { type: "number", step: "any", min: 0, ...attributes });

/**
 * Typed in per cent, and read as a share. Unlike `min` and `max`, `above` and `below` refuse the
 * bound itself. The server would too, but it speaks of shares.
 */
export function percentInput(name, { above, below, ...attributes } = {}) {
  const control = numberInput(name, { max: 100, "data-percent": true, ...attributes });
  control.addEventListener("input", () => {
    const typed = control.valueAsNumber;
    const low = typed <= above ? `Give more than ${above}%.` : "";
    control.setCustomValidity(typed >= below ? `Give less than ${below}%.` : low);
  });
  return control;
}

/** A share as the value of a `percentInput`. */
export const inPerCent = (share) => (share == null ? null : Number((100 * share).toPrecision(12)));

export const textArea = (name, attributes, text) =>
  html("textarea", { name, rows: 2, spellcheck: "false", ...attributes }, text);

/** Each choice is a value, or `[value, label]`. */
export const select = (name, choices, chosen) =>
  html(
    "select",
    { name },
    choices
      .map((choice) => (Array.isArray(choice) ? choice : [choice, choice]))
      .map(([value, label]) => html("option", { value, selected: value === chosen }, label)),
  );

/** A checkbox, unless the attributes make it a radio button. */
export const choice = (label, attributes, { option, hint } = {}) =>
  html(
    "label.choice",
    html("input", { type: "checkbox", ...attributes }),
    html("span", named(label, option), hint && html("span.hint", hint)),
  );

export const fields = (...children) => html("div.fields", children);

export const fieldset = (legend, ...children) => html("fieldset", html("legend", legend), children);

function valueOf(control) {
  if (control.type === "checkbox") return control.checked;
  if (control.type !== "number") return control.value;
  const number = control.valueAsNumber;
  return "percent" in control.dataset ? Number((number / 100).toPrecision(15)) : number;
}

/** The values of the named controls within an element, without those that are empty or off. */
export const valuesOf = (element) =>
  Object.fromEntries(
    [...element.querySelectorAll("[name]:enabled:not([type=radio]:not(:checked))")]
      .filter((control) => control.name && control.value !== "")
      .map((control) => [control.name, valueOf(control)]),
  );

/** All that a form says, as text. A picked firm is no control, and so is marked `data-setting`. */
export const settingsOf = (element) =>
  JSON.stringify([
    Object.entries(valuesOf(element)).filter(([name]) => !isAside(element, name)),
    [...element.querySelectorAll("[data-setting]")].map((part) => [
      part.dataset.setting,
      [...part.querySelectorAll("input, select")].map(valueOf),
    ]),
  ]);

/** Controls within `data-aside` change no result: a name, or a picker before its Add. */
const isAside = (element, name) =>
  element.querySelector(`[name="${CSS.escape(name)}"]:not([data-aside], [data-aside] *)`) == null;

export function form(onSubmit, ...children) {
  function onsubmit(event) {
    event.preventDefault();
    onSubmit(valuesOf(event.target));
  }
  // A field that is refused cannot say so while it is folded away.
  const unfold = ({ target }) => target.closest("details")?.setAttribute("open", "");
  const element = html("form.stack", { onsubmit }, children);
  element.addEventListener("invalid", unfold, { capture: true });
  return element;
}
