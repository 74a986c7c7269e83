"""The fitness model of Cimini, Squartini, Garlaschelli and Gabrielli (2015).

With a[i] what bank i has lent and l[j] what j has borrowed, a loan from i to j exists with
probability z a[i] l[j] / (1 + z a[i] l[j]), and weighs 1 / z + a[i] l[j] before balancing. The
constant z sets the number of loans. Nothing here visits every pair of banks.
"""

from functools import cached_property

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.optimize import brentq
from scipy.special import expit

from knockon.contagion.arrays import Numbers, Positions
from knockon.contagion.reconstruction.margins import Margins

STEP = 0.05
"""Of the grid of log-odds on which a bank's expected number of borrowers is worked out."""
REACH = 25
"""The log-odds beyond which a loan is certain, or impossible."""


class Fitness:
    def __init__(self, margins: Margins) -> None:
        self.margins = margins

    def z_for(self, loans: float) -> float:
        """The z that gives so many loans on average. They must be fewer than are possible."""
        grid = self._borrowers.x
        log_lent = np.log(self.margins.lent[self.margins.lent > 0])
        barred = np.log(self._product(self.margins.barred))

        def excess(log_z: float) -> float:
            everywhere = self._borrowers(np.clip(log_z + log_lent, grid[0], grid[-1])).sum()
            return everywhere - expit(log_z + barred).sum() - loans

        return float(np.exp(brentq(excess, grid[0] - log_lent.max(), grid[-1] - log_lent.min())))

    def probabilities(self, z: float, pairs: Positions) -> Numbers:
        odds = z * self._product(pairs)
        return odds / (1 + odds)

    def weights(self, z: float, pairs: Positions) -> Numbers:
        return (1 / z + self._product(pairs)) / self.margins.total

    def draw(self, z: float, rng: np.random.Generator) -> Positions:
        """Each pair with its probability, independently.

        Pairs with odds of 1 or more are at most twice as many as the loans, and are tried one by
        one. The others are proposed at a Poisson rate equal to their odds, which reaches each a
        little too often, and are then thinned.
        """
        margins, order = self.margins, np.argsort(self.margins.borrowed)
        lenders, borrowed = np.flatnonzero(margins.lent), margins.borrowed[order]
        pull, running = z * margins.lent[lenders], np.append(0, borrowed.cumsum())
        first_likely = np.searchsorted(borrowed, 1 / pull)

        counts = margins.size - first_likely
        ranks = np.arange(counts.sum()) + np.repeat(margins.size - counts.cumsum(), counts)
        likely = margins.allowed(np.repeat(lenders, counts) * margins.size + order[ranks])

        counts = rng.poisson(pull * running[first_likely])
        points = rng.random(counts.sum()) * np.repeat(running[first_likely], counts)
        ranks = np.searchsorted(running, points, side="right") - 1
        proposed = margins.allowed(np.repeat(lenders, counts) * margins.size + order[ranks])

        pairs = np.concatenate([likely, proposed])
        reached = np.append(np.ones(len(likely)), -np.expm1(-z * self._product(proposed)))
        return pairs[rng.random(len(pairs)) * reached < self.probabilities(z, pairs)]

    def _product(self, pairs: Positions) -> Numbers:
        lender, borrower = np.divmod(pairs, self.margins.size)
        return self.margins.lent[lender] * self.margins.borrowed[borrower]

    @cached_property
    def _borrowers(self) -> CubicSpline:
        """A lender's expected number of borrowers if no pair were barred, by log(z a)."""
        logs = np.log(self.margins.borrowed[self.margins.borrowed > 0])
        grid = np.arange(-logs.max() - REACH, -logs.min() + REACH, STEP)
        return CubicSpline(grid, [expit(point + logs).sum() for point in grid])
