/** Proposed promotions and overrides, and a second person's decision on them. */

import * as api from "../core/api.js";
import { fill, html } from "../core/dom.js";
import * as format from "../core/format.js";
import { inPortfolio, session } from "../core/session.js";
import { button, linkButton, primary } from "../ui/buttons.js";
import * as column from "../ui/columns.js";
import { askForReason } from "../ui/confirming.js";
import { card, facts, hint, pageHead, row } from "../ui/layout.js";
import { jobFailure, jobList } from "../ui/progress.js";
import { refreshShell } from "../ui/shell.js";
import { empty, failure, notice, prose, slot } from "../ui/states.js";
import { remoteTable } from "../ui/table.js";

const BADGES = { open: "queued", accepted: "done", rejected: "failed" };
const badge = (state) => html(`span.state.${BADGES[state] ?? "cancelled"}`, format.title(state));

export async function approvals() {
  const [lists, problem] = [slot(), html("div.slot")];
  const jobs = jobList(
    (job) => changed().then(() => carriedOut(job)),
    (job) => changed().then(() => jobFailure(job)),
  );

  async function changed() {
    await refreshShell();
    await lists.show(draw);
  }

  function accept({ number }, body) {
    fill(problem);
    jobs.start(api.submission(inPortfolio("proposals", number, "acceptance"), body));
  }

  async function reject({ number }, body) {
    const sent = api.post(inPortfolio("proposals", number, "rejection"), body);
    jobs.clear();
    fill(problem, await sent.then(closed, failure));
    await changed();
  }

  async function draw() {
    const open = await api.getAll(inPortfolio("proposals"), { state: "open" });
    const waiting = open.toReversed().map((proposal) => waitingCard(proposal, accept, reject));
    return [open.length ? waiting : html("section.card", nothingWaits()), history()];
  }

  await lists.show(draw);
  const rule = session.portfolio.needs_approval
    ? "A promotion, a rollback or an override takes effect once a second person accepts it."
    : prose("This portfolio needs no approvals. `knockon proposals require` changes that.");
  return [pageHead("Approvals", rule), jobs.element, problem, lists.element];
}

const nothingWaits = () =>
  empty(
    "Nothing waits for a decision",
    "Propose a model under Models, or a grade on a firm's page.",
  );

const closed = ({ number, state }) => notice("info", `Proposal ${number} is ${state}`);

function carriedOut({ kind, request, result }) {
  const { proposal } = request.decision ?? request.promotion;
  const effect =
    kind === "override"
      ? `The final grade of ${result.id} is ${result.final_grade}.`
      : `${result.model_id} is the active model, and has scored the portfolio.`;
  const warnings = (result.notices ?? []).map((text) => html("p", prose(text)));
  const tone = warnings.length ? "warning" : "success";
  return notice(tone, `Proposal ${proposal} is accepted`, html("p", effect), warnings);
}

function waitingCard(proposal, accept, reject) {
  const { number, change, by, at, reason, firm, model } = proposal;
  const deciding = (verb, act) =>
    button(
      verb,
      () =>
        askForReason(`${verb} proposal ${number}?`, change, verb, (body) => act(proposal, body)),
      { "aria-label": `${verb} proposal ${number}` },
    );
  const evidence = firm
    ? linkButton("See the firm", "firm", { id: firm })
    : linkButton("Read the model's report", "report", { model });
  const isOwn = by === session.server.account;
  const mayDecide = !isOwn && session.canApprove && Boolean(session.server.account);
  return card(
    { title: change, note: `Proposal ${number}` },
    facts([
      ["Proposed by", by],
      ["When", format.moment(at)],
      ["Reason", reason],
    ]),
    row(
      mayDecide && [primary(deciding("Accept", accept)), deciding("Reject", reject)],
      isOwn && session.canWrite && deciding("Withdraw", reject),
      evidence,
    ),
    !mayDecide &&
      hint(`It waits for ${isOwn ? "another person" : "a person"} with the right to approve.`),
  );
}

const history = () =>
  card(
    "All proposals",
    remoteTable({
      label: "Proposals",
      path: inPortfolio("proposals"),
      columns: [
        column.count("No.", "number"),
        column.text("State", "state", badge),
        column.sentence("Change", "change"),
        column.text("Proposed by", "by"),
        column.sentence("Reason", "reason"),
        column.text("Decided by", "decided_by"),
        column.moment("Decided", "decided_at"),
        column.sentence("Comment", "comment"),
      ],
    }),
  );
