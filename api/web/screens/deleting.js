/** Deleting the open portfolio, once its name has been typed. */

import * as api from "../core/api.js";
import { fill } from "../core/dom.js";
import * as format from "../core/format.js";
import { go } from "../core/route.js";
import { inPortfolio, session } from "../core/session.js";
import { button, linkButton } from "../ui/buttons.js";
import { ask } from "../ui/confirming.js";
import { field, input } from "../ui/forms.js";
import { card, pageHead, row } from "../ui/layout.js";
import { notice, prose, slot } from "../ui/states.js";

/** For those who may approve. */
export function deletion() {
  if (!session.canApprove) return null;
  const { name, entities, revision } = session.portfolio;
  const outcome = slot();
  const effect =
    `${format.entities(entities)} and ${format.counted(revision, "revision")} go, with all scores, ` +
    "models, analyses, jobs and the audit trail. This cannot be undone.";

  function confirm() {
    const typed = input("name", { required: true });
    typed.oninput = () =>
      typed.setCustomValidity(typed.value.trim() === name.trim() ? "" : `Type “${name}”.`);
    ask(`Delete ${name}?`, effect, "Delete for good", erase, field("Its name, to confirm", typed));
  }

  function erase() {
    const path = inPortfolio();
    fill(outcome.element, notice("info", `Deleting ${name}…`));
    outcome.show(async () => {
      await api.remove(path);
      go("deleted", { portfolio: null, name });
    });
  }

  const note = prose("To keep a copy, first run `knockon backup`.");
  const actions = row(button("Delete…", confirm, { "aria-label": `Delete ${name}` }));
  return card({ title: "Delete this portfolio", note, actions }, outcome.element);
}

/** Where a deletion ends. An old address must not call a portfolio deleted that is there. */
export function deleted({ name }) {
  const isGone = !session.portfolios.some((portfolio) => portfolio.name === name);
  const next = session.portfolio
    ? linkButton(`Open ${session.portfolio.name}`, "overview")
    : linkButton("Upload a portfolio", "upload");
  return [pageHead(isGone ? `${name} is deleted` : `${name} exists`), row(next)];
}
