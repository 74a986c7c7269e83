"""The area under the ROC curve, its standard error, and paired tests (DeLong et al., 1988).

The AUC is the mean, over defaults, of the share of survivors that each outranks. Each row's
departure from that mean is its *influence*, and the variance is a sum of squared influences.
Rows of one firm are summed before squaring (Obuchowski, 1997), since they are not independent.
"""

from statistics import NormalDist
from typing import NamedTuple

import numpy as np
import pandas as pd
import scipy
from numpy.typing import ArrayLike, NDArray

Z_95 = NormalDist().inv_cdf(0.975)
FEWEST_OF_A_CLASS = 5
ENOUGH_OUTCOMES = 30
"""With fewer defaults, or fewer survivors, an AUC's interval is wider than about ±0.1."""


class PairedTest(NamedTuple):
    """One AUC less another. A field is None where there are too few rows of a class."""

    difference: float | None
    interval: list[float] | None
    p: float | None

    @classmethod
    def of(cls, difference: float, variance: float | None) -> "PairedTest":
        if variance is None:
            return cls(difference, None, None)
        p = (
            2 * scipy.stats.norm.sf(abs(difference) / variance**0.5)
            if variance > 0
            else difference == 0
        )
        return cls(difference, interval(difference, variance, lowest=-1), float(p))


def paired_auc_test(
    labels: ArrayLike, a: ArrayLike, b: ArrayLike, *, groups: ArrayLike | None = None
) -> PairedTest:
    """The AUC of `a` less that of `b` on the same rows, with a 95% interval and a two-sided p."""
    failed = np.asarray(labels) == 1
    if not has_both_classes(failed):
        return PairedTest(None, None, None)
    (auc_a, influence_a), (auc_b, influence_b) = influences(failed, a), influences(failed, b)
    return PairedTest.of(auc_a - auc_b, variance(failed, influence_a - influence_b, groups))


def has_both_classes(failed: NDArray[np.bool_]) -> bool:
    return bool(0 < failed.sum() < len(failed))


def has_enough(labels: ArrayLike) -> bool:
    """Whether there are enough defaults, and enough survivors, to estimate anything from."""
    failed = np.asarray(labels) == 1
    return bool(min(failed.sum(), (~failed).sum()) >= FEWEST_OF_A_CLASS)


def area(labels: ArrayLike, scores: ArrayLike) -> float:
    """The AUC alone, with ties counted as half."""
    failed = np.asarray(labels) == 1
    return float(
        (scipy.stats.rankdata(scores)[failed].mean() - (failed.sum() + 1) / 2) / (~failed).sum()
    )


def influences(failed: NDArray[np.bool_], scores: ArrayLike) -> tuple[float, NDArray[np.float64]]:
    """The AUC, with ties counted as half, and each row's influence on it."""
    scores = np.asarray(scores, dtype=float)
    defaults, survivors = failed.sum(), (~failed).sum()
    ranks = scipy.stats.rankdata(scores)
    placement = np.empty(len(scores))
    placement[failed] = (ranks[failed] - scipy.stats.rankdata(scores[failed])) / survivors
    placement[~failed] = 1 - (ranks[~failed] - scipy.stats.rankdata(scores[~failed])) / defaults
    auc = float(placement[failed].mean())
    return auc, (placement - auc) / np.where(failed, defaults, survivors)


def variance(
    failed: NDArray[np.bool_], influence: NDArray[np.float64], groups: ArrayLike | None
) -> float | None:
    """The sampling variance, or None unless each class has rows in two groups."""
    group = np.arange(len(failed)) if groups is None else group_numbers(groups)
    with_default, with_survivor = (
        np.count_nonzero(np.bincount(group, rows)) for rows in (failed, ~failed)
    )
    if min(with_default, with_survivor) < 2:
        return None
    of_defaults = np.bincount(group, influence * failed)
    of_survivors = np.bincount(group, influence * ~failed)
    total = (
        of_defaults @ of_defaults * with_default / (with_default - 1)
        + of_survivors @ of_survivors * with_survivor / (with_survivor - 1)
        + 2 * of_defaults @ of_survivors * len(of_defaults) / (len(of_defaults) - 1)
    )
    return max(float(total), 0.0)


def interval(estimate: float, variance: float, *, lowest: float = 0) -> list[float]:
    """The 95% normal interval, kept between `lowest` and 1."""
    margin = Z_95 * variance**0.5
    return [float(max(estimate - margin, lowest)), min(estimate + margin, 1.0)]


def auc_interval(auc: float, variance: float, failed: NDArray[np.bool_]) -> list[float]:
    """With few of an outcome, no narrower than Newcombe's score interval (2006, method 5).

    A few defaults that happen to rank alike show a variance near zero, which proves nothing.
    """
    low, high = interval(auc, variance)
    defaults, survivors = int(failed.sum()), int((~failed).sum())
    if min(defaults, survivors) >= ENOUGH_OUTCOMES:
        return [low, high]

    def lowest(seen: float) -> float:
        def beyond(true: float) -> float:
            pairs = 1 + (len(failed) / 2 - 1) * ((1 - true) / (2 - true) + true / (1 + true))
            return seen - true - Z_95 * (true * (1 - true) * pairs / defaults / survivors) ** 0.5

        return float(scipy.optimize.brentq(beyond, 0, seen * (1 - 1e-9)))

    return [min(low, lowest(auc)), max(high, 1 - lowest(1 - auc))]


def group_numbers(groups: ArrayLike) -> NDArray[np.int64]:
    """A number for each distinct group, from 0, whatever the order of the rows."""
    return pd.factorize(pd.Series(groups), sort=True)[0]
