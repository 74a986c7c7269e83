"""One revision's tables, and what is derived from them, through this machine's cache."""

import json
from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from functools import cached_property, partial
from typing import Any, NamedTuple, Self, TypeVar

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from knockon.graphstore import portfolios
from knockon.graphstore.cache.code import CODE
from knockon.graphstore.cache.files import Arrays
from knockon.graphstore.cache.folder import Cache, Entry
from knockon.graphstore.connection import Store
from knockon.graphstore.facts import census, lineage
from knockon.graphstore.facts.adjacency import Adjacency, Closed, Positions, owned_by, starts_of
from knockon.graphstore.facts.changes import partners
from knockon.graphstore.facts.lineage import Difference
from knockon.graphstore.facts.ordering import OWNER, in_order
from knockon.graphstore.facts.reader import Reader
from knockon.graphstore.portfolios import Portfolio, Revision
from knockon.graphstore.recovery import consistently
from knockon.portfolio.errors import NotFound
from knockon.portfolio.snapshot import Snapshot
from knockon.portfolio.tables import LAYOUTS, among, conform

T = TypeVar("T")

LAYOUT = 1
"""Goes up when cached tables or their indexes change in order or shape."""
_ROWS_READ_IN_A_SECOND = 20_000
"""A low estimate, for how long to wait for another process that is filling the cache."""
_IDS_HASHED_IN_ONE_SEARCH = 500


class Reading(NamedTuple):
    """What a `Facts` has handed out: entries by key, and the tables that were checked."""

    cache: Cache
    entries: Mapping[str, Entry]
    tables: frozenset[str]

    def holds(self) -> bool:
        return all(self.cache.holds(key, entry) for key, entry in self.entries.items())


class Facts:
    """A finished revision. It is made for one piece of work, and keeps what that has read.

    Entities are named by their positions in the table of entities, which is sorted by id. The
    other tables are in the order of `graphstore.facts.ordering`.
    """

    def __init__(self, store: Store, portfolio: Portfolio, revision: Revision) -> None:
        self.portfolio, self.revision = portfolio, revision
        self._store = store
        self._cache = Cache.of(store, portfolio.owner)
        self._entries: dict[str, Entry] = {}
        self._counted: set[str] = set()

    @classmethod
    def of(cls, store: Store, name: str | None, revision: int | None = None) -> Self:
        """By default the latest revision."""
        return consistently(
            store, name, lambda head: cls(store, head, portfolios.revision(store, head, revision))
        )

    @cached_property
    def key(self) -> str:
        """Names this revision of this portfolio, and no other in any Neo4j."""
        revision = self.revision
        return json.dumps([self.portfolio.owner, revision.number, revision.stamps], sort_keys=True)

    def table(self, table: str) -> pd.DataFrame:
        self.check(table)
        return self._entry(_table_key(self.revision, table), lambda: self._read(table)).frame()

    def snapshot(self, tables: Iterable[str] = LAYOUTS) -> Snapshot:
        """The entities and these tables. The others are empty."""
        wanted = {"entities", *tables}
        return self._snapshot({table: self.table(table) for table in LAYOUTS if table in wanted})

    def positions(self, ids: Any) -> Positions:
        """The position of each id, or -1."""
        known = self._ids
        if len(ids) * _IDS_HASHED_IN_ONE_SEARCH > len(known):
            found = pc.index_in(pa.array(pd.array(ids, dtype="str")), known)
            return np.asarray(found.fill_null(-1), np.int64)
        return np.array([_search(known, id) for id in ids], np.int64)

    @cached_property
    def adjacency(self) -> Adjacency:
        def build() -> Arrays:
            relations = self.table("relations")
            source, target = (self.positions(relations[end]) for end in ("source", "target"))
            return vars(Adjacency.of(source, target, len(self._ids)))

        return Adjacency(**self._index("relations", build))

    def rows_of(self, table: str, entities: Positions) -> pd.DataFrame:
        """The rows of these entities, in order. A relation counts for both of its ends."""

        def build() -> Arrays:
            owners = self.positions(self.table(table)[OWNER[table]])
            return {"starts": starts_of(owners, len(self._ids))}

        rows = np.unique(entities[entities >= 0])
        if table == "relations":
            rows = self.adjacency.touching(rows)
        elif table != "entities":
            rows = owned_by(rows, self._index(table, build)["starts"])
        return self.table(table).take(rows).reset_index(drop=True)

    def cut(
        self, focus: Positions, tables: Iterable[str] = LAYOUTS, closed: Closed | None = None
    ) -> Snapshot:
        """These entities, their relations, and the entities at the other ends.

        A closed entity has only its relations with those in focus that are not closed.
        """
        focus = np.unique(focus)
        relations = self.adjacency.touching(focus, closed)
        members = np.union1d(focus, self.adjacency.ends(relations))
        frames = {
            table: self.rows_of(table, members) for table in {"entities", *tables} - {"relations"}
        }
        frames["relations"] = self.table("relations").take(relations)
        return self._snapshot(frames, pd.Index(self.table("entities")["id"].take(focus)))

    def difference(self, earlier: int) -> dict[str, Difference]:
        """For each table that differs from an earlier revision's, the rows retired and added."""
        before = portfolios.revision(self._store, self.portfolio, earlier)
        if earlier > self.revision.number:
            raise ValueError(f"Revision {earlier} is not before {self.revision.number}.")
        found = {
            table: self._difference(table, before)
            for table in LAYOUTS
            if before.stamps[table] != self.revision.stamps[table]
        }
        return {table: sides for table, sides in found.items() if any(map(len, sides))}

    def derived(self, name: str, build: Callable[[], Arrays]) -> Arrays:
        """Arrays that follow from this revision and from what `name` says, built once a machine."""
        return self._entry(self._derived_key(name), build).arrays

    def save(self, name: str, arrays: Arrays) -> None:
        self._cache.save(self._derived_key(name), arrays)

    def load(self, name: str) -> Arrays | None:
        entry = self._cache.load(self._derived_key(name))
        return entry.arrays if entry else None

    def save_frame(self, name: str, frame: pd.DataFrame) -> None:
        """Its index is not kept."""
        self.save(name, _columns(frame))

    def load_frame(self, name: str) -> pd.DataFrame | None:
        entry = self._cache.load(self._derived_key(name))
        return entry.frame() if entry else None

    def check(self, *tables: str) -> None:
        """Refuse a graph that has gained or lost rows of these tables outside Knockon.

        The portfolio's own rows are counted only if the database's totals are off, and then once.
        """
        for table in tables:
            if table not in self._counted and self._surplus[table]:
                self._steadily(partial(self._count, table))
            self._counted.add(table)

    def reading(self) -> Reading:
        return Reading(self._cache, dict(self._entries), frozenset(self._counted))

    def reads_again(self, reading: Reading) -> bool:
        """Whether an earlier reading of this revision still holds. If so, it becomes this one's."""
        self.check(*reading.tables)
        if not reading.holds():
            return False
        self._entries |= reading.entries
        return True

    @cached_property
    def _surplus(self) -> Counter[str]:
        return census.surplus(self._store) if self._cache.limit else Counter()

    def _count(self, table: str, head: Portfolio) -> None:
        key = f"{table} counted after {head.loads} loads, with a surplus of {self._surplus[table]}"
        if not self._cache.load(key):
            latest = portfolios.revision(self._store, head)
            held = census.count(self._store, head, table)
            census.check_count(head, latest, table, held)
            self._cache.save(key, {"rows": np.array(held)})

    @cached_property
    def _ids(self) -> pa.Array:
        return pa.array(self.table("entities")["id"])

    def _derived_key(self, name: str) -> str:
        return f"{CODE} {self.key} {name}"

    def _index(self, table: str, build: Callable[[], Arrays]) -> Arrays:
        stamps = self.revision.stamps
        return self._entry(
            f"{LAYOUT} {table} {stamps[table]} by {stamps['entities']}", build
        ).arrays

    def _entry(self, key: str, build: Callable[[], Arrays]) -> Entry:
        if key not in self._entries:
            patience = 1 + sum(self.revision.rows.values()) / _ROWS_READ_IN_A_SECOND
            self._entries[key] = self._cache.get(key, build, patience)
        return self._entries[key]

    def _read(self, table: str) -> Arrays:
        rows = self._patched(table)
        if rows is None:
            reader = Reader(self._store, self.portfolio, self.revision)
            rows = in_order(table, self._steadily(lambda head: reader.parts(table)))
            census.check_complete(self.portfolio, self.revision, {table: rows})
        return _columns(rows)

    def _patched(self, table: str) -> pd.DataFrame | None:
        """The table from an earlier revision's in the cache, if there is one and they add up."""
        kinds = self.revision.kinds[table]
        for before in lineage.forebears(self._store, self.portfolio, self.revision):
            if any(kinds.get(name) != before.kinds[table][name] for name in before.filled[table]):
                break
            if entry := self._cache.load(_table_key(before, table)):
                retired, added = self._difference(table, before)
                rows = entry.frame()
                owner = OWNER[table]
                near = np.flatnonzero(among(rows[owner], retired[owner]))
                found = partners(retired, rows.take(near), before.filled[table])
                if (found < 0).any() or len(rows) - len(found) + len(added) != self.revision.rows[
                    table
                ]:
                    break
                return in_order(
                    table, [conform(rows[before.filled[table]], kinds), added], near[found]
                )
        return None

    def _difference(self, table: str, before: Revision) -> Difference:
        return self._steadily(
            lambda head: lineage.difference(self._store, head, table, before, self.revision)
        )

    def _steadily(self, read: Callable[[Portfolio], T]) -> T:
        def of_the_same(head: Portfolio) -> T:
            if head.owner != self.portfolio.owner:
                raise NotFound(f"The portfolio {head.name!r} has been deleted.")
            return read(head)

        return consistently(self._store, self.portfolio.name, of_the_same)

    def _snapshot(
        self, frames: Mapping[str, pd.DataFrame], focus: pd.Index | None = None
    ) -> Snapshot:
        revision = self.revision
        return Snapshot.of(
            frames,
            revision.kinds,
            portfolio=self.portfolio.name,
            revision=revision.number,
            loaded=revision.day,
            days=revision.days,
            focus=focus,
            synthetic=revision.synthetic,
            money=revision.money,
        )


def _table_key(revision: Revision, table: str) -> str:
    return json.dumps([LAYOUT, table, revision.stamps[table], revision.kinds[table]])


def _columns(frame: pd.DataFrame) -> Arrays:
    return {name: column.values for name, column in frame.items()}


def _search(ids: pa.Array, id: str) -> int:
    if not isinstance(id, str):
        return -1
    at = bisect_left(ids, id, key=lambda each: each.as_py())
    return at if at < len(ids) and ids[at].as_py() == id else -1
