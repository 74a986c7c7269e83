"""A finished revision, or a subgraph of it, as a `Snapshot`."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from knockon.graphstore.connection import Store
from knockon.graphstore.facts.adjacency import Positions
from knockon.graphstore.facts.cached import Facts
from knockon.portfolio.errors import NotFound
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
    facts = Facts.of(store, name, revision)
    return facts.cut(picked(facts, selection), tables) if selection else facts.snapshot(tables)


def selected_ids(store: Store, name: str, revision: int, selection: Selection) -> pd.Index:
    """The ids of the entities that a selection picks."""
    facts = Facts.of(store, name, revision)
    return pd.Index(facts.table("entities")["id"].take(picked(facts, selection)))


def picked(facts: Facts, selection: Selection) -> Positions:
    """The positions of the entities that a selection picks."""
    entities = facts.table("entities")[["region", "industry"]]
    if selection.centres:
        centres = facts.positions(selection.centres)
        if unknown := [id for id, at in zip(selection.centres, centres, strict=True) if at < 0]:
            raise NotFound(f"There is no entity {min(unknown)!r}.")
        entities = entities.take(facts.adjacency.around(centres, selection.hops))
    for column, values in (("region", selection.regions), ("industry", selection.industries)):
        if values:
            entities = entities[entities[column].isin(values)]
    if entities.empty:
        raise NotFound(f"No entity is {selection}.")
    return entities.index.to_numpy(np.int64)
