/** Names that stand for firms: deciding close calls, and undoing matches. */

import * as api from "../../core/api.js";
import { fill, html, set } from "../../core/dom.js";
import { count } from "../../core/format.js";
import { inPortfolio } from "../../core/session.js";
import { button, linkButton, submitButton, writing } from "../../ui/buttons.js";
import * as column from "../../ui/columns.js";
import { field, form, input, select } from "../../ui/forms.js";
import { bullets, card, hint, pageHead, row, tabs } from "../../ui/layout.js";
import { jobList } from "../../ui/progress.js";
import { empty, notice, prose } from "../../ui/states.js";
import { remoteTable } from "../../ui/table.js";

const NAME = { ...column.text("Name in the files", "name"), class: "name" };
const WHY = column.sentence("Why", "reason");

export async function names() {
  const lists = html("div.stack");
  const runner = jobList((job) => {
    draw();
    return outcome(job.result);
  });
  const send = (path, body) => runner.start(api.submission(inPortfolio(path), body));
  const draw = () => fill(lists, closeCalls(send), decided(send));

  draw();
  return [
    pageHead("Names", "Which names in the files are one firm. Later loads reuse what you decide."),
    runner.element,
    lists,
  ];
}

/** The answers of all pages are sent together, since merging firms makes a new revision. */
function closeCalls(send) {
  const answers = new Map();
  const apply = writing(submitButton("Apply decisions"));
  const tally = hint();
  const footer = set(row(apply, tally), { hidden: true });

  function update() {
    set(apply, { "aria-disabled": !answers.size });
    tally.textContent = `${count(answers.size)} decided`;
  }

  function question(name, call) {
    const choices = [
      { label: "Undecided" },
      ...[call.id, ...call.others].map((id) => ({
        label: `The same firm as ${id}`,
        answer: { name, id, decision: "match" },
      })),
      { label: "A firm of its own", answer: { name, id: call.id, decision: "new" } },
    ];
    const chosen = choices.findIndex(({ label }) => label === answers.get(name)?.label);
    const control = select(
      "",
      choices.map(({ label }, index) => [index, label]),
      chosen,
    );
    function onchange() {
      if (control.selectedIndex) answers.set(name, choices[control.selectedIndex]);
      else answers.delete(name);
      update();
    }
    footer.hidden = false;
    return set(control, { onchange, "aria-label": `Decision on ${name}` });
  }

  const submit = () =>
    answers.size && send("aliases", { answers: [...answers.values()].map(({ answer }) => answer) });

  update();
  return card(
    {
      title: "Close calls",
      note: "Until you decide, each is a firm of its own, and its debts and figures count apart.",
    },
    form(
      submit,
      remoteTable({
        label: "Close calls",
        path: inPortfolio("aliases"),
        query: { decision: "review" },
        columns: [
          NAME,
          column.firm("May be", "id", false),
          WHY,
          column.text("Decision", "name", question),
        ],
        nothing: empty("There are no close calls", "A load lists here the names it is unsure of."),
      }),
      footer,
    ),
    reviewFile(send),
  );
}

function reviewFile(send) {
  function onchange({ target }) {
    const body = new FormData();
    body.append("file", target.files[0]);
    target.value = "";
    send("alias-files", body);
  }
  return field("Or give back a review file", writing(input(null, { type: "file", onchange })), {
    hint: "Download the close calls, and change each decision to match or new.",
  });
}

function decided(send) {
  const undo = (name) =>
    writing(
      button("Undo", () => send("alias-undoings", { name }), {
        class: "small",
        "aria-label": `Undo ${name}`,
      }),
    );
  const list = (label, decision, verb) => () =>
    remoteTable({
      label,
      path: inPortfolio("aliases"),
      query: { decision },
      columns: [
        NAME,
        column.firm(verb, "id", false),
        WHY,
        column.text("Decided by", "by"),
        column.text("Action", "name", undo),
      ],
    });
  return card(
    {
      title: "Settled",
      note: "Undoing makes a close call. Merged facts part when the files are loaded again.",
    },
    tabs("Settled names", {
      Matched: list("Matched", "match", "Is"),
      Rejected: list("Rejected", "new", "Is not"),
    }),
  );
}

function outcome({ decided, merged, revision, notes }) {
  const isUndone = decided[0]?.decision === "review";
  return notice(
    notes.length ? "warning" : "success",
    isUndone ? "It is a close call again" : `Decisions stored: ${count(decided.length)}`,
    merged > 0 && [
      html(
        "p",
        `Firms merged: ${count(merged)}, as revision ${revision}. Any PDs are from before.`,
      ),
      row(linkButton("Go to the overview", "overview")),
    ],
    notes.length > 0 && bullets(notes.map(prose)),
  );
}
