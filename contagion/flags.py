"""A column of yes and no, in the spellings that people use."""

import numpy as np
import pandas as pd

from knockon.contagion.arrays import Mask
from knockon.contagion.gaps import listed
from knockon.portfolio.errors import InputError

FLAGS = {"1": 1, "1.0": 1, "true": 1, "yes": 1, "0": 0, "0.0": 0, "false": 0, "no": 0}


def flagged(column: pd.Series, otherwise: Mask | bool, table: str) -> Mask:
    """Where the column says yes. A blank says `otherwise`."""
    flags = column.astype("str").str.strip().str.lower().map(FLAGS)
    unreadable = column[flags.isna() & column.notna()]
    if len(unreadable):
        raise InputError(
            f"The column `{column.name}` of {table} holds {listed(unreadable)}. Write yes or no."
        )
    return np.where(flags.isna(), otherwise, flags == 1)
