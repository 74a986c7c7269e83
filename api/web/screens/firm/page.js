/** One firm: how risky it is, why, and whom it is tied to. */

import * as api from "../../core/api.js";
import { html } from "../../core/dom.js";
import * as format from "../../core/format.js";
import { inPortfolio, scoresFirms, session } from "../../core/session.js";
import { Exploration } from "../../graph/exploration.js";
import { linkButton, primary } from "../../ui/buttons.js";
import { historyChart } from "../../ui/charts.js";
import { bullets, card, columns, figures, hint, pageHead, stack, tabs } from "../../ui/layout.js";
import { DEFAULTED, firmDetails, gradeBadge } from "../../ui/risk.js";
import { empty, later } from "../../ui/states.js";
import { failureButton } from "../stress/page.js";
import { explanation, whatIf } from "./explanation.js";
import { details, events, peers, scores, statements } from "./records.js";

export async function firm({ id }) {
  const firm = await api.get(inPortfolio("firms", id));
  const hasNetwork = session.portfolio.relations > 0;
  const actions = hasNetwork && [
    linkButton("How could distress reach it?", "network", { id, paths: "in" }),
    primary(failureButton(id)),
  ];
  const panels = {
    ...(firm.score && {
      Explanation: () => explanation(firm),
      "What if": () => whatIf(firm),
      Scores: () => scores(id),
    }),
    ...(session.portfolio.statements && {
      Statements: () => statements(id),
      Peers: () => peers(id),
    }),
    ...(session.portfolio.events && { Events: () => events(id) }),
    Details: () => details(firm),
  };
  const risk = firm.score ? stack(reasons(firm), firm.score.as_of && history(id)) : unscored();
  return [
    pageHead(format.nameOf(firm), firmDetails(firm), actions),
    firm.score && standing(firm),
    columns(risk, hasNetwork && neighbours(firm)),
    html("section.card", html("h2.unseen", "More on this firm"), tabs("More on this firm", panels)),
  ];
}

function gradeNote({ grade, final_grade, live, model }) {
  if (final_grade === DEFAULTED) return `The model last gave it ${grade}`;
  if (final_grade !== grade) return `Overridden. The model gives ${grade}`;
  return live === false ? "Its last: it has left or gone quiet" : `By ${model}`;
}

function standing(firm) {
  const { pd, pd_low, pd_high, as_of } = firm.score;
  const notes = [
    pd_low != null && `${format.pd(pd_low)} to ${format.pd(pd_high)}`,
    as_of && `Within ${session.model.horizon_months} months of ${as_of}`,
  ];
  return figures(
    ["Probability of default", format.pd(pd), notes.filter(Boolean).join(" · ") || null],
    ["Grade", gradeBadge(firm.final_grade ?? firm.score.grade), gradeNote(firm)],
    firm.exposure > 0 && [
      "Exposure",
      format.shortAmount(firm.exposure),
      "What is at stake with it",
    ],
    firm.exposure > 0 && [
      "Expected loss",
      format.shortAmount(firm.expected_loss),
      "PD × exposure × loss given default",
    ],
  );
}

const reasons = ({ score }) =>
  card(
    "What raises its risk",
    score.reasons?.length ? bullets(score.reasons) : hint("No figure stands out from its peers'."),
  );

const history = (id) =>
  card(
    "PD over time",
    later(async () =>
      historyChart((await api.getAll(inPortfolio("firms", id, "scores"))).reverse()),
    ),
  );

const unscored = () =>
  card(
    "Risk",
    scoresFirms()
      ? empty("It has no score", "The model skips its type, lacks data on it, or has not seen it.")
      : empty("No model scores firms yet", null, linkButton("Train a model", "models")),
  );

function neighbours(firm) {
  const exploration = new Exploration(firm);
  const actions = linkButton("Open in the explorer", "network", { id: firm.id });
  exploration.open(firm.id);
  return card({ title: "Its network", actions }, html("div.compact", exploration.element));
}
