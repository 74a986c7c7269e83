"""What the data left open, named so that nobody takes it for an absence of risk."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

NAMED_IN_MESSAGES = 10


@dataclass(frozen=True, eq=False)
class Gap:
    """One kind of missing or doubtful data, what was done about it, and the entities concerned."""

    name: str
    treatment: str
    rows: ArrayLike


def describe(gaps: Iterable[Gap], ids: pd.Index) -> list[dict[str, Any]]:
    """The gaps that concern anybody, for a summary. `notes` names every entity concerned."""
    concerned = ((gap, np.unique(np.asarray(gap.rows, np.int64))) for gap in gaps)
    return [
        {
            "gap": gap.name,
            "treatment": gap.treatment,
            "entities": len(rows),
            "examples": ids[rows[:NAMED_IN_MESSAGES]].tolist(),
        }
        for gap, rows in concerned
        if len(rows)
    ]


def notes(gaps: Iterable[Gap], size: int) -> pd.Series:
    """The names of each entity's gaps, or a missing value."""
    joined = np.full(size, "", dtype=object)
    for gap in gaps:
        rows = np.unique(np.asarray(gap.rows, np.int64))
        joined[rows] += f"; {gap.name}"
    return pd.Series(joined, dtype="str").str.removeprefix("; ").replace("", np.nan)


def listed(names: Iterable[object]) -> str:
    """The first few distinct names, for a message."""
    distinct = [repr(str(name)) for name in dict.fromkeys(names)]
    more = len(distinct) - NAMED_IN_MESSAGES
    return ", ".join(distinct[:NAMED_IN_MESSAGES]) + (f" and {more:,} more" if more > 0 else "")
