"""The loss distribution of each lender and of all, with contagion and without, and its measures."""

import math
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from knockon.contagion.arrays import Numbers
from knockon.contagion.cascade import Cascade, losses
from knockon.contagion.gaps import Gap
from knockon.contagion.ledger import require_debts
from knockon.contagion.network import Network
from knockon.contagion.result import LEADERS, Result, records
from knockon.contagion.rules import CreditRule, settings_of
from knockon.contagion.simulation.book import holdings_of, parts_of, whole_loss
from knockon.contagion.simulation.copula import Correlations, copula_of
from knockon.contagion.simulation.shards import BOOK, LENDERS, NETWORK, WITH, WITHOUT, Plan, Tally
from knockon.portfolio.errors import InputError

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
    """Gives the tables `lenders`, `entities` and `scenarios`. Losses include the baseline.

    `pds` are indexed by id. `play` turns a plan into its whole tally, here or on other machines.
    """
    given = network.aligned(pds)
    can_fail = network.can_default
    drawn_at = np.where(can_fail, np.nan_to_num(given), 0)
    if np.isnan(given[can_fail]).all():
        raise InputError("No firm that is still standing has a PD, so there is nothing to draw.")
    if not network.book["booked"].any():
        require_debts(network)
    cascades = simulation.scenarios + simulation.total_pds * PILOT_PASSES * PILOT_SCENARIOS
    rule.require_affordable(network, cascades, "Choose another --rule, or lower --scenarios.")
    cascade = rule.cascade(network, failure_forces=simulation.total_pds)
    plan = _plan(network, cascade, drawn_at, simulation)
    if simulation.total_pds:
        total, drawn_at = drawn_at, own_pds(network, plan, drawn_at, simulation, play)
        plan = replace(plan, copula=copula_of(network, total, simulation.correlations, drawn_at))
    tally = play(plan)
    baseline = losses(cascade.baseline.accounts)
    lost_before = np.zeros(3)
    lost_before[LENDERS] = baseline[network.column("lender")].sum()
    lost_before[NETWORK] = baseline.sum()
    lost_before[BOOK] = whole_loss(plan.holdings, cascade.baseline.accounts)
    totals = tally.totals + lost_before
    is_booked = np.isin(np.arange(network.size), network.book["debtor"])
    unrated = Gap(
        "no PD",
        "It is never drawn, so what it owes or guarantees is lost only if the cascade fells it.",
        np.flatnonzero(
            np.isnan(given)
            & ~network.column("in_default")
            & (is_booked | (network.owed > 0) | network.is_guarantor)
        ),
    )
    gaps = [unrated, *cascade.gaps(network), network.lender_gap]
    entities = _entities(network, cascade, given, drawn_at, tally, simulation)
    entities["note"] = network.notes(gaps)
    lenders = _lenders(network, cascade, tally, simulation, entities)
    leading = ["id", "name", "exposure", "expected_loss", "var", "es", "es_without_contagion"]
    summary = {
        **settings_of(rule),
        **asdict(simulation),
        "book": overall(totals[:, :, BOOK], simulation),
        "overall": overall(totals[:, :, LENDERS], simulation),
        "network": overall(totals[:, :, NETWORK], simulation),
        "book_parts": parts_of(network, plan.holdings, np.where(can_fail, given, np.nan)),
        "baseline_loss": float(lost_before[NETWORK]),
        "drawn_defaults": float(tally.drawn.sum() / simulation.scenarios),
        "knock_on_failures": float(tally.felled.sum() / simulation.scenarios),
        "lenders": len(lenders),
        "largest_lenders": records(lenders[leading].head(LEADERS)),
        **network.summary(gaps),
    }
    scenarios = pd.DataFrame(
        {
            f"{whose}loss{suffix}": totals[:, stage, holder]
            for whose, holder in (("", LENDERS), ("network_", NETWORK), ("book_", BOOK))
            for suffix, stage in (("", WITH), ("_without_contagion", WITHOUT))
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
        holdings=holdings_of(network),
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
    baseline = losses(cascade.baseline.accounts)[lender]
    measures |= {name: measures[name] + baseline for name in ("expected_loss", "var", "es")}
    return pd.DataFrame(
        {
            "id": network.ids[lender],
            "exposure": network.claims[lender],
            "initial_equity": network.column("equity")[lender],
            **{name: values[WITH] for name, values in measures.items()},
            **{f"{name}_without_contagion": values[WITHOUT] for name, values in measures.items()},
            "baseline_loss": baseline,
            **{name: entities[name].array[lender] for name in ("knock_on_pd", "name", "note")},
        }
    ).sort_values("es", ascending=False, kind="stable", ignore_index=True)


def overall(totals: Numbers, simulation: Simulation) -> dict[str, Any]:
    """The measures of one book, from its loss in every scenario."""
    ordered = np.sort(totals.T)
    measures = risk_measures(
        ordered.sum(1), (ordered**2).sum(1), ordered, simulation.scenarios, simulation.confidence
    )
    return {
        stage: {name: float(values[index]) for name, values in measures.items()}
        for stage, index in (("with_contagion", WITH), ("without_contagion", WITHOUT))
    }


def tail_length(scenarios: int, confidence: float) -> int:
    """How many of the largest losses `risk_measures` needs."""
    beyond, spread = _ranks(scenarios, confidence)
    return min(beyond + spread + 1, scenarios)


def risk_measures(
    total: Numbers, squares: Numbers, tails: Numbers, scenarios: int, confidence: float
) -> dict[str, Numbers]:
    """From each book's sum of losses, sum of squares and largest losses, in ascending order.

    VaR is the smallest loss that the share `confidence` of scenarios do not pass. Its error comes
    from the order statistics two binomial standard deviations to either side. Expected shortfall
    is VaR + E[(loss - VaR)+] / (1 - confidence), which also holds where losses have atoms.
    """
    beyond, spread = _ranks(scenarios, confidence)
    largest_first = tails[..., ::-1]
    var = largest_first[..., beyond]
    upper, lower = max(beyond - spread, 0), min(beyond + spread, tails.shape[-1] - 1)
    per_rank = (largest_first[..., upper] - largest_first[..., lower]) / (lower - upper)
    excess = largest_first[..., :beyond] - var[..., None]
    mean_excess, excess_error = _mean(excess.sum(-1), (excess**2).sum(-1), scenarios)
    expected, expected_error = _mean(total, squares, scenarios)
    return {
        "expected_loss": expected,
        "expected_loss_error": expected_error,
        "var": var,
        "var_error": per_rank * _rank_deviation(scenarios, confidence),
        "es": var + mean_excess / (1 - confidence),
        "es_error": excess_error / (1 - confidence),
    }


def _mean(total: Numbers, squares: Numbers, count: int) -> tuple[Numbers, Numbers]:
    mean = total / count
    return mean, np.sqrt(np.maximum(squares / count - mean**2, 0) / (count - 1))


def _ranks(scenarios: int, confidence: float) -> tuple[int, int]:
    beyond = math.floor(round(scenarios * (1 - confidence), 6))
    return beyond, math.ceil(2 * _rank_deviation(scenarios, confidence))


def _rank_deviation(scenarios: int, confidence: float) -> float:
    return math.sqrt(scenarios * confidence * (1 - confidence))
