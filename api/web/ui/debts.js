/** The debts that a result leaves out, in words. */

import { amount } from "../core/format.js";

export const debtsLeftOut = (later, ended) =>
  [
    later > 0 && `Debts of ${amount(later)} have yet to start, and are not counted.`,
    ended > 0 &&
      `Debts of ${amount(ended)} of firms in default have passed their end, and are not counted. ` +
        "If one is still owed, give it a later end.",
  ]
    .filter(Boolean)
    .join(" ");
