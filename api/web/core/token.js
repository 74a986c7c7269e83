/** The token lives as long as the tab, and never stays in the address bar or the history. */

const KEY = "knockon.token";
const MARK = "#token=";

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

/** Moves a token from the address to the tab's storage, and says whether there is one now. */
export function takeToken() {
  if (location.hash.startsWith(MARK)) {
    keepToken(location.hash);
    history.replaceState(null, "", location.pathname);
  }
  return Boolean(token());
}
