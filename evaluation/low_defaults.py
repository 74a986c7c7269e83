"""Upper bounds on the PDs of grades with few defaults or none (Pluto and Tasche, 2005).

A grade is no riskier than those below it, so its *most prudent* PD is that of itself and all worse
grades together: the highest PD at which so few defaults still have a chance of 1 - confidence.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.optimize import brentq
from scipy.special import ndtr, ndtri
from scipy.stats import beta

CONFIDENCE = 0.9
CORRELATION = 0.12
"""The lowest asset correlation that Basel gives to corporates."""
_SCORES = np.linspace(-7, 7, 561)
_WEIGHTS = np.exp(-(_SCORES**2) / 2) / np.exp(-(_SCORES**2) / 2).sum()


def most_prudent_pds(
    obligors: ArrayLike, defaults: ArrayLike, confidence: float = CONFIDENCE, correlation: float = 0
) -> NDArray[np.float64]:
    """The bound of each grade, safest first. The defaults are those of one period.

    Where a better grade's bound comes out higher, the worse grades' are raised to it.
    """
    pooled = (np.cumsum(np.asarray(each)[::-1])[::-1] for each in (obligors, defaults))
    bounds = [_bound(n, k, confidence, correlation) for n, k in zip(*pooled, strict=True)]
    return np.maximum.accumulate(bounds)


def bounds_by_grade(grades: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    """The rows of `validation.by_grade` that have outcomes, each with its bound if defaults are
    `independent` and if they are `correlated`.
    """
    held = [row for row in grades if row["rows"]]
    counts = [[row[name] for row in held] for name in ("rows", "defaults")]
    bounds = (most_prudent_pds(counts[0], counts[1], CONFIDENCE, rho) for rho in (0, CORRELATION))
    return {
        "confidence": CONFIDENCE,
        "correlation": CORRELATION,
        "grades": [
            {name: row[name] for name in ("grade", "rows", "defaults", "pd")}
            | {"independent": float(independent), "correlated": float(correlated)}
            for row, independent, correlated in zip(held, *bounds, strict=True)
        ],
    }


def _bound(obligors: int, defaults: int, confidence: float, correlation: float) -> float:
    """At most k of n firms default just if a Beta(k + 1, n - k) draw exceeds their PD.

    Under Vasicek's model that is their PD given the common factor. The chance is averaged over
    the draw, and not over the factor, in which it is nearly a step for a large book.
    """
    if defaults >= obligors:
        return 1.0
    draw = beta(defaults + 1, obligors - defaults)
    if not correlation:
        return float(draw.ppf(confidence))
    own = np.sqrt(1 - correlation) * ndtri(draw.ppf(ndtr(_SCORES)))

    def excess(threshold: float) -> float:
        return float(_WEIGHTS @ ndtr((threshold - own) / np.sqrt(correlation)) - confidence)

    return float(ndtr(brentq(excess, -10, 10)))
