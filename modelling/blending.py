"""Weights for averaging models' calibrated log-odds, chosen so as not to overfit few defaults.

Greedy selection with replacement (Caruana et al. 2004) is averaged over bootstrap samples, then
shrunk toward equal weights among the models that are not clearly worse than the best, and toward
a pretrained model. The fewer defaults there are to judge by, the more it is shrunk.
"""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import brentq, minimize
from scipy.special import expit

from knockon.evaluation.calibration import Calibrator

SAMPLES = 30
PICKS = 10
MOST_ROWS = 20_000
"""Of each class, in one bootstrap sample."""
CLEARLY_WORSE = 1.0
"""Standard errors by which a model's loss exceeds the best model's, on the same rows."""
MUCH_WORSE = 0.15
"""And the share by which it does. A somewhat weaker model of another kind still helps a blend."""
MOST_TRUST = 0.6
"""What the data counts for at most, against the equal weights."""
PRIOR_DEFAULTS = 30
"""With this many rows of the rarer class, it counts for half of that."""
SMALLEST_WEIGHT = 0.03
"""A model with less is left out, as not worth keeping and running."""
PRETRAINED_DEFAULTS = 10
"""With this many, a pretrained model has half the weight before the rows are consulted."""
SLOPE_DOUBT = 0.3
"""The prior standard deviation of the log of a calibration's slope."""


def calibration(
    log_odds: NDArray[np.float64],
    labels: np.ndarray,
    level: NDArray[np.bool_] | None = None,
    stretched: float = 1,
) -> Calibrator:
    """Platt scaling that leaves the slope near 1 until the defaults say otherwise.

    The mean PD of the `level` rows, by default all, is their default rate. `stretched` is the
    slope that an earlier calibration gave these log-odds, which counts toward this one.
    """
    centred = log_odds - log_odds.mean()

    def loss(line: np.ndarray) -> tuple[float, list[float]]:
        sloped = np.exp(line[0]) * centred
        errors = expit(fitted := sloped + line[1]) - labels
        whole = line[0] + np.log(stretched)
        prior = whole / SLOPE_DOUBT**2
        total = np.sum(np.logaddexp(0, fitted) - labels * fitted) + prior * whole / 2
        return total, [errors @ sloped + prior, errors.sum()]

    bounds = [(-5, 5), (None, None)]
    slope = np.exp(minimize(loss, [0, 0], jac=True, bounds=bounds, tol=1e-12).x[0])
    rows = slice(None) if level is None else level
    sloped, rate = slope * log_odds[rows], labels[rows].mean()
    reach = np.abs(sloped).max() + 50
    intercept = brentq(lambda shift: expit(sloped + shift).mean() - rate, -reach, reach)
    return Calibrator(slope=slope, intercept=intercept)


def blend_weights(
    valid_log_odds: Mapping[str, NDArray[np.floating]],
    labels: NDArray[np.number],
    pretrained: str | None = None,
) -> dict[str, float]:
    """A weight for each model. They are at least zero, and add up to one."""
    names, failed = sorted(valid_log_odds), np.asarray(labels) == 1
    # The log loss of a row is log(1 + exp(error)), and a blend's error is the blend of errors.
    errors = np.array([valid_log_odds[name] for name in names]) * np.where(failed, -1, 1)
    rarer = min(failed.sum(), (~failed).sum())
    trust = MOST_TRUST * rarer / (rarer + PRIOR_DEFAULTS)
    contenders = _contenders(np.logaddexp(0, errors))
    weights = trust * _selected(errors, failed) + (1 - trust) * contenders / contenders.sum()
    if pretrained:
        share = PRETRAINED_DEFAULTS**2 / (PRETRAINED_DEFAULTS**2 + rarer**2)
        weights = (1 - share) * weights + share * np.equal(names, pretrained)
    weights[weights < min(SMALLEST_WEIGHT, weights.max())] = 0
    return {name: float(weights[names.index(name)] / weights.sum()) for name in valid_log_odds}


def _contenders(losses: np.ndarray) -> NDArray[np.bool_]:
    best = losses[losses.mean(axis=1).argmin()]
    errors = (losses - best).std(axis=1) / np.sqrt(losses.shape[1])
    return (losses - best).mean(axis=1) <= np.maximum(
        CLEARLY_WORSE * errors, MUCH_WORSE * best.mean()
    )


def _selected(errors: np.ndarray, failed: NDArray[np.bool_]) -> NDArray[np.float64]:
    random = np.random.default_rng(0)
    classes = [rows for rows in (np.flatnonzero(failed), np.flatnonzero(~failed)) if len(rows)]
    sizes = [min(len(rows), MOST_ROWS) for rows in classes]
    stands_for = np.repeat(np.divide([len(rows) for rows in classes], sizes), sizes)
    picks = np.zeros(len(errors))
    for _ in range(SAMPLES):
        sample = errors[:, np.concatenate([*map(random.choice, classes, sizes)])]
        total = np.zeros(sample.shape[1])
        for count in range(1, PICKS + 1):
            best = (np.logaddexp(0, (total + sample) / count) @ stands_for).argmin()
            total += sample[best]
            picks[best] += 1
    return picks / picks.sum()
