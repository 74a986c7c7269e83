"""What is usual: peers' typical values, and which values of a column go with higher risk."""

from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pydantic import BaseModel

from knockon.tabular.features.spelling import codes_of
from knockon.tabular.panel import Floats

INDUSTRY = "entities.industry="
FEWEST_PEERS = 30
QUANTILES = np.linspace(0, 1, 41)
BANDS = 10
PRIOR_ROWS = 3
"""A band's risk is shrunk toward the average, as if it held this many average rows as well."""


class PeerNorms(BaseModel, ser_json_inf_nan="constants"):
    """Each column's median, or an indicator's share, over all firms and then in each industry."""

    industries: list[str]
    typical: list[list[float]]
    scarce: list[bool]
    """Whether most firms have no value in the column."""

    @classmethod
    def fit(cls, values: Floats, names: list[str], indicators: NDArray[np.bool_]) -> Self:
        def typical(rows: Floats) -> pd.Series:
            frame = pd.DataFrame(rows)
            return frame.mean().where(indicators, frame.median())

        overall = typical(values)
        of_industry = np.array([name.startswith(INDUSTRY) for name in names])
        members = {names[i]: values[:, i] == 1 for i in np.flatnonzero(of_industry)}
        groups = {
            name.removeprefix(INDUSTRY): typical(values[rows]).mask(of_industry).fillna(overall)
            for name, rows in members.items()
            if rows.sum() >= FEWEST_PEERS
        }
        return cls(
            industries=list(groups),
            typical=[row.tolist() for row in (overall, *groups.values())],
            scarce=(np.isnan(values).mean(axis=0) > 0.5).tolist(),
        )

    def groups(self, industry: pd.Series) -> NDArray[np.int64]:
        """Each firm's row of `typical`. A small or unknown industry is compared with all firms."""
        return codes_of(industry, self.industries) + 1


class Gradient(BaseModel):
    """The mean log-odds in each tenth of one column's distribution, and where it is missing."""

    quantiles: list[float]
    risk: list[float]

    @classmethod
    def fit(cls, values: np.ndarray, log_odds: NDArray[np.float64]) -> Self:
        given = values[~np.isnan(values)]
        quantiles = np.quantile(given, QUANTILES, method="nearest") if len(given) else np.zeros(1)
        band = _bands(quantiles, values)
        total = np.bincount(band, log_odds - log_odds.mean(), BANDS + 1)
        risk = total / (np.bincount(band, minlength=BANDS + 1) + PRIOR_ROWS)
        return cls(quantiles=quantiles.tolist(), risk=risk.tolist())

    @property
    def spread(self) -> float:
        """The interquartile range."""
        return float(np.ptp(np.quantile(self.quantiles, [0.25, 0.75])))

    def at(self, values: np.ndarray) -> NDArray[np.float64]:
        return np.take(self.risk, _bands(np.array(self.quantiles, dtype=np.float32), values))


def trend(values: np.ndarray, effects: np.ndarray) -> float:
    """1 if the mean effect rises evenly through the values' tenths, and -1 if it falls so."""
    values, effects = values[~np.isnan(values)], effects[~np.isnan(values)]
    band = _bands(np.sort(values), values)
    means = (np.bincount(band, effects) / np.bincount(band).clip(1))[band]
    return float(np.corrcoef(band, means)[0, 1]) if len(values) and np.ptp(means) else 0.0


def _bands(quantiles: np.ndarray, values: np.ndarray) -> NDArray[np.int64]:
    """By mid-rank, so that a value that most firms share has a band of its own."""
    twice = np.searchsorted(quantiles, values) + np.searchsorted(quantiles, values, side="right")
    return np.where(np.isnan(values), BANDS, twice * BANDS // (2 * len(quantiles) + 1))
