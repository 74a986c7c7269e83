"""Reconstruction on hidden interbank loans, beside maximum entropy.

    python -m benchmarks.reconstruction FOLDER

FOLDER has entities.csv and relations.csv of github.com/AI4Risk/interbank, 2016Q1. Its loans were
not observed: its authors reconstructed them. So this measures agreement with one sparse estimate,
and not with the truth. No setting was chosen on these figures.
"""

import sys
import time
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.harness import Steps, peak_gigabytes, timed
from knockon.contagion.network import Network
from knockon.contagion.reconstruction.ensemble import Draws, Ensemble
from knockon.contagion.reconstruction.ranges import LEVELS, reconstruct
from knockon.contagion.rules import CreditRule, DebtRank, Furfine
from knockon.portfolio.snapshot import Snapshot
from knockon.portfolio.tables import Tables

NETWORKS, LARGEST, FAILURES = 20, 300, 8
PAIR = ["creditor", "debtor"]


def network_of(banks: pd.DataFrame, loans: pd.DataFrame) -> Network:
    return Network.of(Snapshot.from_tables(Tables.of({"entities": banks, "relations": loans})))


def hidden(banks: pd.DataFrame, loans: pd.DataFrame, known: float) -> tuple[Network, Network]:
    """The whole network, and the one with its totals and a random share of its loans."""
    sums = {
        name: banks["id"].map(loans.groupby(end)["amount"].sum()).fillna(0)
        for name, end in {"interbank_assets": "source", "interbank_liabilities": "target"}.items()
    }
    kept = loans.sample(frac=known, random_state=0)
    return network_of(banks, loans), network_of(banks.assign(**sums), kept)


def recovery(whole: Network, partial_network: Network) -> dict[str, Any]:
    """Of the hidden loans: precision, recall, and the share of their amount on the right pair."""
    ensemble = Ensemble(partial_network, Draws(NETWORKS))
    true = whole.debts.groupby(PAIR)["amount"].sum()
    true = true[~true.index.isin(pd.MultiIndex.from_frame(partial_network.debts[PAIR]))]

    def scores(on_true_pairs: np.ndarray, loans: int) -> dict[str, float]:
        found = np.count_nonzero(on_true_pairs)
        return {
            "loans": loans,
            "precision": found / loans,
            "recall": found / len(true),
            "amount on the right pair": np.minimum(on_true_pairs, true).sum() / true.sum(),
        }

    drawn = (ensemble.drawn(n).groupby(PAIR)["amount"].sum() for n in range(NETWORKS))
    each = pd.DataFrame(scores(d.reindex(true.index, fill_value=0).values, len(d)) for d in drawn)
    lender, borrower = (true.index.get_level_values(end).to_numpy() for end in PAIR)
    even = scores(
        ensemble.entropy.amounts(lender * whole.size + borrower), ensemble.margins.possible
    )
    rows = {"fitness, mean": each.mean(), "sparsest": each.iloc[0], "maximum entropy": even}
    return {"hidden loans": len(true), **pd.DataFrame(rows).round(4).to_dict()}


def losses(whole: Network, partial_network: Network, rule: CreditRule) -> dict[str, Any]:
    """Each of the largest borrowers fails in turn. A bank's loss counts if it truly has one."""
    ensemble = Ensemble(partial_network, Draws(NETWORKS))
    estimates = [*map(ensemble.drawn, range(NETWORKS)), ensemble.max_entropy()]
    networks = [whole, *(ensemble.completed(loans) for loans in estimates if loans is not None)]
    cases = []
    for row in np.argsort(-whole.owed)[:FAILURES]:
        struck = np.zeros(whole.size), np.arange(whole.size) == row
        outcomes = [rule.apply(network, *struck) for network in networks]
        by_bank = np.array([outcome.knock_on for outcome in outcomes])
        failures = np.array([(outcome.failure_round > 0).sum() for outcome in outcomes])
        total = by_bank.sum(axis=1)
        cases.append(
            {
                "total loss in the range": _covered(total),
                "failures in the range": _covered(failures),
                "banks' losses in the range": _covered(by_bank[:, by_bank[0] > 0]),
                "error of the total, median network": abs(np.median(total[1:-1]) / total[0] - 1),
                "error of the total, maximum entropy": abs(total[-1] / total[0] - 1),
                "failures, true": failures[0],
                "failures, median network": np.median(failures[1:-1]),
                "failures, maximum entropy": failures[-1],
            }
        )
    return pd.DataFrame(cases).mean().round(3).to_dict()


def _covered(values: np.ndarray) -> float:
    """The first row is the truth, and the last is maximum entropy's."""
    levels = LEVELS["low"], LEVELS["high"]
    low, high = np.quantile(values[1:-1], levels, axis=0, method="inverted_cdf")
    return float(np.mean((low * (1 - 1e-6) <= values[0]) & (values[0] <= high * (1 + 1e-6))))


def cost(network: Network) -> dict[str, Any]:
    shock = pd.DataFrame({"id": network.ids[:1], "fails": "yes"})
    work = partial(reconstruct, network, shock, Furfine(), Draws(NETWORKS))
    seconds, result = timed(work, time.process_time)
    return {
        "banks": network.size,
        "most loans": result.summary["most_loans"],
        "CPU seconds for each network": round(seconds / NETWORKS, 2),
        "peak GB": round(peak_gigabytes(), 2),
    }


def main(folder: Path) -> None:
    steps = Steps("reconstruction")
    banks, loans = (pd.read_csv(folder / f"{name}.csv") for name in ("entities", "relations"))
    largest = banks.nlargest(LARGEST, "total_assets")
    among = loans[loans["source"].isin(largest["id"]) & loans["target"].isin(largest["id"])]
    steps.run("cost", partial(cost, hidden(banks, loans, 0)[1]))
    for known in (0, 0.5):
        steps.run(f"loans, {known:.0%} known", partial(recovery, *hidden(banks, loans, known)))
        for rule in (Furfine(), DebtRank()):
            name = f"{rule.name} on the {LARGEST} largest, {known:.0%} known"
            steps.run(name, partial(losses, *hidden(largest, among, known), rule))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
