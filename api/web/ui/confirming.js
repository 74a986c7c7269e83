/** A dialogue that asks before something changes, mostly for the audit trail's reason. */

import { html } from "../core/dom.js";
import { button, submitButton } from "./buttons.js";
import { field, form, input } from "./forms.js";
import { row } from "./layout.js";

/** `onConfirm` gets `{ reason }`, which may be left out unless it is `required`. */
export function askForReason(question, effect, verb, onConfirm, { required } = {}) {
  const help = { option: "--reason", hint: "For the audit trail." };
  ask(question, effect, verb, onConfirm, field("Reason", input("reason", { required }), help));
}

/** `onConfirm` gets the values of the `fields`. */
export function ask(question, effect, verb, onConfirm, ...fields) {
  function submit(values) {
    dialog.close();
    onConfirm(values);
  }
  const confirm = submitButton(verb);
  confirm.classList.toggle("destructive", verb.startsWith("Delete"));
  const dialog = html(
    "dialog",
    { "aria-label": question, onclose: () => dialog.remove() },
    form(
      submit,
      html("h2", question),
      html("p.muted", effect),
      fields,
      row(
        confirm,
        button("Cancel", () => dialog.close()),
      ),
    ),
  );
  document.getElementById("screen").appendChild(dialog).showModal();
}
