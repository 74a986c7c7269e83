"""A bag: one model for each fold of the firms, each trained without that fold.

A row whose outcome the bag has learned is scored by the one model that has not seen its firm, and
any other row by the mean of all. So no PD is a memory of its own label.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from knockon.modelling.files import inside
from knockon.portfolio.timeline.folds import NO_FOLD, fold_of
from knockon.tabular.contract import Attributions, Files, Model
from knockon.tabular.panel import Panel

Values = NDArray[np.float64]


def with_folds(panel: Panel, rows: pd.DataFrame, folds: pd.DataFrame) -> Panel:
    """`rows` have the `id` and `moment` of `panel.rows`."""
    of_states = np.full(len(panel.entity), NO_FOLD, np.int8)
    of_states[panel.rows] = fold_of(rows, folds)
    return replace(panel, folds=of_states)


def for_fold(fold: int, panel: Panel, measure: Callable[[Panel], Values]) -> Values:
    """What one fold's model says of the rows that are its to score. The others are NaN."""
    if panel.folds is None:
        return measure(panel)
    its_own = np.isin(panel.folds[panel.rows], (fold, NO_FOLD))
    values = np.full(len(its_own), np.nan)
    if its_own.any():
        values[its_own] = measure(replace(panel, rows=panel.rows[its_own]))
    return values


def combined(of_folds: Sequence[Values]) -> Values:
    return np.nanmean(of_folds, axis=0)


def saved(of_folds: Sequence[Files]) -> Files:
    files: Files = {}
    for fold, own in enumerate(of_folds):
        files |= inside(str(fold), own)
    return files


@dataclass(eq=False)
class Bag(Model):
    """What cannot be averaged, such as an embedding, is the first model's."""

    models: Sequence[Model]

    @classmethod
    def of(cls, kind: type[Model], folds: int, files: Files, device: str) -> Self:
        parts: list[Files] = [{} for _ in range(folds)]
        for path, content in files.items():
            fold, _, name = path.partition("/")
            parts[int(fold)][name] = content
        return cls([kind.load(part, device) for part in parts])

    def fit(self, *_: object, **__: object) -> None:
        raise TypeError("A bag is made of fitted models: see `modelling.ensemble`.")

    @classmethod
    def load(cls, files: Files, device: str = "cpu") -> Self:
        raise TypeError("A bag's files do not name its kind of model: use `Bag.of`.")

    def save(self) -> Files:
        return saved([model.save() for model in self.models])

    def predict(self, panel: Panel) -> Values:
        return combined([for_fold(k, panel, m.predict) for k, m in enumerate(self.models)])

    def uncertainty(self, panel: Panel) -> Values:
        return combined([for_fold(k, panel, m.uncertainty) for k, m in enumerate(self.models)])

    def precedents(self, panel: Panel) -> pd.DataFrame:
        return self.models[0].precedents(panel)

    def weights(self, panel: Panel) -> Values:
        return self.models[0].weights(panel)

    def attributions(self, panel: Panel) -> Attributions:
        return self.models[0].attributions(panel)
