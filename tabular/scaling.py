"""One scale for every feature, for the models that need one."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from safetensors import numpy as safetensors
from scipy.special import ndtri

from knockon.tabular.contract import Files
from knockon.tabular.panel import Floats
from knockon.tabular.sampling import evenly_spaced

FILE = "scaler.safetensors"
KNOTS = 65
MOST_ROWS = 200_000
"""Quantiles are taken over at most this many rows, evenly spaced."""
BATCH_ROWS = 16_384


@dataclass(frozen=True, eq=False)
class Scaler:
    """Maps each feature through its training quantiles to a normal score. NaN stays NaN.

    Tied values share the score of their middle rank, and values beyond the training range get
    the score of its end. A feature with two values, or one, becomes 0 and 1 instead.
    """

    knots: NDArray[np.float64]  # [features, KNOTS] ascending values; the last may repeat
    scores: NDArray[np.float64]  # [features, KNOTS]

    @classmethod
    def fit(cls, values: Floats) -> Self:
        """`values` is [training states, features]."""
        sample = evenly_spaced(values, MOST_ROWS)
        knots, scores = np.empty((2, values.shape[1], KNOTS))
        for index, column in enumerate(sample.T):
            curve = _curve(np.sort(column[~np.isnan(column)]).astype(np.float64))
            knots[index], scores[index] = (np.pad(a, (0, KNOTS - len(a)), "edge") for a in curve)
        return cls(knots, scores)

    def transform(self, values: Floats) -> Floats:
        scaled = np.empty(values.shape, dtype=np.float32)
        used = (self.knots < self.knots[:, -1:]).sum(axis=1) + 1
        for start in range(0, len(values), BATCH_ROWS):
            batch = np.array(values[start : start + BATCH_ROWS].T, dtype=np.float32, order="C")
            for column, knots, scores, n in zip(batch, self.knots, self.scores, used, strict=True):
                column[:] = np.interp(column, knots[:n], scores[:n])
            scaled[start : start + BATCH_ROWS] = batch.T
        return scaled

    def inverse(self, scaled: Floats) -> Floats:
        """The values that have these scores, within the range of training."""
        curves = zip(scaled.T, self.scores, self.knots, strict=True)
        return np.stack([np.interp(*curve) for curve in curves], axis=1, dtype=np.float32)

    def save(self, file: str = FILE) -> Files:
        return {file: safetensors.save({"knots": self.knots, "scores": self.scores})}

    @classmethod
    def load(cls, files: Files, file: str = FILE) -> Self:
        return cls(**safetensors.load(files[file]))


def gap_marks(values: Floats) -> NDArray[np.int64]:
    """One column of each set that goes missing together, as the items of a statement do."""
    patterns, first = np.unique(np.packbits(np.isnan(values), axis=0), axis=1, return_index=True)
    return np.sort(first[patterns.any(axis=0)])


def _curve(ordered: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    if not len(ordered):
        return np.array([0.0, 1.0]), np.zeros(2)
    low, high = ordered[0], ordered[-1]
    if low == high:
        # Constant in training, as "has defaulted" is, but not among neighbours.
        return np.array([low, low + max(1, abs(low))]), np.array([0.0, 1.0])
    if np.isin(ordered, (low, high)).all():
        return np.array([low, high]), np.array([0.0, 1.0])
    levels = (1 - np.cos(np.linspace(0, np.pi, KNOTS))) / 2  # denser in the tails
    knots = np.unique(np.quantile(ordered, levels, method="nearest"))
    rank = np.searchsorted(ordered, knots) + np.searchsorted(ordered, knots, side="right")
    return knots, ndtri((rank / (2 * len(ordered))).clip(0.001, 0.999))
