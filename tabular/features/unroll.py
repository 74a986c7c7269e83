"""The graph unrolled over time: which states a score draws on, and the edges between them.

A state (i, t) hears each neighbour j from j's state at anchor(j, t): the latest day, not after t,
on which j published a statement, defaulted or exited, or, if j has published nothing for a year,
on which the yearly grid falls. The grid is 31 December plus the publication lag. Anchors depend on
the past alone, and there is about one a year, so the firms that hear a state share it.
"""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from knockon.portfolio.timeline.asof import PUBLICATION_LAG
from knockon.tabular.features import keys
from knockon.tabular.features.index import FactIndex
from knockon.tabular.features.keys import Ints
from knockon.tabular.features.links import StateLinks
from knockon.tabular.panel import Edges, Reach
from knockon.tabular.spool import Spool


def grid_day(day: Ints) -> Ints:
    """The latest day of the yearly grid that is not after `day`."""
    lag = np.timedelta64(PUBLICATION_LAG.days - 1, "D")
    new_year = (keys.dates(day) - lag).astype("datetime64[Y]")
    return keys.days(new_year + lag, keys.UNDATED)


class Unrolled:
    """The states that the observed ones draw on, sorted, in `keys`."""

    def __init__(self, index: FactIndex, observed: Ints, reach: Reach) -> None:
        self._index, self._history = index, reach.history
        reached = frontier = self._with_history(keys.distinct(observed))
        self._listening = reached[:0]
        for _ in range(reach.hops):
            self._listening = reached
            frontier = np.setdiff1d(self._heard_by(frontier), reached, assume_unique=True)
            reached = np.sort(np.concatenate([reached, frontier]))
        self.keys = self._with_history(reached)

    def previous(self) -> NDArray[np.int32]:
        if not self._history:
            return np.full(len(self.keys), -1, np.int32)
        before = self._index.filings.previous(self.keys)
        return np.where(before >= 0, np.searchsorted(self.keys, before), -1).astype(np.int32)

    def edges(self) -> Edges:
        """The edges into every state that is fewer hops from an observed one than the reach."""
        listening = self._listening
        day, position = keys.day_of(listening), np.searchsorted(self.keys, listening)
        spools = [Spool(kind) for kind in (np.int32, np.int32, np.int16, np.float32, np.float32)]
        for relation, links, sources, which in self._links_into(listening):
            columns: tuple[np.ndarray, ...] = (
                np.searchsorted(self.keys, sources)[which],
                position[links.state],
                np.full(len(which), relation),
                links.amount,
                keys.years_between(links.start, day[links.state]),
            )
            for spool, column in zip(spools, columns, strict=True):
                spool.add(column)
        return Edges(*(spool.finished() for spool in spools))

    def _with_history(self, states: Ints) -> Ints:
        chain = [states]
        while self._history and len(chain[-1]):
            before = self._index.filings.previous(chain[-1])
            chain.append(np.setdiff1d(keys.distinct(before[before >= 0]), states, True))
        return keys.distinct(np.concatenate(chain))

    def _heard_by(self, states: Ints) -> Ints:
        heard = states[:0]
        for _, _, sources, _ in self._links_into(states):
            heard = keys.distinct(np.concatenate([heard, sources]))
        return heard

    def _links_into(self, states: Ints) -> Iterator[tuple[int, StateLinks, Ints, Ints]]:
        """Each channel's links, their neighbours' states in order of entity, and each link's place
        in that order. Searching for sorted keys is several times faster than for scattered ones.
        """
        day = keys.day_of(states)
        grid = grid_day(day)
        for relation, links in self._index.links.heard(states):
            asked = keys.pack(links.neighbour, day[links.state])
            order = np.argsort(asked)
            place = np.empty_like(order)
            place[order] = np.arange(len(order))
            yield (
                relation,
                links,
                self._index.anchors(asked[order], grid[links.state[order]]),
                place,
            )
