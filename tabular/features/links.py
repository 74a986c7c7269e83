"""The relations in force around a state, and its place among them: degrees, amounts, QIR, TIR."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, pairwise
from typing import NamedTuple, Self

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


class Coded(NamedTuple):
    """Relations as numbers."""

    kind: Ints  # among the known types
    source: NDArray[np.int32]
    target: NDArray[np.int32]
    amount: NDArray[np.float32]
    start: NDArray[np.int32]
    end: NDArray[np.int32]

    @classmethod
    def of(cls, relations: pd.DataFrame, source: Ints, target: Ints, known: RelationTypes) -> Self:
        kind = pd.Index([kind.name for kind in known.types]).get_indexer(relations["type"])
        kind[kind < 0] = len(known.types) - 1
        amount = np.full(len(kind), np.nan, np.float32)
        for index, each in enumerate(known.types):
            weights = relations[each.measure].to_numpy()[kind == index]
            amount[kind == index] = (weights / (each.typical or np.nan)).clip(0, 1e12)
        start = keys.days(relations["start"], keys.ALWAYS).astype(np.int32)
        end = keys.days(relations["end"], keys.NEVER).astype(np.int32)
        return cls(kind, source.astype(np.int32), target.astype(np.int32), amount, start, end)

    def take(self, rows: np.ndarray) -> "Coded":
        return Coded._make(column[rows] for column in self)


@dataclass(frozen=True, eq=False)
class Channel:
    """The relations of one type, as the party at one of their ends sees them."""

    _neighbour: NDArray[np.int32]
    _amount: NDArray[np.float32]
    _start: NDArray[np.int32]
    _end: NDArray[np.int32]
    _offsets: NDArray[np.int32]

    @classmethod
    def of(cls, relations: Coded, own: np.ndarray, other: np.ndarray, entities: int) -> Self:
        order = np.argsort(own.astype(np.int64) * entities + other, kind="stable")
        offsets = np.concatenate([[0], np.cumsum(np.bincount(own, minlength=entities))])
        columns: tuple[np.ndarray, ...] = (other, relations.amount, relations.start, relations.end)
        neighbour, amount, start, end = (column[order] for column in columns)
        return cls(neighbour, amount, start, end, offsets.astype(np.int32))

    def around(self, states: Ints) -> Iterator[StateLinks]:
        """The links in force for these states, in batches that never divide a state."""
        entity, day = keys.owner_of(states), keys.day_of(states)
        starts, stops = self._range(entity)
        if (starts == stops).all():
            return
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

    def between(self, entities: Ints, others: Ints) -> tuple[Ints, Ints, Ints]:
        """The relations of all times from some entities to some sorted `others`: each one's own
        party, and the keys of the other at its start and at its end.
        """
        place, row = keys.spread(*self._range(entities))
        met = keys.take(others, others.searchsorted(self._neighbour[row], "right") - 1, -1)
        place, row = (each[met == self._neighbour[row]] for each in (place, row))
        start, end = (keys.pack(self._neighbour[row], day[row]) for day in (self._start, self._end))
        return entities[place], start, np.maximum(start, end)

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


DEGREE, AMOUNT, UNMEASURED = (slice(first, -4, 3) for first in range(3))
COUNTERPARTIES, PERSONS, THEIR_RELATIONS, RELATIONS = range(-4, 0)
"""The rows of a `Links.tally`: three for each channel, and four for all of them."""


@dataclass(frozen=True, eq=False)
class Links:
    """Relations as a `Channel` for each of `known.channels`."""

    known: RelationTypes
    channels: Sequence[Channel]
    spans: Ints  # [2, relations at each end] sorted
    is_person: NDArray[np.bool_]
    is_scored: NDArray[np.bool_]

    @classmethod
    def of(cls, snapshot: Snapshot, known: RelationTypes) -> Self:
        relations = snapshot.relations if known.types else snapshot.relations[:0]
        source, target = (snapshot.positions(relations[end]) for end in ("source", "target"))
        entities = snapshot.entities
        marks = (has_type(entities, name).to_numpy() for name in known.scored)
        return cls.of_coded(
            Coded.of(relations, source, target, known),
            known,
            has_type(entities, "person").to_numpy(),
            np.any([np.zeros(len(entities), bool), *marks], axis=0),
        )

    @classmethod
    def of_coded(
        cls, relations: Coded, known: RelationTypes, is_person: np.ndarray, is_scored: np.ndarray
    ) -> Self:
        channels: list[Channel] = []
        for index in range(len(known.types)):
            rows = np.flatnonzero(relations.kind == index)
            # Sorted by amount, so that sums are rounded alike whatever the order of the input.
            chosen = relations.take(rows[np.argsort(relations.amount[rows])])
            for own, other in ((chosen.target, chosen.source), (chosen.source, chosen.target)):
                channels.append(Channel.of(chosen, own, other, len(is_person)))
        spans = np.hstack([np.empty((2, 0), np.int64), *(each.spans() for each in channels)])
        return cls(known, channels, np.sort(spans), is_person, is_scored)

    def count(self, entities: Ints) -> Ints:
        return sum((channel.count(entities) for channel in self.channels), np.zeros_like(entities))

    def met_since(self, states: Ints) -> Ints:
        return np.concatenate([states[:0], *(each.met_since(states) for each in self.channels)])

    def heard(self, states: Ints) -> Iterator[tuple[int, StateLinks]]:
        """The links along which these states hear their neighbours, with each one's channel."""
        most, keeps = self.known.most_heard, self.is_scored[keys.owner_of(states)]
        for index, channel in enumerate(self.channels):
            for links in channel.around(states):
                yield index, links if most is None else links.largest(most, keeps)

    def tally(self, states: Ints) -> NDArray[np.float64]:
        """[sums, states] All that `network_columns` are made from. Each is a sum over links."""
        size, found = len(states), []
        sums = np.zeros((3 * len(self.channels) + 4, size))
        for index, channel in enumerate(self.channels):
            for links in channel.around(states):
                sums[DEGREE][index] += np.bincount(links.state, minlength=size)
                sums[AMOUNT][index] += np.bincount(links.state, np.nan_to_num(links.amount), size)
                sums[UNMEASURED][index] += np.bincount(links.state, np.isnan(links.amount), size)
                found.append(links)
        state, neighbour = _pairs(found, size)
        theirs = self.in_force(keys.pack(neighbour, keys.day_of(states)[state]))
        sums[COUNTERPARTIES] = np.bincount(state, minlength=size)
        sums[PERSONS] = np.bincount(state, self.is_person[neighbour], size)
        sums[THEIR_RELATIONS] = np.bincount(state, theirs, size)
        sums[RELATIONS] = self.in_force(states)
        return sums

    def pairs(self, states: Ints) -> tuple[Ints, Ints]:
        """The place of each state, once with each of its neighbours on any channel."""
        return _pairs([*chain(*(each.around(states) for each in self.channels))], len(states))

    def in_force(self, states: Ints) -> Ints:
        """How many relations each state has."""
        starts, ends = self.spans
        return np.searchsorted(starts, states, "right") - np.searchsorted(ends, states, "right")


def _pairs(found: Sequence[StateLinks], states: int) -> tuple[Ints, Ints]:
    pairs = (links.neighbour.astype(np.int64) * states + links.state for links in found)
    distinct = keys.distinct(np.concatenate([np.empty(0, np.int64), *pairs]))
    neighbour, state = np.divmod(distinct, max(states, 1))
    return state, neighbour


def network_columns(known: RelationTypes, tally: NDArray[np.float64]) -> Columns:
    """Counterparties and amounts for each relation type and direction, and over all of them.

    QIR(v) = sum over types r of degree_r(v) / |R|. TIR(v) = sum of v's weights / typical weight,
    where each type has its own typical weight and a relation without one counts as typical.
    """
    if not known.types:
        return
    degrees, weights = np.zeros((2, tally.shape[1]))
    for index, name in enumerate(known.channels):
        degree, amount = tally[DEGREE][index], tally[AMOUNT][index]
        yield f"degree.{name}", degree
        if typical := known.types[index // 2].typical:
            yield f"amount.{name}", amount * typical
        degrees += degree
        weights += amount + tally[UNMEASURED][index]
    yield "network.qir", degrees / (len(known.types) - 1)
    yield "network.tir", weights
    # These are counts, which the means that models take over neighbours cannot recover.
    counterparties, persons = tally[COUNTERPARTIES], tally[PERSONS]
    yield "network.counterparties", counterparties
    yield "network.persons", persons
    yield "network.firms", counterparties - persons
    yield "network.roles", degrees / counterparties.clip(1)
    yield "network.second_degree", tally[THEIR_RELATIONS] - tally[RELATIONS]
