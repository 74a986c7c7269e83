"""From a panel's values to the rows that a network reads."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from safetensors import numpy as safetensors

from tabular.contract import Files
from tabular.scaling import Scaler

FILE = "design.safetensors"
Floats = NDArray[np.float32]


@dataclass(frozen=True, eq=False)
class Design:
    """Normal scores with zero for a gap, and then marks for the gaps.

    A feature that never varied in training is left out: no weight on it was ever tested.
    """

    scaler: Scaler
    used: NDArray[np.int64]
    marked: NDArray[np.int64]
    """One feature of each set that went missing together in training."""

    @classmethod
    def fit(cls, values: Floats) -> Self:
        scaler, gaps = Scaler.fit(values), np.isnan(values)
        patterns, first = np.unique(np.packbits(gaps, axis=0), axis=1, return_index=True)
        varies = np.fmax.reduce(values) > np.fmin.reduce(values)
        return cls(scaler, np.flatnonzero(varies), np.sort(first[patterns.any(axis=0)]))

    @property
    def sources(self) -> NDArray[np.int64]:
        """The feature that each input comes from."""
        return np.concatenate([self.used, self.marked])

    def rows(self, values: Floats) -> Floats:
        scores = np.nan_to_num(self.scaler.transform(values)[:, self.used])
        return np.ascontiguousarray(np.hstack([scores, np.isnan(values[:, self.marked])]))

    def save(self) -> Files:
        return {
            FILE: safetensors.save({"used": self.used, "marked": self.marked}),
            **self.scaler.save(),
        }

    @classmethod
    def load(cls, files: Files) -> Self:
        return cls(Scaler.load(files), **safetensors.load(files[FILE]))
