/** How often each size of loss occurs: bars with contagion, and a line without it. */

import { html, svg } from "../../core/dom.js";
import * as format from "../../core/format.js";
import { ticks } from "../../ui/charts.js";
import { hint } from "../../ui/layout.js";

const SIZE = { width: 900, height: 260 };
const PLOT = { left: 48, right: 872, top: 36, bottom: 234 };
/** The tail is what matters, so no bin that occurs is too low to see. */
const LOWEST_BAR = 2;

/** `marks` have a `label` and the loss that they are `at`. `show` writes a loss. */
export function histogram(bins, marks, show) {
  const largest = bins.at(-1).high;
  const levels = ticks(
    Math.max(...bins.flatMap((bin) => [bin.share, bin.share_without_contagion])),
  );
  const x = (loss) => PLOT.left + ((PLOT.right - PLOT.left) * loss) / largest;
  const y = (share) => PLOT.bottom - ((PLOT.bottom - PLOT.top) * share) / levels.at(-1);

  function bar({ low, high, share }) {
    const top = Math.min(y(share), PLOT.bottom - LOWEST_BAR);
    return svg(
      "rect",
      { x: x(low), y: top, width: x(high) - x(low) - 1, height: PLOT.bottom - top },
      svg("title", `${show(low)} to ${show(high)}: ${format.share(share)} of the scenarios`),
    );
  }

  function mark({ label, at }, index) {
    const top = 12 + 14 * index;
    const side = at > largest / 2 ? { dx: -5, "text-anchor": "end" } : { dx: 5 };
    return [
      svg("line.mark", { x1: x(at), x2: x(at), y1: top - 10, y2: PLOT.bottom }),
      svg("text.mark", { x: x(at), y: top, ...side }, `${label} ${show(at)}`),
    ];
  }

  const level = (share) => [
    svg("line.grid", { x1: PLOT.left, x2: PLOT.right, y1: y(share), y2: y(share) }),
    svg("text", { x: PLOT.left - 8, y: y(share) + 4, "text-anchor": "end" }, format.share(share)),
  ];
  const size = (loss) =>
    svg("text", { x: x(loss), y: PLOT.bottom + 18, "text-anchor": "middle" }, show(loss));
  const steps = bins.flatMap(({ low, high, share_without_contagion: share }) =>
    [low, high].map((loss) => `${x(loss)},${y(share)}`),
  );
  const said = marks.map(({ label, at }) => `${label}: ${show(at)}.`).join(" ");
  return html(
    "div.histogram",
    svg(
      "svg",
      {
        viewBox: `0 0 ${SIZE.width} ${SIZE.height}`,
        role: "img",
        "aria-label": `The distribution of the losses. ${said}`,
      },
      levels.map(level),
      bins.filter(({ share }) => share > 0).map(bar),
      svg("polyline", { points: steps.join(" ") }),
      ticks(largest)
        .filter((loss) => loss <= largest)
        .map(size),
      marks.map(mark),
    ),
    hint(
      "Bars give the share of scenarios with each loss. The line is the same without contagion.",
    ),
  );
}
