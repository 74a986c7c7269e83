/** The rules by which losses spread, in words. A setting is `[name, label, default in %]`. */

import * as api from "../../core/api.js";
import { inPortfolio } from "../../core/session.js";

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

/** The supply rule where there is trade but no debt to carry a loss, or none of this firm's. */
export const usualRule = async (firm) => (await api.get(inPortfolio("usual-rule"), { firm })).rule;
