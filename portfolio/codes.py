"""Special codes: numbers such as -9999 that stand for "no file" or "refused", not for an amount."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from knockon.portfolio.tables import Kind, Tables

FEWEST_ROWS = 5
FEWEST_AMOUNTS = 10
"""Beside a code such as -1 or 99, which could be a step of a short scale, a column needs this
many other values."""
MOST_SMALL_CODES = 3
SPIKE = 10
"""A code that lies among the amounts is this many times as common as those around it."""

_REPEATED = [int(digit * length) for digit in "56789" for length in range(2, 13)]
_NEAR_NINES = [10**length - below for length in range(2, 13) for below in (2, 3, 4)]
_SHAPES = np.array([*_REPEATED, *_NEAR_NINES, 99.99, 999.9, 999.99, 9999.9, 9999.99])
_SMALL = -np.arange(1.0, 10)


def special_codes(tables: Tables) -> dict[str, dict[str, list[float]]]:
    """The codes of each feature column that has any, by table and column."""
    found = {
        table: {
            name: codes
            for name, kind in tables.features(table).items()
            if kind is Kind.NUMBER and (codes := codes_in(frame[name]))
        }
        for table, frame in tables.frames()
        if table not in ("relations", "labels")
    }
    return {table: columns for table, columns in found.items() if columns}


def codes_in(column: pd.Series | np.ndarray) -> list[float]:
    """The values that are written as codes are, and stand apart from the column's amounts."""
    cells = np.asarray(column, dtype=float)
    values, counts = np.unique(cells[~np.isnan(cells)], return_counts=True)
    shaped = np.isin(np.abs(values), _SHAPES)
    small = _small_codes(values, counts, shaped)
    amounts, usual = values[~shaped & ~small], counts[~shaped & ~small]
    if not len(amounts):
        return []
    apart = [
        value
        for value, count in zip(values[shaped], counts[shaped], strict=True)
        if _stands_apart(value, count, amounts, usual)
    ]
    return sorted(map(float, [*apart, *values[small]]))


def is_plain_code(values: np.ndarray) -> NDArray[np.bool_]:
    """The values, such as -999, that can only be codes in a column that is never negative."""
    return np.isin(-values, _SHAPES[_SHAPES > 900])


def written(code: float) -> str:
    """A code as the user's file has it."""
    return f"{code:.15g}"


def _small_codes(values: np.ndarray, counts: np.ndarray, shaped: np.ndarray) -> NDArray[np.bool_]:
    """A few common values from -1 to -9, in a column that is otherwise never negative."""
    negative = (values < 0) & ~shaped
    tail = np.isin([-2, -1, 0], values).all() and counts[values == -1] < counts[values == 0]
    return negative & bool(
        np.isin(values[negative], _SMALL).all()
        and negative.sum() <= MOST_SMALL_CODES
        and (counts[negative] >= FEWEST_ROWS).all()
        and (values >= 0).sum() >= FEWEST_AMOUNTS
        and not tail
    )


def _stands_apart(value: float, count: int, amounts: np.ndarray, usual: np.ndarray) -> bool:
    low, high = amounts[0], amounts[-1]
    if low >= 0 and is_plain_code(np.array(value)):
        return True
    if count < FEWEST_ROWS:
        return False
    gap = max(low - value, value - high)
    if gap > (high - low) / 10:
        return gap > high - low or len(amounts) >= FEWEST_AMOUNTS
    place = int(np.searchsorted(amounts, value))
    around = usual[max(place - FEWEST_AMOUNTS, 0) : place + FEWEST_AMOUNTS]
    # A positive amount as short as 999 or 9999 may well be a price.
    return bool((value < -900 or value > 10_000) and count >= SPIKE * np.median(around))
