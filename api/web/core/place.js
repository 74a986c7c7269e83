/** Where the user was on a screen. Its entry in the history keeps that, for Back and a reload. */

import { visitSignal } from "./route.js";

export const placeOf = (part) => history.state?.[part];

/** Gives a function that notes the part's place, for as long as this screen is shown. */
export function keeping(part) {
  const visit = visitSignal();
  return (value) => visit.aborted || history.replaceState({ ...history.state, [part]: value }, "");
}

/** A screen grows as its lists arrive, so this follows it, until it is there or the user acts. */
export function scrollBack() {
  const top = placeOf("scroll") ?? 0;
  const growth = new ResizeObserver(() => {
    scrollTo(0, top);
    if (scrollY + 1 >= top) growth.disconnect();
  });
  const signal = visitSignal();
  scrollTo(0, top);
  if (scrollY + 1 >= top) return;
  growth.observe(document.body);
  signal.addEventListener("abort", () => growth.disconnect());
  for (const act of ["wheel", "pointerdown", "keydown"]) {
    addEventListener(act, () => growth.disconnect(), { signal, passive: true });
  }
}

history.scrollRestoration = "manual";
addEventListener("click", () => keeping("scroll")(scrollY), { capture: true });
