"""A bag: one model for each fold of the firms, each trained without that fold.

A row whose outcome the bag has learned is scored by the one model that has not seen its firm, and
any other row by the mean of all. So no PD is a memory of its own label.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from operator import or_
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from knockon.modelling.files import inside
from knockon.portfolio.timeline.folds import NO_LOT, lot_of
from knockon.tabular.contract import Attributions, Files, Model
from knockon.tabular.panel import Panel, Reach

Values = NDArray[np.float64]


def with_folds(panel: Panel, rows: pd.DataFrame, lots: pd.DataFrame) -> Panel:
    """`rows` have the `id` and `moment` of `panel.rows`, and `lots` come from `folds.deal`."""
    of_states = np.full(len(panel.entity), NO_LOT, np.int8)
    of_states[panel.rows] = lot_of(rows, lots)
    return replace(panel, lots=of_states)


def held_out(panel: Panel, fold: int, folds: int) -> NDArray[np.bool_]:
    """Those of `panel.rows` whose outcome the model of this fold has not learned."""
    if panel.lots is None:
        return np.ones(len(panel.rows), bool)
    lots = panel.lots[panel.rows]
    return (lots == NO_LOT) | (lots % folds == fold)


@dataclass(eq=False)
class Bag(Model):
    """What cannot be averaged, such as an embedding, is the first model's."""

    models: Sequence[Model]

    def __post_init__(self) -> None:
        self.settings = self.models[0].settings

    @classmethod
    def of(cls, kind: type[Model], folds: int, files: Files, device: str) -> Self:
        parts: list[Files] = [{} for _ in range(folds)]
        for path, content in files.items():
            fold, _, name = path.partition("/")
            parts[int(fold)][name] = content
        return cls([kind.load(part, device) for part in parts])

    def fit(self, *_: object, **__: object) -> None:
        raise TypeError("A bag is made of fitted models: see `modelling.fitting`.")

    @classmethod
    def load(cls, files: Files, device: str = "cpu") -> Self:
        raise TypeError("A bag's files do not name its kind of model: use `Bag.of`.")

    def save(self) -> Files:
        files: Files = {}
        for fold, model in enumerate(self.models):
            files |= inside(str(fold), model.save())
        return files

    @property
    def reach(self) -> Reach:
        return reduce(or_, (model.reach for model in self.models))

    def predict(self, panel: Panel) -> Values:
        return self._mean([model.predict for model in self.models], panel)

    def uncertainty(self, panel: Panel) -> Values:
        return self._mean([model.uncertainty for model in self.models], panel)

    def embed(self, panel: Panel) -> NDArray[np.float32]:
        return self.models[0].embed(panel)

    def identify(self, panel: Panel, observations: pd.DataFrame) -> None:
        for model in self.models:
            model.identify(panel, observations)

    def precedents(self, panel: Panel) -> pd.DataFrame:
        return self.models[0].precedents(panel)

    def weights(self, panel: Panel) -> Values:
        return self.models[0].weights(panel)

    def attributions(self, panel: Panel) -> Attributions:
        return self.models[0].attributions(panel)

    @staticmethod
    def _mean(measures: Sequence[Callable[[Panel], Values]], panel: Panel) -> Values:
        total, count = np.zeros((2, len(panel.rows)))
        for fold, measure in enumerate(measures):
            if (rows := held_out(panel, fold, len(measures))).any():
                total[rows] += measure(replace(panel, rows=panel.rows[rows]))
                count += rows
        return total / count
