/** The token lives as long as the tab, and never stays in the address bar or the history. */

const KEY = "knockon.token";
const MARK = "#token=";
const WANTED = "knockon.wanted";
const WANTED_MILLISECONDS = 10 * 60_000;

export const token = () => sessionStorage.getItem(KEY);

/** Takes a token, or a whole link that has one. A header cannot hold other characters. */
export function keepToken(text) {
  sessionStorage.setItem(
    KEY,
    text
      .split(MARK)
      .pop()
      .replace(/[^!-~]/g, ""),
  );
}

/** Notes where a visitor was going. A link with a token then leads there, even in another tab. */
export function noteAddress() {
  const wanted = { hash: location.hash, until: Date.now() + WANTED_MILLISECONDS };
  if (wanted.hash) localStorage.setItem(WANTED, JSON.stringify(wanted));
}

export const forgetAddress = () => localStorage.removeItem(WANTED);

/** Moves a token from the address to the tab's storage, and says whether there is one now. */
export function takeToken() {
  if (location.hash.startsWith(MARK)) {
    const wanted = JSON.parse(localStorage.getItem(WANTED));
    keepToken(location.hash);
    forgetAddress();
    history.replaceState(
      null,
      "",
      location.pathname + (wanted?.until > Date.now() ? wanted.hash : ""),
    );
  }
  return Boolean(token());
}
