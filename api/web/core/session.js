/** What every screen needs to know: what the person may do, and which portfolio is open. */

import * as api from "./api.js";
import { linkWithin } from "./route.js";

const RIGHTS = ["read", "write", "approve"];
const EVERY = "*";

export const session = {
  /** The person's `account` and `grants`, and the server's `models`, `rules` and `upload_bytes`. */
  server: null,
  /** In the open portfolio or, without one, anywhere. */
  canWrite: false,
  canApprove: false,
  /** Cypher needs the right to read everything. */
  canQuery: false,
  portfolios: [],
  portfolio: null,
  /** The active model's record, and its grades from the safest. */
  model: null,
  grades: [],
};

/** The server decides. This only spares the user a refusal. */
export const may = (right, portfolio, { grants } = session.server) =>
  [portfolio, EVERY].some((name) => RIGHTS.indexOf(grants[name]) >= RIGHTS.indexOf(right));

/** A path of the API under the open portfolio. */
export const inPortfolio = (...parts) => api.path("portfolios", session.portfolio.name, ...parts);

/** Opens the named portfolio, else the one that was open, else the one loaded last. */
export async function enter(name) {
  const [server, portfolios] = await Promise.all([api.get("/session"), api.getAll("/portfolios")]);
  const named = (wanted) => portfolios.find((portfolio) => portfolio.name === wanted);
  const newest = portfolios.toSorted((a, b) => b.loaded.localeCompare(a.loaded))[0];
  const portfolio = name ? named(name) : (named(session.portfolio?.name) ?? newest);
  const model = portfolio?.model
    ? await api.get(api.path("portfolios", portfolio.name, "models", portfolio.model))
    : null;
  const grades = Object.entries(model?.scale ?? {}).sort(([, a], [, b]) => a - b);
  Object.assign(session, {
    server,
    canWrite: portfolio ? may("write", portfolio.name, server) : server.role === "write",
    canApprove: may("approve", portfolio?.name, server),
    canQuery: may("read", EVERY, server),
    portfolios,
    portfolio,
    model,
    grades: grades.map(([grade]) => grade),
  });
  linkWithin(portfolio?.name);
}

/** A line for a page's head, if the unit is known. */
export const amountsIn = () => session.portfolio.unit && `Amounts in ${session.portfolio.unit}`;

/** The note below an amount, led by its unit. */
export const inUnit = (note) => [session.portfolio.unit, note].filter(Boolean).join(". ");

export const scoresFirms = () => Boolean(session.model) && session.model.target !== "transactions";

/** The open portfolio's `regions` and `industries`, in order. */
export const sectors = () => api.get(inPortfolio("sectors"));
