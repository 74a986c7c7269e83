"""The encoder: it learns its vocabulary from training rows, and turns any snapshot into a panel."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Self

import numpy as np
import pandas as pd
from pydantic import BaseModel, Field

from knockon.portfolio.errors import InputError
from knockon.portfolio.periods import MONTHS
from knockon.portfolio.snapshot import Snapshot
from knockon.portfolio.tables import Kind
from knockon.tabular.contract import Files
from knockon.tabular.features import keys
from knockon.tabular.features.categories import Categories, first_types, type_columns
from knockon.tabular.features.events import Events, ending_columns
from knockon.tabular.features.index import FactIndex
from knockon.tabular.features.links import Links, RelationTypes, network_columns
from knockon.tabular.features.numbers import LARGEST, Numbers, columns_of
from knockon.tabular.features.spelling import as_flags
from knockon.tabular.features.states import Columns, StateRows, keys_of
from knockon.tabular.features.text import Text
from knockon.tabular.features.unroll import Unrolled
from knockon.tabular.panel import FULL_REACH, Feature, Floats, Group, Panel, Reach
from knockon.tabular.spool import Spool

FILE = "encoder.json"


class Encoder(BaseModel):
    """Features are matched by name: one that a later snapshot lacks is missing, and a column,
    category or event type that training did not see is ignored.
    """

    numbers: Numbers
    categories: Categories
    events: Events
    text: Text
    relations: RelationTypes
    features: tuple[Feature, ...] = ()
    literal: bool = Field(False, exclude=True)

    @classmethod
    def fit(cls, snapshot: Snapshot, train_observations: pd.DataFrame) -> Self:
        """Learn from what these observations knew at their moments, and from nothing else."""
        observed, state = np.unique(keys_of(snapshot, train_observations), return_inverse=True)
        index = FactIndex.of(snapshot, RelationTypes(types=[]), by_months=True)
        train = StateRows(snapshot, index.filings, observed)
        failed = np.bincount(state, train_observations["label"] == 1) > 0
        encoder = cls(
            numbers=Numbers.fit(train),
            categories=Categories.fit(train),
            events=Events.fit(train),
            text=Text.fit(train, failed.astype(float)),
            relations=RelationTypes.fit(train),
        )
        own = encoder._varying(index.own(chunk, literal=False) for chunk in index.chunks(observed))
        # Kept even where they are constant in training, since they vary among neighbours.
        first = index.own(observed[:1], literal=False)
        links = Links.of(
            replace(first.snapshot, relations=snapshot.relations[:0]), encoder.relations
        )
        structural = [
            Feature(name, group)
            for group, columns in encoder._structural(first, links.tally(first.keys))
            for name, _ in columns
        ]
        if not own and not encoder.relations.types:
            raise InputError(
                "There is nothing to learn from: no column differs between the training firms,"
                " and they have no relations. Add statements, relations or entity columns."
            )
        encoder.features = (*own, *structural)
        return encoder

    def index(self, snapshot: Snapshot) -> FactIndex:
        return FactIndex.of(self.with_flags_as_numbers(snapshot), self.relations, self.by_months)

    def transform(
        self,
        snapshot: Snapshot,
        observations: pd.DataFrame,
        reach: Reach = FULL_REACH,
        index: FactIndex | None = None,
    ) -> Panel:
        """Given the snapshot's `index`, this costs only what the observations reach."""
        index, observed = index or self.index(snapshot), keys_of(snapshot, observations)
        graph = Unrolled(index, observed, reach)
        values, types = Spool(np.float32, len(self.features)), Spool(np.int8)
        for chunk in index.chunks(graph.keys):
            states = index.own(chunk, self.literal)
            values.add(self.values(states, index.links.tally(chunk)))
            types.add(first_types(states))
        return Panel(
            entity=keys.owner_of(graph.keys).astype(np.int32),
            entity_type=types.finished(),
            moment=keys.dates(keys.day_of(graph.keys)),
            previous=graph.previous(),
            edges=graph.edges(),
            values=values.finished(),
            features=self.features,
            relations=self.relations.channels,
            rows=np.searchsorted(graph.keys, observed),
        )

    @property
    def by_months(self) -> bool:
        """False for a model of 0.1.0 that learned `months` as a figure, and flows as reported."""
        figures = (f"statements.{MONTHS}", f"growth.{MONTHS}")
        return not any(feature.name in figures for feature in self.features)

    def taken_literally(self) -> Self:
        """The encoder for which a category's value counts only in its trained spelling."""
        return self.model_copy(update={"literal": True})

    def with_flags_as_numbers(self, snapshot: Snapshot, whole: Snapshot | None = None) -> Snapshot:
        """A flag that was 1 or 0 in training is that again, where it has become yes or no.

        In a part of a portfolio, that holds only for the columns for which it does in the `whole`.
        """
        names = {feature.name for feature in self.features}
        for table in ("entities", "statements", "events"):
            for name, column in columns_of(snapshot, table, Kind.CATEGORY).items():
                trained = not names.isdisjoint((f"{table}.{name}", f"{table}.{name}.mean"))
                if whole and whole.kinds[table][name] is not Kind.NUMBER:
                    continue
                if trained and (flags := as_flags(column)) is not None:
                    kinds = {**snapshot.kinds, table: {**snapshot.kinds[table], name: Kind.NUMBER}}
                    frame = getattr(snapshot, table).assign(**{name: flags})
                    snapshot = replace(snapshot, kinds=kinds, **{table: frame})
        return snapshot

    def values(self, states: StateRows, tally: np.ndarray | None = None) -> Floats:
        """[states, features] Without their `Links.tally`, the network's columns are missing."""
        values = np.full((len(self.features), len(states)), np.nan, dtype=np.float32).T
        for _, columns in (*self._own(states), *self._structural(states, tally)):
            self.fill(values, columns)
        return values

    def fill(self, values: Floats, columns: Columns) -> None:
        """Write those of the columns that are features."""
        position = {feature.name: index for index, feature in enumerate(self.features)}
        for name, column in columns:
            if name in position:
                values[:, position[name]] = np.clip(column, -LARGEST, LARGEST, dtype=float)

    def save(self) -> Files:
        return {FILE: self.model_dump_json(indent=1).encode()}

    @classmethod
    def load(cls, files: Files) -> Self:
        return cls.model_validate_json(files[FILE])

    def _own(self, states: StateRows) -> Iterator[tuple[Group, Columns]]:
        yield Group.INTERNAL, self.numbers.columns(states)
        yield Group.EXTERNAL, self.numbers.classes(states)
        yield Group.EXTERNAL, self.categories.columns(states)
        yield Group.EXTERNAL, self.events.columns(states)
        yield Group.EXTERNAL, self.text.columns(states)

    def _varying(self, chunks: Iterable[StateRows]) -> list[Feature]:
        """The own features that differ among these states, if only by being missing in some."""
        seen: dict[Feature, set[float]] = {}
        total, count = Counter[Feature](), 0
        for states in chunks:
            count += len(states)
            for group, columns in self._own(states):
                for name, values in columns:
                    known = values[~np.isnan(values)]
                    ends = (known.min(), known.max()) if len(known) else ()
                    seen.setdefault(Feature(name, group), set()).update(ends)
                    total[Feature(name, group)] += len(known)
        return [each for each, ends in seen.items() if len(ends) + (total[each] < count) > 1]

    def _structural(
        self, states: StateRows, tally: np.ndarray | None
    ) -> Iterator[tuple[Group, Columns]]:
        yield Group.EXTERNAL, type_columns(states)
        if self.relations.types:
            yield Group.EXTERNAL, ending_columns(states)
        if tally is not None:
            yield Group.NETWORK, network_columns(self.relations, tally)
