"""Gradient-boosted trees on a firm's own features, its degrees and its neighbours' averages."""

from collections.abc import Callable
from typing import Self

import numpy as np
from numpy.typing import NDArray

from knockon.tabular.aggregates import Aggregates, PanelAggregates
from knockon.tabular.contract import Examples, Files, Learner, Run
from knockon.tabular.models.boosting import GbdtSettings, Trees, WeightedRows, gains
from knockon.tabular.panel import Floats, Group, Panel, States
from knockon.tabular.sampling import batches, in_batches, thinned

MOST_PER_CLASS = 250_000


class Gbdt(Learner):
    """LightGBM under log loss. A short first fit picks the features to average over neighbours."""

    settings_type = GbdtSettings

    def _learn(self, panel: Panel, train: Examples, valid: Examples, run: Run) -> None:
        train, train_weights = thinned(train, MOST_PER_CLASS, self.seed)
        valid, valid_weights = thinned(valid, MOST_PER_CLASS, self.seed)
        connected = self.settings.network and panel.relations
        self._aggregates = (
            self._choose_aggregates(panel, train, train_weights) if connected else None
        )
        design = self._design(panel)
        self._trees = Trees.grow(
            WeightedRows(design(train.states), train.labels, train_weights),
            WeightedRows(design(valid.states), valid.labels, valid_weights),
            self.settings,
            self.seed,
            run.monitor,
        )

    def predict(self, panel: Panel) -> NDArray[np.float64]:
        design = self._design(panel)
        return in_batches(lambda batch: self._trees.log_odds(design(batch)), panel.rows)

    def save(self) -> Files:
        return self._trees.save() | (self._aggregates.save() if self._aggregates else {})

    @classmethod
    def load(cls, files: Files, device: str = "cpu") -> Self:
        trees = Trees.load(files)
        model = cls(trees.settings.model_dump())
        model._trees, model._aggregates = trees, Aggregates.load(files)
        return model

    def _choose_aggregates(
        self, panel: Panel, train: Examples, weights: NDArray[np.float64]
    ) -> Aggregates | None:
        own = WeightedRows(panel.values[train.states], train.labels, weights)
        return Aggregates.fit(panel, train.states, gains(own, self.settings, self.seed))

    def _design(self, panel: Panel) -> Callable[[States], Floats]:
        """A function from states to the rows that the trees read."""
        groups = list(Group) if self.settings.network else [Group.INTERNAL, Group.EXTERNAL]
        columns = panel.columns(*groups)
        around = self._aggregates and PanelAggregates(panel, self._aggregates)

        def rows(states: States) -> Floats:
            own = panel.select(states, columns)
            return np.hstack([own, around.of(states)]) if around else own

        return lambda states: np.vstack([rows(batch) for batch in batches(states)])
