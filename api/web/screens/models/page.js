/** A portfolio's models: training, choosing the active one, and the audit trail. */

import * as api from "../../core/api.js";
import { html } from "../../core/dom.js";
import * as format from "../../core/format.js";
import { href, redraw } from "../../core/route.js";
import { inPortfolio, session } from "../../core/session.js";
import { button, linkButton, primary, submitButton, writing } from "../../ui/buttons.js";
import * as column from "../../ui/columns.js";
import { field, form, input } from "../../ui/forms.js";
import { bullets, card, pageHead, row } from "../../ui/layout.js";
import { jobRunner, jobWithId, recentJobs } from "../../ui/progress.js";
import { notice, prose } from "../../ui/states.js";
import { remoteTable } from "../../ui/table.js";
import { trainingForm } from "./training.js";

const KINDS = /^(train|score)(-transactions)?$/;

/** A job that has just ended changes the whole screen, which is then drawn anew with its news. */
let news;

export async function models() {
  const ended = news;
  news = null;
  const runner = jobRunner((job) => {
    news = job;
    redraw();
  });
  const submit = (path, body) => runner.start(api.submission(path, body));
  const jobs = await recentJobs(session.portfolio.name, null, 20);
  const running = jobs.find((job) => KINDS.test(job.kind) && !api.hasEnded(job));
  if (running) runner.run(jobWithId(running.id));
  return [
    pageHead("Models", "The active model gives the portfolio its PDs, grades and reasons."),
    ended && outcome(ended),
    runner.element,
    session.model && registry(submit),
    card(
      "Train a model",
      trainingForm((options) => submit(inPortfolio("models"), options)),
    ),
    session.model && auditTrail(),
  ];
}

function outcome({ kind, result }) {
  const isActive = result.model_id === session.portfolio.model;
  const overview = isActive && primary(linkButton("See the overview", "overview"));
  if (kind.startsWith("score")) {
    return notice(
      "success",
      `The portfolio is scored by ${session.portfolio.model}`,
      row(overview),
    );
  }
  const { auc, auc_interval, n } = result[result.judged_on];
  const rows = format.counted(n, result.judged_on === "test" ? "test row" : "validation row");
  const interval = auc_interval.map(format.decimal).join(" to ");
  return [
    notice(
      "success",
      `${result.model_id} is trained, and ${isActive ? "is the active model" : "can be promoted"}`,
      html("p", `Its AUC is ${format.decimal(auc)} (95%: ${interval}), on ${rows}.`),
      row(overview, linkButton("Read its report", "report", { model: result.model_id })),
    ),
    result.leaks.length > 0 &&
      notice(
        "warning",
        "The data may give the outcome away",
        bullets(result.leaks.map(({ message }) => prose(message))),
      ),
  ];
}

/** Asks for the audit trail's reason before the active model changes. */
function confirmChange(question, verb, onConfirm) {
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
      html("p.muted", "The portfolio is scored again, and grades may change."),
      field("Reason", input("reason"), { option: "--reason", hint: "For the audit trail." }),
      row(
        submitButton(verb),
        button("Cancel", () => dialog.close()),
      ),
    ),
  );
  document.getElementById("screen").appendChild(dialog).showModal();
}

function registry(submit) {
  const change = (verb, question, path, attributes) =>
    writing(
      button(verb, () => confirmChange(question, verb, (body) => submit(path, body)), attributes),
    );
  const status = (active, { id }) =>
    active
      ? html("span.state.done", "Active")
      : change("Promote", `Make ${id} the active model?`, inPortfolio("models", id, "promotion"), {
          class: "small",
          "aria-label": `Promote ${id}`,
        });
  const report = (model) => html("a", { href: href("report", { model }) }, model);
  const actions = row(
    writing(button("Score again", () => submit(inPortfolio("scorings")))),
    change("Roll back", "Go back to the model that was active before?", inPortfolio("rollback")),
  );
  return card(
    { title: "Trained models", note: "Choose one to read its validation report.", actions },
    remoteTable({
      label: "Models",
      path: inPortfolio("models"),
      columns: [
        column.token("Model", "id", report),
        column.text("Status", "active", status),
        column.moment("Trained", "created"),
        column.count("On revision", "revision"),
        column.number("Validation AUC", "valid_auc", format.decimal),
        column.number("Test AUC", "test_auc", format.decimal),
        column.number("Test Brier", "test_brier", format.decimal),
      ],
    }),
  );
}

const auditTrail = () =>
  card(
    "Audit trail",
    remoteTable({
      label: "Audit trail",
      path: inPortfolio("audit"),
      columns: [
        column.moment("When", "at"),
        column.text("Action", "action", format.title),
        column.token("Model", "model"),
        column.token("In place of", "previous"),
        column.firm(),
        column.grade("Grade", "grade"),
        column.text("By", "by"),
        column.sentence("Reason", "reason"),
      ],
    }),
  );
