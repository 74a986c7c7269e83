"""Defaults from a Gaussian factor copula.

Firm i defaults when sqrt(a) Z + sqrt(b) Z[industry] + sqrt(c) Z[region] + sqrt(1 - a - b - c) e[i]
falls below the normal quantile of its PD. Without an industry or a region, that share of the
variance goes to e[i].
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from numba import njit
from scipy.special import ndtri

from knockon.contagion.arrays import Numbers, Positions, Records, spans
from knockon.contagion.network import Network
from knockon.portfolio.errors import InputError

CELL = np.dtype(
    [(name, "f8") for name in ("economy", "by_industry", "by_region", "own")]
    + [(name, "i8") for name in ("industry", "region", "first", "last")]
)


@dataclass(frozen=True)
class Correlations:
    """The shares a, b and c of a firm's variance. Two firms correlate by those that they share."""

    economy: float = 0.12
    industry: float = 0.05
    region: float = 0.03

    def __post_init__(self) -> None:
        shares = (self.economy, self.industry, self.region)
        if not (min(shares) >= 0 and sum(shares) < 1):
            raise InputError(
                "The correlations must not be negative, and must add up to less than 1. They are"
                f" {self.economy} (economy), {self.industry} (industry) and {self.region} (region)."
            )


class Copula(NamedTuple):
    """A cell is the firms of one industry and region, with its loadings and its factors' slots.

    `firms` and `thresholds` go by cell, then from the highest PD down. A default that passes the
    firm's `own_thresholds` too is its own, rather than one that the cascade has to supply.
    `factors` is scratch space.
    """

    cells: Records
    firms: Positions
    thresholds: Numbers
    own_thresholds: Numbers
    factors: Numbers


def copula_of(
    network: Network, pds: Numbers, correlations: Correlations, own: Numbers | None = None
) -> Copula:
    """The `own` PDs are at most `pds`, and by default the same."""
    industry, industries = pd.factorize(network.entities["industry"], sort=True)
    region, regions = pd.factorize(network.entities["region"], sort=True)
    # Equal PDs go by size rather than by id, so that renaming firms does not change the draws.
    order = np.lexsort((network.owed, network.column("assets"), -pds, region, industry))
    firms = order[pds[order] > 0]
    pairs, cell_of = np.unique(np.stack([industry, region])[:, firms], axis=1, return_inverse=True)
    cells = np.zeros(pairs.shape[1], CELL)
    cells["first"], cells["last"] = spans(cell_of, len(cells))
    cells["industry"], cells["region"] = 1 + pairs[0], 1 + len(industries) + pairs[1]
    by_industry = correlations.industry * (pairs[0] >= 0)
    by_region = correlations.region * (pairs[1] >= 0)
    cells["economy"] = math.sqrt(correlations.economy)
    cells["by_industry"], cells["by_region"] = np.sqrt(by_industry), np.sqrt(by_region)
    cells["own"] = np.sqrt(1 - correlations.economy - by_industry - by_region)
    factors = np.zeros(1 + len(industries) + len(regions))
    thresholds = ndtri(pds[firms])
    return Copula(
        cells, firms, thresholds, thresholds if own is None else ndtri(own[firms]), factors
    )


@njit(cache=True)
def draw(copula: Copula, generator: np.random.Generator, drawn: Positions) -> tuple[int, int]:
    """Write one scenario's defaults to `drawn`, own ones first. Give how many are own, and in all.

    The cost is in the defaults, not in the firms. Given the factors, PDs fall along a cell, so the
    last one seen bounds all that follow: skip ahead geometrically at that rate, and keep the firm
    landed on with probability PD / bound. This thinning is exact.
    """
    factors, own, count = copula.factors, 0, 0
    for slot in range(len(factors)):
        factors[slot] = generator.standard_normal()
    for cell in copula.cells:
        common = cell.economy * factors[0] + cell.by_industry * factors[cell.industry]
        common += cell.by_region * factors[cell.region]
        at = cell.first
        bound = _normal_cdf((copula.thresholds[at] - common) / cell.own)
        while bound > 0 and at < cell.last:
            if bound < 1:
                skipped = generator.standard_exponential() / -math.log1p(-bound)
                if skipped >= cell.last - at:
                    break
                at += int(skipped)
            probability = _normal_cdf((copula.thresholds[at] - common) / cell.own)
            chance = generator.random() * bound
            if chance < probability:
                drawn[count] = copula.firms[at]
                lower = copula.own_thresholds[at]
                if lower == copula.thresholds[at] or chance < _normal_cdf(
                    (lower - common) / cell.own
                ):
                    drawn[own], drawn[count] = drawn[count], drawn[own]
                    own += 1
                count += 1
            bound, at = probability, at + 1
    return own, count


@njit(cache=True)
def _normal_cdf(x: float) -> float:
    return 0.5 * math.erfc(-x / math.sqrt(2))
