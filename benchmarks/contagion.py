"""Contagion on a synthetic economy with hubs, against a plain SciPy sparse iteration.

    python -m benchmarks.contagion [FIRMS]

Times are CPU seconds after compilation. Both sides start from a network that is already built.
"""

import sys
import time
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.contagion_baseline import PlainIteration
from benchmarks.harness import Steps, peak_gigabytes, timed
from contagion.cascade import losses
from contagion.groups.connected import Thresholds, groups
from contagion.network import Network
from contagion.paths import Query, paths
from contagion.rules import DebtRank, EisenbergNoe, Furfine, RogersVeraart, Supply
from contagion.simulation.copula import Correlations, copula_of, draw
from contagion.simulation.simulate import Simulation, simulate
from contagion.stress import stress
from contagion.systemic import systemic
from graphstore.snapshot import Snapshot
from knockon.economy import generate

SAMPLE = 30
SCENARIOS = 10_000


def cpu(work: Callable[[], Any]) -> tuple[float, Any]:
    return timed(work, time.process_time)


class Benchmark:
    def __init__(self, firms: int) -> None:
        self._firms = firms
        self._rng = np.random.default_rng(0)

    @cached_property
    def network(self) -> Network:
        return Network.of(Snapshot.from_tables(generate(self._firms)))

    @cached_property
    def pds(self) -> pd.Series:
        """Lognormal, with a mean near 2%."""
        values = np.random.default_rng(1).lognormal(np.log(0.012), 1, self.network.size)
        return pd.Series(values.clip(max=0.5), self.network.ids)[~self.network.column("person")]

    @cached_property
    def shock(self) -> pd.DataFrame:
        """The largest region loses two fifths of its external assets."""
        return pd.DataFrame({"region": self.network.entities["region"].mode()[:1], "share": 0.4})

    def size(self) -> dict[str, Any]:
        network = self.network
        degrees = np.bincount(network.relations[["source", "target"]].to_numpy().ravel())
        return {
            "entities": network.size,
            "relations_in_force": len(network.relations),
            "debts": len(network.debts),
            "guarantees": len(network.guarantees),
            "largest_degree": int(degrees.max()),
        }

    def solves(self) -> dict[str, Any]:
        rules = (EisenbergNoe(), Furfine(), RogersVeraart(), DebtRank())
        return {rule.name: self._solve(rule) for rule in rules}

    def _solve(self, rule: Any) -> dict[str, Any]:
        network = self.network
        region = (network.entities["region"] == self.shock["region"][0]).to_numpy()
        direct = 0.4 * np.nan_to_num(network.external_assets) * region
        plain, cascade = PlainIteration(network, rule), rule.cascade(network)

        def solve() -> np.ndarray:
            """From face value, like the plain iteration: the baseline is inside the time."""
            fresh = type(cascade).settled(cascade.ledger, rule.valuation, forced)
            fresh.strike(direct)
            fresh.finish()
            return losses(fresh.state.accounts)

        forced = network.column("in_default")
        solve()
        ours, found = cpu(solve)
        theirs, expected = cpu(lambda: plain.losses(direct, forced))
        whole, result = cpu(lambda: stress(network, self.shock, rule))
        return {
            "seconds": ours,
            "scipy_seconds": theirs,
            "speedup": theirs / ours,
            "largest_difference": float(np.abs(found - expected).max()),
            "knock_on_failures": result.summary["knock_on_failures"],
            "whole_stress_seconds": whole,
        }

    def systemic(self) -> dict[str, Any]:
        network, rule = self.network, EisenbergNoe()
        systemic(Network.of(Snapshot.from_tables(generate(200))), rule)
        ours, result = cpu(lambda: systemic(network, rule))
        ranked = result.main.dropna(subset="loss")
        sample = pd.concat([ranked.head(5), ranked.sample(SAMPLE, random_state=0)])
        plain, calm = PlainIteration(network, rule), np.zeros(network.size)
        baseline = plain.losses(calm, network.column("in_default"))

        def lone(row: int) -> float:
            added = plain.losses(calm, self._with_defaults(np.array([row]))) - baseline
            return added.sum() - added[row]

        runs = [cpu(lambda row=row: lone(row)) for row in network.rows_of(sample["id"], "It")]
        seconds, expected = np.array(runs).T
        theirs = seconds[-SAMPLE:].mean() * len(ranked)
        return {
            "seconds": ours,
            "scipy_seconds_extrapolated": theirs,
            "speedup": theirs / ours,
            "largest_difference": float(np.abs(expected - sample["loss"]).max()),
            "largest_loss": float(expected.max()),
        }

    def simulation(self) -> dict[str, Any]:
        network, rule = self.network, EisenbergNoe()
        small = Network.of(Snapshot.from_tables(generate(200)))
        simulate(small, pd.Series(0.02, small.ids), rule, Simulation())
        settings = Simulation(scenarios=SCENARIOS)
        ours, result = cpu(lambda: simulate(network, self.pds, rule, settings))
        plain, calm = PlainIteration(network, rule), np.zeros(network.size)
        copula = copula_of(network, np.nan_to_num(network.aligned(self.pds)), Correlations())
        drawn, seconds = np.empty(network.size, np.int64), []
        for _ in range(SAMPLE):
            forced = self._with_defaults(drawn[: draw(copula, self._rng, drawn)])
            seconds.append(cpu(lambda forced=forced: plain.losses(calm, forced))[0])
        theirs = float(np.mean(seconds)) * SCENARIOS
        return {
            "seconds": ours,
            "scipy_seconds_extrapolated": theirs,
            "speedup": theirs / ours,
            "defaults_per_scenario": result.summary["drawn_defaults"],
            "peak_gigabytes_with_the_generator": peak_gigabytes(),
        }

    def paths(self) -> dict[str, Any]:
        network = self.network
        ends = network.relations[["source", "target"]].to_numpy().ravel()
        busiest = np.argsort(-np.bincount(ends, minlength=network.size))
        hub, firm_hub = busiest[0], busiest[~network.column("lender")[busiest]][0]
        hub, firm_hub = network.ids[hub], network.ids[firm_hub]
        queries = {
            "into_the_largest_hub": Query(target=hub),
            "out_of_the_largest_firm": Query(source=firm_hub),
            "between_them_1000_paths_of_10_hops": Query(
                source=firm_hub, target=hub, k=1000, max_hops=10
            ),
        }
        runs = {
            name: cpu(lambda query=query: paths(network, query, self.pds).summary)
            for name, query in queries.items()
        }
        return {
            name: {"seconds": seconds, "paths": len(summary["paths"]), "cut": summary["cut"]}
            for name, (seconds, summary) in runs.items()
        } | {"peak_gigabytes_with_the_generator": peak_gigabytes()}

    def others(self) -> dict[str, float]:
        return {
            "groups_seconds": cpu(lambda: groups(self.network, Thresholds()))[0],
            "supply_seconds": cpu(lambda: stress(self.network, self.shock, Supply()))[0],
        }

    def _with_defaults(self, rows: np.ndarray) -> np.ndarray:
        forced = self.network.column("in_default").copy()
        forced[rows] = True
        return forced


def main(firms: int = 250_000) -> None:
    steps, benchmark = Steps(f"contagion-{firms}"), Benchmark(firms)
    for step in ("size", "solves", "systemic", "simulation", "paths", "others"):
        steps.run(step, getattr(benchmark, step))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
