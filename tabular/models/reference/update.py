"""What a book's own labels add to the prior."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from safetensors import numpy as safetensors
from scipy.optimize import minimize
from scipy.special import expit

from knockon.tabular.contract import Files
from knockon.tabular.features.signs import Sign
from knockon.tabular.panel import Floats
from knockon.tabular.scaling import Scaler, gap_marks

Array = NDArray[np.float64]

FILE = "update.safetensors"
LEVEL_SD, SLOPE_SD, TERM_SD = 3.0, 0.3, 0.3
"""How far the level, the weight of the whole prior and that of one ratio are expected to move."""


@dataclass(frozen=True, eq=False)
class Update:
    """log-odds = level + scales . contributions + slopes . z, where z holds the normal scores of
    the book's own features, with zero for a gap, and then marks for the gaps.

    It is the posterior mode under normal priors around the shipped model. Their widths are
    fixed, so a few defaults move it little and many move it far, and nothing is left to tune.
    """

    level: Array  # [1]
    scales: Array  # [terms]
    slopes: Array
    columns: NDArray[np.int64]  # of the panel
    marked: NDArray[np.int64]  # among `columns`
    scaler: Scaler

    @classmethod
    def fit(
        cls,
        intercept: float,
        contributions: Array,
        values: Floats,
        labels: np.ndarray,
        weights: Array,
        signs: dict[int, Sign],
        spread: float,
    ) -> Self:
        """`signs` has the columns of `values` to read. Together, unrelated ones are expected to
        move the log-odds by `spread`.
        """
        columns = np.array(list(signs), dtype=np.int64)
        scaler, marked = Scaler.fit(values[:, columns]), gap_marks(values[:, columns])
        own = _design(values[:, columns], scaler, marked)
        terms = contributions.shape[1]
        widths = np.full(own.shape[1], spread / np.sqrt(max(own.shape[1], 1)))
        # Searched in units of the priors' widths, where the problem is well conditioned.
        rows = np.hstack([contributions * TERM_SD, own * widths])
        whole = contributions.sum(axis=1)

        def loss(moves: Array) -> tuple[float, Array]:
            slope, moved = np.exp(SLOPE_SD * moves[1]), rows[:, :terms] @ moves[2 : 2 + terms]
            scores = intercept + LEVEL_SD * moves[0] + slope * (whole + moved)
            scores += rows[:, terms:] @ moves[2 + terms :]
            errors = weights * (expit(scores) - labels)
            gradient = errors @ rows
            gradient[:terms] *= slope
            first = [LEVEL_SD * errors.sum(), SLOPE_SD * slope * errors @ (whole + moved)]
            value = weights @ (np.logaddexp(0, scores) - labels * scores) + moves @ moves / 2
            return value, np.concatenate([first, gradient]) + moves

        free = (None, None)
        allowed = {Sign.LOWERS: (None, 0), Sign.UNKNOWN: free, Sign.RAISES: (0, None)}
        bounds = [free, (-20, 20), *[(-1 / TERM_SD, None)] * terms]
        bounds += [*(allowed[sign] for sign in signs.values()), *[free] * len(marked)]
        moves = minimize(loss, np.zeros(len(bounds)), jac=True, method="L-BFGS-B", bounds=bounds).x
        return cls(
            level=intercept + LEVEL_SD * moves[:1],
            scales=np.exp(SLOPE_SD * moves[1]) * (1 + TERM_SD * moves[2 : 2 + terms]),
            slopes=widths * moves[2 + terms :],
            columns=columns,
            marked=marked,
            scaler=scaler,
        )

    def log_odds(self, contributions: Array, values: Floats) -> Array:
        own = _design(values[:, self.columns], self.scaler, self.marked)
        return self.level + contributions @ self.scales + own @ self.slopes

    def save(self) -> Files:
        arrays = {name: value for name, value in vars(self).items() if name != "scaler"}
        return {FILE: safetensors.save(arrays), **self.scaler.save()}

    @classmethod
    def load(cls, files: Files) -> Self:
        return cls(**safetensors.load(files[FILE]), scaler=Scaler.load(files))


def _design(values: Floats, scaler: Scaler, marked: NDArray[np.int64]) -> Array:
    scores = np.nan_to_num(scaler.transform(values))
    return np.hstack([scores, np.isnan(values[:, marked])], dtype=np.float64)
