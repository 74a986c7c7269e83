"""Folds of whole firms, so that each label can be learned by some models and judge another."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

FOLDS = 5
FOLDS_OF_A_LARGE_BOOK = 3
LARGE_BOOK = 200_000
"""Labelled rows."""
NO_FOLD = -1


def shuffled_firms(rows: pd.DataFrame) -> pd.Series:
    """Whether each firm fails, in the order of a hash of the ids."""
    failed = rows.groupby("id")["label"].max()
    return failed.iloc[np.argsort(pd.util.hash_array(failed.index.to_numpy()), kind="stable")]


def deal(labelled: pd.DataFrame) -> pd.DataFrame:
    """Each firm's `id` and `fold`, and the moment `until` which its labels reach, if dated.

    Failed and healthy firms are dealt apart, into no more folds than can each have both.
    """
    failed = shuffled_firms(labelled)
    most = FOLDS if len(labelled) < LARGE_BOOK else FOLDS_OF_A_LARGE_BOOK
    count = min(most, *(failed.value_counts().clip(lower=2)))
    until = labelled["moment"].where(labelled["label_dated"]).groupby(labelled["id"]).max()
    fold = failed.groupby(failed).cumcount() % count
    return pd.DataFrame({"fold": fold.astype("int8"), "until": until}).reset_index(names="id")


def fold_of(rows: pd.DataFrame, folds: pd.DataFrame) -> NDArray[np.int8]:
    """The fold whose model has not learned a row's outcome, or NO_FOLD where none has."""
    found = folds.set_index("id").reindex(rows["id"])
    is_later = rows["moment"].to_numpy() > found["until"].to_numpy()
    return found["fold"].mask(is_later).fillna(NO_FOLD).to_numpy("int8")
