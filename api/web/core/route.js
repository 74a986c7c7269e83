/** Addresses are `#/screen?portfolio=…&id=…`, so that a name may hold any character. */

const HOME = "overview";

let controller = new AbortController();
let portfolio;

/** Without the values that are missing or empty. A list repeats its name. */
export function queryString(values) {
  const pairs = Object.entries(values).flatMap(([name, value]) =>
    [value].flat().map((each) => [name, each]),
  );
  return String(new URLSearchParams(pairs.filter(([, value]) => value != null && value !== "")));
}

function current() {
  const [, screen, query] = location.hash.match(/^(?:#\/?)?([^?]*)\??(.*)$/s);
  const pairs = new URLSearchParams(query);
  return { screen: screen || HOME, parameters: Object.fromEntries(pairs), pairs };
}

/** Every value of a parameter that the address repeats. */
export const repeated = (name) => current().pairs.getAll(name);

/** Ends the requests and timers of the screen that was shown until now. */
export function beginVisit() {
  controller.abort();
  controller = new AbortController();
  return { ...current(), signal: controller.signal };
}

/** Aborts when the user leaves the screen. */
export const visitSignal = () => controller.signal;

export function after(seconds, action) {
  const signal = visitSignal();
  return setTimeout(() => signal.aborted || action(), seconds * 1000);
}

/** Links stay in this portfolio unless they name another. */
export function linkWithin(name) {
  portfolio = name;
}

export const href = (screen, parameters = {}) =>
  `#/${screen}?${queryString({ portfolio, ...parameters })}`;

export function go(screen, parameters) {
  location.hash = href(screen, parameters);
}

/** Notes a screen's state in the address, for Back and for links, without drawing it anew. */
export function remember(parameters) {
  history.replaceState(history.state, "", href(current().screen, parameters));
}

export const redraw = () => dispatchEvent(new HashChangeEvent("hashchange"));
