"""Making a new revision: what loading and undoing share. The caller holds the portfolio's lock."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import UTC, datetime

from knockon.graphstore.connection import Store
from knockon.graphstore.facts import lineage, positions, storing
from knockon.graphstore.facts.changes import Change, difference
from knockon.graphstore.facts.reader import Frames, Reader, current_rows
from knockon.graphstore.portfolios import Portfolio, Revision
from knockon.graphstore.writer import Writer
from knockon.portfolio.snapshot import Snapshot
from knockon.portfolio.tables import conform

Stage = Callable[[str], None]


@dataclass(frozen=True)
class Plan:
    to_retire: Frames
    to_add: Frames
    changes: dict[str, Change]
    revision: Revision
    wanted: Frames
    """The whole of each table that it touches."""

    @classmethod
    def between(cls, stored: Frames, wanted: Frames, revision: Revision) -> "Plan":
        to_retire, to_add, changes = {}, {}, {}
        for table, rows in wanted.items():
            to_retire[table], to_add[table], changes[table] = difference(table, stored[table], rows)
        return cls(to_retire, to_add, changes, revision, wanted)


def stored_rows(store: Store, portfolio: Portfolio, latest: Revision, wanted: Frames) -> Frames:
    """The current rows of the entities and the `wanted` tables, each with its `_ref`."""
    reader = Reader(store, portfolio, latest, bookkeeping=True)
    return {
        table: conform(rows, latest.kinds[table]).assign(_ref=rows["_ref"])
        for table, rows in current_rows(reader, latest, wanted).items()
    }


def outcome(
    store: Store, portfolio: Portfolio | None, latest: Revision | None, plan: Plan
) -> Snapshot:
    """What the portfolio will hold, as far as positions follow from it."""
    untouched = {*positions.TABLES} - {*plan.wanted}
    stored = {}
    if portfolio and latest and untouched:
        stored = positions.stored_rows(store, portfolio, latest, untouched)
    return positions.snapshot_of(stored | plan.wanted, replace(plan.revision, finished=_now()))


def _now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


def write(writer: Writer, plan: Plan, snapshot: Snapshot, progress: Stage) -> None:
    """Write the facts. They count once `finish` is committed."""
    number = plan.revision.number
    for table, rows in reversed(plan.to_retire.items()):
        storing.retire(writer, table, rows, number)
    stated = positions.stated(snapshot)
    nodes, outputs = storing.entity_refs(writer), positions.of_new_entities(stated)
    for table, rows in plan.to_add.items():
        if len(rows):
            progress(f"Writing {len(rows):,} {table}")
            storing.add(writer, table, rows.assign(_since=number), nodes, outputs)
        if table == "entities":
            nodes = storing.entity_refs(writer)
    if number > 1:
        positions.update(writer, stated)


def finish(writer: Writer, plan: Plan, snapshot: Snapshot, asked: int) -> None:
    writer.run(
        "MATCH (p:KnockonPortfolio {owner: $owner}) SET p.revision = $revision.number, "
        "p.load_asked = $asked, p += $head "
        "CREATE (r:Revision {_owner: $owner, portfolio: $portfolio}) "
        "SET r += $revision, r += $lineage",
        revision=replace(plan.revision, finished=_now(), days=snapshot.days).properties(),
        lineage=lineage.properties(plan.revision, plan.to_retire, plan.to_add),
        head=positions.head_properties(snapshot),
        asked=asked,
    )
