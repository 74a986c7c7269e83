"""The dates of the record. They are fixed, so that a seed gives the same economy on any day."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Days = NDArray[np.datetime64]

LAST_YEAR = 2024
NEVER = np.datetime64("9999-12-31")
"""Stands for an open end, so that dates can be compared without a special case."""


@dataclass(frozen=True, eq=False)
class Calendar:
    year_ends: Days  # [years] the dates of the statements
    published: Days  # [years] 31 March after each
    quarters: Days  # [4 (years - 1) + 1] quarter ends, from the first publication to the last

    @classmethod
    def of(cls, years: int) -> "Calendar":
        januaries = np.datetime64(f"{LAST_YEAR + 1}-01") - 12 * np.arange(years)[::-1]
        quarters = januaries[0] + 3 + 3 * np.arange(4 * (years - 1) + 1)
        return cls(_day_before(januaries), _day_before(januaries + 3), _day_before(quarters))

    @property
    def years(self) -> int:
        return len(self.year_ends)

    @property
    def opening(self) -> np.datetime64:
        """A year before the first statement's date."""
        return self.year_ends[0] - 365

    @property
    def closing(self) -> np.datetime64:
        """The last day of the record."""
        return self.published[-1]


def days_between(
    rng: np.random.Generator, after: np.datetime64, until: np.datetime64, count: int
) -> Days:
    """Uniform days later than `after`, up to and including `until`."""
    return until - rng.integers(0, (until - after).astype(int), count)


def _day_before(months: Days) -> Days:
    return months.astype("datetime64[D]") - 1
