/** Buttons, and links that look like them. */

import { html, set } from "../core/dom.js";
import { href } from "../core/route.js";
import { session } from "../core/session.js";
import { icon } from "./icons.js";

export const READ_ONLY_BANNER = "read-only";

/** One that is `aria-disabled` does nothing but, unlike a disabled one, keeps the focus. */
export function button(label, action, attributes = {}) {
  const onclick = () => element.ariaDisabled === "true" || action();
  const element = html("button.button", { type: "button", onclick, ...attributes }, label);
  return element;
}

/** For what adds a row. A double click adds one. */
export const addButton = (label, add) =>
  button(label, null, { onclick: ({ detail }) => detail > 1 || add() });

export const iconButton = (name, label, action) =>
  button(icon(name), action, { class: "square", "aria-label": label, title: label });

export const submitButton = (label) => html("button.button.primary", { type: "submit" }, label);

export const linkButton = (label, screen, parameters) =>
  html("a.button", { href: href(screen, parameters) }, label);

export function primary(control) {
  control.classList.add("primary");
  return control;
}

/** Marks a button that stores something. For a reader it is off, and says why. */
export function writing(control) {
  if (session.canWrite) return control;
  control.querySelector(".icon")?.remove();
  control.prepend(icon("lock"));
  return set(control, {
    disabled: true,
    title: "This needs the right to write.",
    "aria-describedby": READ_ONLY_BANNER,
  });
}
