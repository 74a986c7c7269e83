"""A snapshot, indexed once, so that the panel of a few firms costs only their neighbourhood."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from knockon.portfolio.snapshot import Snapshot
from knockon.tabular.features import keys
from knockon.tabular.features.events import endings
from knockon.tabular.features.filings import Filings
from knockon.tabular.features.keys import Ints
from knockon.tabular.features.links import Channel, Links, RelationTypes
from knockon.tabular.features.states import StateRows

CHUNK_STATES = 50_000
LINKS_LIKE_A_STATE = 40
FRESH_DAYS = 365
_OWNED = ("statements", "events")


@dataclass(frozen=True, eq=False)
class FactIndex:
    snapshot: Snapshot
    filings: Filings
    links: Links
    publications: Ints
    endings: Ints
    statements: (
        Ints  # [2, rows] the entities of the table's rows, sorted, and the rows in that order
    )
    events: Ints

    @classmethod
    def of(cls, snapshot: Snapshot, relations: RelationTypes, by_months: bool) -> Self:
        filings = Filings(snapshot, by_months)
        owners = keys.owner_of(filings.publications), snapshot.positions(snapshot.events["id"])
        return cls(
            snapshot,
            filings,
            Links.of(snapshot, relations),
            keys.distinct(filings.publications),
            endings(snapshot),
            *(np.stack([np.sort(each), np.argsort(each, kind="stable")]) for each in owners),
        )

    def arrays(self) -> dict[str, np.ndarray]:
        """All that was worked out from the snapshot, for `of_arrays` in another process."""
        parts = {"index": self, "filings": self.filings, "links": self.links}
        return {
            f"{part}.{name}": array
            for part, holder in (parts | dict(enumerate(self.links.channels))).items()
            for name, array in vars(holder).items()
            if isinstance(array, np.ndarray)
        }

    @classmethod
    def of_arrays(
        cls,
        arrays: Mapping[str, Any],
        snapshot: Snapshot,
        relations: RelationTypes,
        by_months: bool,
    ) -> Self:
        parts: defaultdict[str, dict[str, Any]] = defaultdict(dict)
        for path, array in arrays.items():
            part, _, name = path.partition(".")
            parts[part][name] = array
        filings = object.__new__(Filings)
        vars(filings).update(parts["filings"], by_months=by_months)
        channels = [Channel(**parts[str(index)]) for index in range(len(relations.channels))]
        return cls(
            snapshot, filings, Links(relations, channels, **parts["links"]), **parts["index"]
        )

    def anchors(self, states: Ints, grid: Ints) -> Ints:
        """The state from which each entity is heard on each day: see `unroll`."""
        published, ended = (
            keys.take(facts, keys.latest(facts, states), -1)
            for facts in (self.publications, self.endings)
        )
        fresh = (published >= 0) & (states - published < FRESH_DAYS)
        return np.maximum(np.where(fresh, published, keys.pack(keys.owner_of(states), grid)), ended)

    def chunks(self, states: Ints) -> Iterator[Ints]:
        """Runs of the states, each of which takes about the same bounded memory to encode."""
        load = 1 + self.links.count(keys.owner_of(states)) / LINKS_LIKE_A_STATE
        starts = np.flatnonzero(keys.run_starts(np.cumsum(load) // CHUNK_STATES))
        return iter(np.split(states, starts[1:]))

    def own(self, states: Ints, literal: bool) -> StateRows:
        """These sorted states, in a snapshot of nothing but their entities' own facts."""
        entities, entity = np.unique(keys.owner_of(states), return_inverse=True)
        whole, frames = self.snapshot, {}
        for table in _OWNED:
            owners, order = getattr(self, table)
            rows = keys.spread(owners.searchsorted(entities), owners.searchsorted(entities + 1))[1]
            frames[table] = _taken(getattr(whole, table), order[rows])
        part = replace(whole, entities=_taken(whole.entities, entities), **frames)
        filings = Filings(part, self.filings.by_months)
        return StateRows(part, filings, keys.pack(entity, keys.day_of(states)), literal)


def _taken(frame: pd.DataFrame, rows: Ints) -> pd.DataFrame:
    return frame.take(rows).reset_index(drop=True)
