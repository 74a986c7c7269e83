"""An owner and a day in one integer, so that "the latest fact by then" is a binary search.

Keys sort by owner (an entity, mostly), then by day. Days count from a distant origin: an undated
fact has the day `ALWAYS`, and an undated state, which knows everything, has `UNDATED`.
"""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

Ints = NDArray[np.int64]

DAY_BITS = 24
EPOCH = 1 << (DAY_BITS - 1)
ALWAYS = 0
UNDATED = (1 << DAY_BITS) - 2
NEVER = UNDATED + 1
YEAR = 365.25


def days(dates: pd.Series | NDArray[np.datetime64], missing: int) -> Ints:
    values = np.asarray(dates).astype("datetime64[D]")
    return np.where(np.isnat(values), missing, values.astype(np.int64) + EPOCH)


def dates(day: Ints) -> NDArray[np.datetime64]:
    values = (day - EPOCH).astype("datetime64[D]").astype("datetime64[s]")
    values[day == UNDATED] = np.datetime64("NaT")
    return values


def years_between(earlier: np.ndarray, later: np.ndarray) -> NDArray[np.float64]:
    """NaN unless both days are real."""
    return np.where((earlier == ALWAYS) | (later == UNDATED), np.nan, (later - earlier) / YEAR)


def pack(owner: np.ndarray, day: np.ndarray | int) -> Ints:
    return (owner.astype(np.int64) << DAY_BITS) | day


def owner_of(keys: Ints) -> Ints:
    return keys >> DAY_BITS


def day_of(keys: Ints) -> Ints:
    return keys & NEVER


def distinct(keys: Ints) -> Ints:
    """Sorted, without repeats. Sorting beats the hash table of `np.unique` on arrays this long."""
    ordered = np.sort(keys)
    return ordered[run_starts(ordered)]


def run_starts(*columns: np.ndarray) -> NDArray[np.bool_]:
    """Which rows differ from the row before in any column."""
    starts = np.ones(len(columns[0]), dtype=bool)
    starts[1:] = np.any([column[1:] != column[:-1] for column in columns], axis=0)
    return starts


def known(facts: Ints, asked: Ints) -> tuple[Ints, Ints]:
    """The range of the sorted `facts` that have each asked owner and are not after its day."""
    return np.searchsorted(facts, asked & ~NEVER), np.searchsorted(facts, asked, side="right")


def latest(facts: Ints, asked: Ints) -> Ints:
    """The last position in each range of `known`, or -1."""
    found = np.searchsorted(facts, asked, side="right") - 1
    return np.where(owner_of(take(facts, found, -1)) == owner_of(asked), found, -1)


def take(values: np.ndarray, positions: np.ndarray, missing: float = np.nan) -> np.ndarray:
    """`values[positions]`, with `missing` where the position is -1."""
    if not len(values):
        return np.full(len(positions), missing)
    return np.where(positions >= 0, values[positions], missing)


def spread(starts: Ints, stops: Ints) -> tuple[Ints, Ints]:
    """Every position in the ranges [start, stop): which range it is in, and the position."""
    lengths = stops - starts
    which = np.repeat(np.arange(len(starts)), lengths)
    return which, np.arange(len(which)) + (stops - np.cumsum(lengths))[which]
