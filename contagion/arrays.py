"""Array types, and the groupings that every analysis needs."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Numbers = NDArray[np.float64]
Positions = NDArray[np.int64]
"""Rows of the snapshot's `entities`."""
Mask = NDArray[np.bool_]
Records = NDArray[Any]
"""A structured array. Numba reads its fields as attributes."""


def totals(keys: ArrayLike, amounts: ArrayLike, size: int) -> Numbers:
    """The sum of the known amounts for each key in `range(size)`."""
    sums = np.bincount(np.asarray(keys, np.int64), np.nan_to_num(amounts), minlength=size)
    return sums.astype(np.float64)


def spans(sorted_keys: ArrayLike, size: int) -> tuple[Positions, Positions]:
    """Where the run of each key in `range(size)` starts, and where it stops."""
    counts = np.bincount(np.asarray(sorted_keys, np.int64), minlength=size)
    stops = np.cumsum(counts)
    return stops - counts, stops


def runs(starts: Positions, stops: Positions) -> Positions:
    """The numbers from each start up to its stop, one run after the other."""
    lengths = stops - starts
    return np.arange(lengths.sum()) + np.repeat(stops - lengths.cumsum(), lengths)


def strongest(keys: Positions, weights: Numbers, candidates: Positions, size: int) -> Positions:
    """For each key, the candidate whose weights add up to most, or -1 where none is positive."""
    positive = weights > 0
    pairs, pair_of = np.unique(keys[positive] * size + candidates[positive], return_inverse=True)
    weakest_first = pairs[np.argsort(totals(pair_of, weights[positive], len(pairs)), kind="stable")]
    best = np.full(size, -1)
    best[weakest_first // size] = weakest_first % size
    return best
