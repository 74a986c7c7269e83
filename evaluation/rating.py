"""From calibrated log-odds to what a user reads: PDs by year, their ranges, and grades.

PDs beyond one year: each later year's hazard, as a function of the one-year log-odds.

Rows have `moment`, `label`, `split` and `default_day`, which is NaT for a firm with no default.
"""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pydantic import BaseModel
from scipy.special import expit, logit

from knockon.evaluation.auc import area, has_enough
from knockon.evaluation.calibration import Calibrator
from knockon.evaluation.grades import MASTER_SCALE, grade

RANGE_DEVIATIONS = 1.6448536269514722
"""How far `pd_low` and `pd_high` lie from the PD, in standard deviations of its log-odds.

They show the model's own doubt. No true PD is ever observed, so they claim no coverage.
"""

YEARS = 3


class Rating(BaseModel, frozen=True):
    anchor: float = 0
    """Added to all log-odds, to move them from the sample's default rate to the long-run one."""
    scale: dict[str, float] = dict(MASTER_SCALE)
    later_years: tuple[Calibrator, ...] = ()
    """For each year after the first: the chance of default in it, for a firm that reaches it."""

    def pds(self, log_odds: NDArray[np.float64]) -> NDArray[np.float64]:
        return expit(log_odds + self.anchor)

    def table(
        self, log_odds: NDArray[np.float64], spread: NDArray[np.float64] | None = None
    ) -> pd.DataFrame:
        """`pd` and `grade`; with the log-odds' standard deviation, `pd_low` and `pd_high`;
        and `pd_2y` and so on, which add up hazards and so never fall with the horizon.
        """
        within = self.pds(log_odds)
        columns = {"pd": within, "grade": grade(within, self.scale)}
        if spread is not None:
            margin = RANGE_DEVIATIONS * spread
            columns["pd_low"], columns["pd_high"] = (
                self.pds(log_odds + sign * margin) for sign in (-1, 1)
            )
        for year, hazard in enumerate(self.later_years, 2):
            within = within + (1 - within) * self.pds(hazard.log_odds(log_odds))
            columns[f"pd_{year}y"] = within
        return pd.DataFrame(columns)


def anchor_for(base_rate: float | None, labels: NDArray[np.int8]) -> float:
    """The shift that undoes sampling by outcome (King and Zeng, 2001)."""
    return 0.0 if base_rate is None else float(logit(base_rate) - logit(labels.mean()))


def fit_later_years(rows: pd.DataFrame, log_odds: NDArray[np.float64]) -> tuple[Calibrator, ...]:
    """Fitted on outcomes that the test rows have no part in. Empty if there are too few.

    Where the history reaches a second year but not a third, the third repeats the second.
    """
    is_test = rows["split"] == "test"
    known_until = _record_end(rows)
    if rows.loc[is_test, "date"].min() > rows.loc[rows["split"] == "train", "date"].max():
        known_until = rows.loc[is_test, "moment"].min()
    hazards: list[Calibrator] = []
    for year in range(2, YEARS + 1):
        outcome = _defaults_within(rows, year, known_until)
        at_risk = outcome.notna() & (_defaults_within(rows, year - 1, known_until) == 0) & ~is_test
        if has_enough(outcome[at_risk]):
            hazards.append(Calibrator.fit(log_odds[at_risk], outcome[at_risk]))
        else:
            hazards += hazards[-1:]
        if not hazards:
            break
    return tuple(hazards)


def judge_later_years(rows: pd.DataFrame, part: str) -> list[dict[str, Any]]:
    """How the `pd_2y` and later columns of one split's rows fared, where the record tells."""
    results = []
    for year in range(2, YEARS + 1):
        if (column := f"pd_{year}y") not in rows:
            break
        outcome = _defaults_within(rows, year, _record_end(rows))
        outcome = outcome[(rows["split"] == part) & rows[column].notna()].dropna()
        pds = rows.loc[outcome.index, column]
        result = {"years": year, "rows": len(outcome), "defaults": int(outcome.sum())}
        auc = area(outcome, pds) if has_enough(outcome) else None
        results.append(result | {"pd": float(pds.mean()) if len(pds) else None, "auc": auc})
    return results


def _record_end(rows: pd.DataFrame) -> pd.Timestamp:
    return rows.loc[rows["label"].notna(), "moment"].max() + pd.DateOffset(years=1)


def _defaults_within(rows: pd.DataFrame, years: int, known_until: pd.Timestamp) -> pd.Series:
    """1 or 0 for labelled rows whose window has closed by then, else NaN."""
    closes = rows["moment"] + pd.DateOffset(years=years)
    known = rows["label"].notna() & (closes <= known_until)
    return ((rows["label"] == 1) | (rows["default_day"] <= closes)).astype(float).where(known)
