"""Whether a fact about firms was recorded after their history, and so tells who lasted.

A true risk factor makes failure a few times likelier. A fact from today's books, such as an open
loan, is all but absent from the firms that failed or left before today, in every year alike.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.stats import binom

from knockon.evaluation.leaks import Flags

HAZARD_RATIO = 10
"""Firms on one side of a mark must go this many times as fast as those on the other."""
FALSE_ALARMS = 0.01
"""The chance that any of the facts that are tested shows such a gap by luck."""
STRAYS = 0.1
"""The share of the firms that went which may have the survivors' value of a column."""
MOST_ROWS = 500_000


@dataclass(frozen=True)
class Contrast:
    """Of the `gone` firms, how many were `marked`, and how many chance would have marked."""

    outcome: str
    gone: int
    marked: int
    expected: float


class Cohorts:
    """The training and validation rows by year, with the row at which each firm failed or left."""

    def __init__(self, observations: pd.DataFrame) -> None:
        known = observations["split"].isin(["train", "valid"]) & observations["label_dated"]
        known &= observations["date"].notna()
        last = observations.loc[known, "date"].max()
        rows = observations.loc[observations["date"] <= last, ["id", "date", "moment", "label"]]
        rows = rows.assign(newest=~rows["id"].duplicated(keep="last"))[known[rows.index]]
        firm = pd.factorize(rows["id"])[0]
        failed = rows["label"] == 1
        at_risk = failed.groupby(firm).cumsum() == failed
        kept = at_risk.to_numpy() & (firm % (len(rows) // MOST_ROWS + 1) == 0)
        self.rows, self._firm = rows[kept], firm[kept]
        self._year = pd.factorize(self.rows["date"].dt.year)[0]
        failed, date = failed[kept], self.rows["date"]
        left = self.rows["newest"] & ~failed & (date + pd.DateOffset(years=1) <= last)
        self._outcomes = {
            "failed": failed.to_numpy(),
            # Today's books may still hold the recent defaults.
            "failed early in the record": (failed & (date <= date[failed].median())).to_numpy(),
            "stopped reporting": left.to_numpy(),
        }

    def betrayal(self, marked: Flags, facts: int, *, of_value: bool = False) -> Contrast | None:
        """How the marked rows differ, if that is beyond a risk factor. `facts` are tested in all.

        A column's value may well be a strong risk factor. It counts only if most firms have it
        and hardly any that went, or if most of the others went.
        """
        if marked.all() or not marked.any():
            return None
        for outcome, gone in self._outcomes.items():
            for safe in (marked, ~marked):
                if self._spares(safe, gone, FALSE_ALARMS / facts) and (
                    not of_value or self._means_alive(safe, gone)
                ):
                    expected = float(self._by_year(gone) @ self._shares(marked))
                    return Contrast(outcome, int(gone.sum()), int(gone[marked].sum()), expected)
        return None

    def _spares(self, safe: Flags, gone: Flags, level: float) -> bool:
        """The Mantel-Haenszel rate ratio over years, and a binomial bound on its p-value."""
        share = self._shares(safe)
        mixed = (share > 0) & (share < 1)
        inside, outside = (mixed * self._by_year(gone & side) for side in (safe, ~safe))
        count = (inside + outside).sum()
        if not count or outside @ share < HAZARD_RATIO * (inside @ (1 - share)):
            return False
        return bool(binom.cdf(inside.sum(), count, (inside + outside) @ share / count) < level)

    def _means_alive(self, safe: Flags, gone: Flags) -> bool:
        others = len(np.unique(self._firm[~safe]))
        return bool(
            safe.mean() > 1 / 3 and (safe[gone].mean() <= STRAYS or 2 * gone[~safe].sum() > others)
        )

    def _shares(self, marked: Flags) -> NDArray[np.float64]:
        return self._by_year(marked) / np.bincount(self._year)

    def _by_year(self, marked: Flags) -> NDArray[np.float64]:
        return np.bincount(self._year, marked).astype(float)
