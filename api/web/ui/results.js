/** Earlier jobs whose results a screen can still show. */

import { session } from "../core/session.js";
import { jobWithId, recentJobs } from "./progress.js";

const SEARCHED = 20;

/** The newest first. The command line and Python take a job's tables away with them. */
export async function jobsWithTables(kind, wanted = () => true) {
  const recent = await recentJobs(session.portfolio.name, kind, SEARCHED);
  const done = recent.filter((job) => job.state === "done" && wanted(job.request));
  const whole = await Promise.all(done.map(({ id }) => jobWithId(id)()));
  return whole.filter(({ tables }) => tables.length > 0);
}
