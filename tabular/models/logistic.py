"""Logistic regression on a firm's own features and its degrees."""

from collections.abc import Iterator, Sequence
from typing import Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field
from safetensors import numpy as safetensors
from scipy.linalg import cholesky, solve_triangular
from scipy.optimize import Bounds, lsq_linear
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss, roc_auc_score

from knockon.tabular.contract import Examples, Files, Learner, Run, Step
from knockon.tabular.models.rows import MonotoneSettings, WeightedRows, signed_columns
from knockon.tabular.panel import OWN_STATE, Panel, Reach
from knockon.tabular.sampling import in_batches, thinned
from knockon.tabular.scaling import Scaler, gap_marks

SETTINGS_FILE, WEIGHTS_FILE = "logistic.json", "logistic.safetensors"
PENALTIES = (1000.0, 300.0, 100.0, 30.0, 10.0, 3.0, 1.0, 0.3)
MOST_PER_CLASS = 100_000
NEWTON_STEPS = 50
STEP_SHARES = 0.5 ** np.arange(12)
LEAST_GAIN = 1e-4
"""The share of the loss that a step must remove for another to follow."""


class LogisticSettings(MonotoneSettings):
    l2: float | None = Field(None, gt=0, description="The penalty; chosen on validation if unset.")


class Logistic(Learner):
    """log-odds = b + w . z + v . gaps, fitted under the penalty l2 / 2 * (|w|^2 + |v|^2).

    z holds the features' normal scores, with zero for a missing value. `gaps` marks the missing
    values of the features that had any in training. Under `monotone`, each weight keeps its
    feature's sign, and is zero where the feature is left out.
    """

    settings_type = LogisticSettings

    def _learn(self, panel: Panel, train: Examples, valid: Examples, run: Run) -> None:
        train, train_weights = thinned(train, MOST_PER_CLASS, self.seed)
        valid, valid_weights = thinned(valid, MOST_PER_CLASS, self.seed)
        values = panel.values[train.states]
        self._scaler, self._gaps = Scaler.fit(values), gap_marks(values)
        rows, held_out = self._design(values), self._design(panel.values[valid.states])

        penalties = PENALTIES if self.settings.l2 is None else (self.settings.l2,)
        data = WeightedRows(rows, train.labels, train_weights)
        if self.settings.monotone:
            fits = _bounded_fits(data, penalties, self._bounds(panel))
        else:
            fits = _free_fits(data, penalties)
        best_loss = np.inf
        for done, weights in enumerate(fits, 1):
            fitted, risk = (expit(weights[0] + part @ weights[1:]) for part in (rows, held_out))
            loss = log_loss(valid.labels, risk, sample_weight=valid_weights)
            if loss < best_loss:
                best_loss, self._weights = loss, weights
            train_loss = log_loss(train.labels, fitted, sample_weight=train_weights)
            valid_auc = roc_auc_score(valid.labels, risk)
            if not run.monitor(Step(done, len(penalties), train_loss, valid_auc)):
                break

    @property
    def reach(self) -> Reach:
        return OWN_STATE

    def predict(self, panel: Panel) -> NDArray[np.float64]:
        bias, slopes = self._weights[0], self._weights[1:]
        return in_batches(lambda rows: bias + self._design(panel.values[rows]) @ slopes, panel.rows)

    def save(self) -> Files:
        return {
            SETTINGS_FILE: self.settings.model_dump_json().encode(),
            WEIGHTS_FILE: safetensors.save({"weights": self._weights, "gaps": self._gaps}),
            **self._scaler.save(),
        }

    @classmethod
    def load(cls, files: Files, device: str = "cpu") -> Self:
        model = cls(LogisticSettings.model_validate_json(files[SETTINGS_FILE]).model_dump())
        arrays = safetensors.load(files[WEIGHTS_FILE])
        model._weights, model._gaps = arrays["weights"], arrays["gaps"]
        model._scaler = Scaler.load(files)
        return model

    def _bounds(self, panel: Panel) -> Bounds:
        """Of the bias, the features' weights and the marks' weights."""
        signs = signed_columns(panel, monotone=True)
        columns = [*range(len(panel.features)), *self._gaps]
        limits = np.array([(-np.inf, np.inf) if i in signs else (0, 0) for i in columns])
        for column, sign in signs.items():
            if sign:
                limits[column, int(sign < 0)] = 0
        return Bounds(*np.vstack([(-np.inf, np.inf), limits]).T)

    def _design(self, values: NDArray[np.float32]) -> NDArray[np.float64]:
        scores = np.nan_to_num(self._scaler.transform(values))
        return np.hstack([scores, np.isnan(values[:, self._gaps])], dtype=np.float64)


def _free_fits(data: WeightedRows, penalties: Sequence[float]) -> Iterator[NDArray[np.float64]]:
    """The bias and the weights under each penalty."""
    regression = LogisticRegression(solver="newton-cholesky", warm_start=True)
    for penalty in penalties:
        regression.set_params(C=1 / penalty).fit(*data)
        yield np.concatenate([regression.intercept_, regression.coef_[0]])


def _bounded_fits(
    data: WeightedRows, penalties: Sequence[float], bounds: Bounds
) -> Iterator[NDArray[np.float64]]:
    """As `_free_fits`, by Newton's method. Each step solves least squares within the bounds."""
    _, labels, row_weights = data
    used = bounds.lb < bounds.ub
    low, high = bounds.lb[used], bounds.ub[used]
    rows = np.column_stack([np.ones(len(labels)), data.values[:, used[1:]]])

    def loss(weights: NDArray[np.float64], ridge: NDArray[np.floating]) -> float:
        scores = rows @ weights
        return row_weights @ (np.logaddexp(0, scores) - labels * scores) + ridge @ weights**2 / 2

    weights = np.zeros(len(low))
    for penalty in penalties:
        ridge = penalty * (np.arange(len(weights)) > 0)
        for _ in range(NEWTON_STEPS):
            risk, before = expit(rows @ weights), loss(weights, ridge)
            gradient = (row_weights * (risk - labels)) @ rows + ridge * weights
            scaled = rows * np.sqrt(row_weights * risk * (1 - risk))[:, None]
            root = cholesky(scaled.T @ scaled + np.diag(ridge))
            target = root @ weights - solve_triangular(root, gradient, trans="T")
            step = lsq_linear(root, target, (low, high), "bvls").x - weights
            trials = ((weights + share * step).clip(low, high) for share in STEP_SHARES)
            weights = next((each for each in trials if loss(each, ridge) < before), weights)
            if loss(weights, ridge) > before * (1 - LEAST_GAIN):
                break
        every = np.zeros(len(used))
        every[used] = weights
        yield every
