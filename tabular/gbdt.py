"""Gradient-boosted trees on a firm's own features, its degrees and its neighbours' averages."""

import json
import os
from typing import Self

import lightgbm as lgb
import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from tabular.aggregates import Neighbourhood
from tabular.contract import Examples, Files, Model, Monitor, Settings, Step, unwatched
from tabular.panel import Group, Panel


class GbdtSettings(Settings):
    network: bool = True
    rounds: int = Field(2000, ge=1)
    learning_rate: float = Field(0.03, gt=0, le=1)


class Gbdt(Model):
    settings_type = GbdtSettings

    def fit(
        self, panel: Panel, train: Examples, valid: Examples, monitor: Monitor = unwatched
    ) -> None:
        self._relations = np.unique(panel.edges.relation).tolist()
        self._columns = panel.columns(Group.INTERNAL)[:16] if self._relations else []
        data = lgb.Dataset(self._design(panel, train.states), train.labels)
        held = lgb.Dataset(self._design(panel, valid.states), valid.labels)
        parameters = {
            "objective": "binary",
            "learning_rate": self.settings.learning_rate,
            "min_data_in_leaf": 5,
            "feature_fraction": 0.3,
            "lambda_l2": 10,
            "seed": self.seed,
            "deterministic": True,
            "force_col_wise": True,
            "num_threads": int(os.environ.get("OMP_NUM_THREADS", "0")),
            "verbosity": -1,
        }
        stop = lgb.early_stopping(50, verbose=False)
        self._booster = lgb.train(parameters, data, self.settings.rounds, [held], callbacks=[stop])
        monitor(Step(1, 1, 0.0, 0.5))

    def predict(self, panel: Panel) -> NDArray[np.float64]:
        return self._booster.predict(self._design(panel, panel.rows), raw_score=True)

    def save(self) -> Files:
        state = [self.settings.model_dump(), self._columns, self._relations]
        return {
            "gbdt.json": json.dumps(state).encode(),
            "trees.txt": self._booster.model_to_string().encode(),
        }

    @classmethod
    def load(cls, files: Files, device: str = "cpu") -> Self:
        settings, columns, relations = json.loads(files["gbdt.json"])
        model = cls(settings)
        model._columns, model._relations = columns, relations
        model._booster = lgb.Booster(model_str=files["trees.txt"].decode())
        return model

    def _design(self, panel: Panel, states: NDArray[np.int64]) -> NDArray[np.float32]:
        if not self.settings.network:
            return panel.values[np.ix_(states, panel.columns(Group.INTERNAL, Group.EXTERNAL))]
        blocks = Neighbourhood(panel).aggregate(states, self._columns, self._relations)
        return np.hstack([panel.values[states], *blocks])
