/** The stress test. A result has an address of its own: its analysis, or else its job. */

import * as api from "../../core/api.js";
import { html } from "../../core/dom.js";
import * as format from "../../core/format.js";
import { go, remember } from "../../core/route.js";
import { inPortfolio } from "../../core/session.js";
import { button, linkButton } from "../../ui/buttons.js";
import { card, pageHead } from "../../ui/layout.js";
import { following, jobRunner, tableOf } from "../../ui/progress.js";
import { addressed, remembering } from "../../ui/results.js";
import { empty } from "../../ui/states.js";
import { analysesTable } from "../analyses/keeping.js";
import { findings } from "../analyses/page.js";
import { about } from "./about.js";
import { comparison } from "./comparison.js";
import { stressResult } from "./result.js";
import { usualRule } from "./rules.js";
import { stressForm } from "./setup.js";

const SUBTITLE = "Strike some firms, and see who loses what as the losses spread.";
const DEFAULTS = "It defaults, and each claim on it loses its LGD: 45% where none is stated.";
const STOPS = "It stops: its customers lose their inputs, and its suppliers their orders.";

/** Makes a submission. Set by a click and never by an address, so that a link starts no job. */
let requested;

function open(request, parameters) {
  requested = request;
  go("stress", { ...parameters, run: Date.now() });
}

const submission = (body) => api.submission(inPortfolio("stress-tests"), body);

/** One click to a test in which this firm defaults, whatever its equity. */
export function failureButton(firm) {
  const request = async () =>
    submission({ shock: [{ id: firm, fails: true }], rule: await usualRule(firm) });
  return button("What if it fails?", () => open(request, { firm }));
}

const rerun = (analysis, rule) =>
  open(() => api.submission(inPortfolio("stress-reruns"), { analysis, rule }), { of: analysis });

/** `change` opens the form on the shock and settings of the job or analysis. */
export async function stress({ job, analysis, change, against, of, firm: id }) {
  const request = requested;
  requested = null;
  if (against) return comparison(against, analysis);
  const getJob = await request?.();
  const [shown, firm] = await Promise.all([
    addressed({ job, analysis }),
    id && api.get(inPortfolio("firms", id)),
  ]);
  if (change || !(getJob || shown)) return setup(firm, shown);
  return outcome(getJob ?? (async () => shown), firm, of);
}

async function whole(job, options) {
  const result = job.whole === false ? findings(job) : stressResult(job);
  return Promise.all([about(job, { rerun, ...options }), result]);
}

/** `of` is the test that this one repeats, and so the first to compare it with. */
function outcome(getJob, firm, of) {
  const meaning = html("span");
  async function noted() {
    const job = await getJob();
    meaning.textContent = job.request?.rule === "supply" ? STOPS : DEFAULTS;
    if (!api.hasEnded(job)) remember({ job: job.id, firm: firm?.id, of });
    return job;
  }
  const back = firm && linkButton("Back to the firm", "firm", { id: firm.id });
  const all = linkButton("All stress tests", "stress");
  const head = firm
    ? pageHead(`If ${format.nameOf(firm)} fails`, meaning, back, all)
    : pageHead(
        "Stress test",
        SUBTITLE,
        of && linkButton(`Back to ${of}`, "stress", { analysis: of }),
        all,
      );
  const done = remembering((job) => whole(job, { of }), { firm: firm?.id, of });
  return [head, following(noted, done)];
}

async function setup(firm, like) {
  const label = "Stored stress tests";
  const earlier = analysesTable({ label, kind: "stress", nothing: empty("There is none yet") });
  const runner = jobRunner(
    remembering((job) => {
      earlier.refresh();
      return whole(job, { onChange: earlier.refresh, isUnderItsForm: true });
    }),
  );
  const blows = like
    ? await api.getAll(tableOf(like, "shock_rows"))
    : firm && [{ id: firm.id, name: firm.name, fails: true }];
  const request = like?.request ?? { rule: await usualRule(firm?.id) };
  const form = await stressForm(blows, request, (body) => runner.start(submission(body)));
  return [
    pageHead("Stress test", SUBTITLE),
    runner.under(form),
    runner.element,
    card(label, earlier.element),
  ];
}
