/** Single sign-on: to the identity provider, and back with a code that buys a token. */

import { ApiError, endSession, withoutToken } from "./api.js";
import { forgetAddress, keepToken } from "./token.js";

const KEY = "knockon.attempt";
const SIGNED_OUT = "knockon.signed-out";

export const isOffered = async () => (await withoutToken("/sso")).offered;

export async function leaveForProvider() {
  const { url, attempt } = await withoutToken(
    `/sso/attempts?afresh=${SIGNED_OUT in localStorage}`,
    {},
  );
  sessionStorage.setItem(KEY, JSON.stringify({ attempt, hash: location.hash }));
  location.assign(url);
}

/** If the provider has sent the browser here, signs in, and restores the address that it left. */
export async function returnFromProvider() {
  const answer = Object.fromEntries(new URLSearchParams(location.search));
  if (!answer.code && !answer.error) return;
  const begun = JSON.parse(sessionStorage.getItem(KEY));
  sessionStorage.removeItem(KEY);
  history.replaceState(null, "", location.pathname + (begun?.hash ?? ""));
  if (!begun) throw new ApiError(403, "This tab did not begin to sign in. Try again.");
  if (answer.error) {
    throw new ApiError(
      403,
      `The identity provider said: ${answer.error_description ?? answer.error}`,
    );
  }
  const back = { code: answer.code, state: answer.state, attempt: begun.attempt };
  keepToken((await withoutToken("/sso/sessions", back)).token);
  forgetAddress();
  localStorage.removeItem(SIGNED_OUT);
}

/** Starts the page anew, so that nothing stays in the tab. The provider will ask who is next. */
export async function signOut() {
  await endSession().catch(() => null);
  sessionStorage.clear();
  localStorage.setItem(SIGNED_OUT, "");
  location.replace(location.pathname);
}
