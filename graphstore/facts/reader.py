"""The rows of one revision, read from the graph in pages of columns."""

from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from knockon.graphstore.columns import MOST_NAMED, collect, to_frame
from knockon.graphstore.connection import Store
from knockon.graphstore.portfolios import Portfolio, Revision
from knockon.graphstore.schema import LINKED_FACTS, PAST_LABELS, SHADOWED
from knockon.portfolio.tables import LAYOUTS, Kind, conform

PAGE_CELLS = 400_000
PAGES_AT_ONCE = 3

Refs = NDArray[np.int64]
Frames = dict[str, pd.DataFrame]

_RELATION_ENDS = {
    "source": "collect(id(a))",
    "target": "collect(id(b))",
    "type": "collect(type(n))",
}


class Reader:
    """Reads facts while no load is under way; `graphstore.facts.pull` sees to that.

    `which` is a Cypher condition on the fact `n`; by default, that it is part of the revision.
    With `bookkeeping`, rows also have their `_ref` and `_since`. Entities always have a `_ref`.
    """

    def __init__(
        self,
        store: Store,
        portfolio: Portfolio,
        revision: Revision,
        *,
        which: str = "n._since <= $revision",
        bookkeeping: bool = False,
    ) -> None:
        self._store = store
        self._revision = revision
        self._which = which
        self._bookkeeping = bookkeeping
        self._fixed = {"owner": portfolio.owner, "revision": revision.number}

    def entity_refs(self, where: str = "n.id IS NOT NULL", **parameters: Any) -> Refs:
        """The current entities `n` that meet a condition, whichever revision added them.

        Only a condition on `n.id` can use the index.
        """
        match = f"MATCH (n:Entity {{_owner: $owner}}) WHERE {where}"
        return self._refs(match, **parameters)

    def table(self, table: str, entities: Refs, *, whole: bool = True) -> pd.DataFrame:
        """The current rows of these entities. A `whole` portfolio has unlinked transactions too."""
        if table == "entities":
            return self._pages(table, entities, "n", "", {"_ref": "collect(id(n))"})
        if table == "relations":
            return self.relations(entities)
        if table == "transactions" and whole:
            refs = self._refs("MATCH (n:Transaction {_owner: $owner})")
            return self._pages(table, refs, "n", "", {})
        link = "MADE" if table == "transactions" else LINKED_FACTS[table][0]
        return self._pages(table, entities, "e", f"MATCH (e)-[:{link}]->(n)", {})

    def parts(self, table: str, ids: list[str] | None = None) -> list[pd.DataFrame]:
        """The retired rows, and the current ones of these entities or of all, in full shape."""
        if not self._revision.rows[table]:
            return [conform(pd.DataFrame(), self._revision.kinds[table])]
        refs = self.entity_refs() if ids is None else self.entity_refs("n.id IN $ids", ids=ids)
        current = self.table(table, refs, whole=ids is None)
        if table == "relations":
            current = with_ids(self, current, pd.Series(dtype="str", index=refs[:0]))
        return [conform(rows, self._revision.kinds[table]) for rows in (current, self.past(table))]

    def relations(self, entities: Refs, *, incoming: bool = False) -> pd.DataFrame:
        """The relations from these entities, or to them. `source` and `target` are refs."""
        start = "b" if incoming else "a"
        expand = "MATCH (a)-[n:!SIMILAR_TO]->(b)"
        rows = self._pages("relations", entities, start, expand, _RELATION_ENDS)
        codes, types = pd.factorize(rows["type"])
        return rows.assign(type=pd.Index([name.casefold() for name in types], dtype="str")[codes])

    def ids(self, entities: Refs) -> pd.Series:
        """The id of each of these entities, by ref."""
        ((refs, ids),) = self._store.run(
            "UNWIND $refs AS ref MATCH (n) WHERE id(n) = ref RETURN collect(ref), collect(n.id)",
            refs=entities.tolist(),
        )
        return pd.Series(ids, index=np.array(refs, dtype=np.int64), dtype="str")

    def past(self, table: str) -> pd.DataFrame:
        """The rows that were part of the revision and have been retired since."""
        refs = self._refs(
            f"MATCH (n:History:{PAST_LABELS[table]} {{_owner: $owner}}) "
            "WHERE n._since <= $revision < n._until"
        )
        return self._pages(table, refs, "n", "", {})

    def _refs(self, match: str, **parameters: Any) -> Refs:
        ((refs,),) = self._store.run(f"{match} RETURN collect(id(n))", **self._fixed, **parameters)
        return np.sort(np.array(refs, dtype=np.int64))

    def _pages(
        self,
        table: str,
        starts: Refs,
        start: str,
        expand: str,
        computed: Mapping[str, str],
    ) -> pd.DataFrame:
        """From each node `start` in `starts`, `expand` to the facts `n` and gather them."""
        kinds: dict[str, Kind] = {
            name: kind
            for name, kind in self._revision.kinds[table].items()
            if name not in computed or name == "type"
        }
        wanted = [*LAYOUTS[table].required, *self._revision.filled[table]]
        stored = SHADOWED if table == "entities" else {}
        names = [name for name in dict.fromkeys(wanted) if name in kinds]
        packed = {
            name: stored.get(name, name)
            for name in names[MOST_NAMED:]
            if kinds[name] not in (Kind.DATE, Kind.TIMESTAMP)
        }
        lists = {
            name: collect("n", stored.get(name, name), kinds[name])
            for name in names
            if name not in packed
        }
        lists |= computed
        if self._bookkeeping:
            lists |= {"_ref": "collect(id(n))", "_since": "collect(n._since)"}
        rows = self._revision.rows
        per_start = rows[table] / max(1, rows["entities"]) if expand else 1
        cells = len(starts) * per_start * (len(lists) + len(packed))
        pages = _deal(starts, int(cells // PAGE_CELLS) + 1)
        match = f"MATCH ({start}) WHERE id({start}) = ref {expand} WITH * WHERE {self._which}"
        return _gather(self._store, match, pages, lists, kinds, packed, **self._fixed)


def current_rows(reader: Reader, revision: Revision, tables: Iterable[str]) -> Frames:
    """The entities, and the other tables asked for, as the graph holds them now."""
    refs = reader.entity_refs()
    frames = {
        table: reader.table(table, refs if revision.rows[table] else refs[:0])
        for table in LAYOUTS
        if table == "entities" or table in tables
    }
    if "relations" in frames:
        known = frames["entities"].set_index("_ref")["id"]
        frames["relations"] = with_ids(reader, frames["relations"], known)
    return frames


def with_ids(reader: Reader, relations: pd.DataFrame, known: pd.Series) -> pd.DataFrame:
    """Relations with ids for ends, in place of refs. `known` holds some of the ids, by ref."""
    ends = pd.unique(np.concatenate([relations["source"], relations["target"]]))
    ids = pd.concat([known, reader.ids(ends[known.index.get_indexer(ends) < 0])])
    return relations.assign(
        **{
            end: ids.array.take(ids.index.get_indexer(relations[end]))
            for end in ("source", "target")
        }
    )


def _deal(refs: Refs, pages: int) -> list[Refs]:
    """Deal short runs of refs round the pages, so that neighbouring hubs do not share one."""
    page_of = np.arange(len(refs)) // 16 % pages
    ordered = refs[np.argsort(page_of, kind="stable")]
    return [page for page in np.split(ordered, np.bincount(page_of).cumsum()) if len(page)]


def read_nodes(
    store: Store, match: str, columns: Mapping[str, Kind], **parameters: Any
) -> pd.DataFrame:
    """These properties of the nodes `n` of `match`, with their `_ref`."""
    ((refs,),) = store.run(f"{match} RETURN collect(id(n))", **parameters)
    lists = {name: collect("n", name, kind) for name, kind in columns.items()}
    return _gather(
        store,
        "MATCH (n) WHERE id(n) = ref",
        _deal(np.array(refs, dtype=np.int64), len(refs) * len(lists) // PAGE_CELLS + 1),
        lists | {"_ref": "collect(id(n))"},
        columns,
        {},
    )


def _gather(
    store: Store,
    match: str,
    pages: list[Refs],
    lists: Mapping[str, str],
    kinds: Mapping[str, Kind],
    packed: Mapping[str, str],
    **parameters: Any,
) -> pd.DataFrame:
    """Run `match` for each `ref` of each page, and join the lists that it collects.

    The `packed` columns, each with its property of `n`, come as one list for each row.
    """
    returned = ", ".join(f"{cypher} AS c{index}" for index, cypher in enumerate(lists.values()))
    if packed:
        match += " WITH *, properties(n) AS values"
        returned += ", collect([key IN $packed | values[key]]) AS packed"
    query = f"UNWIND $refs AS ref {match} RETURN {returned}"

    def read(refs: Refs) -> pd.DataFrame:
        (record,) = store.run(query, refs=refs.tolist(), packed=[*packed.values()], **parameters)
        columns = {name: record[index] for index, name in enumerate(lists)}
        rows = record.get("packed")
        columns |= {name: [row[index] for row in rows] for index, name in enumerate(packed)}
        return to_frame(columns, kinds)

    if not pages:
        return to_frame({name: [] for name in (*lists, *packed)}, kinds)
    with ThreadPoolExecutor(PAGES_AT_ONCE) as pool:
        return pd.concat(pool.map(read, pages), ignore_index=True)
