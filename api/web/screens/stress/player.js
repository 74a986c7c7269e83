/** Plays the rounds of a stress test: by itself, a step at a time, or by a slider. */

import { fill, html, prefersStillness } from "../../core/dom.js";
import * as format from "../../core/format.js";
import { after } from "../../core/route.js";
import { button, iconButton } from "../../ui/buttons.js";
import { input } from "../../ui/forms.js";
import { icon } from "../../ui/icons.js";

const SECONDS_A_ROUND = 1.6;

const told = ({ round, hit, failures, loss, total_failures, total_loss }, last) => [
  html("strong", round ? `Round ${round} of ${last}. ` : "The shock. "),
  `${format.count(hit)} newly hit, ${format.count(failures)} failing, ${format.amount(loss)} lost.`,
  round > 0 &&
    ` So far, ${format.count(total_failures)} failed and ${format.amount(total_loss)} lost.`,
];

/** It starts by itself, unless the user prefers stillness: then it shows the end. */
export function player(timeline, onRound) {
  const last = timeline.length - 1;
  const caption = html("p", { role: "status" });
  const toggle = button(null, () => (timer ? stopAt(round) : play(round < last ? round + 1 : 0)), {
    class: "toggle",
  });
  const back = iconButton("previous", "Previous round", () => stopAt(round - 1));
  const forward = iconButton("next", "Next round", () => stopAt(round + 1));
  const oninput = () => stopAt(slider.valueAsNumber);
  const slider = input(null, { type: "range", min: 0, max: last, "aria-label": "Round", oninput });
  let round;
  let timer;

  function show(wanted, isPlaying) {
    clearTimeout(timer);
    round = wanted;
    timer = isPlaying && after(SECONDS_A_ROUND, () => play(round + 1));
    slider.value = round;
    back.ariaDisabled = round === 0;
    forward.ariaDisabled = round === last;
    fill(
      toggle,
      isPlaying ? [icon("pause"), "Pause"] : [icon("play"), round < last ? "Play" : "Replay"],
    );
    fill(caption, told(timeline[round], last));
    onRound(round);
  }
  const play = (wanted) => show(wanted, wanted < last);
  const stopAt = (wanted) => show(wanted, false);

  play(prefersStillness() ? last : 0);
  return [last > 0 && html("div.row.player", toggle, back, forward, slider), caption];
}
