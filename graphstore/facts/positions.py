"""What each `:Entity` carries beside its own columns: its standing, exposure, PD and grades.

A load brings the first two up to date, and the active model's scoring the rest. Whichever comes,
`final_grade` and `expected_loss` follow at once.
"""

from dataclasses import replace

import numpy as np
import pandas as pd

from knockon.graphstore.columns import BATCH_ROWS, Columns, collect, to_frame
from knockon.graphstore.connection import Store
from knockon.graphstore.facts import storing
from knockon.graphstore.facts.reader import Reader, current_rows
from knockon.graphstore.portfolios import Portfolio, Revision
from knockon.graphstore.schema import ENTITY_OUTPUTS
from knockon.graphstore.writer import Writer
from knockon.portfolio.exposure import (
    BOOKED,
    ended_in_default,
    expected_losses,
    positions,
    starting_later,
)
from knockon.portfolio.snapshot import Snapshot
from knockon.portfolio.standing import final_grades
from knockon.portfolio.tables import FROM_REGISTER, LAYOUTS, Kind, among, for_each
from knockon.portfolio.timeline.days import days_of

TABLES = ("entities", "statements", "relations", "events", "labels")
_OTHER_COLUMNS = (*BOOKED, FROM_REGISTER)
COLUMNS = {*_OTHER_COLUMNS, *(name for table in TABLES for name in LAYOUTS[table].columns)}
"""What positions follow from."""


def stored_rows(
    store: Store, portfolio: Portfolio, revision: Revision, tables: set[str]
) -> dict[str, pd.DataFrame]:
    """These tables of the latest revision, in only the columns that positions follow from."""
    filled = {
        table: [name for name in names if name in (*LAYOUTS[table].columns, *_OTHER_COLUMNS)]
        for table, names in revision.filled.items()
    }
    narrow = replace(revision, filled=filled)
    return current_rows(Reader(store, portfolio, narrow), narrow, tables)


def snapshot_of(frames: dict[str, pd.DataFrame], revision: Revision) -> Snapshot:
    """The part of a revision that positions follow from, with its days."""
    kinds = {
        table: {
            name: kind for name, kind in revision.kinds[table].items() if name in _OTHER_COLUMNS
        }
        for table in TABLES
    }
    needed = {
        table: frames[table].filter([*LAYOUTS[table].columns, *_OTHER_COLUMNS]) for table in TABLES
    }
    snapshot = Snapshot.of(needed, kinds, loaded=revision.day, days=revision.days)
    days = days_of(snapshot)
    if revision.repaid and days.relations:
        days = days._replace(relations=max(days.relations, pd.Timestamp(revision.repaid)))
    return replace(snapshot, days=days)


def stated(snapshot: Snapshot) -> pd.DataFrame:
    """By id, the properties that follow from the facts alone."""
    return positions(snapshot).set_index("id").rename(columns={"loss_if_default": "_loss"})


def of_new_entities(values: pd.DataFrame) -> pd.DataFrame:
    """All the properties of entities that no model has scored, from those that are `stated`."""
    blank = to_frame({name: [] for name in ENTITY_OUTPUTS}, ENTITY_OUTPUTS)
    return _derived(blank.reindex(values.index).assign(**values))


def restate_latest(writer: Writer, store: Store, revision: Revision) -> Snapshot:
    """Work standing and exposure out anew, after a load was undone or the format has changed."""
    writer.commit()
    snapshot = snapshot_of(stored_rows(store, writer.portfolio, revision, {*TABLES}), revision)
    update(writer, stated(snapshot))
    return snapshot


def head_properties(snapshot: Snapshot) -> dict[str, str | float | None]:
    """What the portfolio's head says of its latest revision."""
    days = days_of(snapshot).as_text()
    return {
        "as_of": days["result"],
        "relations_as_of": days["relations"],
        "starting_later": starting_later(snapshot),
        "ended_in_default": ended_in_default(snapshot),
    }


def update(writer: Writer, values: pd.DataFrame, *, only: bool = False) -> None:
    """Give every entity its row of `values`, which is by id. Only what changes is written.

    One without a row loses those properties, unless `only` the entities of `values` are meant.
    """
    if only and values.empty:
        return
    stored = _read(writer, values.index if only else None)
    new = _derived(stored.assign(**for_each(stored, values)))
    before, after = stored[list(ENTITY_OUTPUTS)], new[list(ENTITY_OUTPUTS)]
    differs = (before != after) & ~(before.isna() & after.isna())
    names = differs.columns[differs.any()]
    columns = Columns(new.loc[differs.any(axis="columns"), ["_ref", *names]])
    assignments = ", ".join(f"e.{name} = {columns[name]}" for name in names)
    writer.for_each(columns, f"{storing.node_at('e', columns, '_ref')} SET {assignments}")


def _derived(firms: pd.DataFrame) -> pd.DataFrame:
    return firms.assign(
        final_grade=final_grades(firms["standing"], firms["grade"], firms["_override"]),
        expected_loss=expected_losses(firms.assign(loss_if_default=firms["_loss"])),
    )


def _read(writer: Writer, ids: pd.Index | None) -> pd.DataFrame:
    """Through the writer, which sees what it has not committed yet."""
    kinds = {"id": Kind.TEXT, **ENTITY_OUTPUTS}
    lists = ", ".join(f"{collect('n', name, kind)} AS {name}" for name, kind in kinds.items())
    if ids is None:
        ((refs,),) = writer.run(f"{storing.ALL_ENTITIES} RETURN collect(id(n))")
    else:
        nodes = storing.entity_refs(writer, ids)
        refs = nodes[among(nodes.index, ids)]
    query = f"UNWIND $refs AS ref MATCH (n) WHERE id(n) = ref RETURN {lists}, collect(ref) AS _ref"
    pages = np.array_split(np.sort(refs).astype(np.int64), len(refs) // BATCH_ROWS + 1)
    found = (writer.run(query, refs=page.tolist())[0] for page in pages)
    return pd.concat((to_frame(dict(page), kinds) for page in found), ignore_index=True)
