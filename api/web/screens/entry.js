/** The screens before any work: signing in, the welcome, and the dead ends. */

import { html } from "../core/dom.js";
import { keepToken } from "../core/token.js";
import { linkButton, primary, submitButton } from "../ui/buttons.js";
import { field, form, input } from "../ui/forms.js";
import { card, hint, pageHead, row } from "../ui/layout.js";
import { failure, notice, prose } from "../ui/states.js";

export function signIn({ onToken, refused }) {
  function submit({ token }) {
    keepToken(token);
    onToken();
  }
  return html(
    "div.stack.narrow",
    pageHead("Sign in"),
    refused && notice("error", "The server refused this token", "It may have been changed."),
    card(
      "This server asks for a token",
      html("p", prose("Open the link that `knockon serve` printed, or paste it here.")),
      form(
        submit,
        field("Link or token", input("token", { type: "password", required: true }), {
          hint: "It is kept until you close this tab.",
        }),
        row(submitButton("Continue")),
      ),
    ),
  );
}

const STEPS = [
  ["Upload a spreadsheet", "A table of firms will do. Statements, loans and trade add to it."],
  ["Train a model", "Each firm gets a probability of default (PD), a grade and reasons."],
  ["Follow the knock-on", "See how distress could reach a firm, and who loses if it fails."],
];

export const welcome = () =>
  html(
    "div.stack.welcome",
    pageHead("Welcome to Knockon", "Which firms are likely to fail, why, and who gets hit."),
    html(
      "ol.steps",
      STEPS.map(([title, text]) => html("li", card(title, html("p.muted", text)))),
    ),
    row(primary(linkButton("Upload your first portfolio", "upload"))),
    hint(prose("To look around first, run `knockon demo` for a synthetic portfolio, and reload.")),
  );

export const unknown = (message) => [
  pageHead("Not found", message),
  row(linkButton("Go to the overview", "overview")),
];

export const unavailable = (error, retry) => [
  pageHead("This page could not be shown"),
  failure(error, retry),
];
