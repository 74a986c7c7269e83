"""Cells that two conventions read differently: 1.234 and 01/02/2024."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from knockon.portfolio.files.problems import Mask


@dataclass(frozen=True, eq=False)
class Readings:
    """A column under each of two conventions. A cell that one cannot read is NaN or NaT there."""

    by_convention: dict[str, NDArray[Any]]

    def evidence(self) -> str | None:
        """The convention that reads more of the cells, if either does."""
        (one, first), (other, second) = self.by_convention.items()
        if first is second:
            return None
        lead = np.count_nonzero(np.isnan(second)) - np.count_nonzero(np.isnan(first))
        return None if lead == 0 else one if lead > 0 else other

    def disputed(self) -> Mask:
        """The cells that both conventions read, as different values."""
        first, second = self.by_convention.values()
        return np.asarray((first != second) & ~np.isnan(first) & ~np.isnan(second))

    def readable(self) -> Mask:
        first, second = self.by_convention.values()
        return ~(np.isnan(first) & np.isnan(second))
