/** Finds the strongest routes into a firm or out of it, and highlights the chosen one. */

import * as api from "../../core/api.js";
import { fill, html } from "../../core/dom.js";
import * as format from "../../core/format.js";
import { remember } from "../../core/route.js";
import { inPortfolio } from "../../core/session.js";
import { button } from "../../ui/buttons.js";
import { choice } from "../../ui/forms.js";
import { dataGaps } from "../../ui/gaps.js";
import { card, disclosure, hint } from "../../ui/layout.js";
import { following, tableOf } from "../../ui/progress.js";
import { firmLink } from "../../ui/risk.js";
import { empty } from "../../ui/states.js";
import { downloads } from "../../ui/table.js";
import { origin } from "./origin.js";

const DIRECTIONS = { in: "Into it", out: "Out of it" };

export function pathFinder({ id }, direction, exploration) {
  const results = html("div.slot");
  const buttons = Object.entries(DIRECTIONS).map(([value, label]) =>
    button(label, () => find(value === direction ? null : value), { value }),
  );

  function find(wanted) {
    direction = wanted;
    remember({ id, paths: direction });
    buttons.forEach((each) => (each.ariaPressed = each.value === direction));
    exploration.trace([]);
    if (!direction)
      return fill(results, hint("How could distress reach this firm, or spread from it?"));
    const trace = (hops) => wanted === direction && exploration.trace(hops);
    const asking = api.submission(inPortfolio("paths"), { id, direction });
    fill(
      results,
      following(asking, (job) => found(job, trace)),
    );
  }

  find(direction);
  return card("Contagion paths", html("div.segments", buttons), results);
}

async function found(job, trace) {
  const { summary } = job.result;
  const hops = await api.getAll(tableOf(job, "hops"));
  const paths = [...Map.groupBy(hops, (hop) => hop.rank).values()];
  if (!paths.length) return [empty("No path was found"), origin(summary), dataGaps(summary)];
  const steps = html("ol.hops");

  function choose(path) {
    trace(path);
    fill(steps, path.map(step));
  }

  function option(path, index) {
    const [first, last] = [path[0], path.at(-1)];
    const end = summary.source
      ? `To ${format.nameOf(party(last, "receiver"))}`
      : `From ${format.nameOf(party(first, "sender"))}`;
    const attributes = {
      type: "radio",
      name: "path",
      checked: index === 0,
      onchange: () => choose(path),
    };
    const score = `${format.counted(path.length, "step")} · score ${format.amount(first.score)}`;
    return choice(end, attributes, { hint: score });
  }

  choose(paths[0]);
  const gaps = dataGaps(summary);
  return [
    html("div.paths", { role: "radiogroup", "aria-label": "Paths" }, paths.map(option)),
    steps,
    hint(
      `The score is ${summary.ranked_by}. It ranks paths, and is not a probability.`,
      summary.cut && " The search was cut short, so there may be more.",
    ),
    origin(summary),
    gaps && disclosure("Some data is missing or assumed", gaps),
    downloads("Paths", tableOf(job, "hops")),
  ];
}

const party = (hop, side) => ({ id: hop[side], name: hop[`${side}_name`] });

function step(hop) {
  const secured = hop.at_risk < hop.amount ? `${format.amount(hop.at_risk)} at risk of ` : "";
  const weight = hop.assumed
    ? `No amount is known, so a strength of ${format.share(hop.strength)} is assumed.`
    : `${secured}${format.amount(hop.amount)} against ${hop.basis} of ` +
      `${format.amount(hop.base)}: strength ${format.share(hop.strength)}.`;
  return html(
    "li",
    firmLink(party(hop, "sender")),
    ` is ${hop.role} to `,
    firmLink(party(hop, "receiver")),
    hint(weight),
  );
}
