"""Which firms and items a scenario's rows reach in a portfolio, and by how much."""

from collections import defaultdict
from difflib import get_close_matches

import numpy as np
import pandas as pd

from knockon.contagion.arrays import Numbers, Positions
from knockon.contagion.gaps import Gap, listed
from knockon.contagion.shocks import SECTORS
from knockon.modelling.scenarios.accounts import ITEMS, completed
from knockon.modelling.scenarios.scenario import Change, Scenario
from knockon.modelling.scenarios.sheets import columns_of, item_of
from knockon.portfolio.errors import InputError, NotFound
from knockon.portfolio.snapshot import Snapshot
from knockon.tabular.features.signs import MAY_BE_NEGATIVE


def check(scenario: Scenario, snapshot: Snapshot) -> None:
    """Refuse firms, sectors and items that the portfolio lacks. It reads no statement."""
    named = pd.Series([*scenario.failing, *(each.id for each in scenario.changes)], dtype="str")
    if len(unknown := named[named.notna() & (snapshot.positions(named) < 0)]):
        raise NotFound(
            f"The scenario names {listed(unknown)}, which the portfolio does not have. Ids are"
            " text, and must match those of the entities table exactly."
        )
    reported = {item_of(column): [1.0] for _, column in columns_of(snapshot)}
    known = sorted(completed(pd.DataFrame(reported, [0])).dropna(axis="columns"))
    for item in dict.fromkeys(each.item for each in scenario.changes):
        if item not in known:
            close = get_close_matches(item, known, n=3)
            hint = f"Did you mean {' or '.join(close)}?" if close else ""
            there_are = f"It has: {', '.join(known) or 'none'}."
            raise InputError(f"The portfolio has no figure {item!r} to change. {hint or there_are}")
    _members(scenario, snapshot)


def stated_changes(
    scenario: Scenario, snapshot: Snapshot, old: pd.DataFrame, claims: Numbers
) -> tuple[pd.DataFrame, list[Gap]]:
    """What the scenario adds to each item of the accounts `old`: missing where it says nothing.

    `claims` are the assets that the network values.
    """
    shares: dict[str, Numbers] = defaultdict(lambda: np.full(len(old), np.nan))
    amounts: dict[str, Numbers] = defaultdict(lambda: np.full(len(old), np.nan))
    for change, firms in _members(scenario, snapshot):
        shares[change.item][firms] = np.nan if change.change is None else change.change
        amounts[change.item][firms] = np.nan if change.amount is None else change.amount
    stated, gaps = pd.DataFrame(index=old.index), []
    for item, share in shares.items():
        size = (old[item] - claims).clip(lower=0) if item == "total_assets" else old[item].abs()
        added = (share * size).fillna(pd.Series(amounts[item]).where(old[item].notna()))
        if item in ITEMS and item not in MAY_BE_NEGATIVE:
            _require_enough(item, snapshot.entities["id"][(added < -old[item].abs())])
        stated[item] = added
        lacking = added.isna() & ~(np.isnan(share) & np.isnan(amounts[item]))
        treatment = (
            "Its newest accounts lack this item, so the scenario's change to it is left out."
        )
        gaps.append(Gap(f"no {item}", treatment, np.flatnonzero(lacking)))
    return stated, gaps


def _members(scenario: Scenario, snapshot: Snapshot) -> list[tuple[Change, Positions]]:
    """The firms of each change, the widest change first."""
    entities, changes = snapshot.entities, sorted(scenario.changes, key=lambda c: c.narrowness)
    rows_in = {name: entities.groupby(entities[name].str.casefold()).indices for name in SECTORS}
    named = snapshot.positions(pd.Series([each.id for each in changes], dtype="str"))
    found, everybody = [], np.arange(len(entities))
    for change, row in zip(changes, named, strict=True):
        firms = everybody if change.id is None else np.array([row])
        for sector, value in change.model_dump(include=set(SECTORS), exclude_none=True).items():
            if value.casefold() not in rows_in[sector]:
                choices = listed(sorted(entities[sector].dropna().unique())) or "none"
                raise NotFound(
                    f"No entity has the {sector} {value!r}. The portfolio has {choices}."
                )
            firms = np.intersect1d(firms, rows_in[sector][value.casefold()], assume_unique=True)
        if not len(firms):
            raise NotFound(f"No entity of {change.industry!r} is in {change.region!r}.")
        found.append((change, firms))
    return found


def _require_enough(item: str, overdrawn: pd.Series) -> None:
    if len(overdrawn):
        raise InputError(
            f"The scenario takes more from the {item} of {listed(overdrawn)} than there is. Check"
            " the unit of the `amount`, or give a `change` of at most -100%."
        )
