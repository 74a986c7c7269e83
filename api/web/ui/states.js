/** What is shown while there is nothing to show: loading, empty and failed. */

import { fill, html } from "../core/dom.js";
import { after, redraw } from "../core/route.js";
import { button } from "./buttons.js";
import { icon } from "./icons.js";
import { row } from "./layout.js";

const RETRY_SECONDS = 5;
const HEADLINES = new Map([
  [0, "The server does not answer"],
  [401, "The token is no longer accepted"],
  [503, "Knockon cannot answer just now"],
]);

/** The server's messages put commands and columns in backticks. */
export const prose = (text) =>
  text.split(/`([^`]+)`/).map((part, index) => (index % 2 ? html("code", part) : part));

export const loading = () => html("p.loading", { role: "status" }, "Loading…");

export const empty = (title, text, ...actions) =>
  html(
    "div.empty",
    html("p.headline", title),
    text && html("p.muted", text),
    actions.length > 0 && row(actions),
  );

/** `tone` is info, success, warning or error. */
export const notice = (tone, title, ...content) =>
  html(
    `div.notice.${tone}`,
    { role: tone === "error" ? "alert" : null },
    icon(tone),
    html("div", title && html("p.headline", title), content),
  );

/** An error that may pass offers to `retry`, and a busy server is asked again unprompted. */
export function failure(error, retry) {
  if (error.name === "AbortError") return null;
  if (error.status === undefined) console.error(error);
  const mayPass = retry && (!error.status || error.status === 429 || error.status >= 500);
  const element = notice(
    "error",
    HEADLINES.get(error.status) ?? "That did not work",
    html("p.message", prose(error.message)),
    mayPass && row(button("Try again", retry)),
    error.status === 401 && row(button("Sign in again", redraw)),
  );
  if (retry && error.status === 503) after(RETRY_SECONDS, () => element.isConnected && retry());
  return element;
}

/** A place for what takes time to make. Of overlapping calls to `show`, the last one wins. */
export function slot() {
  const element = html("div.slot");
  let turn = 0;

  async function show(make) {
    const own = ++turn;
    if (!element.hasChildNodes()) fill(element, loading());
    element.ariaBusy = true;
    const content = await make().catch((error) => failure(error, () => show(make)));
    if (own !== turn) return;
    element.ariaBusy = false;
    fill(element, content);
  }

  return { element, show };
}

/** An element that fills itself with what `make` gives. */
export function later(make) {
  const { element, show } = slot();
  show(make);
  return element;
}
