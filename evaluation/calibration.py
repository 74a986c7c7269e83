"""Turns a model's raw log-odds into probabilities of default."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import BaseModel, ConfigDict, Field
from scipy.optimize import minimize
from scipy.special import expit, logit

LEAST_SLOPE = 0.01
"""In log-odds for each standard deviation of the scores. It keeps the map increasing."""
LINEAR_UP_TO = 15.0
"""Beyond these log-odds the map grows logarithmically, so no PD rounds to 0 or 1 and ties."""


class Calibrator(BaseModel):
    """Platt scaling: PD = sigmoid(slope * x + intercept). It never changes a ranking."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    slope: float = Field(gt=0)
    intercept: float

    @classmethod
    def fit(cls, log_odds: ArrayLike, labels: ArrayLike) -> Self:
        """Maximum likelihood on rows that the model did not learn from.

        With D defaults and S survivors the targets are (D + 1) / (D + 2) and 1 / (S + 2), not
        1 and 0, so a small or separable set gives a finite slope and modest PDs.
        """
        scores, failed = np.asarray(log_odds, dtype=float), np.asarray(labels) == 1
        defaults, survivors = failed.sum(), (~failed).sum()
        targets = np.where(failed, (defaults + 1) / (defaults + 2), 1 / (survivors + 2))
        centre, spread, level = scores.mean(), scores.std(), logit(targets.mean())
        if spread < 1e-9:
            return cls(slope=1, intercept=level - centre)
        design = np.column_stack([(scores - centre) / spread, np.ones(len(scores))])

        def loss(line: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
            fitted = design @ line
            gradient = (expit(fitted) - targets) @ design / len(scores)
            return np.mean(np.logaddexp(0, fitted) - targets * fitted), gradient

        slope, intercept = minimize(
            loss, [1, level], jac=True, bounds=[(LEAST_SLOPE, None), (None, None)], tol=1e-12
        ).x
        return cls(slope=slope / spread, intercept=intercept - slope * centre / spread)

    def log_odds(self, x: ArrayLike) -> NDArray[np.float64]:
        """The calibrated log-odds of raw log-odds `x`."""
        line = self.slope * np.asarray(x, dtype=float) + self.intercept
        within = line.clip(-LINEAR_UP_TO, LINEAR_UP_TO)
        return within + np.sign(line) * np.log1p(np.abs(line - within))

    def probability(self, x: ArrayLike) -> NDArray[np.float64]:
        """The PD of raw log-odds `x`."""
        return expit(self.log_odds(x))
