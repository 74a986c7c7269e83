"""The graph unrolled over time: which states a score draws on, and the edges between them.

A state (i, t) hears each neighbour j from j's state at anchor(j, t): the latest day, not after t,
on which j published a statement, defaulted or exited, or, if j has published nothing for a year,
on which the yearly grid falls. The grid is 31 December plus the publication lag. Anchors depend on
the past alone, and there is about one a year, so the firms that hear a state share it.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from knockon.portfolio.snapshot import Snapshot
from knockon.portfolio.timeline.asof import PUBLICATION_LAG
from knockon.tabular.features import keys
from knockon.tabular.features.events import endings
from knockon.tabular.features.filings import Filings
from knockon.tabular.features.keys import Ints
from knockon.tabular.features.links import Channel
from knockon.tabular.panel import HOPS, Edges

FRESH_DAYS = 365


def grid_day(day: Ints) -> Ints:
    """The latest day of the yearly grid that is not after `day`."""
    lag = np.timedelta64(PUBLICATION_LAG.days - 1, "D")
    new_year = (keys.dates(day) - lag).astype("datetime64[Y]")
    return keys.days(new_year + lag, keys.UNDATED)


class Unrolled:
    """The states that the observed ones draw on, sorted, in `keys`."""

    def __init__(
        self, snapshot: Snapshot, filings: Filings, channels: Sequence[Channel], observed: Ints
    ) -> None:
        self._filings, self._channels = filings, channels
        self._publications, self._endings = keys.distinct(filings.publications), endings(snapshot)
        reached = frontier = self._with_history(keys.distinct(observed))
        for _ in range(HOPS):
            self._listening = reached
            frontier = np.setdiff1d(self._heard_by(frontier), reached, assume_unique=True)
            reached = np.sort(np.concatenate([reached, frontier]))
        self.keys = self._with_history(reached)

    def previous(self) -> NDArray[np.int32]:
        before = self._filings.previous(self.keys)
        return np.where(before >= 0, np.searchsorted(self.keys, before), -1).astype(np.int32)

    def edges(self) -> Edges:
        """The edges into every state that is fewer than `HOPS` hops from an observed one."""
        listening = self._listening
        day, position = keys.day_of(listening), np.searchsorted(self.keys, listening)
        grid = grid_day(day)
        # Counting first lets the largest arrays of the panel be filled in place.
        count = sum(len(links.state) for c in self._channels for links in c.around(listening))
        dtypes = (np.int32, np.int32, np.int16, np.float32, np.float32)
        edges, filled = Edges(*(np.empty(count, dtype) for dtype in dtypes)), 0  # type: ignore[arg-type]
        for relation, channel in enumerate(self._channels):
            for links in channel.around(listening):
                batch = slice(filled, filled := filled + len(links.state))
                sources, which = self._anchored(
                    links.neighbour, day[links.state], grid[links.state]
                )
                edges.source[batch] = np.searchsorted(self.keys, sources)[which]
                edges.target[batch] = position[links.state]
                edges.relation[batch] = relation
                edges.amount[batch] = links.amount
                edges.age[batch] = keys.years_between(links.start, day[links.state])
        return edges

    def _with_history(self, states: Ints) -> Ints:
        chain = [states]
        while len(chain[-1]):
            before = self._filings.previous(chain[-1])
            chain.append(np.setdiff1d(keys.distinct(before[before >= 0]), states, True))
        return keys.distinct(np.concatenate(chain))

    def _heard_by(self, states: Ints) -> Ints:
        day = keys.day_of(states)
        grid, sources = grid_day(day), states[:0]
        for channel in self._channels:
            found = [
                keys.distinct(
                    self._anchored(links.neighbour, day[links.state], grid[links.state])[0]
                )
                for links in channel.around(states)
            ]
            sources = keys.distinct(np.concatenate([sources, *found]))
        return sources

    def _anchored(self, neighbour: np.ndarray, day: Ints, grid: Ints) -> tuple[Ints, Ints]:
        """The neighbours' states in order of entity, and the place of each link in that order.

        Searching for sorted keys is several times faster than for scattered ones.
        """
        asked = keys.pack(neighbour, day)
        order = np.argsort(asked)
        asked = asked[order]
        published, ended = (
            keys.take(facts, keys.latest(facts, asked), -1)
            for facts in (self._publications, self._endings)
        )
        fresh = (published >= 0) & (asked - published < FRESH_DAYS)
        regular = np.where(fresh, published, keys.pack(neighbour[order], grid[order]))
        place = np.empty_like(order)
        place[order] = np.arange(len(order))
        return np.maximum(regular, ended), place
