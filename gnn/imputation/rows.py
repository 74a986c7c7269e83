"""The rows of a table in time order, and which other rows each of them may look at."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from knockon.portfolio.snapshot import Snapshot
from knockon.portfolio.timeline.asof import usable_from
from knockon.portfolio.timeline.days import relations_day

Indices = NDArray[np.int64]

NO_ROW = -1
EARLIEST_DAY, LATEST_DAY = -(2**22), 2**22
"""Days count from 1970. These two lie beyond any date."""
MOST_CHANNELS = 16


def days(dates: pd.Series, missing: int) -> Indices:
    return np.where(dates.isna(), missing, dates.to_numpy("datetime64[D]").astype(np.int64))


@dataclass(frozen=True, eq=False)
class Rows:
    """Rows sorted by entity, date and the day on which they became known."""

    frame: pd.DataFrame  # the table
    order: Indices  # [rows] each row's position in `frame`
    entity: Indices  # [rows] its row of `Snapshot.entities`
    date: Indices  # [rows] days
    known: Indices  # [rows] days
    dated: bool

    @classmethod
    def of_entities(cls, snapshot: Snapshot) -> "Rows":
        """Entities are undated, so they stand on the day that the snapshot speaks of."""
        every = np.arange(len(snapshot.entities))
        today = days(pd.Series([relations_day(snapshot)], dtype="datetime64[s]"), LATEST_DAY - 1)
        day = today.repeat(len(every))
        return cls(snapshot.entities, every, every, day, day, dated=False)

    @classmethod
    def of_statements(cls, snapshot: Snapshot) -> "Rows":
        frame = snapshot.statements
        entity = snapshot.positions(frame["id"])
        date, known = days(frame["date"], EARLIEST_DAY), days(usable_from(frame), EARLIEST_DAY)
        order = np.lexsort((known, date, entity))
        return cls(frame, order, entity[order], date[order], known[order], dated=True)

    def __len__(self) -> int:
        return len(self.order)

    def previous(self) -> Indices:
        """Each row's nearest forerunner that is neither dated nor published after it, or NO_ROW."""
        previous = np.arange(len(self)) - 1
        pending = np.arange(len(self))
        while len(pending):
            before = previous[pending]
            own = (before >= 0) & (self.entity[before] == self.entity[pending])
            previous[pending[~own]] = NO_ROW
            pending = pending[own & (self.known[before] > self.known[pending])]
            previous[pending] -= 1
        return previous

    def newest_versions(self) -> NDArray[np.bool_]:
        """The rows that no restatement replaces."""
        return (np.diff(self.entity, append=NO_ROW) != 0) | (np.diff(self.date, append=0) != 0)


class Latest:
    """Finds an entity's newest row among those known on a given day."""

    def __init__(self, rows: Rows) -> None:
        keys = self._key(rows.entity, rows.known)
        order = np.argsort(keys, kind="stable")
        self._keys, self._entity = keys[order], np.append(rows.entity, NO_ROW)
        self._newest = np.append(NO_ROW, np.maximum.accumulate(order))

    def __call__(self, entity: Indices, day: Indices) -> Indices:
        row = self._newest[np.searchsorted(self._keys, self._key(entity, day), side="right")]
        return np.where(self._entity[row] == entity, row, NO_ROW)

    @staticmethod
    def _key(entity: Indices, day: Indices) -> Indices:
        return entity * (2 * LATEST_DAY + 1) + day


class Adjacency:
    """Each entity's relations, seen from both ends. A *channel* is a type and a direction.

    The rarest types share the last two channels. A link weighs the square root of its amount
    against the median of its type, or 1 without an amount.
    """

    def __init__(self, snapshot: Snapshot, relations: pd.DataFrame) -> None:
        source, target = (snapshot.positions(relations[end]) for end in ("source", "target"))
        kind, types = pd.factorize(relations["type"], sort=True)
        by_frequency = np.argsort(np.argsort(-np.bincount(kind), kind="stable"))
        amount = relations["amount"].where(relations["amount"] > 0)
        weight = np.sqrt(amount / amount.groupby(kind).transform("median")).fillna(1)
        outward = 2 * np.minimum(by_frequency[kind], MOST_CHANNELS // 2 - 1)

        owner, other = np.append(source, target), np.append(target, source)
        channel, weights = np.append(outward, outward + 1), np.tile(weight, 2)
        order = np.lexsort((weights, other * MOST_CHANNELS + channel, owner))
        order = order[(owner != other)[order]]
        self.channels = min(2 * len(types), MOST_CHANNELS)
        self.other, self.channel = other[order], channel[order].astype(np.int8)
        self.weight = weights[order].astype(np.float32)
        self._start = np.tile(days(relations["start"], EARLIEST_DAY).astype(np.int32), 2)[order]
        self._end = np.tile(days(relations["end"], LATEST_DAY).astype(np.int32), 2)[order]
        self._first = np.searchsorted(owner[order], np.arange(len(snapshot.entities) + 1))

    def in_force(self, entity: Indices, day: Indices) -> tuple[Indices, Indices]:
        """The links of each entity on its day: positions in `entity`, and the links' numbers."""
        first, count = self._first[entity], self._first[entity + 1] - self._first[entity]
        position = np.repeat(np.arange(len(entity)), count)
        link = np.arange(len(position)) + (first - (count.cumsum() - count))[position]
        kept = (self._start[link] <= day[position]) & (day[position] < self._end[link])
        return position[kept], link[kept]
