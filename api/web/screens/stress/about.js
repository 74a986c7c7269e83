/** What a stress test was asked, and what can be done with it: keep, change, rerun, compare. */

import { fill, html } from "../../core/dom.js";
import * as format from "../../core/format.js";
import { go } from "../../core/route.js";
import { session } from "../../core/session.js";
import { button, linkButton } from "../../ui/buttons.js";
import { field, select } from "../../ui/forms.js";
import { card, hint, row } from "../../ui/layout.js";
import { addressOf, reopen, storedResults } from "../../ui/results.js";
import { failure, notice } from "../../ui/states.js";
import { keepingButtons } from "../analyses/keeping.js";
import { titleOf } from "../analyses/kinds.js";
import { ruleNamed } from "./rules.js";

const NOT_STORED = "It is not stored, so download what you want to keep.";

export async function about(job, { rerun, of, onChange, isUnderItsForm }) {
  const { analysis: id, description } = job.result.summary;
  const change =
    !isUnderItsForm &&
    job.whole !== false &&
    linkButton("Change the shock", "stress", { ...addressOf(job), change: 1 });
  const words = html("p.description", description ?? "Its shock was not stored with it.");
  if (!id) return card({ title: "This test", note: NOT_STORED, actions: change }, words);

  const [element, problem] = [html("div.slot"), html("div.slot")];
  const refused = (error) => fill(problem, failure(error));
  const gone = () => fill(element, notice("info", `${id} is deleted`));
  const others = (await storedResults("stress")).filter((other) => other.id !== id);
  const next = html(
    "div.row.inline",
    job.whole !== false && rerunning(job.request.rule, (rule) => rerun(id, rule)),
    others.length > 0 && comparing(id, others, of),
  );

  function draw(stored) {
    const changed = (now) => (now ? draw(now) : gone(), onChange?.());
    const note = `Run on ${format.moment(stored.created)}`;
    const actions = row(keepingButtons(stored, changed, refused), change);
    fill(problem);
    fill(element, card({ title: titleOf(stored), note, actions }, words, problem, next));
  }

  await reopen(id).then(draw, (error) => {
    if (error.status !== 404) throw error;
    fill(element, card("This test", words, hint(`${id} has been deleted since.`)));
  });
  return element;
}

function rerunning(own, rerun) {
  const choices = session.server.rules.map((name) => [name, ruleNamed(name).title]);
  const rule = select("", choices, own);
  return [field("Rerun on the newest data, under", rule), button("Rerun", () => rerun(rule.value))];
}

function comparing(analysis, others, usual) {
  const told = ({ request, description, ...other }) =>
    `${titleOf(other)}, ${ruleNamed(request.rule).title}: ${format.shortened(description, 70)}`;
  const other = select(
    "",
    others.map((each) => [each.id, told(each)]),
    usual,
  );
  return [
    field("Compare with", other),
    button("Compare", () => go("stress", { analysis, against: other.value })),
  ];
}
