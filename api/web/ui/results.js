/** Results that a screen shows again. A stored analysis outlasts its job, and stands in for it. */

import * as api from "../core/api.js";
import { remember } from "../core/route.js";
import { inPortfolio } from "../core/session.js";
import { jobWithId } from "./progress.js";

const SEARCHED = 50;

/** It has what a job that is done has, and also the analysis's own `name`, `pinned` and so on. */
export async function reopen(id) {
  const stored = await api.get(inPortfolio("analyses", id));
  const asJob = { state: "done", submitted: stored.created, result: { summary: stored.summary } };
  return { ...stored, ...asJob, path: inPortfolio("analyses", stored.id) };
}

/** The job or the analysis that an address names, if it names one. */
export const addressed = ({ job, analysis }) =>
  analysis ? reopen(analysis) : job && jobWithId(job)();

export const addressOf = ({ id, result }) =>
  result.summary.analysis ? { analysis: result.summary.analysis } : { job: id };

/** Turns a job's `done` into one that also notes the result in the address. */
export const remembering = (done, parameters) => (job) => {
  remember({ ...parameters, ...addressOf(job) });
  return done(job);
};

/** The newest first, and only those that were stored with their request and tables. */
export async function storedResults(kind, wanted = () => true) {
  const { items } = await api.get(inPortfolio("analyses"), { kind, limit: SEARCHED });
  return items.filter(({ request }) => request && wanted(request));
}

export async function newestResult(kind, wanted) {
  const [newest] = await storedResults(kind, wanted);
  const found = newest && (await reopen(newest.id));
  return found?.whole ? found : null;
}
