"""From calibrated log-odds to what a user reads: PDs, their ranges, and grades."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pydantic import BaseModel
from scipy.special import expit, logit

from knockon.evaluation.calibration import Calibrator
from knockon.evaluation.grades import MASTER_SCALE, grade

RANGE_DEVIATIONS = 1.6448536269514722
"""How far `pd_low` and `pd_high` lie from the PD, in standard deviations of its log-odds.

They show the model's own doubt. No true PD is ever observed, so they claim no coverage.
"""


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
