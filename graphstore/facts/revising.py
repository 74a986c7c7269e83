"""Making a new revision: what loading and undoing share. The caller holds the portfolio's lock."""

from collections.abc import Callable, Container
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import NamedTuple

import pandas as pd

from knockon.graphstore.connection import Store
from knockon.graphstore.facts import lineage, positions, restating, storing
from knockon.graphstore.facts.changes import Change, difference
from knockon.graphstore.facts.reader import Frames, Reader, current_rows
from knockon.graphstore.portfolios import Portfolio, Revision
from knockon.graphstore.writer import Writer
from knockon.portfolio.snapshot import Snapshot
from knockon.portfolio.tables import LAYOUTS, beside, conform

Stage = Callable[[str], None]


@dataclass(frozen=True)
class Plan:
    to_retire: Frames
    to_add: Frames
    changes: dict[str, Change]
    revision: Revision
    wanted: Frames
    """What the rows that were compared become. For an append, they are a part of some tables."""

    @classmethod
    def between(cls, stored: Frames, wanted: Frames, revision: Revision) -> "Plan":
        to_retire, to_add, changes = {}, {}, {}
        for table, rows in wanted.items():
            to_retire[table], to_add[table], changes[table] = difference(table, stored[table], rows)
        return cls(to_retire, to_add, changes, revision, wanted)

    def applied(self, whole: Frames, only: Container[str] | None = None) -> Frames:
        """What an append makes of these tables, or of `only` some of their columns."""
        after = {}
        for table, rows in whole.items():
            kinds = self.revision.kinds[table]
            kinds = {name: kind for name, kind in kinds.items() if only is None or name in only}
            rows = conform(rows, kinds)
            if len(self.to_retire.get(table, ())):
                rows = rows.drop(index=self.to_retire[table]["_row"])
            if len(self.to_add.get(table, ())):
                rows = pd.concat([rows, self.to_add[table][list(kinds)]], ignore_index=True)
            after[table] = rows
        return after


class Outcome(NamedTuple):
    """What the portfolio will hold, as far as positions follow from it."""

    whole: Snapshot
    reached: Snapshot
    """The part with the firms whose positions may change."""


def stored_rows(store: Store, portfolio: Portfolio, latest: Revision) -> Frames:
    """The current rows, each with its `_ref`."""
    reader = Reader(store, portfolio, latest, bookkeeping=True)
    return {
        table: beside(conform(rows, latest.kinds[table]), _ref=rows["_ref"])
        for table, rows in current_rows(reader, latest, LAYOUTS).items()
    }


def outcome(plan: Plan, before: Snapshot | None = None) -> Outcome:
    """An append is given what came `before`."""
    revision = replace(plan.revision, finished=_now())
    if before is None:
        whole = positions.snapshot_of(plan.wanted, revision)
        return Outcome(whole, whole)
    tables = {table: getattr(before, table) for table in positions.TABLES}
    whole = positions.snapshot_of(plan.applied(tables, positions.COLUMNS), revision)
    return Outcome(whole, restating.reached(before, whole, plan.to_retire, plan.to_add))


def _now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


def write(writer: Writer, plan: Plan, reached: Snapshot, progress: Stage) -> None:
    """Write the facts. They count once `finish` is committed."""
    number = plan.revision.number
    for table, rows in reversed(plan.to_retire.items()):
        storing.retire(writer, table, rows, number)
    stated = positions.stated(reached)
    named = plan.wanted["entities"]["id"]
    nodes, outputs = storing.entity_refs(writer, named), positions.of_new_entities(stated)
    for table, rows in plan.to_add.items():
        if len(rows):
            progress(f"Writing {len(rows):,} {table}")
            storing.add(writer, table, beside(rows, _since=number), nodes, outputs)
            if table == "entities":
                nodes = storing.entity_refs(writer, named)
    if number > 1:
        positions.update(writer, stated, only=True)


def finish(writer: Writer, plan: Plan, snapshot: Snapshot, asked: int, by: str | None) -> None:
    writer.run(
        "MATCH (p:KnockonPortfolio {owner: $owner}) SET p.revision = $revision.number, "
        "p.load_asked = $asked, p += $head "
        "CREATE (r:Revision {_owner: $owner, portfolio: $portfolio}) "
        "SET r += $revision, r += $lineage",
        revision=replace(plan.revision, finished=_now(), days=snapshot.days, by=by).properties(),
        lineage=lineage.properties(plan.revision, plan.to_retire, plan.to_add),
        head=positions.head_properties(snapshot),
        asked=asked,
    )
