/** A job from its submission to its result: progress, cancelling and failure. */

import * as api from "../core/api.js";
import { announce, fill, html, scrollToShow, set, turnTo } from "../core/dom.js";
import { count, duration } from "../core/format.js";
import { button, writing } from "./buttons.js";
import { failure, notice, prose } from "./states.js";

function meter() {
  const stage = html("span.headline", { role: "status" }, "Sending");
  const detail = html("span.hint");
  const bar = html("progress", { "aria-label": "Progress" });
  const problem = html("div.slot");
  const cancel = writing(button("Cancel", stop, { class: "small", hidden: true }));
  let id;

  function stop() {
    api.post(api.path("jobs", id, "cancel")).catch((error) => fill(problem, failure(error)));
  }

  function update(job) {
    const doing = job.state === "queued" ? "Waiting for a worker" : job.stage || "Starting";
    const steps = job.total ? `${count(job.done)} of ${count(job.total)} · ` : "";
    id = job.id;
    cancel.hidden = false;
    if (stage.textContent !== doing) stage.textContent = doing;
    detail.textContent = steps + duration(job.seconds);
    set(bar, { max: job.total, value: job.total ? job.done : null });
  }

  return {
    element: html("div.meter", html("div.row", stage, detail, cancel), bar, problem),
    update,
  };
}

export const jobFailure = (job) =>
  job.state === "cancelled"
    ? notice("info", "The job was cancelled")
    : notice("error", "The job failed", html("p.message", prose(job.error.message)));

/**
 * A place where jobs run one at a time. `done` and `failed` turn the ended job into what is shown.
 * `start` takes a function that gives the job, and may call it again after an error.
 */
export function jobRunner(done, failed = jobFailure) {
  const element = html("div.slot");
  let busy = false;

  async function outcome(getJob) {
    const { element: progress, update } = meter();
    fill(element, progress);
    const first = await getJob();
    update(first);
    const job = await api.follow(first, update);
    if (!api.hasEnded(first)) announce(`The job is ${job.state === "done" ? "done" : "over"}.`);
    return job.state === "done" ? done(job) : failed(job);
  }

  async function run(getJob) {
    if (busy) return;
    busy = true;
    fill(element, await outcome(getJob).catch((error) => failure(error, () => run(getJob))));
    busy = false;
  }

  /** For a user's own action. Its result is turned to, unless the user has moved on meanwhile. */
  async function start(getJob) {
    if (busy) return;
    const running = run(getJob);
    const focused = document.activeElement;
    scrollToShow(element);
    await running;
    if (document.activeElement === focused) turnTo(element);
  }

  return { element, run, start };
}

/** An element that follows one job. */
export function following(getJob, done, failed) {
  const runner = jobRunner(done, failed);
  runner.run(getJob);
  return runner.element;
}

export const jobWithId = (id) => () => api.get(api.path("jobs", id));
export const tableOf = (job, name) => api.path("jobs", job.id, "tables", name);

/** A portfolio's newest jobs of a kind. */
export const recentJobs = async (portfolio, kind, limit) =>
  (await api.get("/jobs", { portfolio, kind, limit })).items;
