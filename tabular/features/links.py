"""The relations in force around a state, and its place among them: degrees, amounts, QIR, TIR."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pydantic import BaseModel

from knockon.portfolio.snapshot import Snapshot
from knockon.portfolio.tables import ENTITY_TYPES, has_type
from knockon.tabular.features import keys
from knockon.tabular.features.categories import first_types
from knockon.tabular.features.keys import Ints
from knockon.tabular.features.states import Columns, StateRows

MOST_TYPES = 12
OTHER = "(other)"
"""Stands for the relation types that were rare or absent in training."""
MEASURES = ("amount", "share", "receivable")
"""A type's weight is the first of these columns that it has values in."""
MOST_HEARD = 200
BATCH_LINKS = 1_000_000


class RelationType(BaseModel):
    name: str
    measure: str = "amount"
    typical: float | None = None  # the median positive weight in training


class RelationTypes(BaseModel):
    """The relation types that training saw, then `OTHER`. Empty if it saw none."""

    types: list[RelationType]
    most_heard: int | None = None
    """A state with more neighbours on a channel is a *hub* there. None if 0.1.0 saved the model."""
    scored: list[str] = []
    """The entity types of the training rows. A hub of these hears its `most_heard` largest
    neighbours, and any other hub, such as a lender, none. Its own features count them all."""

    @classmethod
    def fit(cls, train: StateRows) -> Self:
        relations = train.snapshot.relations
        start = keys.days(relations["start"], keys.ALWAYS)
        end = keys.days(relations["end"], keys.NEVER)
        seen = np.zeros(len(relations), dtype=bool)
        for side in ("source", "target"):
            party = train.snapshot.positions(relations[side])
            last = keys.latest(train.keys, keys.pack(party, end - 1))
            seen |= keys.take(train.day, last, -1) >= start
        by_type = relations.loc[seen, ["type", *MEASURES]].groupby("type")
        commonest = by_type.size().sort_values(ascending=False, kind="stable").index[:MOST_TYPES]
        types = [_measured(name, by_type.get_group(name)) for name in sorted(commonest)]
        return cls(
            types=[*types, RelationType(name=OTHER)] if types else [],
            most_heard=MOST_HEARD,
            scored=[ENTITY_TYPES[kind] for kind in np.unique(first_types(train))],
        )

    @property
    def channels(self) -> tuple[str, ...]:
        """A firm hears from its suppliers on "supplies.in", and its customers on "supplies.out"."""
        return tuple(f"{kind.name}.{way}" for kind in self.types for way in ("in", "out"))


def _measured(name: str, relations: pd.DataFrame) -> RelationType:
    for measure in MEASURES:
        if len(positive := relations.loc[relations[measure] > 0, measure]):
            return RelationType(name=name, measure=measure, typical=positive.median())
    return RelationType(name=name)


@dataclass(frozen=True, eq=False)
class StateLinks:
    """One row for each state and neighbour, sorted by both. Parallel relations are added up."""

    state: Ints  # position among the states that were asked for
    neighbour: NDArray[np.int32]  # entity
    amount: NDArray[np.float32]  # in multiples of the typical weight; NaN if unknown
    start: NDArray[np.int32]  # the day that the oldest of them started

    def largest(self, most: int, keeps: NDArray[np.bool_]) -> Self:
        """Of a state with more than `most` links, those of the largest amounts if it `keeps` any.

        Among equals the oldest come first, and then the first by id.
        """
        crowded = np.bincount(self.state)[self.state] > most
        if not crowded.any():
            return self
        rows = np.flatnonzero(crowded & keeps[self.state])
        size = np.nan_to_num(self.amount[rows], nan=1)
        rows = rows[np.lexsort((self.start[rows], -size, self.state[rows]))]
        rank = np.arange(len(rows)) - np.searchsorted(self.state[rows], self.state[rows])
        crowded[rows[rank < most]] = False
        return type(self)(*(column[~crowded] for column in vars(self).values()))


class Channel:
    """The relations of one type, as the party at one of their ends sees them."""

    def __init__(self, relations: pd.DataFrame, own: str, other: str, entities: int) -> None:
        pair = relations[own].to_numpy(np.int64) * entities + relations[other].to_numpy()
        order = np.argsort(pair, kind="stable")
        self._neighbour, self._amount, self._start, self._end = (
            relations[column].to_numpy()[order] for column in (other, "amount", "start", "end")
        )
        counts = np.bincount(relations[own], minlength=entities)
        self._offsets = np.concatenate([[0], np.cumsum(counts)]).astype(np.int32)

    def around(self, states: Ints) -> Iterator[StateLinks]:
        """The links in force for these states, in batches that never divide a state."""
        entity, day = keys.owner_of(states), keys.day_of(states)
        starts, stops = self._range(entity)
        batch = np.cumsum(stops - starts) // BATCH_LINKS
        for low, high in pairwise([*np.flatnonzero(keys.run_starts(batch)), len(states)]):
            state, row = keys.spread(starts[low:high], stops[low:high])
            state += low
            in_force = (self._start[row] <= day[state]) & (day[state] < self._end[row])
            if in_force.any():
                yield self._merged(state[in_force], row[in_force])

    def count(self, entities: Ints) -> Ints:
        """Their relations of all times."""
        return self._offsets[entities + 1] - self._offsets[entities]

    def met_since(self, states: Ints) -> Ints:
        """The other party of each relation that is in force on a state's day or later, with the
        first such day.
        """
        state, row = keys.spread(*self._range(keys.owner_of(states)))
        day = np.maximum(keys.day_of(states)[state], self._start[row])
        return keys.pack(self._neighbour[row], day)[day < self._end[row]]

    def spans(self) -> Ints:
        """[2, relations] The keys of each relation's own party at its start, and at its end."""
        own = np.repeat(np.arange(len(self._offsets) - 1), np.diff(self._offsets))
        return keys.pack(own, np.stack([self._start, np.maximum(self._start, self._end)]))

    def _range(self, entities: Ints) -> tuple[Ints, Ints]:
        starts, stops = self._offsets[entities], self._offsets[entities + 1]
        return starts.astype(np.int64), stops.astype(np.int64)

    def _merged(self, state: Ints, row: Ints) -> StateLinks:
        neighbour, amount = self._neighbour[row], self._amount[row]
        first = np.flatnonzero(keys.run_starts(state, neighbour))
        total = np.add.reduceat(np.nan_to_num(amount), first)
        total[np.logical_and.reduceat(np.isnan(amount), first)] = np.nan
        start = np.minimum.reduceat(self._start[row], first)
        return StateLinks(state[first], neighbour[first], total, start)


def _channels_of(snapshot: Snapshot, known: RelationTypes) -> list[Channel]:
    """An index of the snapshot's relations for each of `known.channels`."""
    relations, entities = snapshot.relations, len(snapshot.entities)
    kind = pd.Index([kind.name for kind in known.types]).get_indexer(relations["type"])
    kind[kind < 0] = len(known.types) - 1
    coded = pd.DataFrame(
        {
            "source": snapshot.positions(relations["source"]),
            "target": snapshot.positions(relations["target"]),
            "start": keys.days(relations["start"], keys.ALWAYS),
            "end": keys.days(relations["end"], keys.NEVER),
        },
        dtype=np.int32,
    )
    channels = []
    for index, relation_type in enumerate(known.types):
        rows = kind == index
        amount = relations[relation_type.measure].to_numpy()[rows] / (
            relation_type.typical or np.nan
        )
        # Sorted by amount, so that sums are rounded alike whatever the order of the input.
        chosen = coded[rows].assign(amount=amount.clip(0, 1e12).astype(np.float32))
        chosen = chosen.sort_values("amount")
        channels.append(Channel(chosen, "target", "source", entities))
        channels.append(Channel(chosen, "source", "target", entities))
    return channels


class Links:
    """All of a snapshot's relations, as a `Channel` for each of `known.channels`."""

    def __init__(self, snapshot: Snapshot, known: RelationTypes) -> None:
        self._known, self._entities = known, snapshot.entities
        self.channels = _channels_of(snapshot, known) if known.types else []

    def count(self, entities: Ints) -> Ints:
        return sum((channel.count(entities) for channel in self.channels), np.zeros_like(entities))

    def met_since(self, states: Ints) -> Ints:
        return np.concatenate([states[:0], *(each.met_since(states) for each in self.channels)])

    def heard(self, states: Ints) -> Iterator[tuple[int, StateLinks]]:
        """The links along which these states hear their neighbours, with each one's channel."""
        most, keeps = self._known.most_heard, self._is_scored[keys.owner_of(states)]
        for index, channel in enumerate(self.channels):
            for links in channel.around(states):
                yield index, links if most is None else links.largest(most, keeps)

    def columns(self, states: Ints) -> Columns:
        """Counterparties and amounts for each relation type and direction, and over all of them.

        QIR(v) = sum over types r of degree_r(v) / |R|. TIR(v) = sum of v's weights / typical
        weight, where each type has its own typical weight and a relation without one is typical.
        """
        known, size, pairs = self._known, len(states), [states[:0]]
        degrees, weights = np.zeros(size), np.zeros(size)
        for index, (name, channel) in enumerate(zip(known.channels, self.channels, strict=True)):
            degree, amount, unmeasured = np.zeros((3, size))
            for links in channel.around(states):
                degree += np.bincount(links.state, minlength=size)
                amount += np.bincount(links.state, np.nan_to_num(links.amount), size)
                unmeasured += np.bincount(links.state, np.isnan(links.amount), size)
                pairs.append(links.neighbour.astype(np.int64) * size + links.state)
            yield f"degree.{name}", degree
            if typical := known.types[index // 2].typical:
                yield f"amount.{name}", amount * typical
            degrees += degree
            weights += amount + unmeasured
        yield "network.qir", degrees / (len(known.types) - 1)
        yield "network.tir", weights

        # These are counts, which the means that models take over neighbours cannot recover.
        neighbour, state = np.divmod(keys.distinct(np.concatenate(pairs)), size)
        theirs = self._in_force(keys.pack(neighbour, keys.day_of(states)[state]))
        counterparties, persons, beyond = (
            np.bincount(state, each, size) for each in (None, self._is_person[neighbour], theirs)
        )
        yield "network.counterparties", counterparties
        yield "network.persons", persons
        yield "network.firms", counterparties - persons
        yield "network.roles", degrees / counterparties.clip(1)
        yield "network.second_degree", beyond - self._in_force(states)

    def _in_force(self, states: Ints) -> Ints:
        starts, ends = self._spans
        return np.searchsorted(starts, states, "right") - np.searchsorted(ends, states, "right")

    @cached_property
    def _spans(self) -> Ints:
        return np.sort(np.hstack([channel.spans() for channel in self.channels]))

    @cached_property
    def _is_person(self) -> NDArray[np.bool_]:
        return has_type(self._entities, "person").to_numpy()

    @cached_property
    def _is_scored(self) -> NDArray[np.bool_]:
        marks = (has_type(self._entities, name).to_numpy() for name in self._known.scored)
        return np.any([np.zeros(len(self._entities), bool), *marks], axis=0)
