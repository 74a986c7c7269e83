"""A finished revision, or a subgraph of it, as a `Snapshot`."""

from collections.abc import Iterable

import pandas as pd

from knockon.graphstore import portfolios
from knockon.graphstore.connection import Store
from knockon.graphstore.facts.reader import Frames, Reader, Refs, current_rows, with_ids
from knockon.graphstore.portfolios import Portfolio, Revision
from knockon.graphstore.recovery import consistently
from knockon.portfolio.errors import KnockonError, NotFound
from knockon.portfolio.selection import Selection
from knockon.portfolio.snapshot import Snapshot
from knockon.portfolio.tables import LAYOUTS


def pull(
    store: Store,
    name: str | None,
    *,
    revision: int | None = None,
    selection: Selection | None = None,
    tables: Iterable[str] = LAYOUTS,
) -> Snapshot:
    """Read a portfolio, by default at its latest revision. Tables not asked for come back empty."""

    def read(portfolio: Portfolio) -> Snapshot:
        record = portfolios.revision(store, portfolio, revision)
        reader = Reader(store, portfolio, record)
        past = {table: reader.past(table) for table in {"entities", "relations", *tables}}
        focus = None
        if selection:
            focus, frames = _Subgraph(reader, past).read(selection, tables)
        else:
            current = current_rows(reader, record, tables)
            frames = {table: _joined(rows, past[table]) for table, rows in current.items()}
            check_complete(portfolio, record, frames)
        frames["entities"] = frames["entities"].sort_values("id")
        return Snapshot.of(
            frames,
            record.kinds,
            portfolio=portfolio.name,
            revision=record.number,
            loaded=record.day,
            days=record.days,
            focus=focus,
            synthetic=record.synthetic,
            money=record.money,
        )

    return consistently(store, name, read)


def selected_ids(store: Store, name: str, revision: int, selection: Selection) -> pd.Index:
    """The ids of the entities that a selection picks."""

    def read(portfolio: Portfolio) -> pd.Index:
        reader = Reader(store, portfolio, portfolios.revision(store, portfolio, revision))
        past = {table: reader.past(table) for table in ("entities", "relations")}
        return _Subgraph(reader, past).pick(selection)

    return consistently(store, name, read)


def _joined(current: pd.DataFrame, past: pd.DataFrame) -> pd.DataFrame:
    rows = pd.concat([current, past], ignore_index=True) if len(past) else current
    return rows.drop(columns="_ref", errors="ignore")


def check_complete(portfolio: Portfolio, revision: Revision, frames: Frames) -> None:
    """A lost exposure would look like less risk, so a graph that was edited is not used."""
    for table, rows in frames.items():
        if len(rows) != revision.rows[table]:
            raise KnockonError(
                f"Revision {revision.number} of {portfolio.name} had {revision.rows[table]:,} "
                f"{table}, but the graph holds {len(rows):,}. It was changed outside Knockon: "
                "load the portfolio again, or restore a backup."
            )


class _Subgraph:
    """Reads the selected entities, their relations, and the entities at the other ends."""

    def __init__(self, reader: Reader, past: Frames) -> None:
        self._reader = reader
        self._past = past

    def read(self, selection: Selection, tables: Iterable[str]) -> tuple[pd.Index, Frames]:
        focus = self.pick(selection)
        relations = self._relations(focus)
        members = focus.union(_ends(relations))
        refs = self._refs(members)
        frames = {"relations": relations}
        for table in {"entities", *tables} - {"relations"}:
            past = self._past[table]
            owner = past.get(
                "entity" if table == "transactions" else "id", pd.Series(index=past.index)
            )
            current = self._reader.table(table, refs, whole=False)
            frames[table] = _joined(current, past[owner.isin(members)])
        return focus, frames

    def pick(self, selection: Selection) -> pd.Index:
        conditions = {"region": selection.regions, "industry": selection.industries}
        conditions = {column: values for column, values in conditions.items() if values}
        if selection.centres:
            conditions["id"] = tuple(self._around(selection.centres, selection.hops))
        picked = self._entities(conditions)
        if picked.empty:
            raise NotFound(f"No entity is {selection}.")
        return picked

    def _entities(self, conditions: dict[str, tuple[str, ...]]) -> pd.Index:
        """The ids of the entities that have one of the given values in each of the columns."""
        where = " AND ".join(f"n.{column} IN ${column}" for column in conditions)
        current = self._reader.table("entities", self._reader.entity_refs(where, **conditions))
        past = self._past["entities"].reindex(columns=list({"id", *conditions}))
        past = past[past[list(conditions)].isin(conditions).all(axis="columns")]
        return pd.Index(current["id"]).union(pd.Index(past["id"]))

    def _around(self, centres: tuple[str, ...], hops: int) -> pd.Index:
        reached = frontier = self._entities({"id": centres})
        if unknown := set(centres).difference(reached):
            raise NotFound(f"There is no entity {min(unknown)!r}.")
        for _ in range(hops):
            frontier = _ends(self._relations(frontier)).difference(reached)
            reached = reached.union(frontier)
        return reached

    def _relations(self, ids: pd.Index) -> pd.DataFrame:
        """The relations with at least one end among `ids`."""
        refs = self._refs(ids)
        incoming = self._reader.relations(refs, incoming=True)
        current = pd.concat(
            [self._reader.relations(refs), incoming[~incoming["source"].isin(refs)]]
        )
        past = self._past["relations"]
        return _joined(
            with_ids(self._reader, current, self._reader.ids(refs)),
            past[past["source"].isin(ids) | past["target"].isin(ids)],
        )

    def _refs(self, ids: pd.Index) -> Refs:
        return self._reader.entity_refs("n.id IN $ids", ids=ids.tolist())


def _ends(relations: pd.DataFrame) -> pd.Index:
    return pd.Index(pd.concat([relations["source"], relations["target"]]).unique())
