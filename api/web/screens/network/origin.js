/** What an analysis was worked out on: the revision, its days, and PDs that lag the data. */

import * as format from "../../core/format.js";
import { hint } from "../../ui/layout.js";
import { notice } from "../../ui/states.js";

export function origin({ revision, as_of, relations_as_of, debts_starting_later, outdated }) {
  const parts = [
    `Revision ${revision}`,
    as_of && `as of ${as_of}`,
    relations_as_of && `with the relations of ${relations_as_of}`,
  ];
  return [
    hint(
      `${parts.filter(Boolean).join(", ")}.`,
      debts_starting_later > 0 &&
        ` Debts of ${format.amount(debts_starting_later)} start later, and are not counted.`,
    ),
    outdated && notice("warning", "The PDs are older than the data", outdated),
  ];
}
