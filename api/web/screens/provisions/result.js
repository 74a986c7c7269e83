/** What a run of provisions found: stages, reasons, movement and assumptions. */

import { html } from "../../core/dom.js";
import * as format from "../../core/format.js";
import { inPortfolio } from "../../core/session.js";
import * as column from "../../ui/columns.js";
import { bullets, card, figures, hint, tabs } from "../../ui/layout.js";
import { tableOf } from "../../ui/progress.js";
import { notice, prose } from "../../ui/states.js";
import { downloads, remoteTable, table } from "../../ui/table.js";
import { origin } from "../network/origin.js";

const PART = column.token("Part", "part", format.title);
const FACILITY = column.text("Facility", "facility");
const FACILITIES = column.count("Facilities", "facilities");
const EXPOSURE = column.amount("Exposure", "exposure");
const PROVISION = { ...column.amount("Provision", "provision"), always: true };

export function provided(job) {
  const { summary } = job.result;
  const [opening] = summary.movement;
  const change = opening && summary.provision - opening.provision;
  const share = (exposure) => `${format.share(exposure / summary.exposure || 0)} of the exposure`;
  const [, second, third] = summary.parts;
  const amount = format.shortAmount;
  return [
    figures(
      ["Provision", amount(summary.provision), `For an exposure of ${amount(summary.exposure)}`],
      opening && [
        "Change",
        `${change > 0 ? "+" : ""}${amount(change)}`,
        `Since ${summary.previous}`,
      ],
      ["In stage 2", amount(second.exposure), share(second.exposure)],
      ["In stage 3", amount(third.exposure), share(third.exposure)],
      summary.exposure_without_pd > 0 && [
        "Without a PD",
        amount(summary.exposure_without_pd),
        "Has no provision",
      ],
    ),
    origin(summary),
    job.request.trial && notice("info", "This is a trial", "No later run starts from it."),
    summary.unvalidated && notice("warning", null, prose(summary.unvalidated)),
    summary.notes.length > 0 && notice("info", null, bullets(summary.notes.map(prose))),
    totals(job),
    html("section.card", facilities(job)),
    assumptions(summary),
    hint(`Stored as ${summary.analysis}, on ${format.moment(job.submitted)}.`),
  ];
}

function totals(job) {
  const { parts, reasons, scenarios, movement } = job.result.summary;
  const stages = [
    PART,
    FACILITIES,
    EXPOSURE,
    column.amount("Undrawn", "undrawn"),
    column.amount("At default", "ead"),
    PROVISION,
    column.share("Coverage", "coverage"),
  ];
  const why = [PART, column.sentence("Reason", "reason"), FACILITIES, EXPOSURE, PROVISION];
  const lines = [
    column.token("Cause", "cause", format.title),
    FACILITIES,
    ...[1, 2, 3].map((stage) => column.amount(`Stage ${stage}`, `stage_${stage}`)),
    PROVISION,
  ];
  const weighted = [column.text("Scenario", "name"), column.share("Weight", "weight"), PROVISION];
  const files = (label, name) => job.tables.includes(name) && downloads(label, tableOf(job, name));
  const held = (rows) => rows.filter((row) => row.facilities);
  const views = tabs("Totals", {
    Stages: () => [table("Stages", stages, held(parts)), files("Stages", "stages")],
    Reasons: () => table("Reasons", why, reasons),
    ...(movement.length > 0 && {
      Movement: () => [table("Movement", lines, held(movement)), files("Movement", "movement")],
    }),
    ...(scenarios.length > 1 && { Scenarios: () => table("Scenarios", weighted, scenarios) }),
  });
  return html("section.card", views);
}

function facilities(job) {
  const { analysis, previous } = job.result.summary;
  const list = (label, name, columns, query) => () =>
    remoteTable({ label, path: inPortfolio("provisions", analysis, name), columns, query });
  const borrower = column.firm("Borrower");
  const staged = [
    FACILITY,
    borrower,
    column.count("Stage", "stage"),
    column.sentence("Reason", "reason"),
    EXPOSURE,
    column.pd(),
    column.pd("Lifetime PD", "lifetime_pd"),
    column.share("LGD", "lgd"),
    PROVISION,
  ];
  const moved = [
    FACILITY,
    borrower,
    column.token("Cause", "cause", format.title),
    column.amount("Before", "provision_before"),
    PROVISION,
    column.amount("Change", "change"),
  ];
  const inStage = (n) => list(`Stage ${n}`, "facilities", staged, { part: `stage ${n}` });
  const years = [column.firm("Borrower"), column.count("Within years", "year"), column.pd()];
  return tabs("Facilities", {
    "All facilities": list("Facilities", "facilities", staged),
    "Stage 2": inStage(2),
    "Stage 3": inStage(3),
    ...(previous && { Changes: list("Changes", "changes", moved) }),
    ...(job.tables.includes("pds") && {
      "PDs to maturity": () =>
        remoteTable({ label: "PDs to maturity", path: tableOf(job, "pds"), columns: years }),
    }),
  });
}

function assumptions({ assumptions, columns }) {
  const read = Object.values(columns).flat();
  const note = read.length > 0 && `Read from the tape: ${read.join(", ")}.`;
  const shown = [column.sentence("Assumed", "assumed", prose), FACILITIES, EXPOSURE];
  return card(
    { title: "Assumptions", note },
    assumptions.length > 0 ? table("Assumptions", shown, assumptions) : hint("None was needed."),
  );
}
