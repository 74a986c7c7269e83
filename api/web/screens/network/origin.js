/** What an analysis was worked out on: the revision, its days, and PDs that lag the data. */

import { session } from "../../core/session.js";
import { debtsLeftOut } from "../../ui/debts.js";
import { hint } from "../../ui/layout.js";
import { notice, prose } from "../../ui/states.js";

export function origin({ revision, as_of, relations_as_of, unit, outdated, ...summary }) {
  const parts = [
    `Revision ${revision}`,
    as_of && `as of ${as_of}`,
    relations_as_of && `with the relations of ${relations_as_of}`,
    unit && `with amounts in ${unit}`,
  ];
  return [
    hint(
      `${parts.filter(Boolean).join(", ")}. `,
      debtsLeftOut(summary.debts_starting_later, summary.debts_ended_in_default),
    ),
    outdated && notice("warning", "The PDs are older than the data", outdated),
  ];
}

/** Where the PDs that it used have a caution other than the one that the banner shows. */
export const unvalidated = ({ unvalidated: caution }) =>
  caution && caution !== session.portfolio.unvalidated && notice("warning", null, prose(caution));
