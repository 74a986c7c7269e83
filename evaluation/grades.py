"""The master scale, which sorts PDs into grades."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from knockon.portfolio.errors import InputError
from knockon.portfolio.timeline.observations import DEFAULT

Scale = Mapping[str, float]
"""The highest PD of each grade, safest first. A firm that has defaulted is in `DEFAULTED`."""

MASTER_SCALE: Scale = {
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
"""Each grade roughly doubles the one before."""
DEFAULTED = DEFAULT
MOST_GRADES = 50


def grade(pds: ArrayLike, scale: Scale = MASTER_SCALE) -> NDArray[np.str_]:
    """The grade of each PD. A PD on a boundary takes the safer grade."""
    pds = np.asarray(pds, dtype=float)
    if not ((pds >= 0) & (pds <= 1)).all():
        raise ValueError("A PD must be between 0 and 1.")
    return np.array(list(scale))[np.searchsorted(list(scale.values()), pds)]


def scale_of(rows: pd.DataFrame) -> dict[str, float]:
    """A user's scale, from each `grade` with its highest `pd`, in any order."""
    rows = rows[rows["grade"].str.casefold() != DEFAULTED]
    if not 2 <= len(rows) <= MOST_GRADES:
        raise InputError(f"A scale has 2 to {MOST_GRADES} grades, and this one has {len(rows)}.")
    for column in ("grade", "pd"):
        if (repeated := rows[column].duplicated(keep=False)).any():
            grades = " and ".join(rows.loc[repeated, "grade"][:2])
            raise InputError(
                f"In the scale, {grades} have the same {column}. Give each grade once, with its "
                f"highest PD. Defaulted firms are graded {DEFAULTED!r}, which needs no row."
            )
    rows = rows.sort_values("pd")
    if rows["pd"].iloc[-1] != 1:
        raise InputError(
            f"The scale ends at a PD of {rows['pd'].iloc[-1]:g}. Give the highest PD of each "
            "grade, so that the last grade's is 100%."
        )
    return dict(zip(rows["grade"], rows["pd"].tolist(), strict=True))
