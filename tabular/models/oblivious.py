"""CatBoost: boosted trees that ask one question at each depth, and so err unlike LightGBM's."""

import tempfile
from pathlib import Path
from types import SimpleNamespace

import catboost
import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from knockon.portfolio.errors import InputError
from knockon.tabular.contract import Files, Monitor, Run, Step
from knockon.tabular.models.boosting import ROUNDS_PER_STEP, EarlyStop
from knockon.tabular.models.matrix import MatrixModel
from knockon.tabular.models.rows import MatrixSettings, MonotoneSettings, WeightedRows, threads
from knockon.tabular.panel import Floats

TREES_FILE = "trees.cbm"


class CatBoostSettings(MatrixSettings, MonotoneSettings):
    rounds: int = Field(2000, ge=1, description="The most trees to grow.")
    patience: int = Field(60, ge=1, description="Rounds without a better validation loss.")
    learning_rate: float = Field(0.08, gt=0, le=1)
    depth: int = Field(5, ge=1, le=10)
    feature_fraction: float = Field(0.25, gt=0, le=1)
    l2: float = Field(5.0, ge=0)
    bins: int = Field(64, ge=2, le=255, description="The most intervals of one feature.")


class CatBoost(MatrixModel):
    """Under log loss (Prokhorenkova et al., 2018). A gap counts as lower than any value."""

    settings_type, settings_file = CatBoostSettings, "catboost.json"

    def _fit_rows(
        self, train: WeightedRows, valid: WeightedRows, signs: list[int], run: Run
    ) -> None:
        _require_variety(train.values)
        settings = self.settings
        parameters = {
            "loss_function": "Logloss",
            "custom_metric": "AUC",
            "metric_period": ROUNDS_PER_STEP,
            "iterations": settings.rounds,
            "learning_rate": settings.learning_rate,
            "depth": settings.depth,
            "rsm": settings.feature_fraction,
            "l2_leaf_reg": settings.l2,
            "border_count": settings.bins - 1,
            "boosting_type": "Plain",
            "boost_from_average": True,
            "leaf_estimation_iterations": 1,
            "use_best_model": False,
            "random_seed": self.seed,
            "thread_count": threads() or -1,
            "allow_writing_files": False,
            "logging_level": "Silent",
        }
        if any(signs):
            parameters |= {"monotone_constraints": signs, "model_shrink_rate": 0}
        watch = _Watch(EarlyStop(settings.patience), settings.rounds, run.monitor)
        self._trees = catboost.CatBoostClassifier(**parameters)
        self._trees.fit(_pool(train), eval_set=_pool(valid), callbacks=[watch])
        self._trees.shrink(watch.stop.best_rounds)

    def _log_odds(self, values: Floats) -> NDArray[np.float64]:
        return self._trees.predict(
            np.asfortranarray(values), "RawFormulaVal", thread_count=threads() or -1
        )

    def _files(self) -> Files:
        with tempfile.TemporaryDirectory() as folder:  # CatBoost saves only to a path
            path = Path(folder) / TREES_FILE
            self._trees.save_model(str(path))
            return {TREES_FILE: path.read_bytes()}

    def _restore(self, files: Files) -> None:
        self._trees = catboost.CatBoostClassifier().load_model(blob=files[TREES_FILE])


class _Watch:
    """CatBoost measures after the first round, every `metric_period` from there, and the last."""

    def __init__(self, stop: EarlyStop, total: int, monitor: Monitor) -> None:
        self.stop, self._total, self._monitor = stop, total, monitor

    def after_iteration(self, info: SimpleNamespace) -> bool:
        """Whether to go on."""
        done, valid = info.iteration, info.metrics["validation"]
        if done < self._total and (done == 1 or (done - 1) % ROUNDS_PER_STEP):
            return True
        goes_on = self.stop.goes_on(done, valid["Logloss"][-1])
        step = Step(done, self._total, info.metrics["learn"]["Logloss"][-1], valid["AUC"][-1])
        return self._monitor(step) and goes_on


def _require_variety(values: Floats) -> None:
    if (np.nan_to_num(values, nan=np.inf) == np.nan_to_num(values[0], nan=np.inf)).all():
        raise InputError("There is nothing to learn from: the training rows are all alike.")


def _pool(rows: WeightedRows) -> catboost.Pool:
    values = np.asfortranarray(rows.values)
    return catboost.Pool(values, rows.labels, weight=rows.weights, thread_count=threads() or -1)
