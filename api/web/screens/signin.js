/** Signing in, by single sign-on or with a token. */

import { fill, html } from "../core/dom.js";
import { isOffered, leaveForProvider } from "../core/sso.js";
import { forgetAddress, keepToken, noteAddress } from "../core/token.js";
import { button, primary, submitButton } from "../ui/buttons.js";
import { field, form, input } from "../ui/forms.js";
import { card, pageHead, row } from "../ui/layout.js";
import { clearShell } from "../ui/shell.js";
import { failure, notice, prose } from "../ui/states.js";

/** `problem` is a notice of why the last try failed. */
export async function signIn(onToken, problem) {
  clearShell();
  noteAddress();
  const hasProvider = await isOffered().catch(() => false);
  const problems = html("div.slot", problem);
  const leave = () => leaveForProvider().catch((error) => fill(problems, failure(error)));

  function submit({ token }) {
    keepToken(token);
    forgetAddress();
    onToken();
  }

  return html(
    "div.stack.narrow",
    pageHead("Sign in"),
    problems,
    hasProvider &&
      card("With your organisation's account", row(primary(button("Use single sign-on", leave)))),
    card(
      hasProvider ? "Or with a token" : "This server asks for a token",
      html("p", prose("Paste your account's token, or the link that `knockon serve` printed.")),
      form(
        submit,
        field("Link or token", input("token", { type: "password", required: true }), {
          hint: "It is kept until you sign out or close this tab.",
        }),
        row(hasProvider ? html("button.button", "Continue") : submitButton("Continue")),
      ),
    ),
  );
}

export const tokenRefused = () =>
  notice("error", "The server refused this token", "It may have expired, or been revoked.");

export const providerFailed = ({ message }) =>
  notice("error", "Single sign-on did not work", html("p.message", prose(message)));
