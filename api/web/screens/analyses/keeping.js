/** Naming, pinning and deleting an analysis, and lists in which that can be done. */

import * as api from "../../core/api.js";
import { announce, fill, html } from "../../core/dom.js";
import * as format from "../../core/format.js";
import { inPortfolio } from "../../core/session.js";
import { button, writing } from "../../ui/buttons.js";
import * as column from "../../ui/columns.js";
import { ask, askForReason } from "../../ui/confirming.js";
import { field, input } from "../../ui/forms.js";
import { hint, row } from "../../ui/layout.js";
import { failure } from "../../ui/states.js";
import { remoteTable } from "../../ui/table.js";
import { analysisLink, kindInWords, titleOf } from "./kinds.js";

/** `onChange` gets the analysis as it then is, or null once it is deleted. */
export function keepingButtons(analysis, onChange, onError) {
  const { id, name, pinned, needed } = analysis;
  const path = inPortfolio("analyses", id);
  const mark = (marks) => api.patch(path, marks).then(onChange, onError);
  const deleted = () => (announce(`${id} is deleted.`), onChange(null));
  const rename = () =>
    ask(
      `Name ${id}`,
      "An analysis with a name is never pruned.",
      "Save",
      (values) => mark({ name: "", ...values }),
      field("Name", input("name", { value: name, maxlength: 100 })),
    );
  const remove = () =>
    askForReason(`Delete ${titleOf(analysis)}?`, "This cannot be undone.", "Delete", (query) =>
      api.remove(path, query).then(deleted, onError),
    );
  const small = (verb, action) =>
    writing(button(verb, action, { class: "small", "aria-label": `${verb} ${id}` }));
  return [
    small(name ? "Rename" : "Name", rename),
    small(pinned ? "Unpin" : "Pin", () => mark({ pinned: !pinned })),
    !pinned && !needed && small("Delete", remove),
  ];
}

function keptFor(_, { needed, pinned, name, expires }) {
  if (needed) return ["In use", hint(needed)];
  if (pinned || name) return pinned ? "Pinned" : "Named";
  return expires ? `Until ${format.moment(expires).slice(0, 10)}` : "For\u00a0now";
}

/** Of one `kind`, or of all. `refresh` draws it anew. */
export function analysesTable({ label, kind, nothing }) {
  const [problem, list] = [html("div.slot"), html("div")];
  const refused = (error) => fill(problem, failure(error));
  const named = (id, analysis) => [
    analysisLink(analysis),
    analysis.name && hint(id),
    !kind && hint(kindInWords(analysis.kind)),
  ];
  const run = (created, { revision }) => [format.moment(created), hint(`On revision ${revision}`)];
  const columns = [
    column.text("Analysis", "id", named),
    column.sentence("What was asked", "description"),
    column.token("Run", "created", run),
    column.text("Kept", "id", keptFor),
    column.token("Actions", "id", (_, analysis) => row(keepingButtons(analysis, refresh, refused))),
  ];

  function refresh() {
    const path = inPortfolio("analyses");
    fill(problem);
    fill(list, remoteTable({ label, path, query: { kind }, columns, nothing }));
  }

  refresh();
  return { element: html("div.stack.analyses", problem, list), refresh };
}
