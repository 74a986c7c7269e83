/** Where each grade's firms have gone since the last period. */

import * as api from "../core/api.js";
import { html } from "../core/dom.js";
import * as format from "../core/format.js";
import { inPortfolio } from "../core/session.js";
import * as column from "../ui/columns.js";
import { card, hint } from "../ui/layout.js";
import { DEFAULTED, gradeBadge, isStanding } from "../ui/risk.js";
import { empty, later } from "../ui/states.js";
import { table } from "../ui/table.js";

export const migration = () =>
  card(
    "Migration",
    later(async () => {
      const moves = await api.get(inPortfolio("migration"));
      if (moves?.firms) return [summary(moves), matrix(moves)];
      return empty("There is no earlier period yet", "Load the next one, and score it.");
    }),
  );

function summary({
  since,
  since_revision,
  firms,
  downgraded,
  upgraded,
  unchanged,
  defaulted,
  ...moves
}) {
  const gone = firms - downgraded - upgraded - unchanged - defaulted;
  const parts = [
    `${format.count(downgraded)} downgraded`,
    `${format.count(upgraded)} upgraded`,
    `${format.count(unchanged)} unchanged`,
    `${format.count(defaulted)} defaulted`,
    gone > 0 && `${format.count(gone)} left or lost their grade`,
  ];
  return html(
    "p",
    `Of ${format.counted(firms, "firm")} graded on ${since ?? `revision ${since_revision}`}: `,
    `${format.list(parts.filter(Boolean))}.`,
    moves.new > 0 && ` ${format.counted(moves.new, "other has", "others have")} a grade now.`,
  );
}

function matrix({ to, counts }) {
  const sum = (numbers) => numbers.reduce((total, each) => total + each, 0);
  const rows = Object.entries(counts)
    .map(([grade, ends]) => ({ ...ends, grade, firms: sum(ends) }))
    .filter(({ firms }) => firms > 0);
  const cell = (end, at) => (count, from) => {
    if (!count) return "";
    const step = isStanding(end) ? Number(end === DEFAULTED) : at - to.indexOf(from.grade);
    const kind = step > 0 ? "worse" : step < 0 ? "better" : "same";
    return html(
      `span.move.${kind}`,
      { title: format.share(count / from.firms) },
      format.count(count),
    );
  };
  const ends = to
    .map((end, at) => column.number(gradeBadge(end), at, cell(end, at)))
    .filter((_, at) => !isStanding(to[at]) || to[at] === DEFAULTED || rows.some((row) => row[at]));
  return [
    table(
      "Migration",
      [column.grade("Then", "grade"), column.count("Firms", "firms"), ...ends],
      rows,
    ),
    hint(
      "Each column is where they are now. The grades are the active model's, without overrides.",
    ),
  ];
}
