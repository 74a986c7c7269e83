"""Who is related to whom, as sorted arrays. A look-up costs what it finds, whatever the book."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from knockon.contagion.arrays import Mask, Positions, runs

Closed = Callable[[Positions], Mask]
"""Marks those of some entities, such as hubs, that are reached but not gone through."""


def starts_of(owners: Positions, size: int) -> Positions:
    """Once the rows are sorted by owner, those of `n` run from `starts[n]` to `starts[n + 1]`."""
    return np.concatenate([[0], np.bincount(owners[owners >= 0], minlength=size).cumsum()])


def owned_by(owners: Positions, starts: Positions) -> Positions:
    """All the rows of these owners."""
    return runs(starts[owners], starts[owners + 1])


@dataclass(frozen=True, eq=False)
class Adjacency:
    """Entities and relations are rows of their tables. All types and dates of relation count."""

    source: Positions
    target: Positions
    outgoing: Positions
    """Where each entity's relations start, since they are sorted by source."""
    by_target: Positions
    incoming: Positions
    """Where each entity's relations start in `by_target`."""

    @classmethod
    def of(cls, source: Positions, target: Positions, size: int) -> Self:
        by_target = np.argsort(target, kind="stable")
        return cls(source, target, starts_of(source, size), by_target, starts_of(target, size))

    def degrees(self, entities: Positions) -> Positions:
        """How many relations each has, at either end."""
        out, into = self.outgoing, self.incoming
        return out[entities + 1] - out[entities] + into[entities + 1] - into[entities]

    def touching(self, entities: Positions, closed: Closed | None = None) -> Positions:
        """The relations with an end among these entities, in order. A closed end does not count."""
        if closed:
            entities = entities[~closed(entities)]
        incoming = self.by_target[owned_by(entities, self.incoming)]
        return np.union1d(owned_by(entities, self.outgoing), incoming)

    def ends(self, relations: Positions) -> Positions:
        return np.union1d(self.source[relations], self.target[relations])

    def around(self, centres: Positions, hops: int, closed: Closed | None = None) -> Positions:
        """The entities within so many relations of the centres, in order."""
        reached = frontier = np.unique(centres)
        for _ in range(hops):
            frontier = np.setdiff1d(self.ends(self.touching(frontier, closed)), reached, True)
            reached = np.union1d(reached, frontier)
        return reached
