"""Merging appended rows into a stored table. Appending never removes a fact or blanks a value."""

from typing import Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from knockon.graphstore.facts import doubts
from knockon.graphstore.facts.changes import partners, same_fact
from knockon.portfolio.errors import InputError
from knockon.portfolio.files.names import is_contract_number
from knockon.portfolio.timeline.asof import PUBLICATION_LAG

_VERSIONS = {"statements": (["id", "date"], "available"), "relations": (["key"], "start")}
"""The tables that keep several versions of a fact: what they share, and what dates each."""


def merge(table: str, stored: pd.DataFrame, appended: pd.DataFrame) -> pd.DataFrame:
    """`stored` with `appended` merged in. Both have the same columns and a range index.

    A row that names a stored fact corrects the values that it gives. A row with a new
    `available` or `start` is a new version, which takes over the values that it does not give.
    """
    if table == "relations":
        appended = _at_newest_versions(stored, appended)
    target = _targets(table, stored, appended)
    if table == "relations":
        doubts.check_relations(stored, appended, target)
    if table == "statements":
        doubts.check_same_period(stored, appended)
    corrections = appended[target >= 0].set_axis(target[target >= 0])
    if corrections.index.has_duplicates:
        row = corrections[corrections.index.duplicated()].iloc[0]
        raise InputError(f"Two appended rows of {table} correct the same fact: {_shown(row)}.")
    merged = corrections.reindex(stored.index).fillna(stored)
    merged = pd.concat([merged, appended[target < 0]], ignore_index=True)
    if table in _VERSIONS:
        merged = _inherit(merged, len(stored), *_VERSIONS[table])
    if table == "relations" and (backwards := merged["end"] < merged["start"]).any():
        raise InputError(
            f"A relation would end before it starts: {_shown(merged[backwards].iloc[0])}."
        )
    if table == "labels" and merged["date"].isna().nunique() > 1:
        raise InputError(
            "Labels are all dated or all undated, and the appended ones differ from the stored."
        )
    return merged.astype(stored.dtypes)


def with_stored_parties(stored: pd.DataFrame, appended: pd.DataFrame) -> pd.DataFrame:
    """Relations that give only a stored key get its parties and type."""
    parties = doubts.PARTIES
    if appended[parties].notna().all(axis=None):
        return appended
    known = _version(stored, "last")[parties].reindex(appended["key"]).set_axis(appended.index)
    appended = appended.fillna(known)
    if (unknown := appended[parties].isna().any(axis="columns")).any():
        raise InputError(
            f"No stored relation has the key {appended['key'][unknown].iloc[0]!r}. Correct it, or "
            "give a new relation its source, target and type."
        )
    return appended


def _version(relations: pd.DataFrame, which: Literal["first", "last"]) -> pd.DataFrame:
    """One version of each keyed relation, by key."""
    keyed = relations.dropna(subset="key").sort_values("start", na_position="first")
    return keyed.drop_duplicates("key", keep=which).set_index("key", drop=False)


def _at_newest_versions(stored: pd.DataFrame, appended: pd.DataFrame) -> pd.DataFrame:
    """A tape's row that gives the day of origination, or none, speaks of the loan as it is now.

    A row speaks of an earlier version if it ends where that does, or if a later row follows it.
    """
    rows = _version(appended.assign(_row=appended.index), "last")
    newest = _version(stored, "last").reindex(rows.index)
    is_earlier = newest["start"].notna() & ~(rows["start"] >= newest["start"])
    rows, newest = rows[is_earlier], newest[is_earlier]
    found = partners(rows, stored, ["key", "start"])
    named = stored.reindex(found).set_axis(rows.index)
    ended = rows["start"].notna() & (found < 0) & (rows["end"] <= newest["start"])
    is_history = ended | (rows["end"] == named["end"])
    origin = _version(stored, "first")["start"].reindex(rows.index)
    is_now = ~is_history & (rows["start"].isna() | (rows["start"] == origin))
    values = stored.columns.drop("end")
    repeats = (rows[values].isna() | (rows[values] == named[values])).all(axis="columns")
    repeats &= rows["end"].isna() | (rows["end"] == newest["end"])
    goes_back = (rows["amount"] == named["amount"]) & (rows["amount"] != newest["amount"])
    if (unsure := (is_now & goes_back) | ~(is_now | is_history | repeats)).any():
        key = unsure.idxmax()
        raise InputError(
            f"Relation {key!r} has a version from {newest['start'][key]:%Y-%m-%d}, and the "
            "appended row may be about that or an earlier one. For today's figures, give the "
            "`start` from which they hold. For an earlier version, give the `end` of that version."
        )
    starts = newest["start"][is_now].set_axis(rows["_row"][is_now]).reindex(appended.index)
    return appended.assign(start=starts.fillna(appended["start"]))


def _targets(table: str, stored: pd.DataFrame, appended: pd.DataFrame) -> NDArray[np.int64]:
    """The stored row that each appended row corrects, or -1."""
    target = same_fact(table, appended, stored)
    if table in _VERSIONS:
        shared, dated_by = _VERSIONS[table]
        undated = np.flatnonzero(
            (target < 0) & appended[dated_by].isna() & appended[shared[0]].notna()
        )
        newest_first = stored.sort_values(dated_by, ascending=False)
        _claim(target, undated, appended, newest_first, shared)
    if table == "statements":
        # A publication date no later than the assumed one cannot be a restatement's.
        assumed = stored[stored["available"].isna()]
        early = np.flatnonzero(
            (target < 0) & (appended["available"] <= appended["date"] + PUBLICATION_LAG)
        )
        _claim(target, early, appended, assumed, ["id", "date"])
    if table == "relations":
        _match_unkeyed_ends(stored, appended, target)
        for number in filter(is_contract_number, appended.columns):
            rows = np.flatnonzero((target < 0) & appended["key"].isna() & appended[number].notna())
            unclaimed = stored.drop(index=target[target >= 0])
            _claim(target, rows, appended, unclaimed, [number, *doubts.PARTIES, "start"])
    return target


def _claim(
    target: NDArray[np.int64],
    rows: NDArray[np.int64],
    appended: pd.DataFrame,
    candidates: pd.DataFrame,
    columns: list[str],
) -> None:
    """Point these appended rows at the first of the candidates that agrees on `columns`."""
    found = partners(appended.iloc[rows], candidates, columns)
    target[rows[found >= 0]] = candidates.index[found[found >= 0]]


def _match_unkeyed_ends(
    stored: pd.DataFrame, appended: pd.DataFrame, target: NDArray[np.int64]
) -> None:
    """Settle which relation an appended row without a key ends, if it has an `end`.

    It is one that agrees with all the values given and has that end already, else an open one,
    or one with the same start, whose maturity it extends.
    """
    unkeyed = appended["key"].isna()
    ending = appended[unkeyed & appended["end"].notna()]
    parties = doubts.PARTIES
    involved = pd.MultiIndex.from_frame(stored[parties]).isin(
        pd.MultiIndex.from_frame(ending[parties])
    )
    between = stored[involved].groupby(parties).groups
    taken = set(target[~unkeyed | appended["end"].isna()])
    for position, row in ending.iterrows():
        given = row.dropna().drop("end")
        rows = stored.loc[[at for at in between.get(tuple(row[parties]), []) if at not in taken]]
        agreeing = rows[(rows[given.index] == given).all(axis="columns")]
        candidates = agreeing[agreeing["end"] == row["end"]]
        if candidates.empty:
            still_open = agreeing["end"].isna() | (agreeing["end"] > row["end"])
            extended = agreeing["start"] == row["start"]
            candidates = agreeing[(still_open | extended) & ~(agreeing["start"] > row["end"])]
            if len(candidates.drop_duplicates()) > 1:
                raise InputError(
                    f"{len(candidates)} stored relations fit the appended row ({_shown(row)}). "
                    "Give its key, amount or start to say which one ends."
                )
        target[position] = candidates.index[0] if len(candidates) else -1
        taken.add(target[position])


def _inherit(rows: pd.DataFrame, first_new: int, shared: list[str], dated_by: str) -> pd.DataFrame:
    """Fill the gaps of each new version from the version before it."""
    versions = rows[rows[shared[0]].notna() & rows.duplicated(shared, keep=False)]
    versions = versions.sort_values(dated_by, na_position="first")
    filled = versions.drop(columns=[dated_by, "end"], errors="ignore").groupby(shared).ffill()
    if "end" in rows:
        # A maturity carries over, but not an end that had passed when the new version started.
        end = versions.groupby(shared)["end"].ffill()
        filled["end"] = end.where(end > versions[dated_by])
    return rows.fillna(filled[filled.index >= first_new])


def _shown(row: pd.Series) -> str:
    values = row.dropna().map(
        lambda value: value.date() if isinstance(value, pd.Timestamp) else value
    )
    return ", ".join(f"{column} {value}" for column, value in values.head(6).items())
