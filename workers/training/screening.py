"""The leak checks that come before every training run."""

import re
from collections import defaultdict
from collections.abc import Iterator

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from evaluation.leaks import Leak, feature_leaks, row_leaks
from portfolio.errors import InputError
from tabular.panel import Panel
from workers.training.dataset import Dataset, features_of
from workers.training.requests import Study
from workers.training.rows import sources

MOST_ROWS = 200_000
MOST_LISTED = 12


def screen(dataset: Dataset, study: Study) -> list[Leak]:
    """The signs of a leak, for the report. One that is beyond doubt stops the run."""
    known = dataset.part("train") | dataset.part("valid")
    failed = (dataset.rows["label"] == 1).to_numpy()
    known &= failed | (np.arange(len(known)) % (known.sum() // MOST_ROWS + 1) == 0)
    leaks = feature_leaks(_features_and_categories(dataset.panel, known), failed[known])
    for leak in leaks:
        if leak.stops and leak.feature and not _accepted(leak.feature, study):
            source = sources(leak.feature)[0]
            raise InputError(
                f"{leak.message} That is too good to be true: it was probably recorded after the "
                f"outcome. Leave it out with --exclude {source}, or, if it really is known "
                f"beforehand, go on with --accept-leak {source}."
            )
    return [*leaks[:MOST_LISTED], *row_leaks(dataset.rows, _contents(dataset.panel))]


def _accepted(feature: str, study: Study) -> bool:
    return not {feature, *sources(feature)}.isdisjoint(study.accepted_leaks)


def _features_and_categories(
    panel: Panel, rows: NDArray[np.bool_]
) -> Iterator[tuple[str, np.ndarray]]:
    """A category counts as one feature, since several of its values may each mean failure."""
    codes: dict[str, np.ndarray] = defaultdict(lambda: np.zeros(rows.sum()))
    for index, (name, values) in enumerate(features_of(panel, rows), 1):
        yield name, values
        if category := re.match(r"((?:entities|statements)\.\w+)=", name):
            codes[category[1]] += index * values
    yield from codes.items()


def _contents(panel: Panel) -> NDArray[np.uint64]:
    """A hash of each row's features."""
    hashed = np.zeros(len(panel.rows), np.uint64)
    for column in range(len(panel.features)):
        hashed = pd.util.hash_array(hashed) ^ pd.util.hash_array(panel.values[panel.rows, column])
    return hashed
