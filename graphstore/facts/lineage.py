"""How a revision came from the one before it, so that their difference is cheap to read.

A `:Revision` has a random stamp for the content of each table. An append or an undo keeps the
stamps of the tables that it leaves alone. A load of all tables renews them all.
"""

import json
import secrets
from collections.abc import Iterator
from typing import Any

import pandas as pd

from knockon.graphstore import portfolios
from knockon.graphstore.connection import Store
from knockon.graphstore.facts import changes
from knockon.graphstore.facts.ordering import OWNER
from knockon.graphstore.facts.reader import Frames, Reader
from knockon.graphstore.portfolios import Portfolio, Revision
from knockon.portfolio.tables import LAYOUTS, conform

MOST_TOUCHED = 2_000
"""Where more entities got new rows, these are found by a scan instead of by name."""
MOST_STEPS_BACK = 100

Difference = tuple[pd.DataFrame, pd.DataFrame]
"""The rows that only the earlier revision has, and those that only the later one has."""


def properties(revision: Revision, retired: Frames, added: Frames) -> dict[str, Any]:
    """What a new `:Revision` says of its descent. `revision` has the stamps that it may keep."""
    changed = {table for rows in (retired, added) for table in rows if len(rows[table])}
    stamps = {table: secrets.token_hex(12) for table in LAYOUTS}
    stamps |= {table: stamp for table, stamp in revision.stamps.items() if table not in changed}
    touched = {table: _owners(table, rows) for table, rows in added.items() if len(rows)}
    return {
        "stamps": json.dumps(stamps),
        "_touched": json.dumps(touched) if revision.stamps else None,
    }


def _owners(table: str, rows: pd.DataFrame) -> list[str] | None:
    owners = rows[OWNER[table]].unique()
    return None if len(owners) > MOST_TOUCHED or pd.isna(owners).any() else owners.tolist()


def forebears(store: Store, portfolio: Portfolio, revision: Revision) -> Iterator[Revision]:
    """The revisions from which only appends and undos lead to this one, the latest first.

    A load of all tables ends the line, since it is the cure for a graph edited from outside.
    """
    first = max(1, revision.number - MOST_STEPS_BACK)
    steps = _steps(store, portfolio, first, revision.number)
    for number, touched in zip(range(revision.number, first, -1), steps[::-1], strict=True):
        if touched is None:
            return
        yield portfolios.revision(store, portfolio, number - 1)


def _steps(
    store: Store, portfolio: Portfolio, earlier: int, later: int
) -> list[dict[str, list[str] | None] | None]:
    found = store.run(
        "MATCH (r:Revision {_owner: $owner}) WHERE $earlier < r.number <= $later "
        "RETURN r._touched ORDER BY r.number",
        owner=portfolio.owner,
        earlier=earlier,
        later=later,
    )
    return [touched and json.loads(touched) for (touched,) in found]


def difference(
    store: Store, portfolio: Portfolio, table: str, earlier: Revision, later: Revision
) -> Difference:
    """Each side has the columns of its own revision. No load may be under way."""
    steps = _steps(store, portfolio, earlier.number, later.number)
    touched = [None if step is None else step.get(table, []) for step in steps]
    ids = None if None in touched else sorted({id for step in touched for id in step or ()})
    gone = f"n._since <= $revision AND n._until <= {later.number:d}"
    retired = Reader(store, portfolio, earlier, which=gone).past(table)
    new = Reader(store, portfolio, later, which=f"{earlier.number:d} < n._since <= $revision")
    added = pd.concat(new.parts(table, ids), ignore_index=True)
    return changes.difference(table, conform(retired, earlier.kinds[table]), added)[:2]
