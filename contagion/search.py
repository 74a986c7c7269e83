"""The k best simple paths from one node, by best-first search with a bounded frontier."""

import heapq
from itertools import count
from typing import NamedTuple

import numpy as np

from knockon.contagion.arrays import Numbers, Positions, runs

MOST_STEPS = 200_000
STEPS_FOR_A_PATH = 200
"""A search that needs more is being misled by walks through its own start."""
HUB_EDGES = 256
"""From this many on, a node's edges are ranked once, and not in each search."""
PER_HOP = 1 - 1e-12
"""Among paths that are equally strong but for rounding, this puts the shorter first."""


class Edges(NamedTuple):
    """Sorted by tail. Each weight is at most one."""

    tails: Positions
    heads: Positions
    weights: Numbers

    def spans(self, nodes: Positions) -> tuple[Positions, Positions]:
        """Where the edges of each node start, and where they stop."""
        return self.tails.searchsorted(nodes), self.tails.searchsorted(nodes, "right")

    def only(self, edges: Positions) -> "Edges":
        return Edges(self.tails[edges], self.heads[edges], self.weights[edges])


class Found(NamedTuple):
    """Paths as edge numbers, best first. If `cut`, they are the best, but fewer than asked for."""

    paths: list[Positions]
    cut: bool


class _Path(NamedTuple):
    nodes: tuple[int, ...]
    edges: tuple[int, ...]
    strength: float


_Ranking = tuple[Positions, Numbers]


class Search:
    """A path scores the product of its weights and its last node's prize.

    The search knows the best score that any walk can still reach from each node, so it takes paths
    in order of score. That is worked out once, for any start. It looks at a hub's edges one at a
    time, best first, so a step adds at most three entries to the frontier, whatever the degree.
    """

    def __init__(self, edges: Edges, prizes: Numbers) -> None:
        self._edges, self._prizes = edges, prizes
        self._one_prize = np.count_nonzero(prizes) == 1
        self._within = {0: prizes}
        self._hubs: dict[tuple[int, int], _Ranking] = {}

    def best_paths(self, start: int, k: int, max_hops: int, most_steps: int = MOST_STEPS) -> Found:
        found = self._run(start, k, max_hops, min(most_steps, k * STEPS_FOR_A_PATH))
        if not found.cut:
            return found
        return self._among(np.arange(len(self._edges.tails)), start, k, max_hops, most_steps)

    def _among(self, edges: Positions, start: int, k: int, max_hops: int, most_steps: int) -> Found:
        """Search only these edges, and know that no path comes back to its start."""
        edges = edges[self._edges.heads[edges] != start]
        found = Search(self._edges.only(edges), self._prizes)._run(start, k, max_hops, most_steps)
        return Found([edges[path] for path in found.paths], found.cut)

    def _run(self, start: int, k: int, max_hops: int, most_steps: int) -> Found:
        (_, heads, weights), prizes = self._edges, self._prizes
        frontier: list[tuple[float, bool, int, int, _Path, int]] = []
        ranked: dict[tuple[int, int], _Ranking] = {}
        tickets = count()

        def onward(path: _Path) -> _Ranking:
            place = path.nodes[-1], max_hops - len(path.edges)
            if place not in ranked:
                edges, reach = self._hubs.get(place) or self._ranking(*place)
                away = heads[edges] != start
                ranked[place] = edges[away], reach[away]
            return ranked[place]

        def offer(score: float, path: _Path, rank: int) -> None:
            """A rank of -1 ends the path. Any other stands for going on by that rank's edge."""
            entry = (-score, rank >= 0, -len(path.edges), next(tickets), path, rank)
            heapq.heappush(frontier, entry)

        def offer_onward(path: _Path, rank: int) -> None:
            edges, reach = onward(path)
            if rank < len(edges):
                offer(path.strength * reach[rank], path, rank)

        offer_onward(_Path((start,), (), 1.0), 0)
        found: list[Positions] = []
        for _ in range(most_steps):
            if not frontier or len(found) == k:
                break
            *_, path, rank = heapq.heappop(frontier)
            if rank < 0:
                found.append(np.array(path.edges))
                continue
            offer_onward(path, rank + 1)
            edge = onward(path)[0][rank]
            node = heads[edge]
            if node not in path.nodes:
                strength = path.strength * (weights[edge] * PER_HOP)
                longer = _Path((*path.nodes, node), (*path.edges, edge), strength)
                if prizes[node] > 0:
                    offer(strength * prizes[node], longer, -1)
                if len(longer.edges) < max_hops and not (self._one_prize and prizes[node] > 0):
                    offer_onward(longer, 0)
        return Found(found, cut=bool(frontier) and len(found) < k)

    def _ranking(self, node: int, hops: int) -> _Ranking:
        """The node's edges that lead to a prize in so many hops, best first, and their scores."""
        tails, heads, weights = self._edges
        first, last = tails.searchsorted([node, node + 1])
        reach = weights[first:last] * PER_HOP * self._best(hops - 1)[heads[first:last]]
        order = np.argsort(-reach, kind="stable")[: np.count_nonzero(reach)]
        ranking = first + order, reach[order]
        if last - first >= HUB_EDGES:
            self._hubs[node, hops] = ranking
        return ranking

    def _best(self, hops: int) -> Numbers:
        """The best score that each node can reach in at most so many more hops."""
        if hops not in self._within:
            tails, heads, weights = self._edges
            best = self._prizes.copy()
            np.maximum.at(best, tails, weights * PER_HOP * self._best(hops - 1)[heads])
            self._within[hops] = best
        return self._within[hops]


def best_paths_between(
    forward: Edges,
    backward: Edges,
    turned: Positions,
    ends: tuple[int, int],
    size: int,
    k: int,
    max_hops: int,
    most_steps: int = MOST_STEPS,
) -> Found:
    """`backward` has the same edges turned round, and `turned` their numbers in `forward`.

    The edges that such a path may take are gathered from both ends, each time from the one where
    they are fewer. So a hub at one end is seldom gone through.
    """
    sides = (forward, backward)
    frontiers = [np.array([end]) for end in ends]
    seen = np.zeros((2, size), bool)
    seen[(0, 1), ends] = True
    gathered = []
    for to_go in reversed(range(max_hops)):
        spans = [side.spans(nodes) for side, nodes in zip(sides, frontiers, strict=True)]
        way = int(np.argmin([(last - first).sum() for first, last in spans]))
        edges = runs(*spans[way])
        heads = sides[way].heads[edges]
        if to_go:
            frontiers[way] = np.unique(heads[~seen[way, heads] & (heads != ends[1 - way])])
            seen[way, heads] = True
        else:
            edges = edges[seen[1 - way, heads]]
        gathered.append(turned[edges] if way else edges)
    prizes = np.zeros(size)
    prizes[ends[1]] = 1
    edges = np.unique(np.concatenate(gathered))
    return Search(forward, prizes)._among(edges, ends[0], k, max_hops, most_steps)
