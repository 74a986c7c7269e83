"""LightGBM under log loss, on rows and weights that the caller has made."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import lightgbm as lgb
import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from knockon.tabular.contract import Files, Monitor, Step
from knockon.tabular.models.rows import (
    THINNING,
    MatrixSettings,
    MonotoneSettings,
    WeightedRows,
    threads,
)
from knockon.tabular.panel import Floats

SETTINGS_FILE, TREES_FILE = "gbdt.json", "trees.txt"
ROUNDS_PER_STEP = 20
FEWEST_ROUNDS = 60
"""A validation set with a handful of defaults can make the first tree look like the best."""
SCOUT_ROUNDS = 40


class GbdtSettings(MatrixSettings, MonotoneSettings):
    thinning: int | None = Field(default=None, ge=1, description=THINNING)
    rounds: int = Field(default=3000, ge=1, description="The most trees to grow.")
    patience: int = Field(default=120, ge=1, description="Rounds without a better validation loss.")
    learning_rate: float = Field(default=0.04, gt=0, le=1)
    leaves: int = Field(default=16, ge=2, le=1024)
    feature_fraction: float = Field(default=0.4, gt=0, le=1)
    l2: float = Field(default=10.0, ge=0)
    random_thresholds: bool = Field(
        default=True, description="Smoother, which suits rare defaults."
    )


@dataclass
class EarlyStop:
    """Keeps the number of rounds at which the validation loss was lowest."""

    patience: int
    best_loss: float = np.inf
    best_rounds: int = 0

    def goes_on(self, rounds: int, loss: float) -> bool:
        if loss < self.best_loss or rounds <= FEWEST_ROUNDS:
            self.best_loss, self.best_rounds = loss, rounds
        return rounds - self.best_rounds < self.patience


@dataclass(frozen=True, eq=False)
class Trees:
    settings: GbdtSettings
    booster: lgb.Booster

    @classmethod
    def grow(
        cls,
        train: WeightedRows,
        valid: WeightedRows,
        settings: GbdtSettings,
        seed: int,
        monitor: Monitor,
        signs: Sequence[int] = (),
    ) -> Self:
        parameters = _parameters(settings, seed)
        if any(signs):
            parameters["monotone_constraints"] = list(signs)
        data = lgb.Dataset(train.values, train.labels, weight=train.weights, params=parameters)
        booster = lgb.Booster(parameters, data)
        booster.add_valid(data.create_valid(*valid, params=parameters), "valid")
        rounds = _boost(booster, settings, monitor)
        return cls(settings, lgb.Booster(model_str=booster.model_to_string(rounds)))

    def log_odds(self, values: Floats) -> NDArray[np.float64]:
        return np.asarray(self.booster.predict(values, raw_score=True, num_threads=threads()))

    def contributions(self, values: Floats) -> NDArray[np.float64]:
        """[rows, columns + 1] Exact SHAP values, and then their base value."""
        return np.asarray(self.booster.predict(values, pred_contrib=True))

    def save(self) -> Files:
        return {
            SETTINGS_FILE: self.settings.model_dump_json().encode(),
            TREES_FILE: self.booster.model_to_string().encode(),
        }

    @classmethod
    def load(cls, files: Files) -> Self:
        settings = GbdtSettings.model_validate_json(files[SETTINGS_FILE])
        return cls(settings, lgb.Booster(model_str=files[TREES_FILE].decode()))


def gains(train: WeightedRows, settings: GbdtSettings, seed: int) -> NDArray[np.float64]:
    """What each column gains in a quick fit."""
    parameters = {**_parameters(settings, seed), "learning_rate": 0.15, "extra_trees": False}
    data = lgb.Dataset(train.values, train.labels, weight=train.weights)
    return lgb.train(parameters, data, SCOUT_ROUNDS).feature_importance("gain")


def _boost(booster: lgb.Booster, settings: GbdtSettings, monitor: Monitor) -> int:
    """Grow trees until the validation loss stops falling, and return how many to keep."""
    stop, total = EarlyStop(settings.patience), settings.rounds
    for start in range(0, total, ROUNDS_PER_STEP):
        rounds = min(start + ROUNDS_PER_STEP, total)
        for _ in range(start, rounds):
            booster.update()
        loss, auc = (result[2] for result in booster.eval_valid())
        in_time = monitor(Step(rounds, total, booster.eval_train()[0][2], auc))
        if not (stop.goes_on(rounds, loss) and in_time):
            break
    return stop.best_rounds


def _parameters(settings: GbdtSettings, seed: int) -> dict[str, Any]:
    return {
        "objective": "binary",
        "metric": ["binary_logloss", "auc"],
        "learning_rate": settings.learning_rate,
        "num_leaves": settings.leaves,
        "feature_fraction": settings.feature_fraction,
        "lambda_l2": settings.l2,
        "extra_trees": settings.random_thresholds,
        "min_data_in_leaf": 3,
        "min_sum_hessian_in_leaf": 0.3,
        "bagging_fraction": 0.8,
        "bagging_freq": 1,
        "max_bin": 127,
        "seed": seed,
        "deterministic": True,
        "force_col_wise": True,
        "num_threads": threads(),
        "verbosity": -1,
    }
