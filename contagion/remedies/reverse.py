"""Reverse stress: the smallest shock in a given direction that makes a target fail."""

from bisect import bisect_left
from dataclasses import dataclass
from itertools import count
from typing import Any

import numpy as np
import pandas as pd

from knockon.contagion.arrays import Mask, Numbers
from knockon.contagion.gaps import listed
from knockon.contagion.network import Network
from knockon.contagion.reports.remedies import of_reverse
from knockon.contagion.result import Progress, Result, records, unwatched
from knockon.contagion.rules.contract import NEVER, Rule
from knockon.contagion.shocks import checked, direct_losses, sectors
from knockon.contagion.stress import stress
from knockon.portfolio.errors import InputError

DIGITS = 7
DECADES = 12
_IN_A_DECADE = 9 * 10 ** (DIGITS - 1)
STEPS = DECADES * _IN_A_DECADE
"""The shares that are searched are all those of `DIGITS` digits, from 1e-12 to 1 at this step."""

FOUND, ANY_LOSS, FAILURE, UNREACHABLE = "found", "any loss", "outright failure", "unreachable"


@dataclass(frozen=True)
class Direction:
    """Who is struck: these firms, or a region, an industry or both, or else everybody."""

    firms: tuple[str, ...] = ()
    region: str | None = None
    industry: str | None = None

    def __post_init__(self) -> None:
        if self.firms and self.sector:
            raise InputError("Strike either --firm, or --region and --industry, but not both.")

    @property
    def sector(self) -> dict[str, str]:
        named = {"industry": self.industry, "region": self.region}
        return {column: value for column, value in named.items() if value is not None}

    def __str__(self) -> str:
        if self.firms:
            return self.firms[0] if len(set(self.firms)) == 1 else f"each of {listed(self.firms)}"
        return " in ".join(["every firm", *self.sector.values()])

    def members(self, network: Network) -> Mask:
        rows = np.arange(network.size)
        if self.firms:
            rows = network.rows_of(self.firms, "--firm")
        elif self.sector:
            ((_, rows),) = sectors(network, checked(pd.DataFrame([self.sector | {"share": 1.0}])))
        return np.isin(np.arange(network.size), rows) & ~network.column("exited")

    def rows(self, network: Network, losing: Mask) -> pd.DataFrame:
        """The rows of a shock to these of its members, without a size."""
        if self.sector and losing.any():
            return pd.DataFrame([self.sector])
        return pd.DataFrame({"id": network.ids[losing]})


def reverse_stress(
    network: Network,
    target: str,
    direction: Direction,
    rule: Rule,
    progress: Progress = unwatched,
) -> Result:
    """Gives the tables `shock`, which `stress` takes, `route` and `entities`.

    Each firm that is struck loses the same share. If no share is enough, they default outright,
    which needs no balance sheet. If the target is unreachable even so, `shock` is empty and the
    rest shows that largest shock.
    """
    (row,) = network.rows_of([target], "The target")
    if not network.has_sheet[row]:
        raise InputError(
            f"{target!r} has no balance sheet on that date, so nobody can say when it fails. Load"
            " its `total_assets` and `total_liabilities`."
        )
    tried = count()

    def fells(direct: Numbers, failing: Mask) -> bool:
        progress(next(tried), STEPS.bit_length() + 3)
        outcome = rule.apply(network, direct, failing)
        if outcome.failed_before[row] or network.column("exited")[row]:
            status = network.status(outcome.failed_before)[row]
            if network.can_default[row] and network.column("equity")[row] > 0:
                status = "what earlier failures cost it is enough to fell it"
            raise InputError(
                f"{target!r} is out before any shock: {status}. Choose another target."
            )
        return bool(outcome.failure_round[row] != NEVER)

    members, exposed = direction.members(network), rule.exposed(network)
    losing = members & (exposed > 0)
    struck = direction.rows(network, losing)
    whole = struck.assign(share=1.0)
    others = (losing if rule.failure_destroys else members) & network.can_default
    others[row] = False
    failures = pd.DataFrame({"id": network.ids[others], "fails": "yes"})
    utmost = pd.concat([whole, failures], ignore_index=True).dropna(axis="columns", how="all")
    if utmost.empty:
        raise InputError(f"No firm that is struck has known {rule.measure} to lose.")
    by_failure = fells(*direct_losses(network, failures, rule)[:2]) if len(failures) else None

    share = survived = None
    everything = direct_losses(network, whole, rule)[:2] if len(whole) else None
    if everything and fells(*everything):
        full, nobody = everything
        step = bisect_left(range(STEPS), True, key=lambda at: fells(_share(at) * full, nobody))
        share, survived = _share(step), _share(step - 1) if step else 0.0
        verdict, shock = FOUND if step else ANY_LOSS, struck.assign(share=share)
    else:
        verdict, shock = FAILURE, failures if by_failure else utmost

    test = stress(network, shock, rule)
    own = test.main.iloc[row]
    if pd.isna(own["round"]):
        verdict, shock = UNREACHABLE, shock[:0]
    route = _route(test.main, row, network)
    summary: dict[str, Any] = {
        "target": target,
        "struck": str(direction),
        "target_struck": bool(members[row]),
        "left_out": int((members & np.isnan(exposed) & ~network.column("person")).sum()),
        "verdict": verdict,
        "share": share,
        "survives_share": survived,
        "felled_by_failure": by_failure,
        "target_equity_before": float(own["initial_equity"] - own["baseline_loss"]),
        "target_equity": float(own["equity"]),
        "route": records(route),
        **test.summary,
    }
    hit = test.main[test.main["hit_round"].notna()].reset_index(drop=True)
    summary["conclusion"] = of_reverse(summary)
    return Result({"shock": shock, "route": route, "entities": hit}, summary)


def _share(step: int) -> float:
    """It has few digits, so that it is the same number when it is read from a file."""
    decade, rest = divmod(step, _IN_A_DECADE)
    return float(f"{10 ** (DIGITS - 1) + rest}e{decade - DECADES - DIGITS + 1}")


def _route(entities: pd.DataFrame, target: int, network: Network) -> pd.DataFrame:
    """From the shock to the target, through the counterparty that cost each firm most."""
    causes, rows = network.ids.get_indexer(entities["caused_by"]), {target: None}
    while (target := causes[target]) >= 0 and target not in rows:
        rows[target] = None
    columns = ["id", "name", "round", "cause", "direct_loss", "knock_on_loss", "equity"]
    return entities.iloc[list(rows)[::-1]][columns].reset_index(drop=True)
