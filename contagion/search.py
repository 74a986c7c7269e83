"""The k best simple paths from one node, by best-first search with a bounded frontier."""

import heapq
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count
from typing import NamedTuple

import numpy as np

from knockon.contagion.arrays import Numbers, Positions, spans

MOST_STEPS = 200_000
PER_HOP = 1 - 1e-12
"""Among paths that are equally strong but for rounding, this puts the shorter first."""


class Found(NamedTuple):
    """Paths as edge numbers, best first. If `cut`, they are the best, but fewer than asked for."""

    paths: list[tuple[int, ...]]
    cut: bool


def best_paths(
    tails: Positions,
    heads: Positions,
    weights: Numbers,
    *,
    start: int,
    prizes: Numbers,
    k: int,
    max_hops: int,
    most_steps: int = MOST_STEPS,
) -> Found:
    """A path scores the product of its weights, each at most one, and its last node's prize.

    Edges are sorted by tail. The search knows the best score that any walk can still reach from
    each node, so it takes paths in order of score. It looks at a hub's edges one at a time, best
    first, so a step adds at most three entries to the frontier, whatever the degree.
    """
    graph = _Graph.of(tails, heads, weights * PER_HOP, start, prizes, max_hops)
    frontier: list[tuple[float, bool, int, int, _Path, int]] = []
    tickets = count()

    def offer(score: float, path: _Path, rank: int) -> None:
        """A rank of -1 ends the path. Any other stands for going on by the edge of that rank."""
        heapq.heappush(frontier, (-score, rank >= 0, -len(path.edges), next(tickets), path, rank))

    def offer_onward(path: _Path, rank: int) -> None:
        edges, reach = graph.onward(path.nodes[-1], max_hops - len(path.edges))
        if rank < len(edges):
            offer(path.strength * reach[rank], path, rank)

    offer_onward(_Path((start,), (), 1.0), 0)
    found: list[tuple[int, ...]] = []
    for _ in range(most_steps):
        if not frontier or len(found) == k:
            break
        *_, path, rank = heapq.heappop(frontier)
        if rank < 0:
            found.append(path.edges)
            continue
        offer_onward(path, rank + 1)
        edge = graph.onward(path.nodes[-1], max_hops - len(path.edges))[0][rank]
        node = heads[edge]
        if node not in path.nodes:
            strength = path.strength * graph.weights[edge]
            longer = _Path((*path.nodes, node), (*path.edges, edge), strength)
            if prizes[node] > 0:
                offer(strength * prizes[node], longer, -1)
            if len(longer.edges) < max_hops and not (graph.one_prize and prizes[node] > 0):
                offer_onward(longer, 0)
    return Found(found, cut=bool(frontier) and len(found) < k)


class _Path(NamedTuple):
    nodes: tuple[int, ...]
    edges: tuple[int, ...]
    strength: float


@dataclass(frozen=True, eq=False)
class _Graph:
    """`within[h]` is the best score that each node can reach in at most h more hops."""

    heads: Positions
    weights: Numbers
    first: Positions
    last: Positions
    within: list[Numbers]
    one_prize: bool
    ranked: dict[tuple[int, int], tuple[Positions, Numbers]]

    @classmethod
    def of(
        cls,
        tails: Positions,
        heads: Positions,
        weights: Numbers,
        start: int,
        prizes: Numbers,
        max_hops: int,
    ) -> "_Graph":
        weights = np.where(heads == start, 0, weights)
        within = list(_reach(tails, heads, weights, prizes, max_hops))
        one_prize = np.count_nonzero(prizes) == 1
        return cls(heads, weights, *spans(tails, len(prizes)), within, one_prize, {})

    def onward(self, node: int, hops: int) -> tuple[Positions, Numbers]:
        """The node's edges that lead to a prize in so many hops, best first, and their scores."""
        if (node, hops) not in self.ranked:
            edges = np.arange(self.first[node], self.last[node])
            reach = self.weights[edges] * self.within[hops - 1][self.heads[edges]]
            order = np.argsort(-reach, kind="stable")[: np.count_nonzero(reach)]
            self.ranked[node, hops] = edges[order], reach[order]
        return self.ranked[node, hops]


def _reach(
    tails: Positions, heads: Positions, weights: Numbers, prizes: Numbers, max_hops: int
) -> Iterator[Numbers]:
    best = prizes
    for _ in range(max_hops):
        yield best
        previous, best = best, prizes.copy()
        np.maximum.at(best, tails, weights * previous[heads])
