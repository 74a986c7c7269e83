/**
 * Every screen, by the name in its address. `render` gets the address's parameters. A screen is in
 * the menu if it has a `title`, and else is `under` one that is. Most need an open portfolio, but
 * some work `anywhere`. `when` says whether the menu lists it.
 */

import { session } from "../core/session.js";
import { analyses, analysis } from "./analyses/page.js";
import { approvals } from "./approvals.js";
import { cypher } from "./cypher/page.js";
import { deleted } from "./deleting.js";
import { firm } from "./firm/page.js";
import { firms } from "./firms.js";
import { groups } from "./groups.js";
import { imputations } from "./imputations.js";
import { job, jobs } from "./jobs.js";
import { losses } from "./losses/page.js";
import { memo } from "./memo.js";
import { comparison } from "./models/comparison.js";
import { models } from "./models/page.js";
import { report } from "./models/report.js";
import { names } from "./names/page.js";
import { network } from "./network/page.js";
import { overrides } from "./overrides.js";
import { overview } from "./overview.js";
import { stress } from "./stress/page.js";
import { provisions } from "./provisions/page.js";
import { remedies } from "./remedies/page.js";
import { scenarios } from "./scenarios/page.js";
import { suppliers } from "./suppliers/page.js";
import { systemic } from "./systemic.js";
import { upload } from "./upload/page.js";

export const SCREENS = new Map(
  Object.entries({
    overview: { render: overview, title: "Overview", group: "Portfolio" },
    deleted: { render: deleted, under: "overview", anywhere: true },
    firms: { render: firms, title: "Firms", group: "Portfolio" },
    firm: { render: firm, under: "firms" },
    memo: { render: memo, under: "firms" },
    overrides: { render: overrides, title: "Overrides", group: "Portfolio" },
    provisions: { render: provisions, title: "Provisions", group: "Portfolio" },
    network: { render: network, title: "Network", group: "Contagion" },
    stress: { render: stress, title: "Stress test", group: "Contagion" },
    systemic: { render: systemic, title: "Systemic", group: "Contagion" },
    losses: { render: losses, title: "Losses", group: "Contagion" },
    scenarios: { render: scenarios, title: "Scenarios", group: "Contagion" },
    remedies: { render: remedies, title: "Remedies", group: "Contagion" },
    suppliers: { render: suppliers, title: "Suppliers", group: "Contagion" },
    groups: { render: groups, title: "Groups", group: "Contagion" },
    upload: { render: upload, title: "Upload", group: "Work", anywhere: true },
    names: { render: names, title: "Names", group: "Work" },
    imputations: { render: imputations, title: "Imputations", group: "Work" },
    models: { render: models, title: "Models", group: "Work" },
    comparison: { render: comparison, under: "models" },
    report: { render: report, under: "models" },
    approvals: {
      render: approvals,
      title: "Approvals",
      group: "Work",
      when: () => session.portfolio?.needs_approval,
    },
    analyses: { render: analyses, title: "Analyses", group: "Work" },
    analysis: { render: analysis, under: "analyses" },
    jobs: { render: jobs, title: "Jobs", group: "Work", anywhere: true },
    job: { render: job, under: "jobs", anywhere: true },
    cypher: {
      render: cypher,
      title: "Cypher",
      group: "Work",
      anywhere: true,
      when: () => session.canQuery,
    },
  }),
);
