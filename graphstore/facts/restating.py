"""Whose standing or exposure an append may change. They are often only the firms that it names."""

from collections.abc import Iterator
from dataclasses import replace

import pandas as pd

from knockon.graphstore.facts.reader import Frames
from knockon.portfolio.exposure import in_per_cent
from knockon.portfolio.snapshot import Snapshot
from knockon.portfolio.standing import changing_with_time
from knockon.portfolio.tables import Kind, among
from knockon.portfolio.timeline.days import days_of

_FIRM = {
    "entities": "id",
    "statements": "id",
    "relations": "target",
    "events": "id",
    "labels": "id",
}
"""Whose position a row bears on."""
_BOOKS = ("entities", "statements")


def reached(before: Snapshot, after: Snapshot, *changes: Frames) -> Snapshot:
    """A part of `after`, whose firms have the positions that they have in the whole.

    The `changes` are the rows that only one of the two has. All other firms keep their positions.
    """
    if _everyone_is_reached(before, after):
        return after
    named = [
        rows[_FIRM[table]] for each in changes for table, rows in each.items() if table in _FIRM
    ]
    firms = pd.concat([*named, *_reached_by_the_days(before, after), *_telling_the_book(after)])
    frames = {table: getattr(after, table) for table in _FIRM}
    return replace(
        after,
        **{
            table: rows[among(rows[_FIRM[table]], firms)].reset_index(drop=True)
            for table, rows in frames.items()
        },
    )


def _everyone_is_reached(before: Snapshot, after: Snapshot) -> bool:
    old, new = days_of(before), days_of(after)
    return (
        old.record_end != new.record_end
        or (old.relations is None) != (new.relations is None)
        or after.loaded < before.loaded
        or _how_the_book_is_read(before) != _how_the_book_is_read(after)
    )


def _reached_by_the_days(before: Snapshot, after: Snapshot) -> Iterator[pd.Series]:
    if after.loaded > before.loaded:
        yield changing_with_time(before)
    old, new = days_of(before).relations, days_of(after).relations
    if old and new and old != new:
        for bound in ("start", "end"):
            yield after.relations["target"][after.relations[bound].between(*sorted([old, new]))]


def _how_the_book_is_read(snapshot: Snapshot) -> list[bool]:
    """Whether it has an `exposure` of its own, and where its `lgd` is in per cent."""
    return [
        any(_gives(snapshot, table, "exposure") for table in _BOOKS),
        *(_gives(snapshot, t, "lgd") and in_per_cent(getattr(snapshot, t)) for t in _BOOKS),
    ]


def _telling_the_book(snapshot: Snapshot) -> Iterator[pd.Series]:
    """With the firms that have the largest `exposure` and `lgd`, a part is read as the whole is."""
    for table in _BOOKS:
        rows = getattr(snapshot, table)
        for column in ("exposure", "lgd"):
            if _gives(snapshot, table, column):
                yield rows["id"][[rows[column].idxmax()]]


def _gives(snapshot: Snapshot, table: str, column: str) -> bool:
    is_number = snapshot.kinds[table].get(column) is Kind.NUMBER
    return is_number and bool(getattr(snapshot, table)[column].notna().any())
