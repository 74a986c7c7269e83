/** A job from its submission to its result: progress, cancelling and failure. */

import * as api from "../core/api.js";
import { announce, fill, html, scrollToShow, set, turnTo } from "../core/dom.js";
import { count, duration, title } from "../core/format.js";
import { href, visitSignal } from "../core/route.js";
import { may, session } from "../core/session.js";
import { button } from "./buttons.js";
import { settingsOf } from "./forms.js";
import { disclosure, hint } from "./layout.js";
import { failure, later, notice, prose } from "./states.js";

function meter() {
  const stage = html("span.headline", { role: "status" }, "Sending");
  const detail = html("span.hint");
  const bar = html("progress", { "aria-label": "Progress" });
  const problem = html("div.slot");
  const cancel = button("Cancel", stop, { class: "small", hidden: true });
  let id;

  function stop() {
    api.post(api.path("jobs", id, "cancel")).catch((error) => fill(problem, failure(error)));
  }

  function update(job) {
    const doing = job.state === "queued" ? "Waiting for a worker" : job.stage || "Starting";
    const steps = job.total ? `${count(job.done)} of ${count(job.total)} · ` : "";
    id = job.id;
    cancel.hidden = !may("write", job.portfolio) && job.by !== session.server.account;
    if (stage.textContent !== doing) stage.textContent = doing;
    detail.textContent = `${title(job.kind)} · ${steps}${duration(job.seconds)}`;
    set(bar, { max: job.total, value: job.total ? job.done : null });
  }

  return {
    element: html("div.meter", html("div.row", stage, detail, cancel), bar, problem),
    update,
    remark: (text) => fill(problem, html("p.hint", { role: "status" }, text)),
  };
}

export const jobFailure = (job) =>
  job.state === "cancelled"
    ? notice("info", "The job was cancelled")
    : notice("error", "The job failed", html("p.message", prose(job.error.message)));

/** One job in an `element` of its own. `ended` settles once its outcome is shown. */
function track(getJob, done, failed) {
  const element = html("div.slot");
  const interest = new AbortController();
  const signal = AbortSignal.any([visitSignal(), interest.signal]);
  const own = { element, asks: getJob.asks, abandon: () => interest.abort() };
  let progress;

  async function outcome() {
    progress = meter();
    fill(element, progress.element);
    own.submitted = getJob();
    const first = await own.submitted;
    if (!api.hasEnded(first)) progress.update(first);
    const job = await api.follow(first, progress.update, signal);
    signal.throwIfAborted();
    if (!api.hasEnded(first)) announce(`The job is ${job.state === "done" ? "done" : "over"}.`);
    return job.state === "done" ? done(job) : failed(job);
  }

  async function attempt() {
    own.isRunning = true;
    fill(element, await outcome().catch((error) => failure(error, attempt)));
    own.isRunning = false;
  }

  /** True if it is still at work on this very request, which it then says. */
  own.covers = ({ asks }) => {
    const isSame = own.isRunning && asks != null && asks === own.asks;
    if (isSame) progress.remark("That is under way already.");
    return isSame;
  };
  own.ended = attempt();
  return own;
}

/** For a user's own action. Its result is turned to, unless the user has moved on meanwhile. */
async function attend({ element, ended }) {
  const focused = document.activeElement;
  scrollToShow(element);
  await ended;
  if (element.isConnected && document.activeElement === focused) turnTo(element);
}

/** A job that has given way to a newer one is not cancelled, and its result can still be had. */
async function goesOn({ submitted }) {
  const { id } = await submitted;
  const link = html("a", { href: href("job", { id }) }, "The earlier run");
  return hint(link, " has given way to this one here, and goes on by itself.");
}

/**
 * A place for the answer to a question. It shows the one that was asked last, and only that.
 *
 * `done` and `failed` turn the ended job into what is shown. `start` is for a user's action, and
 * `run` for a job that was there before. Both take a function that gives the job, and may call it
 * again after an error. `under` takes the question's form, and
 * gives it back: from then on, an answer is folded away while the form says something else.
 */
export function jobRunner(done, failed = jobFailure) {
  const element = html("div.slot");
  let current;
  let settings = () => null;
  let answered = null;

  function run(getJob) {
    if (!current?.covers(getJob)) {
      const earlier = current?.isRunning && current.asks && current;
      current?.abandon();
      current = track(getJob, done, failed);
      fill(element, earlier && later(() => goesOn(earlier)), current.element);
    }
    answered = settings();
    compare();
    return current;
  }

  function compare() {
    if (!current) return;
    const isOutdated = settings() !== answered;
    const isFolded = current.element.parentElement !== element;
    if (isOutdated !== isFolded)
      fill(element, isOutdated ? folded(current.element) : current.element);
  }

  function under(form) {
    settings = () => settingsOf(form);
    answered = settings();
    form.addEventListener("input", compare);
    form.addEventListener("change", compare);
    new MutationObserver(compare).observe(form, { childList: true, subtree: true });
    return form;
  }

  return { element, run, under, start: (getJob) => attend(run(getJob)) };
}

const folded = (result) =>
  notice(
    "info",
    "The settings have changed. Run it again to see their result.",
    disclosure("What the earlier settings gave", result),
  );

/**
 * A place for jobs that change something, with the `run` and `start` of a `jobRunner`. Each is
 * followed to its end, beside the others. `clear`, or a further action, removes the ended ones.
 */
export function jobList(done, failed = jobFailure) {
  const element = html("div.slot");
  let tracks = [];

  function clear() {
    tracks.filter(({ isRunning }) => !isRunning).forEach(({ element }) => element.remove());
    tracks = tracks.filter(({ isRunning }) => isRunning);
  }

  function run(getJob) {
    const same = tracks.find((each) => each.covers(getJob));
    if (same) return same;
    const next = track(getJob, done, failed);
    tracks.push(next);
    element.append(next.element);
    return next;
  }

  function start(getJob) {
    clear();
    return attend(run(getJob));
  }

  return { element, run, start, clear };
}

/** An element that follows one job. */
export function following(getJob, done, failed) {
  const runner = jobRunner(done, failed);
  runner.run(getJob);
  return runner.element;
}

export const jobWithId = (id) => () => api.get(api.path("jobs", id));

/** A stored analysis that stands in for its job has a `path` of its own. */
export const tableOf = (job, name) =>
  (job.path ?? api.path("jobs", job.id)) + api.path("tables", name);

/** A portfolio's newest jobs of a kind. */
export const recentJobs = async (portfolio, kind, limit) =>
  (await api.get("/jobs", { portfolio, kind, limit })).items;
