/** What every screen needs to know: what the token may do, and which portfolio is open. */

import * as api from "./api.js";
import { linkWithin } from "./route.js";

export const session = {
  /** The server's `version`, `models`, `rules` and `upload_bytes`. */
  server: null,
  canWrite: false,
  portfolios: [],
  portfolio: null,
  /** The active model's record, and its grades from the safest. */
  model: null,
  grades: [],
};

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
    canWrite: server.role === "write",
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
export async function sectors() {
  const { rows } = await api.post("/cypher", {
    query: `MATCH (e:Entity {portfolio: $portfolio})
      RETURN collect(DISTINCT e.region), collect(DISTINCT e.industry)`,
    parameters: { portfolio: session.portfolio.name },
  });
  const [regions, industries] = rows[0].map((names) => names.sort());
  return { regions, industries };
}
