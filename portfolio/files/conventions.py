"""Cells that two conventions read differently: 1.234 and 01/02/2024."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from knockon.portfolio.files.problems import Mask


@dataclass(frozen=True, eq=False)
class OnlyWith(Mapping[str, NDArray[np.float64]]):
    """Numbers whose `marked` cells need this decimal `mark`. It holds them once, not twice."""

    mark: str
    numbers: NDArray[np.float64]
    marked: Mask

    def __getitem__(self, mark: str) -> NDArray[np.float64]:
        if mark not in (".", ","):
            raise KeyError(mark)
        return self.numbers if mark == self.mark else np.where(self.marked, np.nan, self.numbers)

    def __iter__(self) -> Iterator[str]:
        return iter(".," if self.mark == "." else ",.")

    def __len__(self) -> int:
        return 2


@dataclass(frozen=True, eq=False)
class Readings:
    """A column under each of two conventions. A cell that one cannot read is NaN or NaT there."""

    by_convention: Mapping[str, NDArray[Any]]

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
