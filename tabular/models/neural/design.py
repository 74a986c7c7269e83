"""From a panel's values to the rows that a network reads."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from safetensors import numpy as safetensors

from knockon.portfolio.errors import InputError
from knockon.tabular import scaling
from knockon.tabular.contract import Files
from knockon.tabular.panel import Floats, Panel
from knockon.tabular.scaling import Scaler, gap_marks

FILE = "design.safetensors"
BATCH_ROWS = 4096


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
        varies = np.fmax.reduce(values) > np.fmin.reduce(values)
        design = cls(Scaler.fit(values), np.flatnonzero(varies), gap_marks(values))
        if not len(design.sources):
            raise InputError("There is nothing to learn from: the training rows are all alike.")
        return design

    @property
    def sources(self) -> NDArray[np.int64]:
        """The feature that each input comes from."""
        return np.concatenate([self.used, self.marked])

    def rows(self, values: Floats) -> Floats:
        scores = np.nan_to_num(self.scaler.transform(values)[:, self.used])
        return np.ascontiguousarray(np.hstack([scores, np.isnan(values[:, self.marked])]))

    def batches(self, panel: Panel) -> Iterator[Floats]:
        """The rows of `panel.rows`. Without any, one empty batch gives a result its shape."""
        for states in np.split(panel.rows, range(BATCH_ROWS, len(panel.rows), BATCH_ROWS)):
            yield self.rows(panel.values[states])

    def save(self, scaler_file: str = scaling.FILE) -> Files:
        return {
            FILE: safetensors.save({"used": self.used, "marked": self.marked}),
            **self.scaler.save(scaler_file),
        }

    @classmethod
    def load(cls, files: Files, scaler_file: str = scaling.FILE) -> Self:
        return cls(Scaler.load(files, scaler_file), **safetensors.load(files[FILE]))
