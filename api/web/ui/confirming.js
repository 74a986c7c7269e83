/** A dialogue that asks for the audit trail's reason before something changes. */

import { html } from "../core/dom.js";
import { button, submitButton } from "./buttons.js";
import { field, form, input } from "./forms.js";
import { row } from "./layout.js";

/** `onConfirm` gets `{ reason }`, which may be left out unless it is `required`. */
export function askForReason(question, effect, verb, onConfirm, { required } = {}) {
  function submit(values) {
    dialog.close();
    onConfirm(values);
  }
  const dialog = html(
    "dialog",
    { "aria-label": question, onclose: () => dialog.remove() },
    form(
      submit,
      html("h2", question),
      html("p.muted", effect),
      field("Reason", input("reason", { required }), {
        option: "--reason",
        hint: "For the audit trail.",
      }),
      row(
        submitButton(verb),
        button("Cancel", () => dialog.close()),
      ),
    ),
  );
  document.getElementById("screen").appendChild(dialog).showModal();
}
