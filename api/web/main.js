/** Starts the page, and shows the screen that the address names. */

import { announce, fill } from "./core/dom.js";
import { scrollBack } from "./core/place.js";
import { beginVisit } from "./core/route.js";
import { enter, session } from "./core/session.js";
import { returnFromProvider } from "./core/sso.js";
import { takeToken } from "./core/token.js";
import { SCREENS } from "./screens/index.js";
import { unavailable, unknown, welcome } from "./screens/entry.js";
import { providerFailed, signIn, tokenRefused } from "./screens/signin.js";
import { drawShell, isChoosingPortfolio } from "./ui/shell.js";
import { loading } from "./ui/states.js";

const main = document.getElementById("screen");

async function content({ screen, parameters }, hasToken, problem) {
  if (problem || !hasToken) return signIn(show, problem);
  await enter(parameters.portfolio);
  drawShell(SCREENS, screen);
  const found = SCREENS.get(screen);
  if (!found) return unknown("There is no such page.");
  if (found.anywhere || session.portfolio) return found.render(parameters);
  if (parameters.portfolio) return unknown(`There is no portfolio “${parameters.portfolio}”.`);
  return welcome();
}

function refusal(error) {
  if (error.status === 401) return signIn(show, tokenRefused());
  return error.status === 404 ? unknown(error.message) : unavailable(error, show);
}

async function show() {
  const problem = await returnFromProvider().catch(providerFailed);
  const hasToken = takeToken();
  const visit = beginVisit();
  const isFirst = !main.querySelector("h1");
  main.replaceChildren(loading());
  const page = await content(visit, hasToken, problem).catch(refusal);
  if (visit.signal.aborted) return;

  fill(main, page);
  scrollBack();
  const heading = main.querySelector("h1");
  document.title = `${heading.textContent} · Knockon`;
  if (isChoosingPortfolio()) announce(document.title);
  else if (!isFirst) heading.focus({ preventScroll: true });
}

document.getElementById("skip").addEventListener("click", () => main.querySelector("h1")?.focus());
addEventListener("hashchange", show);
show();
