"""What other portfolios teach about default: a monotone curve for each ratio."""

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel

FILE = "prior.json"


class Curve(BaseModel, frozen=True):
    """The log-odds that a ratio adds: straight between the knots, and level beyond them."""

    knots: list[float]
    log_odds: list[float]
    median: float
    stands_in_for: dict[str, float]
    """By how much its weight of 1 rises where another ratio is missing."""


class Source(BaseModel, frozen=True):
    """A portfolio that was learned from."""

    name: str
    description: str
    credit: str
    rows: int
    defaults: int


class Prior(BaseModel, frozen=True):
    """log-odds = intercept + Σ curveⱼ(xⱼ) · (1 + Σ stands_in_forⱼₖ), over the ratios j that a
    firm has and the ratios k that it lacks.
    """

    intercept: float
    curves: dict[str, Curve]
    default_rate: float
    """The mean one-year PD that it gives the portfolios that it learned from."""
    sources: list[Source]

    @property
    def terms(self) -> list[str]:
        return list(self.curves)

    @property
    def credit(self) -> str:
        return " ".join(source.credit for source in self.sources)

    def contributions(self, ratios: NDArray[np.float64]) -> NDArray[np.float64]:
        """[rows, terms], like `ratios`. A gap contributes nothing."""
        gaps, found = np.isnan(ratios), np.empty_like(ratios)
        for index, curve in enumerate(self.curves.values()):
            weight = np.ones(len(ratios))
            for term, rise in curve.stands_in_for.items():
                weight += rise * gaps[:, self.terms.index(term)]
            found[:, index] = weight * np.interp(ratios[:, index], curve.knots, curve.log_odds)
        return np.where(gaps, 0, found)

    def log_odds(self, ratios: NDArray[np.float64]) -> NDArray[np.float64]:
        return self.intercept + self.contributions(ratios).sum(axis=1)
