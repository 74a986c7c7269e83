/** Where a portfolio needs approval, a change is proposed instead of made. */

import * as api from "../core/api.js";
import { html } from "../core/dom.js";
import { inPortfolio } from "../core/session.js";
import { linkButton } from "./buttons.js";
import { row } from "./layout.js";
import { failure, notice } from "./states.js";

export const AWAITS = "Nothing changes until another person has accepted it.";

/** `terms` are the options of `knockon proposals add`. Gives a notice of how it went. */
export const propose = (terms) => api.post(inPortfolio("proposals"), terms).then(proposed, failure);

const proposed = ({ number, change }) =>
  notice(
    "info",
    `Proposal ${number} waits for a second person`,
    html("p", change),
    row(linkButton("See the proposals", "approvals")),
  );
