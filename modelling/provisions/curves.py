"""PDs by year. A year's hazard is the chance of default in it, for a firm that reaches it.

Hazards are arrays of firms by years, and the last year's holds for all later ones.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import expit, logit

from knockon.evaluation.rating import YEARS
from knockon.modelling.scenarios.scenario import Scenario
from knockon.portfolio.snapshot import Snapshot
from knockon.portfolio.timeline import HORIZON_MONTHS

Floats = NDArray[np.float64]
Rows = NDArray[np.intp]

LATER_YEARS = tuple(f"pd_{year}y" for year in range(2, YEARS + 1))
ALMOST_SURE = 1 - 1e-12
_DAYS = 2**20
"""Room for every day, so that a firm and a day make one number that sorts. Day 0 is no day."""


def firms_of(snapshot: Snapshot, ids: pd.Series) -> Rows:
    """`snapshot.positions`, with each id looked up once."""
    codes, distinct = pd.factorize(ids)
    return snapshot.positions(pd.Series(distinct))[codes]


def hazards_of(scores: pd.DataFrame, horizon_months: int = HORIZON_MONTHS) -> Floats:
    """From `pd` and the cumulative `LATER_YEARS`. A year without one repeats the year before."""
    within = scores.reindex(columns=["pd", *LATER_YEARS]).to_numpy(float)
    hazards = np.empty_like(within)
    hazards[:, 0] = within[:, 0]
    if horizon_months != HORIZON_MONTHS:
        hazards[:, 0] = 1 - (1 - within[:, 0]) ** (HORIZON_MONTHS / horizon_months)
    for year in range(1, YEARS):
        before = np.minimum(within[:, year - 1], ALMOST_SURE)
        own = np.clip((within[:, year] - before) / (1 - before), 0, 1)
        hazards[:, year] = np.where(np.isnan(own), hazards[:, year - 1], own)
    return hazards


def intensity(hazards: Floats) -> Floats:
    """The constant rate of default that gives a year its hazard: survival is exp(-rate × time)."""
    return -np.log1p(-np.minimum(hazards, ALMOST_SURE))


def yearly_pd(hazards: Floats, start: Floats, years: Floats) -> Floats:
    """The one hazard that gives each row's PD over `years` that begin at its year `start`."""
    total = np.zeros(len(hazards))
    for year, rate in enumerate(intensity(hazards).T):
        closes = year + 1 if year + 1 < hazards.shape[1] else np.inf
        total += rate * np.maximum(np.minimum(start + years, closes) - np.maximum(start, year), 0)
    return -np.expm1(-total / years)


@dataclass(frozen=True, eq=False)
class History:
    """Every score that was known on the reporting date, sorted by firm and day.

    A firm is its row of the snapshot's entities. Score -1 is none, and has no hazards.
    """

    keys: NDArray[np.int64]
    hazards: Floats
    reaches: NDArray[np.int64]
    """For how many years each score has a PD of its own."""

    @classmethod
    def of(cls, scores: pd.DataFrame, snapshot: Snapshot, horizon_months: int) -> Self:
        """`scores` has `id`, `date`, `as_of`, `pd` and any `LATER_YEARS`."""
        firms = firms_of(snapshot, scores["id"])
        keys = firms * _DAYS + _numbered(scores["as_of"].to_numpy())
        known = firms >= 0
        if snapshot.moment is not None:
            known &= ~(scores["as_of"] > snapshot.moment).to_numpy()
        order = np.lexsort((_numbered(scores["date"].to_numpy()), keys))
        order = order[known[order]]
        reaches = 1 + scores.filter(LATER_YEARS).notna().sum(axis="columns").to_numpy(np.int64)
        hazards = np.vstack([hazards_of(scores, horizon_months)[order], np.full(YEARS, np.nan)])
        return cls(
            np.append(keys[order], np.iinfo(np.int64).max), hazards, np.append(reaches[order], 0)
        )

    def newest(self, firms: Rows) -> Rows:
        every = np.arange(firms.max() + 1)
        return self._own(every, np.searchsorted(self.keys, (every + 1) * _DAYS) - 1)[firms]

    def earliest(self, firms: Rows) -> Rows:
        """Each firm's first dated score."""
        every = np.arange(firms.max() + 1)
        return self._own(every, np.searchsorted(self.keys, every * _DAYS + 1))[firms]

    def on(self, firms: Rows, days: NDArray[np.datetime64]) -> Rows:
        """The dated score that held on each day."""
        keys = firms * _DAYS + _numbered(days)
        found, order = np.empty_like(firms), np.argsort(keys)  # sorted keys are found faster
        found[order] = np.searchsorted(self.keys, keys[order], "right") - 1
        return self._own(firms, np.where(self.keys[found] % _DAYS > 0, found, -1))

    def years_between(self, earlier: Rows, later: Rows) -> Floats:
        return (self.keys[later] % _DAYS - self.keys[earlier] % _DAYS) / 365.25

    def _own(self, firms: Rows, found: Rows) -> Rows:
        return np.where(self.keys[found] // _DAYS == firms, found, -1)


def _numbered(days: NDArray[np.datetime64]) -> NDArray[np.int64]:
    return np.where(np.isnat(days), 0, days.astype("datetime64[D]").astype(np.int64) + _DAYS // 2)


@dataclass(frozen=True, eq=False)
class Outlook:
    """A scenario with its weight. If it moves accounts, `pds` are the model's under it, by id.

    `before` are those that it began from, which may be fresher than the ones provided with.
    """

    scenario: Scenario
    weight: float = 1
    pds: pd.Series | None = None
    before: pd.Series | None = None


@dataclass(frozen=True, eq=False)
class Curves:
    """Every firm's hazards under one outlook."""

    outlook: Outlook
    unconditioned: Floats

    @classmethod
    def of(cls, outlook: Outlook, hazards: Floats, ids: pd.Series, horizon_months: int) -> Self:
        """Every year's hazard takes the step in log-odds that the scenario gave the PD."""
        if outlook.pds is None:
            return cls(outlook, hazards)
        odds = _log_odds(hazards)
        pds = pd.DataFrame({"after": outlook.pds, "before": outlook.before}).reindex(ids)
        after, before = (
            _log_odds(hazards_of(pds[name].to_frame("pd"), horizon_months)[:, 0]) for name in pds
        )
        step = after - np.where(np.isnan(before), odds[:, 0], before)
        return cls(outlook, expit(odds + np.nan_to_num(step)[:, None]))

    @property
    def years(self) -> int:
        """All later years are like the last of these."""
        return max(YEARS, max(self.outlook.scenario.factors, default=0) + 1)

    def hazards(self, firms: Rows, year: int) -> Floats:
        """Years count from 0."""
        hazards = self.unconditioned[firms, min(year, YEARS - 1)]
        return self.outlook.scenario.conditioned(hazards, year + 1)


def _log_odds(hazards: Floats) -> Floats:
    odds: Floats = logit(np.clip(hazards, 1 - ALMOST_SURE, ALMOST_SURE))
    return odds
