"""What identifies a fact, and the difference between two versions of a table."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from knockon.portfolio.tables import LAYOUTS

IDENTITY = {
    "entities": ["id"],
    "statements": ["id", "date", "available"],
    "relations": ["key", "start"],
    "events": ["key"],
    "labels": ["id", "date"],
    "transactions": ["id"],
}
"""A relation or event without a key is identified by its content and occurrence number."""


@dataclass(frozen=True)
class Change:
    """How many facts of a table a load adds, changes, retires and leaves alone."""

    added: int
    changed: int
    retired: int
    unchanged: int


def partners(left: pd.DataFrame, right: pd.DataFrame, columns: Sequence[str]) -> NDArray[np.int64]:
    """For each row of `left`, the position in `right` of the row that equals it, or -1.

    Missing equals missing. Among equal rows, the first pairs with the first, and so on.
    """
    if left.empty or right.empty:
        return np.full(len(left), -1)
    group = np.zeros(len(left) + len(right), dtype=np.int64)
    for column in columns:
        codes, values = pd.factorize(_stacked(left, right, column))
        group, _ = pd.factorize(group * (len(values) + 1) + codes + 1)

    def numbered(groups: NDArray[np.int64]) -> pd.Index:
        occurrence = pd.Series(groups).groupby(groups).cumcount().to_numpy()
        return pd.Index(groups * len(group) + occurrence)

    return numbered(group[len(left) :]).get_indexer(numbered(group[: len(left)]))


def _stacked(left: pd.DataFrame, right: pd.DataFrame, column: str) -> pd.Series:
    dtype = (left if column in left else right)[column].dtype
    sides = [
        side[column] if column in side else pd.Series(index=side.index, dtype=dtype)
        for side in (left, right)
    ]
    return pd.concat(sides, ignore_index=True)


def same_fact(table: str, left: pd.DataFrame, right: pd.DataFrame) -> NDArray[np.int64]:
    """For each row of `left`, the position in `right` of another version of it, or -1."""
    if "key" not in LAYOUTS[table].optional:
        return partners(left, right, IDENTITY[table])
    found = np.full(len(left), -1)
    content = [column for column in _value_columns(left, right) if column != "end"]
    for keyed, columns in ((True, IDENTITY[table]), (False, content)):
        rows = np.flatnonzero(left["key"].notna() == keyed)
        candidates = np.flatnonzero(right["key"].notna() == keyed)
        matched = partners(left.iloc[rows], right.iloc[candidates], columns)
        found[rows[matched >= 0]] = candidates[matched[matched >= 0]]
    return found


def difference(
    table: str, stored: pd.DataFrame, wanted: pd.DataFrame
) -> tuple[pd.DataFrame, pd.DataFrame, Change]:
    """The rows of `stored` to retire and the rows of `wanted` to add, to make the two equal."""
    kept = partners(wanted, stored, _value_columns(stored, wanted))
    to_add = wanted[kept < 0]
    to_retire = stored[~np.isin(np.arange(len(stored)), kept)]
    changed = int((same_fact(table, to_add, to_retire) >= 0).sum())
    counts = Change(
        added=len(to_add) - changed,
        changed=changed,
        retired=len(to_retire) - changed,
        unchanged=len(wanted) - len(to_add),
    )
    return to_retire, to_add, counts


def _value_columns(*frames: pd.DataFrame) -> list[str]:
    names = dict.fromkeys(name for frame in frames for name in frame.columns)
    return [name for name in names if not name.startswith("_")]


def end_superseded(relations: pd.DataFrame) -> pd.DataFrame:
    """End each version of a keyed relation where the next one starts, so none counts twice."""
    versions = relations[relations["key"].notna() & relations["key"].duplicated(keep=False)]
    versions = versions.sort_values("start", na_position="first")
    following = versions.groupby("key")["start"].shift(-1).reindex(relations.index)
    return relations.assign(
        end=relations["end"].where(following.isna() | (relations["end"] < following), following)
    )


def last_ended_early(retired: pd.DataFrame, added: pd.DataFrame) -> pd.Timestamp:
    """The last day, up to today, on which a change ends a relation that was to run longer; or NaT.

    An `end` that comes with a relation may be a maturity. One that is added later is a repayment.
    """
    same = ["source", "target", "type", "key", "start"]
    ended = added[added["end"] <= pd.Timestamp.today()]
    was_to_end = retired.fillna({"end": pd.Timestamp.max.floor("D")})
    was_to_end = was_to_end.groupby(same, dropna=False, as_index=False)["end"].max()
    met = ended[[*same, "end"]].merge(was_to_end, on=same, suffixes=("", "_before"))
    return met["end"][met["end"] < met["end_before"]].max()
