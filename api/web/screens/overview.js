/** The portfolio at a glance. */

import * as api from "../core/api.js";
import { fill, html } from "../core/dom.js";
import * as format from "../core/format.js";
import { href } from "../core/route.js";
import { amountsIn, inPortfolio, inUnit, scoresFirms, session } from "../core/session.js";
import { linkButton, primary } from "../ui/buttons.js";
import { bar, gradeChart } from "../ui/charts.js";
import * as column from "../ui/columns.js";
import { debtsLeftOut } from "../ui/debts.js";
import { input, select } from "../ui/forms.js";
import { card, columns, figures, pageHead, row } from "../ui/layout.js";
import { DEFAULTED, STANDINGS, UNRATED, gradeBadge } from "../ui/risk.js";
import { empty, notice, prose } from "../ui/states.js";
import { localTable, remoteTable } from "../ui/table.js";
import { deletion } from "./deleting.js";
import { migration } from "./migration.js";

const MOST_SECTORS = 50;
const SUPPLIER_ORDERS = [
  ["spend_at_risk", "By spend at risk"],
  ["pd", "By PD"],
  ["spend", "By spend"],
];
const TABLES = ["entities", "statements", "relations", "events", "labels", "transactions"];

export async function overview() {
  const { portfolio, model } = session;
  const subtitle = [
    portfolio.as_of && `Data as of ${portfolio.as_of}`,
    portfolio.relations_as_of !== portfolio.as_of && `Relations as of ${portfolio.relations_as_of}`,
    `Revision ${portfolio.revision}, loaded ${format.moment(portfolio.loaded)}`,
    model && `Scored by ${portfolio.model}`,
    amountsIn(),
  ];
  const reportName = portfolio.unvalidated ? "Report" : "Validation report";
  const report = model && linkButton(reportName, "report", { model: portfolio.model });
  const head = pageHead(portfolio.name, subtitle.filter(Boolean).join(" · "), report);
  if (scoresFirms()) return [head, book(await api.get(inPortfolio("overview"))), deletion()];
  const held = TABLES.filter((table) => portfolio[table]);
  const sizes = held.map((table) => [format.title(table), format.count(portfolio[table])]);
  return [head, figures(...sizes), model ? transactions() : nextStep(), deletion()];
}

const nextStep = () =>
  card(
    "Next: train a model",
    empty(
      "The data is in, but nothing is scored yet",
      "A model gives each firm a PD, a grade and reasons, even if none has defaulted. You can explore the network without one.",
      primary(linkButton("Train a model", "models")),
      linkButton("Browse the firms", "firms"),
    ),
  );

function book({ book, defaulted, grades, industries, regions, parts, notices, ...apart }) {
  const months = session.model.horizon_months;
  const horizon = months ? ` within ${format.counted(months, "month")}` : "";
  const hasLoans = parts.some(({ exposure }) => exposure > 0);
  const spend = session.portfolio.relations > 0 && suppliers();
  const exposure = parts.reduce((sum, part) => sum + part.exposure, 0);
  const lossRate = `${format.share(book.expected_loss / book.exposure)} of the exposure with a PD`;
  const sectors = [
    bySector("industry", industries, hasLoans),
    bySector("region", regions, hasLoans),
  ].filter(Boolean);
  return [
    notices.map((text) => notice("warning", "From the last scoring", html("p", prose(text)))),
    figures(
      ["Live firms", format.count(book.firms), "Scored, and still in business"],
      ["Mean PD", format.pd(book.mean_pd), `Probability of default${horizon}`],
      hasLoans && ["Exposure", format.shortAmount(exposure), inUnit(exposureNote(exposure, book))],
      hasLoans && [
        "Expected loss",
        format.shortAmount(book.expected_loss),
        inUnit(book.exposure > 0 && lossRate),
      ],
      [
        "In default",
        html("a", { href: ofGrade(DEFAULTED) }, format.count(defaulted)),
        hasLoans && "What they owe counts at a PD of 100%",
      ],
    ),
    !hasLoans && spend,
    byGrade(grades, hasLoans),
    migration(),
    byStanding(parts, debtsLeftOut(apart.starting_later, apart.ended_in_default), hasLoans),
    sectors.length > 0 && columns(sectors),
    watchList(),
    hasLoans && spend,
  ];
}

const ofGrade = (grade) => href("firms", { grade, live: grade === DEFAULTED ? null : true });

const exposureNote = (all, { exposure }) =>
  all - exposure > 1e-9 * exposure
    ? `Of this, ${format.shortAmount(all - exposure)} has no PD to go by`
    : "To performing firms and those in default";

function byStanding(parts, note, hasLoans) {
  const filters = { performing: { live: true }, [UNRATED]: { grade: UNRATED, live: true } };
  const link = (name) =>
    html("a", { href: href("firms", filters[name] ?? { standing: name }) }, STANDINGS[name]);
  const shown = [
    column.text("Standing", "name", link),
    column.count("Firms", "firms"),
    ...(hasLoans
      ? [column.amount("Exposure", "exposure"), column.amount("Expected loss", "expected_loss")]
      : []),
  ];
  const [label, rows] = ["By standing", parts.filter(({ firms }) => firms > 0)];
  return card({ title: label, note }, localTable({ label, rows, columns: shown, size: 5 }));
}

function byGrade(grades, hasLoans) {
  const chart = html("div");
  const measures = ["firms", "exposure", "expected_loss"].map((key) => [key, format.title(key)]);
  const measure = Object.assign(select("measure", measures), {
    ariaLabel: "Measure",
    onchange: draw,
  });

  function draw() {
    const toBar = ({ name, [measure.value]: value }) => ({
      grade: name,
      value,
      text: format.shortAmount(value),
      href: ofGrade(name),
    });
    fill(chart, gradeChart(grades.map(toBar)));
  }

  draw();
  const note =
    "The performing firms, from the safest to the riskiest. Choose a grade to list its firms.";
  return card({ title: "By grade", note, actions: hasLoans && measure }, chart);
}

function bySector(sector, totals, hasLoans) {
  if (!totals.some(({ name }) => name != null)) return null;
  const rows = totals.map((total) => ({ ...total, label: total.name ?? "Not given" }));
  const largest = Math.max(...rows.map((each) => each.expected_loss));
  const link = (label, { name }) =>
    name == null
      ? label
      : html("a", { href: href("firms", { [sector]: name, live: true }) }, label);
  const loss = (value) => bar(value, largest, format.amount(value));
  const ofLoans = [
    column.amount("Exposure", "exposure"),
    column.number("Expected loss", "expected_loss", loss),
  ];
  const label = `By ${sector}`;
  const shown = [
    column.text(format.title(sector), "label", link),
    column.count("Firms", "firms"),
    column.pd("Mean PD", "mean_pd"),
    ...(hasLoans ? ofLoans : []),
  ];
  const note = rows.length === MOST_SECTORS ? `The ${MOST_SECTORS} that hold most risk.` : null;
  return card({ title: label, note }, localTable({ label, rows, columns: shown, size: 6 }));
}

/** It stays hidden in a book where nobody supplies a stated amount. */
function suppliers() {
  const list = html("div");
  const order = Object.assign(select("order", SUPPLIER_ORDERS), {
    ariaLabel: "Rank the suppliers by",
    onchange: draw,
  });
  const customer = Object.assign(input("customer", { placeholder: "Customer's id" }), {
    ariaLabel: "Only supplies to this id",
    onchange: draw,
  });
  const note = "Spend is the amount that a firm supplies. Spend at risk is that times its PD.";
  const element = card({ title: "Suppliers", note, actions: row(customer, order) }, list);
  const shown = [
    ...column.ofFirms().filter(({ key }) => key !== "type"),
    column.firm("Main customer", "main_customer"),
    column.amount("Spend", "spend"),
    column.amount("Spend at risk", "spend_at_risk"),
  ];

  function draw() {
    const [label, path] = ["Suppliers", inPortfolio("suppliers")];
    const query = { order: order.value, customer: customer.value.trim() };
    const fetchPage = async (span) => {
      const page = await api
        .get(path, { ...query, ...span })
        .finally(() => (element.hidden = false));
      element.hidden = page.total === 0 && !query.customer;
      return page;
    };
    fill(list, remoteTable({ label, path, query, columns: shown, fetchPage }));
  }

  element.hidden = true;
  draw();
  return element;
}

const watchList = () =>
  card(
    { title: "Watch list", note: "The firms whose PD has risen most since their score before." },
    remoteTable({
      label: "Watch list",
      path: inPortfolio("watchlist"),
      columns: [
        column.firm(),
        column.token("Grade", "grade", (grade, firm) => [
          gradeBadge(firm.grade_before),
          " → ",
          gradeBadge(grade),
        ]),
        column.pd("PD before", "pd_before"),
        column.pd("PD now"),
        column.sentence("What changed", "changed"),
      ],
      nothing: empty(
        "No PD has risen markedly",
        "Firms appear here when a new score is well above their last one.",
        linkButton("See the riskiest firms", "firms", { live: true }),
      ),
    }),
  );

const transactions = () =>
  card(
    { title: "The most suspicious transactions", note: "By their probability of fraud." },
    remoteTable({
      label: "Transactions",
      path: inPortfolio("transactions"),
      size: 20,
      columns: [
        column.token("Transaction", "id"),
        column.token("Time (UTC)", "time", (time) => String(time).slice(0, 19).replace("T", " ")),
        column.firm("Firm", "entity"),
        column.amount("Amount", "amount"),
        column.pd("Probability"),
        column.text("Review", "review", (review) => (review ? "Yes" : "No")),
        column.text("Known to be", "label", (label) => (label ? "Fraud" : "Genuine")),
      ],
    }),
  );
