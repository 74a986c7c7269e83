"""The master scale, which sorts PDs into grades."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike, NDArray

MASTER_SCALE: Mapping[str, float] = {
    "A": 0.001,
    "B": 0.0025,
    "C": 0.005,
    "D": 0.01,
    "E": 0.02,
    "F": 0.04,
    "G": 0.08,
    "H": 0.16,
    "I": 0.32,
    "J": 1.0,
}
"""The highest PD of each grade, safest first. Each grade roughly doubles the one before."""


def grade(pds: ArrayLike) -> NDArray[np.str_]:
    """The grade of each PD. A PD on a boundary takes the safer grade."""
    pds = np.asarray(pds, dtype=float)
    if not ((pds >= 0) & (pds <= 1)).all():
        raise ValueError("A PD must be between 0 and 1.")
    return np.array(list(MASTER_SCALE))[np.searchsorted(list(MASTER_SCALE.values()), pds)]
