/** What surrounds every screen: the menu, the portfolio picker, the search and the banners. */

import * as api from "../core/api.js";
import { fill, html } from "../core/dom.js";
import { counted } from "../core/format.js";
import { after, go, href } from "../core/route.js";
import { enter, inPortfolio, session } from "../core/session.js";
import { signOut } from "../core/sso.js";
import { READ_ONLY_BANNER, button } from "./buttons.js";
import { select } from "./forms.js";
import { icon } from "./icons.js";
import { firmSearch } from "./search.js";
import { prose } from "./states.js";

const HEALTH_SECONDS = 15;

const [menu, toolbar, banners] = ["menu", "toolbar", "banners"].map((id) =>
  document.getElementById(id),
);
const picker = select("portfolio", []);
const search = firmSearch(
  "Search firms by name or id",
  ({ id }) => go("firm", { id }),
  (q) => go("firms", { q }),
);
const standing = html("div");
const health = html("div", { role: "status" });
const choice = html("label.picker", "Portfolio", picker);
const person = html("span");

toolbar.append(
  choice,
  search,
  html("div.person", person, button("Sign out", signOut, { class: "small" })),
);
toolbar.hidden = true;
banners.append(health, standing);

addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target.matches("input, textarea, select")) return;
  event.preventDefault();
  search.querySelector("input").focus();
});

const banner = (kind, symbol, text, id) =>
  html(`p.banner.${kind}`, { id }, icon(symbol), html("span", text));

async function watchHealth() {
  after(HEALTH_SECONDS, watchHealth);
  try {
    await api.get("/health");
    fill(health);
  } catch (error) {
    if (error.name === "AbortError") return;
    const fresh = banner("error", "error", prose(error.message));
    if (fresh.textContent !== health.textContent) fill(health, fresh);
  }
}

function drawMenu(screens, section) {
  const item = ([name, { title }]) =>
    html("a", { href: href(name), "aria-current": name === section && "page" }, icon(name), title);
  const listed = [...screens].filter(([, { title, when }]) => title && (!when || when()));
  const groups = Map.groupBy(listed, ([, screen]) => screen.group);
  menu.replaceChildren(
    ...[...groups].map(([group, items]) => html("div", html("p", group), items.map(item))),
  );
}

/** Nothing of the last person stays on show. */
export function clearShell() {
  [menu, picker, person, standing, health].forEach((part) => fill(part));
  toolbar.hidden = true;
}

async function showWaiting(place) {
  const { account } = session.server;
  if (!(session.portfolio?.needs_approval && session.canApprove && account)) return;
  const open = await api.getAll(inPortfolio("proposals"), { state: "open" }).catch(() => []);
  const count = open.filter(({ by }) => by !== account).length;
  const link = html("a", { href: href("approvals") }, counted(count, "proposal"));
  if (count) fill(place, banner("info", "approvals", ["Waiting for your decision: ", link]));
}

/** The picker stays in place, so that the arrow keys can go through the portfolios. */
function drawToolbar(section) {
  const { portfolios, portfolio } = session;
  fill(
    picker,
    portfolios.map(({ name }) => html("option", { value: name }, name)),
  );
  picker.value = portfolio?.name ?? "";
  picker.onchange = () => go(section, { portfolio: picker.value });
  person.textContent = session.server.account ?? "Shared link";
  toolbar.hidden = false;
  choice.hidden = !portfolios.length;
  search.hidden = !portfolio;
}

const outdated = (portfolio) => [
  `${portfolio.outdated} `,
  session.canWrite && html("a", { href: href("models") }, "Go to the models"),
];

let drawn;

/** After a job has changed the portfolio, without leaving the screen. */
export async function refreshShell() {
  await enter(session.portfolio.name);
  drawShell(...drawn);
}

export function drawShell(screens, current) {
  drawn = [screens, current];
  const section = screens.has(current) ? (screens.get(current).under ?? current) : "overview";
  drawMenu(screens, section);
  drawToolbar(section);
  const readOnly = "Your access here is read-only. Whatever would store something is locked.";
  const waiting = html("div");
  const synthetic = "This portfolio is synthetic. Its figures show the mechanics, not accuracy.";
  fill(
    standing,
    !session.canWrite && banner("warning", "lock", readOnly, READ_ONLY_BANNER),
    session.portfolio?.synthetic && banner("info", "info", synthetic),
    session.portfolio?.unvalidated &&
      banner("warning", "warning", prose(session.portfolio.unvalidated)),
    session.portfolio?.outdated && banner("warning", "warning", outdated(session.portfolio)),
    waiting,
  );
  if (section !== "approvals") showWaiting(waiting);
  watchHealth();
}

export const isChoosingPortfolio = () => document.activeElement === picker;
