/** The jobs of all portfolios, and one job with its progress and its results. */

import * as api from "../core/api.js";
import { fill, html } from "../core/dom.js";
import * as format from "../core/format.js";
import { after, href } from "../core/route.js";
import { session } from "../core/session.js";
import { linkButton, primary } from "../ui/buttons.js";
import * as column from "../ui/columns.js";
import { card, disclosure, facts, pageHead, row } from "../ui/layout.js";
import { following, jobFailure, jobWithId, recentJobs, tableOf } from "../ui/progress.js";
import { addressOf } from "../ui/results.js";
import { empty, notice, prose } from "../ui/states.js";
import { downloads, paged, table } from "../ui/table.js";
import { screenOf } from "./analyses/kinds.js";
import { loaded, refused } from "./upload/outcome.js";

/** Each takes a connection, of which a browser has six for a server. */
const MOST_FOLLOWED = 3;
const REFRESH_SECONDS = 3;
const KINDS = {
  load: "Upload",
  train: "Training",
  score: "Scoring",
  explain: "Explanation",
  trace: "Paths",
  stress: "Stress test",
  systemic: "Systemic ranking",
  simulate: "Loss distribution",
  reverse: "Reverse stress test",
  mitigate: "Mitigation",
  reconstruct: "Reconstruction",
  similarity: "Peers",
  impute: "Imputation",
};

const kindOf = ({ kind, request }) =>
  request.dry_run ? "Preview" : (KINDS[kind] ?? format.title(kind.replaceAll("-", " ")));
const stateBadge = (state) => html(`span.state.${state}`, format.title(state));

/** The menu moves to the job's portfolio, unless the job never made one. */
function jobLink(id, job) {
  const { portfolio } = job;
  const exists = session.portfolios.some(({ name }) => name === portfolio);
  return html("a", { href: href("job", exists ? { portfolio, id } : { id }) }, kindOf(job));
}

const firstSentence = (text) => text.split(/(?<=\.) |:?\n/)[0];

const COLUMNS = [
  column.token("Job", "id", jobLink),
  column.text("Portfolio", "portfolio"),
  column.token("By", "by"),
  column.text("State", "state", stateBadge),
  column.moment("Submitted", "submitted"),
  column.number("Time", "seconds", (seconds, job) =>
    api.hasEnded(job) ? format.duration(seconds) : format.MISSING,
  ),
  column.sentence("Problem", "error", ({ message }) => prose(firstSentence(message))),
];

export async function jobs() {
  const [active, history] = [html("div.slot"), allJobs()];
  const cards = new Map();
  let seen;

  const activeCard = (job) =>
    card(
      `${kindOf(job)} of ${job.portfolio}`,
      following(jobWithId(job.id), () => stateBadge("done")),
    );

  async function refresh() {
    const recent = await recentJobs(null, null, 50);
    const states = recent.map(({ id, state }) => id + state).join();
    if (states === seen) return;
    if (seen != null) history.refresh();
    seen = states;
    const open = recent.filter((job) => !api.hasEnded(job)).slice(-MOST_FOLLOWED);
    open.forEach((job) => cards.has(job.id) || cards.set(job.id, activeCard(job)));
    fill(
      active,
      open.map((job) => cards.get(job.id)),
    );
  }

  /** The banner tells of a server that is lost meanwhile. */
  const keepFresh = () => after(REFRESH_SECONDS, () => refresh().then(keepFresh, keepFresh));

  await refresh();
  keepFresh();
  return [
    pageHead("Jobs", "Long work goes on when you leave its page."),
    active,
    card("All jobs", history),
  ];
}

const allJobs = () =>
  paged({
    label: "Jobs",
    size: 20,
    asks: () => "jobs",
    fetchPage: (span) => api.get("/jobs", span),
    draw: (rows) => table("Jobs", COLUMNS, rows),
    nothing: empty("No job has run yet", "Uploads, training and analyses will be listed here."),
  });

export async function job({ id }) {
  const job = await jobWithId(id)();
  const isLoad = ["load", "undo"].includes(job.kind);
  return [
    pageHead(
      `${kindOf(job)} of ${job.portfolio}`,
      `Job ${job.id}, submitted ${format.moment(job.submitted)}`,
      linkButton("All jobs", "jobs"),
    ),
    following(jobWithId(id), isLoad ? loaded : results, isLoad ? refused : jobFailure),
    html(
      "section.card",
      disclosure("What was asked", html("pre", JSON.stringify(job.request, null, 2))),
    ),
  ];
}

/** The screen that shows a job's result, and the parameters of its address. */
function destination({ id, kind, request, result }) {
  if (kind === "impute") return ["imputations", {}];
  if (kind === "provisions") return [kind, { job: id }];
  const screen = screenOf({ kind, request });
  if (screen) return [screen, addressOf({ id, result })];
  if (kind === "explain") return ["firm", { id: request.firm }];
  if (kind === "trace") return ["network", { id: request.id, paths: request.direction ?? "in" }];
  return kind.startsWith("train") ? ["report", { model: result.model_id }] : ["overview", {}];
}

function results(job) {
  const [screen, parameters] = destination(job);
  const open = linkButton("Open", screen, { portfolio: job.portfolio, ...parameters });
  const files = job.tables.map((name) => [format.title(name), downloads(name, tableOf(job, name))]);
  return [
    notice("success", `Done in ${format.duration(job.seconds)}`, row(primary(open))),
    files.length > 0 && card("Its tables", facts(files)),
  ];
}
