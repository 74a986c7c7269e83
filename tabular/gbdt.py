"""Gradient-boosted trees on a firm's own features, its degrees and its neighbours' averages."""

import os
from collections.abc import Callable
from typing import Any, Self

import lightgbm as lgb
import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from tabular.aggregates import Aggregates, Floats, Neighbourhood, States, batches
from tabular.contract import (
    NO_CHECKPOINT,
    Checkpoint,
    Examples,
    Files,
    Model,
    Monitor,
    Settings,
    Step,
    unwatched,
)
from tabular.panel import Group, Panel
from tabular.sampling import thinned

SETTINGS_FILE, TREES_FILE = "gbdt.json", "trees.txt"
MOST_PER_CLASS = 250_000
ROUNDS_PER_STEP = 20
FEWEST_ROUNDS = 60
"""A validation set with a handful of defaults can make the first tree look like the best."""
SCOUT_ROUNDS = 40


class GbdtSettings(Settings):
    network: bool = Field(True, description="False leaves out degrees and neighbours.")
    rounds: int = Field(3000, ge=1, description="The most trees to grow.")
    patience: int = Field(120, ge=1, description="Rounds without a better validation loss.")
    learning_rate: float = Field(0.04, gt=0, le=1)
    leaves: int = Field(16, ge=2, le=1024)
    feature_fraction: float = Field(0.4, gt=0, le=1)
    l2: float = Field(10.0, ge=0)
    random_thresholds: bool = Field(True, description="Smoother, which suits rare defaults.")


class Gbdt(Model):
    """LightGBM under log loss. A short first fit picks the features to average over neighbours."""

    settings_type = GbdtSettings

    def fit(
        self,
        panel: Panel,
        train: Examples,
        valid: Examples,
        monitor: Monitor = unwatched,
        checkpoint: Checkpoint = NO_CHECKPOINT,
    ) -> None:
        train, train_weights = thinned(train, MOST_PER_CLASS, self.seed)
        valid, valid_weights = thinned(valid, MOST_PER_CLASS, self.seed)
        self._aggregates = None
        if self.settings.network and panel.relations:
            importance = self._scout(panel, train, train_weights)
            self._aggregates = Aggregates.fit(panel, train.states, importance)

        design, parameters = self._design(panel), self._parameters()
        data = lgb.Dataset(
            design(train.states), train.labels, weight=train_weights, params=parameters
        )
        booster = lgb.Booster(parameters, data)
        held_out = data.create_valid(
            design(valid.states), valid.labels, valid_weights, params=parameters
        )
        booster.add_valid(held_out, "valid")
        rounds = self._boost(booster, monitor)
        self._booster = lgb.Booster(model_str=booster.model_to_string(rounds))

    def predict(self, panel: Panel) -> NDArray[np.float64]:
        design = self._design(panel)
        scores = [
            self._booster.predict(design(batch), raw_score=True, num_threads=_threads())
            for batch in batches(panel.rows)
        ]
        return np.concatenate([np.empty(0), *scores])

    def save(self) -> Files:
        return {
            SETTINGS_FILE: self.settings.model_dump_json().encode(),
            TREES_FILE: self._booster.model_to_string().encode(),
            **(self._aggregates.save() if self._aggregates else {}),
        }

    @classmethod
    def load(cls, files: Files, device: str = "cpu") -> Self:
        model = cls(GbdtSettings.model_validate_json(files[SETTINGS_FILE]).model_dump())
        model._aggregates = Aggregates.load(files)
        model._booster = lgb.Booster(model_str=files[TREES_FILE].decode())
        return model

    def _scout(self, panel: Panel, train: Examples, weights: np.ndarray) -> NDArray[np.float64]:
        """The gain of each of the panel's features in a quick fit."""
        parameters = {**self._parameters(), "learning_rate": 0.15, "extra_trees": False}
        data = lgb.Dataset(panel.values[train.states], train.labels, weight=weights)
        return lgb.train(parameters, data, SCOUT_ROUNDS).feature_importance("gain")

    def _boost(self, booster: lgb.Booster, monitor: Monitor) -> int:
        """Grow trees until the validation loss stops falling, and return how many to keep."""
        best_loss, best_rounds, total = np.inf, 0, self.settings.rounds
        for done in range(ROUNDS_PER_STEP, total + ROUNDS_PER_STEP, ROUNDS_PER_STEP):
            for _ in range(done - ROUNDS_PER_STEP, rounds := min(done, total)):
                booster.update()
            loss, auc = (result[2] for result in booster.eval_valid())
            if loss < best_loss or rounds <= FEWEST_ROUNDS:
                best_loss, best_rounds = loss, rounds
            in_time = monitor(Step(rounds, total, booster.eval_train()[0][2], auc))
            if not in_time or rounds - best_rounds >= self.settings.patience:
                break
        return best_rounds

    def _design(self, panel: Panel) -> Callable[[States], Floats]:
        """A function from states to the rows that the trees read."""
        groups = list(Group) if self.settings.network else [Group.INTERNAL, Group.EXTERNAL]
        columns = panel.columns(*groups)
        around = self._aggregates and Neighbourhood(panel, self._aggregates)

        def rows(states: States) -> Floats:
            own = panel.select(states, columns)
            return np.hstack([own, around.of(states)]) if around else own

        return lambda states: np.vstack([rows(batch) for batch in batches(states)])

    def _parameters(self) -> dict[str, Any]:
        return {
            "objective": "binary",
            "metric": ["binary_logloss", "auc"],
            "learning_rate": self.settings.learning_rate,
            "num_leaves": self.settings.leaves,
            "feature_fraction": self.settings.feature_fraction,
            "lambda_l2": self.settings.l2,
            "extra_trees": self.settings.random_thresholds,
            "min_data_in_leaf": 3,
            "min_sum_hessian_in_leaf": 0.3,
            "bagging_fraction": 0.8,
            "bagging_freq": 1,
            "max_bin": 127,
            "seed": self.seed,
            "deterministic": True,
            "force_col_wise": True,
            "num_threads": _threads(),
            "verbosity": -1,
        }


def _threads() -> int:
    """Zero leaves the choice to OpenMP."""
    return int(os.environ.get("OMP_NUM_THREADS") or 0)
