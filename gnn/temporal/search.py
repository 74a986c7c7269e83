"""Exact nearest neighbours, tile by tile, in memory linear in the number of points.

Points are rounded to a grid on which float32 products and sums are exact. A distance is then the
same on every processor and in every tile, and so are the neighbours.
"""

import numpy as np
from numba import njit
from numpy.typing import NDArray

GRID = 64
LARGEST = 4.0
MOST_DIMENSIONS = 32
"""With these three, every sum stays below 2^24 grid steps."""
QUERIES_AT_ONCE = 4096
TILE_QUERIES, TILE_CANDIDATES = 256, 256

Points = NDArray[np.float32]
Ints = NDArray[np.int64]


def on_grid(points: Points) -> Points:
    return np.round(points.clip(-LARGEST, LARGEST) * GRID) / GRID


def nearest(points: Points, start: Ints, stop: Ints, queries: Ints, k: int) -> Ints:
    """[queries, k] Each query's nearest other points, nearest first, then -1 if there are too few.

    `points` are `on_grid`. Point j is a candidate from day `start[j]` until the day before
    `stop[j]`, and query i asks on day `start[i]`. Of equally near points, the first wins.
    """
    # |q - c|² = |q|² + [-2q, 1] · [c, |c|²], and |q|² does not change the order.
    candidates = np.column_stack([points, np.square(points).sum(axis=1)])
    found = np.empty((len(queries), k), np.int64)
    by_day = np.argsort(start[queries], kind="stable")
    for low in range(0, len(queries), QUERIES_AT_ONCE):
        batch = by_day[low : low + QUERIES_AT_ONCE]
        asking = queries[batch]
        pool = np.flatnonzero((start <= start[asking[-1]]) & (stop > start[asking[0]]))
        probes = np.column_stack([-2 * points[asking], np.ones(len(asking), np.float32)])
        found[batch] = _search(probes, asking, candidates[pool], pool, start, stop, k)
    return found


@njit(cache=True)
def _search(
    probes: Points, asking: Ints, candidates: Points, pool: Ints, start: Ints, stop: Ints, k: int
) -> Ints:
    found = np.full((len(probes), k), -1)
    best = np.full((len(probes), k), np.inf, np.float32)
    for left in range(0, len(pool), TILE_CANDIDATES):
        columns = np.ascontiguousarray(candidates[left : left + TILE_CANDIDATES].T)
        for top in range(0, len(probes), TILE_QUERIES):
            tile = probes[top : top + TILE_QUERIES] @ columns
            for row in range(len(tile)):
                query = top + row
                # Most rows hold nothing nearer, which this loop finds out in vector instructions.
                bound, nearer = best[query, k - 1], False
                for column in range(tile.shape[1]):
                    nearer |= tile[row, column] < bound
                if not nearer:
                    continue
                day = start[asking[query]]
                for column in range(tile.shape[1]):
                    distance = tile[row, column]
                    if distance >= bound:
                        continue
                    point = pool[left + column]
                    if point == asking[query] or not start[point] <= day < stop[point]:
                        continue
                    rank = k - 1
                    while rank and best[query, rank - 1] > distance:
                        best[query, rank] = best[query, rank - 1]
                        found[query, rank] = found[query, rank - 1]
                        rank -= 1
                    best[query, rank], found[query, rank] = distance, point
                    bound = best[query, k - 1]
    return found
