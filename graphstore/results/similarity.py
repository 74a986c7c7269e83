"""Similarity edges: `(:Entity)-[:SIMILAR_TO {date, as_of, weight}]->(:Entity)`.

A portfolio's one `:Similarity` node lists the days whose edges are complete, each with the
fingerprint of the statements that they were made from. An edge of a later day belongs to a write
that did not finish, and `graphstore.recovery` deletes it. Edges have no `_since`: they are not
facts, and no revision counts them.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from knockon.graphstore import recovery
from knockon.graphstore.columns import Columns, collect, to_frame
from knockon.graphstore.connection import Store
from knockon.graphstore.facts import storing
from knockon.graphstore.portfolios import Portfolio
from knockon.graphstore.writer import Writer, writing
from knockon.portfolio.snapshot import Snapshot
from knockon.portfolio.tables import Kind, conform

COLUMNS = {
    "source": Kind.TEXT,
    "target": Kind.TEXT,
    "date": Kind.DATE,
    "as_of": Kind.DATE,
    "weight": Kind.NUMBER,
    "kernel": Kind.NUMBER,
    "uncertainty": Kind.NUMBER,
}
ORDER = ["as_of", "source", "target"]
SOURCES_AT_ONCE = 1000


@dataclass(frozen=True, eq=False)
class Stored:
    """How the store compares with the `wanted` fingerprints, which are indexed by day."""

    wanted: pd.Series
    recorded: list[int]

    @classmethod
    def read(cls, store: Store, portfolio: Portfolio, wanted: pd.Series) -> Self:
        query = "MATCH (n:Similarity {_owner: $owner}) RETURN n._fingerprints"
        found = store.run(query, owner=portfolio.owner)
        return cls(wanted, found[0][0] if found else [])

    @property
    def valid(self) -> pd.Series:
        """The leading days that the store has right."""
        same = [one == other for one, other in zip(self.wanted, self.recorded, strict=False)]
        return self.wanted.iloc[: [*same, False].index(False)]

    @property
    def through(self) -> pd.Timestamp | None:
        return self.valid.index[-1] if len(self.valid) else None

    @property
    def complete(self) -> bool:
        return len(self.valid) == len(self.wanted)


def read_valid(
    store: Store, portfolio: Portfolio, wanted: pd.Series, source: str | None = None
) -> tuple[Stored, pd.DataFrame]:
    """The edges of the days that the store has right: all of them, or those from one firm."""

    def read(_: Portfolio) -> tuple[Stored, list[pd.DataFrame]]:
        stored = Stored.read(store, portfolio, wanted)
        pages = [conform(pd.DataFrame(), COLUMNS)]
        if stored.through is not None:
            ((refs,),) = store.run(
                "MATCH (n:Entity|RetiredEntity {_owner: $owner}) "
                "WHERE $source IS NULL OR n.id = $source RETURN collect(id(n))",
                owner=portfolio.owner,
                source=source,
            )
            pages += [
                _page(store, refs[low : low + SOURCES_AT_ONCE], stored.through)
                for low in range(0, len(refs), SOURCES_AT_ONCE)
            ]
        return stored, pages

    while True:  # a day's edges are deleted only after the day has left the record
        stored, pages = recovery.consistently(store, portfolio.name, read)
        if Stored.read(store, portfolio, wanted).through == stored.through:
            return stored, pd.concat(pages).sort_values(ORDER, ignore_index=True)


def _page(store: Store, refs: list[int], through: pd.Timestamp) -> pd.DataFrame:
    lists = {name: collect("r", name, kind) for name, kind in COLUMNS.items()}
    lists |= {"source": "collect(a.id)", "target": "collect(b.id)"}
    (record,) = store.run(
        "UNWIND $refs AS ref MATCH (a) WHERE id(a) = ref MATCH (a)-[r:SIMILAR_TO]->(b) "
        f"WHERE r.as_of <= $through RETURN {', '.join(lists.values())}",
        refs=refs,
        through=through.date(),
    )
    return to_frame(dict(zip(lists, record, strict=True)), COLUMNS)


def extend(
    store: Store, portfolio: Portfolio, snapshot: Snapshot, stored: Stored, edges: pd.DataFrame
) -> bool:
    """Put `edges` in place of whatever follows the valid days. False if it was not done.

    It is not done for a revision that is no longer the latest, nor if another job came first.
    """
    with recovery.locked(store, portfolio.name) as head:
        if head is None or (head.owner, head.revision) != (portfolio.owner, snapshot.revision):
            return False
        if Stored.read(store, head, stored.wanted).recorded != stored.recorded:
            return False
        with writing(store, head, "results") as writer:
            _record(writer, stored.valid)
            writer.commit()
            if len(stored.recorded) > len(stored.valid):
                recovery.delete_unrecorded_similarities(store, head)
            nodes = storing.entity_refs(writer)
            ends = {end: edges[end].map(nodes).astype(np.int64) for end in ("source", "target")}
            columns = Columns(edges.assign(**ends).sort_values("source", kind="stable"))
            values = ", ".join(columns.properties(without=[*ends]))
            writer.for_each(
                columns,
                f"{storing.node_at('a', columns, 'source')} "
                f"{storing.node_at('b', columns, 'target')} "
                f"CREATE (a)-[:SIMILAR_TO {{{values}}}]->(b)",
            )
            _record(writer, stored.wanted)
    return True


def _record(writer: Writer, fingerprints: pd.Series) -> None:
    writer.run(
        "MERGE (n:Similarity {_owner: $owner}) "
        "SET n.portfolio = $portfolio, n.through = $through, n._fingerprints = $fingerprints",
        through=fingerprints.index[-1].date() if len(fingerprints) else None,
        fingerprints=fingerprints.tolist(),
    )
