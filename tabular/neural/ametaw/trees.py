"""The boosted model, under given weights."""

import lightgbm as lgb
import numpy as np
from numpy.typing import NDArray

from tabular.contract import Examples, Monitor
from tabular.gbdt import Gbdt
from tabular.panel import Panel


class WeightedTrees(Gbdt):
    """`gbdt` on the panel's own columns, so that each of its inputs is one feature."""

    def fit_weighted(
        self,
        panel: Panel,
        train: tuple[Examples, NDArray[np.float64]],
        valid: tuple[Examples, NDArray[np.float64]],
        monitor: Monitor,
    ) -> None:
        self._aggregates, parameters = None, self._parameters()
        data, held_out = (
            lgb.Dataset(panel.values[part.states], part.labels, weight=weights, params=parameters)
            for part, weights in (train, valid)
        )
        booster = lgb.Booster(parameters, data).add_valid(held_out.set_reference(data), "valid")
        rounds = self._boost(booster, monitor)
        self._booster = lgb.Booster(model_str=booster.model_to_string(rounds))

    def contributions(self, panel: Panel) -> NDArray[np.float64]:
        """[rows, features + 1] Exact SHAP values, and then their base value."""
        return np.asarray(self._booster.predict(panel.values[panel.rows], pred_contrib=True))
