"""Contagion on a synthetic economy with hubs, against a plain SciPy sparse iteration.

    python -m benchmarks.contagion [FIRMS]

Times are CPU seconds after compilation. Both sides start from a network that is already built.
"""

import sys
import time
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.contagion_baseline import PlainIteration, bare_clearing
from benchmarks.harness import Steps, peak_gigabytes, timed
from knockon.contagion.cascade import Cascade, losses
from knockon.contagion.groups.connected import Thresholds, groups
from knockon.contagion.network import Network
from knockon.contagion.paths import Query, paths
from knockon.contagion.rules import (
    CreditRule,
    DebtRank,
    EisenbergNoe,
    Furfine,
    RogersVeraart,
    Supply,
)
from knockon.contagion.shocks import direct_losses
from knockon.contagion.simulation.copula import Correlations, copula_of, draw
from knockon.contagion.simulation.shards import Plan
from knockon.contagion.simulation.simulate import Simulation, simulate
from knockon.contagion.stress import stress
from knockon.contagion.systemic import systemic
from knockon.portfolio.economy import generate
from knockon.portfolio.snapshot import Snapshot

SAMPLE = 20
YEARS = 3
"""Few relations have ended by then: 250,000 firms have 1.1 million in force."""
SCENARIOS = 10_000
LONG_TURN_SECONDS = 3


def cpu(work: Callable[[], Any]) -> tuple[float, Any]:
    return timed(work, time.process_time)


def race(ours: Callable[[], Any], theirs: Callable[[], Any]) -> dict[str, float]:
    """The best of five turns each, or of one if it is long, and how far apart the losses are."""
    turns = [(cpu(ours), cpu(theirs))]
    if turns[0][1][0] < LONG_TURN_SECONDS:
        turns += [(cpu(ours), cpu(theirs)) for _ in range(4)]
    seconds, scipy_seconds = (min(turn[side][0] for turn in turns) for side in range(2))
    (_, found), (_, expected) = turns[0]
    return {
        "seconds": seconds,
        "scipy_seconds": scipy_seconds,
        "speedup": scipy_seconds / seconds,
        "largest_difference": float(np.abs(found - expected).max()),
    }


def solver(network: Network, rule: CreditRule) -> Callable[[np.ndarray], np.ndarray]:
    """One solve from face value, like the plain iteration. `stress` starts from a baseline."""
    ledger, forced = rule.cascade(network).ledger, network.column("in_default")

    def solve(direct: np.ndarray) -> np.ndarray:
        cascade = Cascade.unsettled(ledger, rule.valuation, forced)
        cascade.take(direct)
        cascade.finish()
        return losses(cascade.state.accounts)

    return solve


class Benchmark:
    def __init__(self, firms: int) -> None:
        self._firms = firms
        self._rng = np.random.default_rng(0)

    @cached_property
    def network(self) -> Network:
        return Network.of(Snapshot.from_tables(generate(self._firms, years=YEARS)))

    @cached_property
    def pds(self) -> pd.Series:
        """Lognormal, with a mean near 2%."""
        values = np.random.default_rng(1).lognormal(np.log(0.012), 1, self.network.size)
        return pd.Series(values.clip(max=0.5), self.network.ids)[~self.network.column("person")]

    @cached_property
    def shock(self) -> pd.DataFrame:
        """The largest region loses two fifths of its external assets."""
        return pd.DataFrame({"region": self.network.entities["region"].mode()[:1], "share": 0.4})

    @cached_property
    def direct(self) -> np.ndarray:
        return direct_losses(self.network, self.shock, EisenbergNoe())[0]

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

    def solve(self, rule: CreditRule) -> dict[str, Any]:
        network, direct = self.network, self.direct
        solve, plain = solver(network, rule), PlainIteration(network, rule)
        raced = race(
            lambda: solve(direct), lambda: plain.losses(direct, network.column("in_default"))
        )
        whole, result = cpu(lambda: stress(network, self.shock, rule))
        failures = result.summary["knock_on_failures"]
        return raced | {"knock_on_failures": failures, "whole_stress_seconds": whole}

    def bare_solve(self) -> dict[str, float]:
        """With no guarantees, LGDs or earlier defaults, which leaves SciPy one product a round."""
        whole, direct = self.network, self.direct
        network = replace(
            whole,
            textbook=True,
            entities=whole.entities.assign(in_default=False),
            relations=whole.relations[whole.relations["type"] != "guarantees"],
        )
        solve, bare = solver(network, EisenbergNoe()), bare_clearing(network)
        return race(lambda: solve(direct), lambda: bare(direct))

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
        """SciPy solves one scenario after each of our blocks. Its time leaves out the drawing."""
        network, rule = self.network, EisenbergNoe()
        small = Network.of(Snapshot.from_tables(generate(200)))
        simulate(small, pd.Series(0.02, small.ids), rule, Simulation())
        plain, calm = PlainIteration(network, rule), np.zeros(network.size)
        copula = copula_of(network, np.nan_to_num(network.aligned(self.pds)), Correlations())
        drawn, seconds = np.empty(network.size, np.int64), []

        def scenario() -> np.ndarray:
            return self._with_defaults(drawn[: draw(copula, self._rng, drawn)[0]])

        def take_turn(done: int, total: int) -> None:
            seconds.append(cpu(partial(plain.losses, calm, scenario()))[0])

        settings, play = Simulation(scenarios=SCENARIOS), partial(Plan.play, progress=take_turn)
        both, result = cpu(lambda: simulate(network, self.pds, rule, settings, play))
        ours, theirs = both - sum(seconds), float(np.mean(seconds)) * SCENARIOS
        forced = scenario()
        certain = pd.Series(1.0, network.ids[forced])
        replayed = simulate(network, certain, rule, Simulation(scenarios=20, confidence=0.5))
        loss = replayed.tables["scenarios"]["network_loss"][0]
        expected = plain.losses(calm, forced).sum()
        return {
            "seconds": ours,
            "scipy_seconds_extrapolated": theirs,
            "speedup": theirs / ours,
            "relative_difference_in_one_scenario": float(abs(loss / expected - 1)),
            "defaults_per_scenario": result.summary["drawn_defaults"],
            "peak_gigabytes_with_the_generator": peak_gigabytes(),
        }

    def paths(self) -> dict[str, Any]:
        """Two leaves hung on a hub are the worst case: one path, and endless walks to mislead."""
        network = self.network
        ends = network.relations[["source", "target"]].to_numpy().ravel()
        busiest = np.argsort(-np.bincount(ends, minlength=network.size))
        firm, bank = (busiest[network.column("lender")[busiest] == lends][0] for lends in (0, 1))
        hung = pd.DataFrame({"source": busiest[-2:], "target": firm, "type": "supplies"})
        relations = pd.concat(
            [network.relations, hung.assign(beneficiary=-1, is_debt=False)], ignore_index=True
        )
        network = replace(network, relations=relations.astype({"type": "category"}))
        hub, firm_hub, one, other = network.ids[[bank, firm, *busiest[-2:]]]
        deep = partial(Query, k=1000, max_hops=10)
        queries = {
            "into_the_largest_lender": Query(target=hub),
            "out_of_the_largest_firm": Query(source=firm_hub),
            "between_them_1000_paths_of_10_hops": deep(source=firm_hub, target=hub),
            "between_two_leaves_likewise": deep(source=one, target=other),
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
    for step in ("size", "bare_solve", "systemic", "simulation", "paths", "others"):
        steps.run(step, getattr(benchmark, step))
    for rule in (EisenbergNoe(), Furfine(), RogersVeraart(), DebtRank()):
        steps.run(rule.name, partial(benchmark.solve, rule))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
