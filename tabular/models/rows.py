"""What the models of a table share: weighted rows, settings, signs and threads."""

import os
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from knockon.tabular.contract import Settings
from knockon.tabular.features.signs import constraints
from knockon.tabular.panel import Panel

THINNING = "In a large book, the most survivors to learn from for each failure."


class WeightedRows(NamedTuple):
    values: np.ndarray
    labels: NDArray[np.int8]
    weights: NDArray[np.float64]


class MatrixSettings(Settings):
    network: bool = Field(default=True, description="False leaves out degrees and neighbours.")
    thinning: int | None = Field(default=25, ge=1, description=THINNING)


class MonotoneSettings(Settings):
    monotone: bool = Field(
        default=False, description="Keep the known signs, and leave out features that cannot."
    )


def signed_columns(panel: Panel, monotone: bool) -> dict[int, int]:
    """The columns that a model may read, and for each the sign to keep, or zero."""
    if monotone:
        return {**constraints(feature.name for feature in panel.features)}
    return dict.fromkeys(range(len(panel.features)), 0)


def threads() -> int:
    """Zero leaves the choice to the library."""
    return int(os.environ.get("OMP_NUM_THREADS") or 0)
