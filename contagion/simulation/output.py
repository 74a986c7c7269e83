"""The distribution of lost output, in the whole network or at one buyer.

All of a scenario's failures stop together, in one solution of the supply rule. So no firm loses
more than its output, or the same output twice for the lack of two inputs.
"""

from collections.abc import Callable
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from numba import njit

from knockon.contagion.arrays import Numbers, Positions
from knockon.contagion.gaps import Gap
from knockon.contagion.network import Network
from knockon.contagion.result import LEADERS, Progress, Result, records, unwatched
from knockon.contagion.rules import Supply, settings_of
from knockon.contagion.simulation.copula import Copula, copula_of, draw
from knockon.contagion.simulation.shards import WITH, WITHOUT, Shareable, loaded, saved
from knockon.contagion.simulation.simulate import Simulation, overall
from knockon.contagion.suppliers import stoppage
from knockon.contagion.suppliers.buyer import NEGLIGIBLE, SupplyBase
from knockon.contagion.suppliers.dependence import Dependence
from knockon.contagion.suppliers.ranking import ratings
from knockon.contagion.suppliers.stoppage import Chain, Effort
from knockon.portfolio.errors import InputError

TOLERANCE = 1e-3
"""By how much a scenario's loss may be too low, in a large network."""
WHOLE = 2**40
"""Shares are summed as whole numbers of these parts, so that their order does not matter."""


class OutputTally(NamedTuple):
    """`totals` by scenario, without contagion and with. The others are sums for each entity."""

    totals: Numbers
    lost: Positions
    drawn: Positions
    felled: Positions

    def then(self, later: "OutputTally") -> "OutputTally":
        sums = (mine + theirs for mine, theirs in zip(self[1:], later[1:], strict=True))
        return OutputTally(np.concatenate([self.totals, later.totals]), *sums)

    def save(self) -> bytes:
        return saved(self._asdict())

    @classmethod
    def load(cls, content: bytes) -> Self:
        return cls(**loaded(content))


@dataclass(frozen=True, eq=False)
class OutputPlan(Shareable):
    """Without contagion, the loss is the failed firms' own output. For a `buyer` (else -1) it is
    what the failures of its direct suppliers cost it.
    """

    chain: Chain
    effort: Effort
    fatal: Numbers
    buyer: int

    def play(self, shard: int = 0, shards: int = 1, progress: Progress = unwatched) -> OutputTally:
        blocks = self.blocks(shard, shards)
        sums = np.zeros((3, len(self.fatal)), np.int64)
        tally = OutputTally(np.zeros((blocks[-1].last, 2)), *sums)
        setting = (self.chain, self.effort, self.fatal, self.buyer, self.copula, tally)
        for index, (generator, scenario, last) in enumerate(blocks):
            while (scenario := _play(*setting, generator, scenario, last)) < last:
                self.chain.finish_slowly()
            progress(index + 1, len(blocks))
        return tally


Play = Callable[[OutputPlan], OutputTally]


def simulate_output(
    network: Network,
    pds: pd.Series,
    rule: Supply,
    simulation: Simulation,
    play: Play = OutputPlan.play,
) -> Result:
    """Gives the tables `entities` and `scenarios`. A firm's loss includes its own failure."""
    links, output = rule.links(network), rule.exposed(network)
    chain = Chain.of(Dependence.of(links, network.purchases, output), np.nan_to_num(output))
    trading = np.flatnonzero(np.bincount(links[["seller", "buyer"]].to_numpy().ravel()))
    rated, fatal = ratings(network, pds), rule.fatal_shares(network)
    plan, unrated = _plan(network, rated, trading, simulation, chain, fatal)
    tally, gaps = play(plan), [unrated, *rule.gaps(network, links)]
    share = tally.lost / WHOLE / simulation.scenarios
    entities = pd.DataFrame(
        {
            "id": network.ids,
            "output": output,
            "expected_loss": share * output,
            "expected_share": share,
            "pd": rated["pd"],
            "knock_on_pd": np.where(network.has_sheet, tally.felled / simulation.scenarios, np.nan),
            "status": rated["status"],
            "name": network.entities["name"],
            "note": network.notes(gaps),
        }
    ).iloc[trading]
    entities = entities.sort_values(
        "expected_loss", ascending=False, kind="stable", ignore_index=True
    )
    leading = entities[["id", "name", "expected_loss", "expected_share", "pd", "status"]]
    summary = {
        **_summary(rule, simulation, tally, tally.totals),
        "buyer": None,
        "measure": "output",
        "output": float(entities["output"].sum()),
        "knock_on_failures": float(tally.felled.sum() / simulation.scenarios),
        "hardest_hit": records(leading.head(LEADERS)),
        **network.summary(gaps),
    }
    return Result({"entities": entities, "scenarios": _scenarios(tally.totals)}, summary)


def simulate_buyer(
    network: Network,
    pds: pd.Series,
    rule: Supply,
    simulation: Simulation,
    buyer: str,
    play: Play = OutputPlan.play,
) -> Result:
    """Only its suppliers are drawn. Gives the tables `buyer`, of one row, and `scenarios`.

    Losses are of its revenue or, where that is unknown, shares of its output.
    """
    base, never = SupplyBase.of(network, rule, buyer), np.full(network.size, np.inf)
    rated = ratings(network, pds)
    plan, unrated = _plan(network, rated, base.suppliers, simulation, base.chain, never, base.buyer)
    tally, in_money = play(plan), not np.isnan(base.revenue)
    totals = tally.totals * (base.revenue if in_money else 1)
    summary = {
        **_summary(rule, simulation, tally, totals),
        **base.summary(network),
        "measure": "revenue" if in_money else "share of output",
        **network.summary([unrated, *base.gaps]),
    }
    stages = summary["overall"]
    row = {"id": buyer, "measure": summary["measure"], **stages["with_contagion"]}
    row |= {
        f"{name}_without_contagion": value for name, value in stages["without_contagion"].items()
    }
    return Result({"buyer": pd.DataFrame([row]), "scenarios": _scenarios(totals)}, summary)


def _plan(
    network: Network,
    rated: pd.DataFrame,
    firms: Positions,
    simulation: Simulation,
    chain: Chain,
    fatal: Numbers,
    buyer: int = -1,
) -> tuple[OutputPlan, Gap]:
    """The plan that draws these firms, and the gap of those that have no PD."""
    given, drawn_at = rated["pd"].to_numpy()[firms], np.zeros(network.size)
    if np.isnan(given).all():
        raise InputError("No firm in the supply chain has a PD, so there is nothing to draw.")
    drawn_at[firms] = np.nan_to_num(given)
    plan = OutputPlan(
        copula=copula_of(network, drawn_at, simulation.correlations),
        key=np.array([simulation.seed, 0]),
        scenarios=simulation.scenarios,
        chain=chain,
        effort=Effort.shared(simulation.scenarios, TOLERANCE, NEGLIGIBLE * (buyer >= 0)),
        fatal=fatal,
        buyer=int(buyer),
    )
    treatment = "It is never drawn, so the losses are understated. Score it, or give --pd."
    return plan, Gap("no PD", treatment, firms[np.isnan(given)])


def _summary(
    rule: Supply, simulation: Simulation, tally: OutputTally, totals: Numbers
) -> dict[str, Any]:
    settings = {key: value for key, value in asdict(simulation).items() if key != "total_pds"}
    return {
        **settings_of(rule),
        **settings,
        "overall": overall(totals, simulation),
        "drawn_defaults": float(tally.drawn.sum() / simulation.scenarios),
    }


def _scenarios(totals: Numbers) -> pd.DataFrame:
    return pd.DataFrame({"loss": totals[:, WITH], "loss_without_contagion": totals[:, WITHOUT]})


@njit(cache=True)
def _play(
    chain: Chain,
    effort: Effort,
    fatal: Numbers,
    buyer: int,
    copula: Copula,
    tally: OutputTally,
    generator: np.random.Generator,
    first: int,
    last: int,
) -> int:
    """Play scenarios until one is slow to settle, and give its number, or else `last`.

    The slow one is left in the chain, for the caller to finish and to hand back as the first.
    """
    drawn, size = np.empty(len(copula.firms), np.int64), len(fatal)
    for scenario in range(first, last):
        totals = tally.totals[scenario]
        if chain.length[0] == 0:
            _, count = draw(copula, generator, drawn)
            stoppage.stop(chain, drawn[:count])
            for firm in drawn[:count]:
                tally.drawn[firm] += 1
                tally.lost[firm] += WHOLE
                totals[WITH] += chain.nodes[firm].worth
            totals[WITHOUT] = totals[WITH] if buyer < 0 else chain.nodes[buyer].inherited
            if not stoppage.settle(chain, effort):
                return scenario
        for position in chain.reached[: chain.length[0]]:
            share = stoppage.share_at(chain, position)
            totals[WITH] += share * chain.nodes[position].worth
            tally.lost[position % size] += round(share * WHOLE)
            tally.felled[position % size] += share >= fatal[position % size]
        stoppage.undo(chain)
    return last
