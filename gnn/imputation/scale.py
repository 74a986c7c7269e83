"""Rank scaling, which puts columns of any unit and any tail on the scale from 0 to 1."""

import numpy as np
from numpy.typing import NDArray

Numbers = NDArray[np.float64]


class RankScale:
    """Maps a value to the share of a column's reported values below it; ties share a rank."""

    def __init__(self, column: Numbers) -> None:
        self._values, counts = np.unique(column[~np.isnan(column)], return_counts=True)
        self._ranks = (counts.cumsum() - counts / 2) / counts.sum()

    def ranks(self, values: Numbers) -> Numbers:
        return np.where(np.isnan(values), np.nan, np.interp(values, self._values, self._ranks))

    def nearest(self, ranks: Numbers) -> Numbers:
        """The reported value nearest to each rank, so that counts and flags stay whole."""
        return self._values[np.searchsorted((self._ranks[:-1] + self._ranks[1:]) / 2, ranks)]
