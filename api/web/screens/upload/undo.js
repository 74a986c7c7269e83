/** Taking the open portfolio's last load back. */

import * as api from "../../core/api.js";
import { html } from "../../core/dom.js";
import * as format from "../../core/format.js";
import { inPortfolio, session } from "../../core/session.js";
import { button, writing } from "../../ui/buttons.js";
import { askForReason } from "../../ui/confirming.js";
import { card, row } from "../../ui/layout.js";

/** `start` runs a submission. The revision that is shown is the one that is sent. */
export function lastLoad(start) {
  const { name, revision, loaded, undoes } = session.portfolio ?? {};
  if (!(revision > 1)) return null;
  const verb = undoes ? `Bring revision ${undoes} back` : `Undo revision ${revision}`;
  const made = undoes ? `took revision ${undoes} back on` : "was loaded on";
  const effect = `${name} gets the data of revision ${revision - 1} again, as a new revision.`;
  const undo = (body) => start(api.submission(inPortfolio("undo"), { revision, ...body }));
  return card(
    `The last load of ${name}`,
    html("p", `Revision ${revision} ${made} ${format.moment(loaded)}.`),
    row(writing(button(verb, () => askForReason(`${verb}?`, effect, verb, undo)))),
  );
}
