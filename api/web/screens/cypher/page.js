/** The Cypher console. Each `$name` in the query gets a field. */

import * as api from "../../core/api.js";
import { announce, fill, html } from "../../core/dom.js";
import { counted } from "../../core/format.js";
import { session } from "../../core/session.js";
import { submitButton } from "../../ui/buttons.js";
import { field, form, select, textArea } from "../../ui/forms.js";
import { hint, pageHead, row } from "../../ui/layout.js";
import { loading, slot } from "../../ui/states.js";
import { answerViews, warnings } from "./answer.js";
import { EXAMPLES } from "./examples.js";
import { asAsked, blank, namesIn, parameterFields } from "./parameters.js";

const DRAFT = "knockon.query";
const READING =
  "Detect takes 2024-12-31 as a date, JSON such as 7 or [1, 2] as that, and else text.";

/** It lasts as long as the tab. */
function storedDraft() {
  const { query, typed } = JSON.parse(sessionStorage.getItem(DRAFT)) ?? {};
  return { query: query ?? Object.values(EXAMPLES)[0].trim(), typed: new Map(typed) };
}

export function cypher() {
  const draft = storedDraft();
  const keep = () =>
    sessionStorage.setItem(DRAFT, JSON.stringify({ ...draft, typed: [...draft.typed] }));
  const result = slot();
  const parameters = html("div.slot");
  const editor = textArea(
    "query",
    { rows: 7, required: true, class: "code", oninput: edited, onkeydown },
    draft.query,
  );
  const examples = select(null, [["", "Choose one…"], ...Object.keys(EXAMPLES)]);

  examples.onchange = () => {
    editor.value = EXAMPLES[examples.value]?.trim() ?? editor.value;
    edited();
  };

  function onkeydown({ key, ctrlKey, metaKey }) {
    if (key === "Enter" && (ctrlKey || metaKey)) editor.form.requestSubmit();
  }

  function edited() {
    draft.query = editor.value;
    const names = namesIn(draft.query);
    names.forEach((name) => draft.typed.has(name) || draft.typed.set(name, blank(name)));
    const parameter = (name) => parameterFields(name, draft.typed.get(name), keep);
    fill(parameters, names.length > 0 && [names.map(parameter), hint(READING)]);
    keep();
  }

  function run({ query }) {
    const { parameters, types } = asAsked(
      namesIn(query).map((name) => [name, draft.typed.get(name)]),
    );
    const portfolio = session.portfolio?.name ?? null;
    const question = { query, parameters: { portfolio, ...parameters }, types };
    fill(result.element, loading());
    result.show(async () => {
      const answer = await api.post("/cypher", question);
      announce(counted(answer.rows.length, "row"));
      return [warnings(answer), answerViews(answer, question)];
    });
  }

  edited();
  const asking = form(
    run,
    html("div.row.inline", field("Examples", examples)),
    field("Query", editor),
    parameters,
    row(
      submitButton("Run"),
      hint("Or Ctrl+Enter. ", html("code", "$portfolio"), " is the open portfolio."),
    ),
  );
  return [
    pageHead("Cypher", "Ask the graph anything. Queries can only read."),
    html("section.card", asking),
    html("div.answer", result.element),
  ];
}
