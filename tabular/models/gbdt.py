"""Gradient-boosted trees on a firm's own features, its degrees and its neighbours' averages."""

import numpy as np
from numpy.typing import NDArray

from knockon.tabular.contract import Files, Run
from knockon.tabular.models.boosting import SETTINGS_FILE, GbdtSettings, Trees
from knockon.tabular.models.matrix import MatrixModel
from knockon.tabular.models.rows import WeightedRows
from knockon.tabular.panel import Floats


class Gbdt(MatrixModel):
    """LightGBM under log loss."""

    settings_type, settings_file = GbdtSettings, SETTINGS_FILE

    def _scout(self) -> GbdtSettings:
        return self.settings

    def _fit_rows(
        self, train: WeightedRows, valid: WeightedRows, signs: list[int], run: Run
    ) -> None:
        self._trees = Trees.grow(train, valid, self.settings, self.seed, run.monitor, signs)

    def _log_odds(self, values: Floats) -> NDArray[np.float64]:
        return self._trees.log_odds(values)

    def _files(self) -> Files:
        return self._trees.save()

    def _restore(self, files: Files) -> None:
        self._trees = Trees.load(files)
