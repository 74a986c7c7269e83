/** The stress test. A result has an address of its own: that of its job. */

import * as api from "../../core/api.js";
import { html } from "../../core/dom.js";
import * as format from "../../core/format.js";
import { go, href, remember } from "../../core/route.js";
import { inPortfolio } from "../../core/session.js";
import { button, linkButton, writing } from "../../ui/buttons.js";
import * as column from "../../ui/columns.js";
import { card, pageHead } from "../../ui/layout.js";
import { following, jobRunner, jobWithId } from "../../ui/progress.js";
import { jobsWithTables } from "../../ui/results.js";
import { table } from "../../ui/table.js";
import { stressResult } from "./result.js";
import { ruleNamed, usualRule } from "./rules.js";
import { stressForm } from "./setup.js";

const SUBTITLE = "Strike some firms, and see who loses what as the losses spread.";
const DEFAULTS = "It defaults, and each claim on it loses its LGD: 45% where none is stated.";
const STOPS = "It stops: its customers lose their inputs, and its suppliers their orders.";

/** Set by a click and never by an address, so that opening a link starts no job. */
let requested;

/** One click to a test in which this firm defaults, whatever its equity. */
export function failureButton(firm) {
  function run() {
    requested = [{ id: firm, fails: true }];
    go("stress", { firm });
  }
  return writing(button("What if it fails?", run));
}

export async function stress({ job, firm: id }) {
  const shock = requested;
  requested = null;
  const getJob = job
    ? jobWithId(job)
    : shock && api.submission(inPortfolio("stress-tests"), { shock, rule: await usualRule() });
  const firm = id && (await api.get(inPortfolio("firms", id)));
  return getJob ? outcome(getJob, firm) : setup(firm);
}

function outcome(getJob, firm) {
  const meaning = html("span");
  async function addressed() {
    const job = await getJob();
    meaning.textContent = job.request.rule === "supply" ? STOPS : DEFAULTS;
    remember({ job: job.id, firm: firm?.id });
    return job;
  }
  const head = firm
    ? pageHead(
        `If ${format.nameOf(firm)} fails`,
        meaning,
        linkButton("Back to the firm", "firm", { id: firm.id }),
        linkButton("Change the shock", "stress", { firm: firm.id }),
      )
    : pageHead("Stress test", SUBTITLE, linkButton("New stress test", "stress"));
  return [head, following(addressed, stressResult)];
}

async function setup(firm) {
  const runner = jobRunner((job) => {
    remember({ job: job.id });
    return stressResult(job);
  });
  const run = (body) => runner.start(api.submission(inPortfolio("stress-tests"), body));
  const [form, recent] = await Promise.all([stressForm(firm, run), earlier()]);
  return [pageHead("Stress test", SUBTITLE), runner.under(form), runner.element, recent];
}

async function earlier() {
  const done = (await jobsWithTables("stress")).slice(0, 5);
  const link = (when, job) =>
    html("a", { href: href("stress", { job: job.id }) }, format.moment(when));
  const columns = [
    column.text("Run", "submitted", link),
    column.text("Rule", "request", ({ rule }) => ruleNamed(rule).title),
  ];
  return done.length > 0 && card("Earlier tests", table("Earlier tests", columns, done));
}
