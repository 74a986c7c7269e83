"""The relations in force around a state, and its place among them: degrees, amounts, QIR, TIR."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pydantic import BaseModel

from knockon.portfolio.snapshot import Snapshot
from knockon.portfolio.tables import has_type
from knockon.tabular.features import keys
from knockon.tabular.features.keys import Ints
from knockon.tabular.features.states import Columns, StateRows

MOST_TYPES = 12
OTHER = "(other)"
"""Stands for the relation types that were rare or absent in training."""
MEASURES = ("amount", "share", "receivable")
"""A type's weight is the first of these columns that it has values in."""
BATCH_LINKS = 1_000_000

BATCH_STATES = 100_000


class RelationType(BaseModel):
    name: str
    measure: str = "amount"
    typical: float | None = None  # the median positive weight in training


class RelationTypes(BaseModel):
    """The relation types that training saw, then `OTHER`. Empty if it saw none."""

    types: list[RelationType]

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
        return cls(types=[*types, RelationType(name=OTHER)] if types else [])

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
        starts, stops = self._offsets[entity].astype(np.int64), self._offsets[entity + 1]
        batch = np.cumsum(stops - starts) // BATCH_LINKS
        for low, high in pairwise([*np.flatnonzero(keys.run_starts(batch)), len(states)]):
            state, row = keys.spread(starts[low:high], stops[low:high].astype(np.int64))
            state += low
            in_force = (self._start[row] <= day[state]) & (day[state] < self._end[row])
            if in_force.any():
                yield self._merged(state[in_force], row[in_force])

    def spans(self) -> Ints:
        """[2, relations] The keys of each relation's own party at its start, and at its end."""
        own = np.repeat(np.arange(len(self._offsets) - 1), np.diff(self._offsets))
        return keys.pack(own, np.stack([self._start, np.maximum(self._start, self._end)]))

    def _merged(self, state: Ints, row: Ints) -> StateLinks:
        neighbour, amount = self._neighbour[row], self._amount[row]
        first = np.flatnonzero(keys.run_starts(state, neighbour))
        total = np.add.reduceat(np.nan_to_num(amount), first)
        total[np.logical_and.reduceat(np.isnan(amount), first)] = np.nan
        start = np.minimum.reduceat(self._start[row], first)
        return StateLinks(state[first], neighbour[first], total, start)


def channels_of(snapshot: Snapshot, known: RelationTypes) -> list[Channel]:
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


def network_columns(
    states: StateRows, known: RelationTypes, channels: Sequence[Channel]
) -> Columns:
    """Counterparties and amounts for each relation type and direction, and over all of them.

    QIR(v) = sum over types r of degree_r(v) / |R|. TIR(v) = sum of v's weights / typical weight,
    where each type has its own typical weight and a relation without one counts as typical.
    """
    degrees, weights = np.zeros(len(states)), np.zeros(len(states))
    for index, (name, channel) in enumerate(zip(known.channels, channels, strict=True)):
        degree, amount, unmeasured = np.zeros((3, len(states)))
        for links in channel.around(states.keys):
            low, high = links.state[0], links.state[-1] + 1
            degree[low:high] = np.bincount(links.state - low)
            amount[low:high] = np.bincount(links.state - low, np.nan_to_num(links.amount))
            unmeasured[low:high] = np.bincount(links.state - low, np.isnan(links.amount))
        yield f"degree.{name}", degree
        if typical := known.types[index // 2].typical:
            yield f"amount.{name}", amount * typical
        degrees += degree
        weights += amount + unmeasured
    yield "network.qir", degrees / (len(known.types) - 1)
    yield "network.tir", weights
    counterparties, persons, beyond = _circles(states, channels)
    yield "network.counterparties", counterparties
    yield "network.persons", persons
    yield "network.firms", counterparties - persons
    yield "network.roles", degrees / counterparties.clip(1)
    yield "network.second_degree", beyond


def _circles(states: StateRows, channels: Sequence[Channel]) -> np.ndarray:
    """Each state's distinct counterparties, the persons among them, and their other relations.

    These are counts, which the means that models take over neighbours cannot recover.
    """
    entities = states.snapshot.entities
    is_person = has_type(entities, "person").to_numpy()
    starts, ends = np.sort(np.hstack([channel.spans() for channel in channels]))

    def relations_of(asked: Ints) -> Ints:
        return np.searchsorted(starts, asked, "right") - np.searchsorted(ends, asked, "right")

    counts = np.zeros((3, len(states)))
    for low in range(0, len(states), BATCH_STATES):
        batch = states.keys[low : low + BATCH_STATES]
        pairs = [
            links.neighbour.astype(np.int64) * len(batch) + links.state
            for channel in channels
            for links in channel.around(batch)
        ]
        neighbour, state = np.divmod(keys.distinct(np.concatenate([batch[:0], *pairs])), len(batch))
        theirs = relations_of(keys.pack(neighbour, keys.day_of(batch)[state]))
        for count, each in zip(counts, (None, is_person[neighbour], theirs), strict=True):
            count[low : low + len(batch)] = np.bincount(state, each, len(batch))
    counts[2] -= relations_of(states.keys)
    return counts
