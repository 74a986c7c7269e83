/** Analysts' grades in place of the model's: setting one, and those that stand. */

import * as api from "../core/api.js";
import { fill, html } from "../core/dom.js";
import * as format from "../core/format.js";
import { remember } from "../core/route.js";
import { inPortfolio, scoresFirms, session } from "../core/session.js";
import { button, linkButton, submitButton, writing } from "../ui/buttons.js";
import * as column from "../ui/columns.js";
import { askForReason } from "../ui/confirming.js";
import { field, fields, form, input, select } from "../ui/forms.js";
import { card, hint, pageHead, row } from "../ui/layout.js";
import { AWAITS, propose } from "../ui/proposing.js";
import { DEFAULTED, firmLink, gradeBadge, gradeInUse, pdInUse } from "../ui/risk.js";
import { firmSearch } from "../ui/search.js";
import { empty, notice, slot } from "../ui/states.js";
import { remoteTable } from "../ui/table.js";

export const canBeOverridden = ({ grade, standing }) => grade != null && standing !== DEFAULTED;

export async function overrides({ id }) {
  const head = pageHead(
    "Overrides",
    "An override sets the final grade until it is withdrawn. The PD and expected loss stay the model's.",
  );
  if (!scoresFirms()) {
    const train = linkButton("Go to the models", "models");
    return [head, html("section.card", empty("No model grades firms yet", null, train))];
  }
  const [outcome, chosen] = [slot(), html("div.slot")];
  const list = standing((firm, body) => decide(firm, { ...body, withdraw: true }));

  function choose(firm) {
    remember({ id: firm?.id });
    fill(chosen, firm && grading(firm, decide));
  }

  function decide(firm, terms) {
    if (session.portfolio.needs_approval) {
      return outcome.show(() => propose({ override: firm.id, ...terms }));
    }
    const send = api.submission(inPortfolio("overrides"), { firm: firm.id, ...terms });
    outcome.show(async () => {
      const said = recorded(firm, await send());
      if (!terms.withdraw) choose(null);
      list.refresh(0);
      return said;
    });
  }

  if (id) choose(await api.get(inPortfolio("firms", id)));
  return [
    head,
    outcome.element,
    card("Override a grade", firmSearch("Firm to override", choose), chosen),
    card("In force", list),
  ];
}

const recorded = (firm, { grade, model_grade }) =>
  notice(
    "success",
    [firmLink(firm), grade ? ` now has the grade ${grade}` : " has the model's grade again"],
    html("p", `The model gives it ${model_grade}. The audit trail has your reason.`),
  );

function grading(firm, decide) {
  if (!canBeOverridden(firm)) {
    const cause = firm.standing === DEFAULTED ? "is in default" : "has no grade from the model";
    return notice("info", [firmLink(firm), ` ${cause}, so there is nothing to override`]);
  }
  const grades = select("grade", [["", "Choose…"], ...session.grades]);
  return form(
    (terms) => decide(firm, terms),
    row(
      html("span.headline", firmLink(firm)),
      gradeBadge(gradeInUse(firm)),
      hint(
        `The model gives ${firm.grade}`,
        pdInUse(firm) != null && `, at a PD of ${format.pd(firm.pd)}`,
        ".",
      ),
    ),
    fields(
      field("Final grade", Object.assign(grades, { required: true }), { option: "--grade" }),
      field("Why", input("reason", { required: true, maxlength: 2000 }), {
        option: "--reason",
        hint: "For the audit trail.",
      }),
    ),
    session.portfolio.needs_approval
      ? row(writing(submitButton("Propose it")), hint(AWAITS))
      : row(writing(submitButton("Override"))),
  );
}

function standing(withdraw) {
  function withdrawal(_, firm) {
    const name = format.nameOf(firm);
    const ask = () =>
      askForReason(
        `Withdraw the override of ${name}?`,
        session.portfolio.needs_approval ? AWAITS : "The model's grade then counts again.",
        "Withdraw",
        (body) => withdraw(firm, body),
        { required: true },
      );
    const label = `Withdraw the override of ${name}`;
    return writing(
      button("Withdraw", ask, { class: "small", value: firm.id, "aria-label": label }),
    );
  }
  return remoteTable({
    label: "Overrides",
    path: inPortfolio("overrides"),
    columns: [
      column.firm(),
      column.token("Override", "override", (grade, firm) => [
        gradeBadge(grade),
        !firm.live && [" ", gradeBadge(gradeInUse(firm))],
      ]),
      column.grade("Model then", "grade_then"),
      column.grade("Model now", "grade"),
      column.number("PD", "pd", (_, firm) => format.pd(pdInUse(firm))),
      column.sentence("Reason", "reason", (reason, { by, at }) => [
        reason,
        hint(`${by}, ${format.moment(at)}`),
      ]),
      column.text(html("span.unseen", "Action"), "id", withdrawal),
    ],
    nothing: empty("No grade is overridden", "Every firm has the grade that the model gives it."),
  });
}
