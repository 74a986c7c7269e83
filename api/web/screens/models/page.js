/** A portfolio's models: training, choosing the active one, and the audit trail. */

import * as api from "../../core/api.js";
import { fill, html, turnTo } from "../../core/dom.js";
import * as format from "../../core/format.js";
import { href, remember } from "../../core/route.js";
import { inPortfolio, session } from "../../core/session.js";
import { button, linkButton, primary, writing } from "../../ui/buttons.js";
import * as column from "../../ui/columns.js";
import { askForReason } from "../../ui/confirming.js";
import { bullets, card, pageHead, row } from "../../ui/layout.js";
import { jobList, jobWithId, recentJobs } from "../../ui/progress.js";
import { AWAITS, propose } from "../../ui/proposing.js";
import { refreshShell } from "../../ui/shell.js";
import { failure, notice, prose, slot } from "../../ui/states.js";
import { remoteTable } from "../../ui/table.js";
import { trainingForm } from "./training.js";

const KINDS = /^(train|score)(-transactions)?$/;
const EFFECT = "The portfolio is scored again, and grades may change.";
const LOSS = "Its files, report and scores go for good. The audit trail keeps its entries.";
const JUDGED_ON = { test: "test", valid: "validation", cross_validation: "cross-validated" };

export async function models({ job: asked }) {
  const [trained, form, trail] = [slot(), html("div.slot"), html("div.slot")];
  const news = html("div.slot");
  const jobs = jobList(async (job) => {
    await changed();
    return outcome(job);
  });
  const submit = (path, body) => jobs.start(api.submission(path, body));
  const proposed = html("div.slot");
  let hadModel;

  /** A proposal goes back from whichever model is active, so this screen must not be behind. */
  async function suggest(terms) {
    const shown = session.portfolio.model;
    if (terms.rollback) await changed().catch((error) => fill(news, failure(error)));
    if (session.portfolio.model !== shown) {
      const now = `${session.portfolio.model} has become the active model meanwhile.`;
      return turnTo(fill(proposed, notice("warning", "Nothing is proposed", now)));
    }
    turnTo(fill(proposed, await propose(terms)));
    fill(trail, auditTrail());
  }

  async function draw() {
    const all = await api.getAll(inPortfolio("models"));
    if (hadModel !== Boolean(session.model)) fill(form, training(submit));
    hadModel = Boolean(session.model);
    fill(trail, all.length > 0 && auditTrail());
    return (
      all.length > 0 && [!session.model && noneActive(), registry(all, { submit, suggest, remove })]
    );
  }

  function remove(model, query) {
    const deleted = () =>
      changed().then(() => fill(news, notice("success", `${model} is deleted`)));
    api.remove(inPortfolio("models", model), query).then(deleted, (e) => fill(news, failure(e)));
  }

  async function changed() {
    fill(news);
    await refreshShell();
    await trained.show(draw);
  }

  const [recent] = await Promise.all([
    recentJobs(session.portfolio.name, null, 20),
    trained.show(draw),
  ]);
  const running = recent.filter((job) => KINDS.test(job.kind) && !api.hasEnded(job));
  const followed = new Set([asked, ...running.map(({ id }) => id)].filter(Boolean));
  if (asked) remember({});
  followed.forEach((id) => jobs.run(jobWithId(id)));
  return [
    pageHead("Models", "The active model gives the portfolio its PDs, grades and reasons."),
    jobs.element,
    proposed,
    news,
    trained.element,
    form,
    trail,
  ];
}

const training = (submit) =>
  card(
    { title: "Train a model", note: "A book without defaults gets the reference model." },
    trainingForm((options) => submit(inPortfolio("models"), options)),
  );

const noneActive = () =>
  session.portfolio.needs_approval
    ? notice("warning", "No model is active, since none is approved yet")
    : notice(
        "warning",
        "No model is active, since none is better than chance",
        html("p", "Load more defaults, or columns that tell of risk, and train again."),
      );

function outcome({ kind, result }) {
  const isActive = result.model_id === session.portfolio.model;
  const overview = isActive && primary(linkButton("See the overview", "overview"));
  const warned = result.notices?.length > 0;
  const warnings = warned && bullets(result.notices.map(prose));
  if (kind.startsWith("score")) {
    const headline = `The portfolio is scored by ${result.model_id}`;
    return notice(warned ? "warning" : "success", headline, warnings, row(overview));
  }
  const next = row(overview, linkButton("Read its report", "report", { model: result.model_id }));
  if (result.origin) {
    const headline = `${result.model_id} ${isActive ? "is the active model" : "can be promoted"}`;
    const said = [result.why_untrained, result.unvalidated, result.chance_warning];
    const sentences = said.filter(Boolean).map((text) => html("p", prose(text)));
    return notice("warning", headline, sentences, warnings, next);
  }
  const { auc, auc_interval, n } = result[result.judged_on];
  const rows = format.counted(n, `${JUDGED_ON[result.judged_on]} row`);
  const interval = auc_interval ? ` (95%: ${auc_interval.map(format.decimal).join(" to ")})` : "";
  const [tone, headline] = result.chance_warning
    ? ["warning", `is no better than chance, and ${isActive ? "is" : "is not"} the active model`]
    : [
        result.unvalidated ? "warning" : "success",
        `is trained, and ${isActive ? "is the active model" : "can be promoted"}`,
      ];
  return [
    notice(
      tone,
      `${result.model_id} ${headline}`,
      html("p", `Its AUC is ${format.decimal(auc)}${interval}, on ${rows}.`),
      result.chance_warning && html("p", result.chance_warning),
      result.unvalidated && html("p", result.unvalidated),
      next,
    ),
    listed("Left out of the model", result.hindsight),
    listed("The data may give the outcome away", result.leaks),
    drifted(result.drift),
  ];
}

const listed = (title, findings) =>
  findings?.length > 0 &&
  notice("warning", title, bullets(findings.map(({ message }) => prose(message))));

function drifted(drift) {
  if (!drift || drift.level === "stable") return null;
  const moved = drift.most_moved.slice(0, 3).map(({ feature }) => feature);
  return notice(
    "warning",
    `Today's PDs have ${drift.level} from those of the training rows`,
    html(
      "p",
      `Their PSI is ${format.decimal(drift.psi)}.`,
      moved.length > 0 && ` The features that moved most are ${format.list(moved)}.`,
    ),
  );
}

function doubtAbout({ beats_chance, validated_here }) {
  if (beats_chance === false) return " This model is not shown to do better than guessing.";
  return validated_here ? "" : " The level of this model's PDs is not validated on this book.";
}

function registry(all, { submit, suggest, remove }) {
  const previous = all.find((model) => model.previous)?.id;
  const needsApproval = session.portfolio.needs_approval;
  const change = (verb, question, path, { doubt = "", target, terms, ...attributes }) => {
    const make = () =>
      askForReason(question, EFFECT + doubt, verb, (body) => submit(path, { ...body, ...target }));
    const ask = () =>
      askForReason(question, AWAITS + doubt, "Propose", (body) => suggest({ ...body, ...terms }), {
        required: true,
      });
    return writing(button(verb, needsApproval ? ask : make, attributes));
  };
  const status = (active, { id, ...model }) =>
    active
      ? html("span.state.done", "Active")
      : change("Promote", `Make ${id} the active model?`, inPortfolio("models", id, "promotion"), {
          class: "small",
          "aria-label": `Promote ${id}`,
          doubt: doubtAbout(model),
          terms: { promote: id },
        });
  const deletion = (deletable, { id }) =>
    deletable &&
    writing(
      button(
        "Delete",
        () => askForReason(`Delete ${id}?`, LOSS, "Delete", (why) => remove(id, why)),
        {
          class: "small",
          "aria-label": `Delete ${id}`,
        },
      ),
    );
  const report = (model) => html("a", { href: href("report", { model }) }, model);
  const actions =
    session.model &&
    row(
      all.length > 1 && linkButton("Compare", "comparison"),
      writing(button("Score again", () => submit(inPortfolio("scorings")))),
      previous &&
        change(
          `Roll back to ${previous}`,
          `Go back from ${session.portfolio.model} to ${previous}?`,
          inPortfolio("rollback"),
          { target: { to: previous }, terms: { rollback: true } },
        ),
    );
  return card(
    { title: "Trained models", note: "Choose one to read its validation report.", actions },
    remoteTable({
      label: "Models",
      path: inPortfolio("models"),
      columns: [
        column.token("Model", "id", report),
        column.token("Status", "active", (active, model) =>
          row(status(active, model), deletion(model.deletable, model)),
        ),
        column.moment("Trained", "created"),
        column.count("On revision", "revision"),
        column.token("As of", "as_of"),
        column.text("From", "from"),
        column.text("Validated here", "validated_here", (is) => (is ? "Yes" : "No")),
        column.text("Beats chance", "beats_chance", (beats) => (beats ? "Yes" : "No")),
        column.number("Validation AUC", "valid_auc", format.decimal),
        column.number("Cross-validated AUC", "cross_validated_auc", format.decimal),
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
        column.token("By", "by"),
        column.text("Approved by", "approved_by"),
        column.sentence("Reason", "reason"),
        column.sentence("Detail", "detail"),
      ],
    }),
  );
