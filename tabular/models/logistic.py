"""Logistic regression on a firm's own features and its degrees."""

from typing import Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field
from safetensors import numpy as safetensors
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss, roc_auc_score

from knockon.tabular.contract import Examples, Files, Learner, Run, Settings, Step
from knockon.tabular.panel import Panel
from knockon.tabular.sampling import in_batches, thinned
from knockon.tabular.scaling import Scaler, gap_marks

SETTINGS_FILE, WEIGHTS_FILE = "logistic.json", "logistic.safetensors"
PENALTIES = (1000.0, 300.0, 100.0, 30.0, 10.0, 3.0, 1.0, 0.3)
MOST_PER_CLASS = 100_000


class LogisticSettings(Settings):
    l2: float | None = Field(None, gt=0, description="The penalty; chosen on validation if unset.")


class Logistic(Learner):
    """log-odds = b + w . z + v . gaps, fitted under the penalty l2 / 2 * (|w|^2 + |v|^2).

    z holds the features' normal scores, with zero for a missing value. `gaps` marks the missing
    values of the features that had any in training.
    """

    settings_type = LogisticSettings

    def _learn(self, panel: Panel, train: Examples, valid: Examples, run: Run) -> None:
        train, train_weights = thinned(train, MOST_PER_CLASS, self.seed)
        valid, valid_weights = thinned(valid, MOST_PER_CLASS, self.seed)
        values = panel.values[train.states]
        self._scaler, self._gaps = Scaler.fit(values), gap_marks(values)
        rows, held_out = self._design(values), self._design(panel.values[valid.states])

        penalties = PENALTIES if self.settings.l2 is None else (self.settings.l2,)
        regression = LogisticRegression(solver="newton-cholesky", warm_start=True)
        best_loss = np.inf
        for done, penalty in enumerate(penalties, 1):
            regression.set_params(C=1 / penalty).fit(rows, train.labels, train_weights)
            risk = expit(regression.decision_function(held_out))
            loss = log_loss(valid.labels, risk, sample_weight=valid_weights)
            if loss < best_loss:
                best_loss = loss
                self._weights = np.concatenate([regression.intercept_, regression.coef_[0]])
            fitted = expit(regression.decision_function(rows))
            train_loss = log_loss(train.labels, fitted, sample_weight=train_weights)
            valid_auc = roc_auc_score(valid.labels, risk)
            if not run.monitor(Step(done, len(penalties), train_loss, valid_auc)):
                break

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

    def _design(self, values: NDArray[np.float32]) -> NDArray[np.float64]:
        scores = np.nan_to_num(self._scaler.transform(values))
        return np.hstack([scores, np.isnan(values[:, self._gaps])], dtype=np.float64)
