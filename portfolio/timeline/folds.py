"""Folds of whole firms, so that each label can be learned by some models and judge another."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

LOTS = 60
"""Firms are dealt into lots. Of n folds, for any n up to 6, a firm's is its lot modulo n."""
NO_LOT = -1


def shuffled_firms(rows: pd.DataFrame) -> pd.Series:
    """Whether each firm fails, in the order of a hash of the ids."""
    failed = rows.groupby("id")["label"].max()
    return failed.iloc[np.argsort(pd.util.hash_array(failed.index.to_numpy()), kind="stable")]


def deal(labelled: pd.DataFrame) -> pd.DataFrame:
    """Each firm's `id` and `lot`, and the moment `until` which its labels reach, if dated.

    Failed and healthy firms are dealt apart, so that every fold has its share of both.
    """
    failed = shuffled_firms(labelled)
    lot = failed.groupby(failed).cumcount() % LOTS
    until = labelled["moment"].where(labelled["label_dated"]).groupby(labelled["id"]).max()
    return pd.DataFrame({"lot": lot.astype("int8"), "until": until}).reset_index(names="id")


def lot_of(rows: pd.DataFrame, lots: pd.DataFrame) -> NDArray[np.int8]:
    """Each row's lot, or NO_LOT where its firm is new, or it is later than its firm's labels."""
    found = lots.set_index("id").reindex(rows["id"])
    is_later = rows["moment"].to_numpy() > found["until"].to_numpy()
    return found["lot"].mask(is_later).fillna(NO_LOT).to_numpy("int8")
