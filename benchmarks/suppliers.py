"""Ranking all suppliers of a synthetic economy at once, against one stress test each.

    python -m benchmarks.suppliers [FIRMS]

Times are CPU seconds after compilation. The stress tests are timed on a random sample.
"""

import sys
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.contagion import Benchmark, cpu
from benchmarks.harness import Steps, peak_gigabytes
from knockon.contagion.network import Network
from knockon.contagion.rules import Supply
from knockon.contagion.stress import stress
from knockon.contagion.suppliers.buyer import suppliers_of
from knockon.contagion.suppliers.ranking import rank_suppliers

SAMPLE = 10


def largest_buyer(network: Network) -> str:
    return str(network.ids[network.of_type("supplies")["target"].mode()[0]])


def ranking(network: Network) -> dict[str, Any]:
    rank_suppliers(Benchmark(200).network, Supply())
    ours, result = cpu(partial(rank_suppliers, network, Supply()))
    suppliers = result.main[result.main["supplier"] & (result.main["loss"] > 0)]
    sample = pd.concat([suppliers.head(1), suppliers.sample(SAMPLE, random_state=0)])

    def alone(supplier: str) -> float:
        shock = pd.DataFrame({"id": [supplier], "fails": "yes"})
        return stress(network, shock, Supply()).summary["knock_on_loss"]

    seconds, expected = np.array([cpu(partial(alone, each)) for each in sample["id"]]).T
    theirs, excess = seconds[1:].mean() * len(suppliers), sample["loss"].to_numpy() / expected - 1
    return {
        "suppliers": len(suppliers),
        "seconds": ours,
        "one_stress_test_seconds": seconds[1:].mean(),
        "speedup": theirs / ours,
        "relative_excess_of_the_leader": excess[0],
        "relative_excess_in_the_sample": np.quantile(excess[1:], [0, 0.5, 1]).tolist(),
        "peak_gigabytes_with_the_generator": peak_gigabytes(),
    }


def one_buyer(network: Network) -> dict[str, Any]:
    small = Benchmark(200).network
    suppliers_of(small, Supply(), largest_buyer(small))
    seconds, result = cpu(partial(suppliers_of, network, Supply(), largest_buyer(network)))
    counts = {key: result.summary[key] for key in ("suppliers", "direct_suppliers", "tiers")}
    return {"seconds": seconds, **counts}


def main(firms: int = 250_000) -> None:
    steps, economy = Steps(f"suppliers-{firms}"), Benchmark(firms)
    steps.run("ranking", lambda: ranking(economy.network))
    steps.run("the_buyer_with_most_suppliers", lambda: one_buyer(economy.network))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
