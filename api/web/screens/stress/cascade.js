/** A picture of a cascade: a column for each round, and lines along which losses pass. */

import { html, prefersStillness, svg } from "../../core/dom.js";
import * as format from "../../core/format.js";
import { href } from "../../core/route.js";

const BOX = { width: 232, height: 44 };
const GAP = { x: 84, y: 8 };
const TOP = 28;
const USUAL_IN_A_COLUMN = 8;
const LARGEST_OF_A_ROUND = 4;
const LARGEST_OF_ALL = 10;
const WIDEST_LINE = 14;

const fails = (firm) => firm.round != null;

/** A firm stands in the round in which it fails, or else in which it is first hit. */
const roundOf = (firm) => firm.round ?? firm.hit_round;

const byLoss = (a, b) => b.loss - a.loss;
const byKnockOn = (a, b) => b.knock_on_loss - a.knock_on_loss;
const failuresFirst = (a, b) => fails(b) - fails(a) || byLoss(a, b);

/**
 * Each round shows its largest failures and its largest losses. The largest losses of all are never
 * left out, nor are the largest knocked on, which a broad shock's own losses would crowd out. It goes
 * from the last round back, so that their causes fill the room that is left.
 */
function chosen(firms) {
  const distinct = [...new Map(firms.map((firm) => [firm.id, firm])).values()].sort(byLoss);
  const reached = distinct.filter((firm) => firm.knock_on_loss > 0).sort(byKnockOn);
  const leaders = new Set([distinct, reached].flatMap((all) => all.slice(0, LARGEST_OF_ALL)));
  const rounds = [...Map.groupBy(distinct, roundOf)].sort(([a], [b]) => b - a);
  const causes = new Set();
  const columns = rounds.map(([round, all]) => {
    const first = new Set([
      ...all.filter(fails).slice(0, LARGEST_OF_A_ROUND),
      ...all.filter((firm, place) => place < LARGEST_OF_A_ROUND || leaders.has(firm)),
    ]);
    const next = [...all.filter(({ id }) => causes.has(id)), ...all.toSorted(failuresFirst)];
    const room = Math.max(first.size, USUAL_IN_A_COLUMN);
    const shown = [...new Set([...first, ...next])].slice(0, room).sort(failuresFirst);
    shown.forEach((firm) => causes.add(firm.caused_by));
    return { round, shown, isCut: all.length > shown.length };
  });
  return columns.reverse();
}

const left = (column) => 2 + column * (BOX.width + GAP.x);
const top = (row) => TOP + row * (BOX.height + GAP.y);

function box(firm, { x, y }) {
  const name = format.nameOf(firm);
  const loss =
    firm.output_lost == null
      ? format.amount(firm.loss)
      : `${format.share(firm.output_lost)} of output`;
  const failure = firm.loss > 0 ? `✕ Fails, and loses ${loss}` : "✕ Fails";
  const outcome = fails(firm) ? failure : `Loses ${loss}`;
  return svg(
    `a.box${fails(firm) ? ".fails" : ""}`,
    { href: href("firm", { id: firm.id }), "aria-label": `${name}: ${outcome}` },
    svg("title", firm.name ? `${name} (${firm.id})` : name),
    svg("rect", { x, y, ...BOX, rx: 6 }),
    svg("text.name", { x: x + 10, y: y + 18 }, format.shortened(name, 30)),
    svg("text", { x: x + 10, y: y + 35 }, outcome),
  );
}

function flow({ channel, loss, ...ends }, from, to, largest) {
  const [sender, receiver] = [ends.sender_name ?? ends.sender, ends.receiver_name ?? ends.receiver];
  const [start, middle] = [from.x + BOX.width, to.x - GAP.x / 2];
  const [y1, y2] = [from.y + BOX.height / 2, to.y + BOX.height / 2];
  return svg(
    "path.flow",
    {
      d: `M${start} ${y1}C${start + GAP.x / 2} ${y1} ${middle} ${y2} ${to.x} ${y2}`,
      "stroke-width": 1 + WIDEST_LINE * Math.sqrt(loss / largest),
    },
    svg("title", `${sender} to ${receiver}, ${channel}: ${format.amount(loss)}`),
  );
}

/** `transfers` come largest first. `showRound` reveals all up to a round. `drawn` has its firms. */
export function cascade(firms, transfers) {
  const columns = chosen(firms);
  const places = new Map(
    columns.flatMap(({ round, shown }, column) =>
      shown.map((firm, row) => [firm.id, { round, x: left(column), y: top(row) }]),
    ),
  );
  const flows = transfers.flatMap((transfer) => {
    const [from, to] = [places.get(transfer.sender), places.get(transfer.receiver)];
    if (!(from?.x < to?.x)) return [];
    return {
      round: Math.max(transfer.round, to.round),
      mark: flow(transfer, from, to, transfers[0].loss),
    };
  });
  const stages = columns.map(({ round, shown, isCut }, column) => ({
    round,
    mark: svg(
      "g.round",
      svg("text.heading", { x: left(column), y: 14 }, round ? `Round ${round}` : "The shock"),
      shown.map((firm) => box(firm, places.get(firm.id))),
      isCut && svg("text.others", { x: left(column), y: top(shown.length) + 10 }, "and others"),
    ),
  }));
  const rows = Math.max(0, ...columns.map(({ shown }) => shown.length));
  const size = { width: Math.max(0, left(columns.length) - GAP.x + 2), height: top(rows) + 18 };
  const parts = [...flows, ...stages];
  const element = html(
    "div.cascade",
    svg(
      "svg",
      size,
      parts.map(({ mark }) => mark),
    ),
  );

  function showRound(now) {
    for (const { round, mark } of parts) {
      mark.classList.toggle("future", round > now);
      mark.classList.toggle("present", round === now);
    }
    const reached = columns.filter(({ round }) => round <= now).length;
    const behavior = prefersStillness() ? "auto" : "smooth";
    element.scrollTo({ left: left(reached) - element.clientWidth, behavior });
  }

  return { element, showRound, drawn: columns.flatMap(({ shown }) => shown) };
}
