/** A scenario's rows, and the rules by which they reach the rest of the accounts. */

import * as format from "../../core/format.js";
import * as column from "../../ui/columns.js";
import { bullets, disclosure, hint } from "../../ui/layout.js";
import { localTable } from "../../ui/table.js";

const COLUMNS = [
  column.text("Who", "who"),
  column.text("Item", "item", format.title),
  column.number("Change", "change", (change) => change.replace("-", "−")),
  column.amount("Amount", "amount"),
  column.text("Fails", "fails", () => "Yes"),
  column.count("Year", "year"),
  column.number("Factor", "factor", format.anything),
  column.share("Correlation", "correlation"),
];

const who = ({ id, industry, region }) =>
  id ?? ([industry, region].filter(Boolean).join(" in ") || "All firms");

export const definition = (rows, accounting) => [
  rows.length
    ? localTable({
        label: "What the scenario changes",
        columns: COLUMNS,
        rows: rows.map((row) => ({ ...row, who: who(row) })),
      })
    : hint("It changes nothing."),
  accounting.length > 0 &&
    disclosure("How the changes reach the rest of the accounts", bullets(accounting)),
];
