"""The loss distribution of each lender and of all, with contagion and without."""

import math
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from contagion.arrays import Numbers
from contagion.cascade import Cascade, losses
from contagion.gaps import Gap
from contagion.ledger import ledger_gaps
from contagion.network import Network
from contagion.result import LEADERS, Result, records
from contagion.rules import CreditRule, settings_of
from contagion.simulation.copula import Correlations, copula_of
from contagion.simulation.measures import risk_measures, tail_length
from contagion.simulation.shards import LENDERS, NETWORK, WITH, WITHOUT, Plan, Tally
from portfolio.errors import InputError

MOST_SCENARIOS = 1_000_000
FEWEST_IN_TAIL = 10
HIGHEST_CONFIDENCE = 1 - FEWEST_IN_TAIL / MOST_SCENARIOS
MOST_TAIL_LOSSES = 20_000_000
PILOT_SCENARIOS = 2000
PILOT_PASSES = 2
"""An even number ends on the high side: too many own defaults rather than too few."""


@dataclass(frozen=True, kw_only=True)
class Simulation:
    """With `total_pds`, the PDs are taken to count knock-on failures already. See `own_pds`."""

    scenarios: int = 10_000
    seed: int = 0
    confidence: float = 0.99
    correlations: Correlations = Correlations()  # noqa: RUF009 - it is frozen
    total_pds: bool = False

    def __post_init__(self) -> None:
        if not 0.5 <= self.confidence <= HIGHEST_CONFIDENCE:
            raise InputError(
                f"--confidence must be between 0.5 and {HIGHEST_CONFIDENCE}, not"
                f" {self.confidence}. Write 99% as 0.99."
            )
        fewest = math.ceil(round(FEWEST_IN_TAIL / (1 - self.confidence), 3))
        if not fewest <= self.scenarios <= MOST_SCENARIOS:
            raise InputError(
                f"--scenarios must be between {fewest:,} and {MOST_SCENARIOS:,} at a --confidence"
                f" of {self.confidence}, so that {FEWEST_IN_TAIL} of them lie beyond the VaR."
            )
        if self.seed < 0:
            raise InputError(f"--seed must not be negative, and {self.seed} is.")


def simulate(
    network: Network,
    pds: pd.Series,
    rule: CreditRule,
    simulation: Simulation,
    play: Callable[[Plan], Tally] = Plan.play,
) -> Result:
    """Gives the tables `lenders`, `entities` and `scenarios`. Losses are on top of the baseline.

    `pds` are indexed by id. `play` turns a plan into its whole tally, here or on other machines.
    """
    given = network.aligned(pds)
    can_fail = network.can_default
    drawn_at = np.where(can_fail, np.nan_to_num(given), 0)
    if np.isnan(given[can_fail]).all():
        raise InputError("No firm that is still standing has a PD, so there is nothing to draw.")
    cascades = simulation.scenarios + simulation.total_pds * PILOT_PASSES * PILOT_SCENARIOS
    rule.require_affordable(network, cascades, "Choose another --rule, or lower --scenarios.")
    cascade = rule.cascade(network, failure_forces=simulation.total_pds)
    plan = _plan(network, cascade, drawn_at, simulation)
    if simulation.total_pds:
        drawn_at = own_pds(network, plan, drawn_at, simulation, play)
        plan = replace(plan, copula=copula_of(network, drawn_at, simulation.correlations))
    tally = play(plan)
    unrated = Gap(
        "no PD",
        "It has debts or guarantees but no PD, so it fails only if the cascade brings it down.",
        np.flatnonzero(np.isnan(given) & can_fail & ((network.owed > 0) | network.is_guarantor)),
    )
    gaps = [unrated, *ledger_gaps(network)]
    entities = _entities(network, cascade, given, drawn_at, tally, simulation)
    entities["note"] = network.notes(gaps)
    lenders = _lenders(network, cascade, tally, simulation, entities)
    leading = ["id", "name", "exposure", "expected_loss", "var", "es", "es_without_contagion"]
    summary = {
        **settings_of(rule),
        **asdict(simulation),
        "overall": _overall(tally.totals[:, :, LENDERS], simulation),
        "network": _overall(tally.totals[:, :, NETWORK], simulation),
        "baseline_loss": float(losses(cascade.baseline.accounts).sum()),
        "drawn_defaults": float(tally.drawn.sum() / simulation.scenarios),
        "knock_on_failures": float(tally.felled.sum() / simulation.scenarios),
        "lenders": len(lenders),
        "largest_lenders": records(lenders[leading].head(LEADERS)),
        **network.summary(gaps),
    }
    scenarios = pd.DataFrame(
        {
            "loss": tally.totals[:, WITH, LENDERS],
            "loss_without_contagion": tally.totals[:, WITHOUT, LENDERS],
            "network_loss": tally.totals[:, WITH, NETWORK],
            "network_loss_without_contagion": tally.totals[:, WITHOUT, NETWORK],
        }
    )
    return Result({"lenders": lenders, "entities": entities, "scenarios": scenarios}, summary)


def own_pds(
    network: Network,
    plan: Plan,
    total: Numbers,
    simulation: Simulation,
    play: Callable[[Plan], Tally],
) -> Numbers:
    """The rates q at which to draw, so that with the cascade firms fail at their total PDs.

    A model fitted to observed defaults has learned those that contagion caused too. Drawing at its
    PD and adding a cascade would count them twice. So solve q + (1 - q) k = PD, where k is how
    often the cascade fells a firm that was not drawn, measured on separate scenarios.
    """
    own = total
    for pilot in range(1, PILOT_PASSES + 1):
        trial = replace(
            plan,
            copula=copula_of(network, own, simulation.correlations),
            key=np.array([simulation.seed, pilot]),
            scenarios=PILOT_SCENARIOS,
            tail=1,
        )
        felled, _ = _felled_rate(play(trial), PILOT_SCENARIOS)
        own = np.divide(total - felled, 1 - felled, out=np.zeros(len(total)), where=total > felled)
    return own


def _plan(network: Network, cascade: Cascade, pds: Numbers, simulation: Simulation) -> Plan:
    lender = network.column("lender")
    tail = tail_length(simulation.scenarios, simulation.confidence)
    if lender.sum() * tail > MOST_TAIL_LOSSES:
        raise InputError(
            f"The tails of {lender.sum():,} lenders over {simulation.scenarios:,} scenarios do not"
            " fit in memory. Lower --scenarios, or raise --confidence."
        )
    return Plan(
        ledger=cascade.ledger,
        valuation=cascade.valuation,
        baseline=cascade.baseline,
        copula=copula_of(network, pds, simulation.correlations),
        slots=np.where(lender, np.cumsum(lender) - 1, -1),
        key=np.array([simulation.seed, 0]),
        scenarios=simulation.scenarios,
        tail=tail,
    )


def _felled_rate(tally: Tally, scenarios: int) -> tuple[Numbers, Numbers]:
    """How often the cascade fells each firm when it is not drawn, and the standard error."""
    spared = np.maximum(scenarios - tally.drawn, 1)
    rate = tally.felled / spared
    return rate, np.sqrt(rate * (1 - rate) / spared)


def _entities(
    network: Network,
    cascade: Cascade,
    given: Numbers,
    own: Numbers,
    tally: Tally,
    simulation: Simulation,
) -> pd.DataFrame:
    rate, error = _felled_rate(tally, simulation.scenarios)
    knock_on, status = (1 - own) * rate, network.status(cascade.failed_before)
    adjusted = np.where(network.column("exited"), np.nan, np.maximum(own + knock_on, given))
    can_be_felled = network.has_sheet & status.isna().to_numpy()
    return pd.DataFrame(
        {
            "id": network.ids,
            "pd": given,
            "adjusted_pd": np.where(network.column("in_default"), 1, adjusted),
            "own_pd": np.where(np.isnan(given), np.nan, own),
            "knock_on_pd": np.where(can_be_felled, knock_on, np.nan),
            "knock_on_pd_error": np.where(can_be_felled, (1 - own) * error, np.nan),
            "status": status,
            "name": network.entities["name"],
        }
    )


def _lenders(
    network: Network, cascade: Cascade, tally: Tally, simulation: Simulation, entities: pd.DataFrame
) -> pd.DataFrame:
    lender, moments = network.column("lender"), tally.moments.sum(axis=0)
    measures = risk_measures(
        moments[..., 0], moments[..., 1], tally.tails, simulation.scenarios, simulation.confidence
    )
    return pd.DataFrame(
        {
            "id": network.ids[lender],
            "exposure": network.claims[lender],
            "initial_equity": network.column("equity")[lender],
            **{name: values[WITH] for name, values in measures.items()},
            **{f"{name}_without_contagion": values[WITHOUT] for name, values in measures.items()},
            "baseline_loss": losses(cascade.baseline.accounts)[lender],
            **{name: entities[name].array[lender] for name in ("knock_on_pd", "name", "note")},
        }
    ).sort_values("es", ascending=False, kind="stable", ignore_index=True)


def _overall(totals: Numbers, simulation: Simulation) -> dict[str, Any]:
    """The measures of one book, from its loss in every scenario."""
    ordered = np.sort(totals.T)
    measures = risk_measures(
        ordered.sum(1), (ordered**2).sum(1), ordered, simulation.scenarios, simulation.confidence
    )
    return {
        stage: {name: float(values[index]) for name, values in measures.items()}
        for stage, index in (("with_contagion", WITH), ("without_contagion", WITHOUT))
    }
