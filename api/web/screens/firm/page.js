/** One firm: how risky it is, why, and whom it is tied to. */

import * as api from "../../core/api.js";
import { html } from "../../core/dom.js";
import * as format from "../../core/format.js";
import { amountsIn, inPortfolio, inUnit, scoresFirms, session } from "../../core/session.js";
import { Exploration } from "../../graph/exploration.js";
import { linkButton, primary } from "../../ui/buttons.js";
import { historyChart } from "../../ui/charts.js";
import { bullets, card, columns, figures, hint, pageHead, stack, tabs } from "../../ui/layout.js";
import { DEFAULTED, UNRATED, firmDetails, gradeBadge, gradeInUse, pdInUse } from "../../ui/risk.js";
import { empty, later } from "../../ui/states.js";
import { canBeOverridden } from "../overrides.js";
import { failureButton } from "../stress/page.js";
import { explanation, whatIf } from "./explanation.js";
import { details, events, peers, scores, statements } from "./records.js";

export async function firm({ id }) {
  const firm = await api.get(inPortfolio("firms", id));
  const hasNetwork = session.portfolio.relations > 0;
  const actions = hasNetwork && [
    firm.has_suppliers && linkButton("Its suppliers", "suppliers", { buyer: id }),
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
  const risk =
    firm.pd != null ? stack(reasons(firm), firm.score.as_of && history(id)) : unscored(firm);
  const subtitle = [firmDetails(firm), amountsIn()].filter(Boolean).join(" · ");
  return [
    pageHead(
      format.nameOf(firm),
      subtitle,
      linkButton("Credit memo", "memo", { id }),
      overriding(firm),
      actions,
    ),
    (firm.score || firm.exposure > 0 || !firm.live) && position(firm),
    columns(risk, hasNetwork && neighbours(firm)),
    html("section.card", html("h2.unseen", "More on this firm"), tabs("More on this firm", panels)),
  ];
}

const overriding = (firm) =>
  canBeOverridden(firm) && linkButton("Override its grade", "overrides", { id: firm.id });

const UNSEEN = "the model skips its type, or it came after the last scoring";
const WITHOUT_PD = {
  stale: "It has given no statement for over two years",
  exited: "It has left the book",
};

function gradeNote({ grade, final_grade, standing, live, model }) {
  const last = grade && grade !== DEFAULTED && grade !== UNRATED;
  if (!live) return last && `The model last gave it ${grade}`;
  if (final_grade !== grade) return `Overridden. The model gives ${grade}`;
  return last && (standing === "cured" ? `By ${model}. Cured of a default` : `By ${model}`);
}

function pdNote({ standing, score, unrated }) {
  if (standing === DEFAULTED) return "It has defaulted";
  if (standing in WITHOUT_PD) return WITHOUT_PD[standing];
  if (unrated) return `Unrated: ${unrated}`;
  if (!score) return "It has not been scored";
  const { pd_low, pd_high, as_of } = score;
  const months = session.model.horizon_months;
  const notes = [
    pd_low != null && `Model's doubt: ${format.pd(pd_low)} to ${format.pd(pd_high)}`,
    months && `Within ${format.counted(months, "month")}${as_of ? ` of ${as_of}` : ""}`,
  ];
  return notes.filter(Boolean).join(" · ") || null;
}

const position = (firm) =>
  figures(
    ["Probability of default", format.pd(pdInUse(firm)), pdNote(firm)],
    firm.final_grade && ["Grade", gradeBadge(gradeInUse(firm)), gradeNote(firm)],
    firm.exposure > 0 && [
      "Exposure",
      format.shortAmount(firm.exposure),
      inUnit("What is at stake with it"),
    ],
    firm.exposure > 0 && [
      "Expected loss",
      format.shortAmount(firm.expected_loss),
      inUnit("PD × exposure × loss given default"),
    ],
  );

const reasons = ({ score, live }) =>
  card(
    live ? "What raises its risk" : "What raised its risk, when it was last scored",
    score.reasons?.length ? bullets(score.reasons) : hint("No figure stands out from its peers'."),
  );

const history = (id) =>
  card(
    "PD over time",
    later(async () => {
      const scores = await api.getAll(inPortfolio("firms", id, "scores"));
      return historyChart(scores.filter(({ pd }) => pd != null).reverse());
    }),
  );

const unscored = ({ unrated }) =>
  card(
    "Risk",
    scoresFirms()
      ? empty("It has no PD", `This is because ${unrated ?? UNSEEN}.`)
      : empty("No model scores firms yet", null, linkButton("Train a model", "models")),
  );

function neighbours(firm) {
  const exploration = new Exploration(firm);
  const actions = linkButton("Open in the explorer", "network", { id: firm.id });
  exploration.begin();
  return card({ title: "Its network", actions }, html("div.compact", exploration.element));
}
