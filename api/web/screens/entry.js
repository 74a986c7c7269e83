/** The screens before any work: the welcome, and the dead ends. */

import { html } from "../core/dom.js";
import { session } from "../core/session.js";
import { linkButton, primary } from "../ui/buttons.js";
import { card, hint, pageHead, row } from "../ui/layout.js";
import { empty, failure, prose } from "../ui/states.js";

const STEPS = [
  ["Upload a spreadsheet", "A table of firms will do. Statements, loans and trade add to it."],
  ["Train a model", "Each firm gets a probability of default (PD), a grade and reasons."],
  ["Follow the knock-on", "See how distress could reach a firm, and who loses if it fails."],
];

export const welcome = () => (session.canWrite ? firstSteps() : nothingGranted());

const nothingGranted = () => [
  pageHead("Welcome to Knockon"),
  html(
    "section.card",
    empty("You have no portfolio to read yet", "Ask whoever runs Knockon for a grant."),
  ),
];

const firstSteps = () =>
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
