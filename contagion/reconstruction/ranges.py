"""One stress test on every network of an ensemble, and the range of its results."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from knockon.contagion.arrays import Numbers
from knockon.contagion.gaps import Gap
from knockon.contagion.network import Network
from knockon.contagion.reconstruction.ensemble import Draws, Ensemble
from knockon.contagion.reconstruction.totals import UNPLACED
from knockon.contagion.reports.remedies import of_reconstruction
from knockon.contagion.result import LEADERS, Progress, Result, records, unwatched
from knockon.contagion.rules import CreditRule, settings_of
from knockon.contagion.rules.contract import NEVER
from knockon.contagion.shocks import direct_losses

LEVELS = {"low": 0.05, "median": 0.5, "high": 0.95}
MEASURES = ("knock_on_loss", "knock_on_failures")


class _Test(NamedTuple):
    """On one network. `firms` has rows of knock-on losses, shortfalls and failures."""

    figures: dict[str, float]
    firms: sparse.csr_array


def reconstruct(
    network: Network,
    shock: pd.DataFrame,
    rule: CreditRule,
    draws: Draws,
    progress: Progress = unwatched,
) -> Result:
    """Gives the tables `entities`, `networks` and `estimated_loans`.

    The loans are those of two networks: the one with the median knock-on loss, and the worst.
    """
    ensemble = Ensemble(network, draws)
    some_loans = ensemble.drawn(0)
    # All networks meet the same totals, so a share of external assets is the same amount in each.
    direct, failing, shock_gaps = direct_losses(ensemble.completed(some_loans), shock, rule)
    gaps: dict[str, Gap] = {}

    def test(loans: pd.DataFrame) -> _Test:
        outcome = rule.apply(ensemble.completed(loans), direct, failing)
        for gap in outcome.gaps:
            earlier = gaps.get(gap.name, gap)
            gaps[gap.name] = Gap(gap.name, gap.treatment, np.union1d(earlier.rows, gap.rows))
        failed = outcome.failed_before | (outcome.failure_round != NEVER)
        shortfall = failed * np.fmax(outcome.baseline + outcome.equity_loss - network.headroom, 0)
        figures = {
            "estimated_loans": len(loans),
            "knock_on_loss": float(outcome.knock_on.sum()),
            "knock_on_failures": int((outcome.failure_round > 0).sum()),
            "direct_failures": int((outcome.failure_round == 0).sum()),
            "baseline_loss": float(outcome.baseline.sum()),
            "defaulted_before": int(outcome.failed_before.sum()),
        }
        return _Test(figures, sparse.csr_array([outcome.knock_on, shortfall, failed]))

    tests = []
    for number in range(draws.networks):
        progress(number, draws.networks)
        tests.append(test(ensemble.drawn(number)))
    even_loans = ensemble.max_entropy()
    even = None if even_loans is None else test(even_loans)

    gaps.pop(UNPLACED, None)
    all_gaps = [*ensemble.gaps(some_loans), *gaps.values(), *shock_gaps]
    networks = pd.DataFrame([each.figures for each in tests]).reset_index(names="network")
    entities = _entities(ensemble, direct, tests, even).join(network.notes(all_gaps).rename("note"))
    entities["shortfall"] = entities["shortfall"].where(
        (network.has_sheet & network.can_default & ~failing)[entities.index]
    )
    at_risk = entities[entities["knock_on_high"] > 0].sort_values(
        ["fails_in", "knock_on_high"], ascending=False
    )
    unexplained = ensemble.totals.unexplained.sum(axis=1)
    summary = {
        **settings_of(rule),
        **vars(draws),
        "estimated": True,
        "banks": len(ensemble.banks),
        "known_loans": len(ensemble.totals.known),
        "known_amount": float(ensemble.totals.known["amount"].sum()),
        "estimated_amount": float(some_loans["amount"].sum()),
        "lent_outside": _beyond(unexplained[0], some_loans),
        "borrowed_outside": _beyond(unexplained[1], some_loans),
        "fewest_loans": int(networks["estimated_loans"].min()),
        "most_loans": int(networks["estimated_loans"].max()),
        "shocked": int(((direct > 0) | failing).sum()),
        "direct_loss": float(direct.sum()),
        "ranges": _ranges(networks, even),
        "most_at_risk": records(at_risk.head(LEADERS).drop(columns=["note", "estimated"])),
        **network.summary(all_gaps),
    }
    tables = {
        "entities": entities.reset_index(drop=True),
        "networks": networks.assign(estimated=True),
        "estimated_loans": _examples(ensemble, networks),
    }
    summary["conclusion"] = of_reconstruction(summary)
    return Result(tables, summary)


def _beyond(total: float, loans: pd.DataFrame) -> float:
    placed = loans["amount"].sum()
    return 0.0 if np.isclose(total, placed, rtol=1e-7, atol=0) else float(total - placed)


def _levels(values: Any) -> dict[str, Any]:
    """Over the first axis. Each is a value that some network gave."""
    found = np.quantile(values, list(LEVELS.values()), axis=0, method="inverted_cdf")
    return dict(zip(LEVELS, found, strict=True)) | {"worst": np.max(values, axis=0)}


def _ranges(networks: pd.DataFrame, even: _Test | None) -> list[dict[str, Any]]:
    """What happens without any shock is shown only if there is something."""
    without_shock = [name for name in ("baseline_loss", "defaulted_before") if networks[name].any()]
    return [
        {
            "measure": name,
            **{level: value.item() for level, value in _levels(networks[name].to_numpy()).items()},
            "max_entropy": even and even.figures[name],
        }
        for name in (*MEASURES, "direct_failures", *without_shock)
    ]


def _entities(
    ensemble: Ensemble, direct: Numbers, tests: list[_Test], even: _Test | None
) -> pd.DataFrame:
    """The banks, and whoever else is hit in any network, under their rows in it."""
    network, stacked = ensemble.network, sparse.vstack([test.firms for test in tests], "csr")
    rows = np.unique(np.concatenate([ensemble.banks, np.flatnonzero(direct), stacked.indices]))
    knock_on, shortfall, failed = (stacked[part::3][:, rows].toarray() for part in range(3))
    return pd.DataFrame(
        {
            "id": network.ids[rows],
            "name": network.entities["name"].iloc[rows],
            "initial_equity": network.column("equity")[rows],
            "direct_loss": direct[rows],
            **{f"knock_on_{level}": loss for level, loss in _levels(knock_on).items()},
            "knock_on_max_entropy": even.firms.toarray()[0, rows] if even else np.nan,
            "fails_in": np.where(
                network.has_sheet[rows] | failed.any(axis=0), failed.mean(axis=0), np.nan
            ),
            "shortfall": _levels(shortfall)["high"],
            "estimated": True,
        },
        index=rows,
    )


def _examples(ensemble: Ensemble, networks: pd.DataFrame) -> pd.DataFrame:
    """The columns are not named as a relation's, so that the table does not load as facts."""
    by_loss, ids = networks["knock_on_loss"].argsort(kind="stable").to_numpy(), ensemble.network.ids
    parts = []
    for case, number in {"median": by_loss[(len(by_loss) - 1) // 2], "worst": by_loss[-1]}.items():
        loans = ensemble.drawn(int(number))
        columns = {
            "case": case,
            "network": number,
            "supposed_lender": ids[loans["creditor"]],
            "supposed_borrower": ids[loans["debtor"]],
            "estimated_amount": loans["amount"],
            "estimated": True,
        }
        parts.append(pd.DataFrame(columns))
    return pd.concat(parts, ignore_index=True)
