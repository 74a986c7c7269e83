/** What to do about a shock. */

import * as api from "../../core/api.js";
import { html } from "../../core/dom.js";
import * as format from "../../core/format.js";
import { href } from "../../core/route.js";
import { inPortfolio } from "../../core/session.js";
import { linkButton } from "../../ui/buttons.js";
import * as column from "../../ui/columns.js";
import { card, pageHead, tabs } from "../../ui/layout.js";
import { following, jobRunner } from "../../ui/progress.js";
import { addressed, remembering, storedResults } from "../../ui/results.js";
import { later } from "../../ui/states.js";
import { table } from "../../ui/table.js";
import { ruleNamed } from "../stress/rules.js";
import * as forms from "./forms.js";
import * as results from "./results.js";

/** By the kind of their jobs. */
const QUESTIONS = {
  reverse: {
    title: "Reverse stress",
    text: "The smallest shock that makes a firm fail.",
    path: "reverse-stress-tests",
    about: ({ target }) => target,
  },
  support: {
    title: "Support",
    text: "Who should get a budget after a shock, so that it saves most.",
    path: "support-plans",
    about: ({ budget }) => `A budget of ${format.amount(budget)}`,
  },
  mitigate: {
    title: "Cut or guarantee",
    text: "A stress test before and after one exposure is cut or guaranteed.",
    path: "mitigations",
    about: ({ lender, borrower }) => `What ${borrower} owes ${lender}`,
  },
  reconstruct: {
    title: "From totals",
    text: "A stress test as a range, for banks whose loans to each other are known only in total.",
    path: "reconstructions",
    about: ({ networks }) => format.counted(networks, "network"),
  },
};

export async function remedies(address) {
  const shown = await addressed(address);
  if (shown) return earlierResult(shown);
  const panels = Object.entries(QUESTIONS).map(([kind, { title }]) => [
    title,
    () => later(() => asking(kind)),
  ]);
  return [
    pageHead("Remedies", "How much a firm can take, and what would help."),
    tabs("Questions", Object.fromEntries(panels)),
  ];
}

function earlierResult(job) {
  const { kind } = job;
  if (!Object.hasOwn(QUESTIONS, kind)) return remedies({});
  const { title, text } = QUESTIONS[kind];
  return [
    pageHead(title, text, linkButton("Ask another question", "remedies")),
    following(async () => job, results[kind]),
  ];
}

async function asking(kind) {
  const { text, path } = QUESTIONS[kind];
  const runner = jobRunner(remembering(results[kind]));
  const run = (body) => runner.start(api.submission(inPortfolio(path), body));
  const [form, recent] = await Promise.all([forms[kind](run), earlier(kind)]);
  return [html("p.muted", text), runner.under(form), runner.element, recent];
}

async function earlier(kind) {
  const done = (await storedResults(kind)).slice(0, 5);
  const link = (when, { id }) =>
    html("a", { href: href("remedies", { analysis: id }) }, format.moment(when));
  const columns = [
    column.token("Run", "created", link),
    column.text("About", "request", QUESTIONS[kind].about),
    column.text("Rule", "request", ({ rule }) => ruleNamed(rule).title),
  ];
  return done.length > 0 && card("Earlier results", table("Earlier results", columns, done));
}
