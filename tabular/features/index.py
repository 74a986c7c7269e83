"""A snapshot, indexed once, so that the panel of a few firms costs only their neighbourhood."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd

from knockon.portfolio.snapshot import Snapshot
from knockon.tabular.features import keys
from knockon.tabular.features.events import endings
from knockon.tabular.features.filings import Filings
from knockon.tabular.features.keys import Ints
from knockon.tabular.features.links import Links, RelationTypes
from knockon.tabular.features.states import StateRows

CHUNK_STATES = 50_000
LINKS_LIKE_A_STATE = 40
FRESH_DAYS = 365


class FactIndex:
    def __init__(self, snapshot: Snapshot, relations: RelationTypes, by_months: bool) -> None:
        self.snapshot = snapshot
        self.filings = Filings(snapshot, by_months)
        self.links = Links(snapshot, relations)
        self.publications = keys.distinct(self.filings.publications)
        self.endings = endings(snapshot)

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
        for table, (owners, order) in self._by_owner.items():
            rows = keys.spread(owners.searchsorted(entities), owners.searchsorted(entities + 1))[1]
            frames[table] = _taken(getattr(whole, table), order[rows])
        part = replace(whole, entities=_taken(whole.entities, entities), **frames)
        filings = Filings(part, self.filings.by_months)
        return StateRows(part, filings, keys.pack(entity, keys.day_of(states)), literal)

    @cached_property
    def _by_owner(self) -> dict[str, tuple[Ints, Ints]]:
        """For each table its rows' entities, sorted, and the rows in that order."""
        owners = {
            "statements": keys.owner_of(self.filings.publications),
            "events": self.snapshot.positions(self.snapshot.events["id"]),
        }
        return {t: (np.sort(each), np.argsort(each, kind="stable")) for t, each in owners.items()}


def _taken(frame: pd.DataFrame, rows: Ints) -> pd.DataFrame:
    return frame.take(rows).reset_index(drop=True)
