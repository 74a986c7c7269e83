/** The Cypher console. Each `$name` in the query gets a field. */

import * as api from "../../core/api.js";
import { announce, fill, html } from "../../core/dom.js";
import { counted } from "../../core/format.js";
import { session } from "../../core/session.js";
import { submitButton } from "../../ui/buttons.js";
import { field, fields, form, input, select, textArea } from "../../ui/forms.js";
import { hint, pageHead, row } from "../../ui/layout.js";
import { loading, slot } from "../../ui/states.js";
import { answerViews } from "./answer.js";
import { EXAMPLES } from "./examples.js";

/** Kept while the user looks at other screens. */
const draft = { query: Object.values(EXAMPLES)[0].trim(), typed: new Map() };

function parsed(text) {
  try {
    return JSON.parse(text);
  } catch {
    return text;
  }
}

const namesIn = (query) =>
  [...new Set(query.match(/(?<=\$)[\p{L}\d_]+/gu))].filter((name) => name !== "portfolio");

export function cypher() {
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
    const parameter = (name) => {
      const oninput = ({ target }) => draft.typed.set(name, target.value);
      return field(`$${name}`, input(null, { value: draft.typed.get(name), oninput }));
    };
    const reading = 'A value is read as JSON if it is JSON, so write a numeric id as "7".';
    fill(parameters, names.length > 0 && [fields(names.map(parameter)), hint(reading)]);
  }

  function run({ query }) {
    const typed = namesIn(query).map((name) => [name, parsed(draft.typed.get(name) ?? "")]);
    const portfolio = session.portfolio?.name ?? null;
    const question = { query, parameters: { portfolio, ...Object.fromEntries(typed) } };
    fill(result.element, loading());
    result.show(async () => {
      const answer = await api.post("/cypher", question);
      announce(counted(answer.rows.length, "row"));
      return answerViews(answer, question);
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
