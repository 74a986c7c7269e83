/** The rules by which losses spread, in words. A setting is `[name, label, default in %]`. */

import * as api from "../../core/api.js";
import { session } from "../../core/session.js";

const RULES = {
  "eisenberg-noe": {
    title: "Eisenberg–Noe",
    text: "A firm that fails passes on its shortfall.",
  },
  furfine: {
    title: "Furfine",
    text: "A firm that fails repays only a fixed share of its debts.",
    settings: [["recovery", "Recovery, %", 55]],
  },
  "rogers-veraart": {
    title: "Rogers–Veraart",
    text: "A firm that fails passes on its shortfall and the costs of its failure.",
    settings: [
      ["alpha", "Recovered of external assets, %", 55],
      ["beta", "Recovered of claims, %", 55],
    ],
  },
  debtrank: {
    title: "DebtRank",
    text: "A firm passes on the share of its equity that it has lost, even if it survives.",
  },
  supply: {
    title: "Supply chain",
    text: "Lost output reaches customers who lack inputs, and suppliers who lack orders.",
    settings: [["essential_share", "Essential from this share of costs, %", 25]],
  },
};

export const ruleNamed = (name) => ({ title: name, text: "", settings: [], ...RULES[name] });

/** The supply rule where there is trade but no debt to carry a loss. Else the server's default. */
export async function usualRule() {
  const { rows } = await api.post("/cypher", {
    query: `RETURN EXISTS { (:Entity {portfolio: $portfolio})-[r:SUPPLIES]->() WHERE r.amount > 0 }
      AND NOT EXISTS {
        (:Entity {portfolio: $portfolio})-[r]->(:Entity)
        WHERE r.receivable > 0 OR (r:LENDS_TO AND r.amount > 0)
      }`,
    parameters: { portfolio: session.portfolio.name },
  });
  return rows[0][0] ? "supply" : undefined;
}
