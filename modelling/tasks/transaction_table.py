"""The columns of a model of transactions' `scores.csv`."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from knockon.evaluation.review import daily_rank


def transaction_table(
    rows: pd.DataFrame, pds: NDArray[np.float64], reviews_per_day: int
) -> pd.DataFrame:
    """`review` marks the transactions that fall within the budget of their day."""
    table = rows[["id", "time", "entity", "amount"]].assign(pd=pds)
    return table.assign(
        review=daily_rank(rows["moment"], table["pd"]) <= reviews_per_day,
        label=rows["label"].astype("Int8"),
        split=rows["split"],
        trained_on=rows["split"] == "train",
    )


def as_saved(table: pd.DataFrame) -> pd.DataFrame:
    """In the shape that a model's folder keeps scores in. A transaction's id is its whole key."""
    return table.assign(date=pd.NaT, as_of=pd.NaT)
