"""Signs that the data gives away the label, or who lasted. Test labels have no part in them.

Whether a fact about firms was recorded after their history, and so tells who lasted.

A true risk factor makes failure a few times likelier. A fact from today's books, such as an open
loan, is all but absent from the firms that failed or left before today, in every year alike.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.stats import binom, fisher_exact

from knockon.evaluation.auc import area

STOPS_AT, SUSPECT_FROM = 0.98, 0.95
"""The AUC of a single feature."""
FEWEST_TO_STOP = 10
"""With fewer of either outcome, one of many honest ratios easily reaches that by luck."""
GAP_ODDS_RATIO, GAP_P, GAP_SHARE_OF_DEFAULTS = 8.0, 1e-9, 0.1
MOST_CODES = 25
DISTINCT_ROWS = 0.8
"""Where fewer training rows differ, features are so few that unrelated firms are alike."""

Flags = NDArray[np.bool_]

HAZARD_RATIO = 10
"""Firms on one side of a mark must go this many times as fast as those on the other."""
FALSE_ALARMS = 0.01
"""The chance that any of the facts that are tested shows such a gap by luck."""
STRAYS = 0.1
"""The share of the firms that went which may have the survivors' value of a column."""
MOST_ROWS = 500_000


@dataclass(frozen=True)
class Leak:
    kind: str
    message: str
    feature: str | None = None
    auc: float | None = None
    stops: bool = False


def feature_leaks(features: Iterable[tuple[str, np.ndarray]], failed: Flags) -> list[Leak]:
    """Features whose values, or whose gaps, nearly give the label. The worst come first."""
    leaks = [leak for name, values in features if (leak := _of_feature(name, values, failed))]
    # Features that come from one column share its gaps. The shortest name speaks for them.
    leaks.sort(key=lambda leak: (not leak.stops, -(leak.auc or 0), len(leak.feature or "")))
    first = {(leak.kind, leak.auc): leak for leak in reversed(leaks)}
    return [leak for leak in leaks if leak.stops or first[leak.kind, leak.auc] is leak]


def _of_feature(name: str, values: np.ndarray, failed: Flags) -> Leak | None:
    gaps = np.isnan(values)
    by_gaps, by_values = _strength(gaps, failed), _by_values(values[~gaps], failed[~gaps], failed)
    suspect = _suspect_from(failed)
    if by_values >= max(suspect, by_gaps):
        message = f"{name} alone ranks the label with an AUC of {by_values:.3f}."
        return Leak(
            "feature", message, name, by_values, _stops(by_values, values[~gaps], failed[~gaps])
        )
    if by_gaps >= suspect or _marks_defaults(gaps, failed) or _marks_defaults(~gaps, failed):
        message = (
            f"Where {name} is missing, {failed[gaps].mean():.0%} of rows default, against "
            f"{failed[~gaps].mean():.0%} where it is given (AUC {by_gaps:.3f})."
        )
        return Leak("gaps", message, name, by_gaps, _stops(by_gaps, gaps, failed))
    return None


def _suspect_from(failed: Flags) -> float:
    """The fewer of an outcome there are, the nearer to 1 luck takes an honest ratio."""
    rarer = min(failed.sum(), (~failed).sum(), FEWEST_TO_STOP)
    return float(1 - (1 - SUSPECT_FROM) * (rarer / FEWEST_TO_STOP) ** 3)


def _stops(auc: float, values: np.ndarray, failed: Flags) -> bool:
    """With few outcomes, only a copy of the label does, such as a loss that is 0 for survivors."""
    rarer = failed if failed.mean() < 0.5 else ~failed
    if rarer.sum() >= FEWEST_TO_STOP:
        return bool(auc >= STOPS_AT)
    return bool(auc == 1 and len(np.unique(values[~rarer])) == 1)


def _by_values(values: np.ndarray, failed: Flags, all_failed: Flags) -> float:
    """On the rows that have a value, if those are most of each class."""
    defaults, survivors = failed.sum(), (~failed).sum()
    if 2 * defaults < all_failed.sum() or 2 * survivors < (~all_failed).sum():
        return 0.5
    codes, distinct = pd.factorize(values)
    if len(distinct) <= min(MOST_CODES, min(defaults, survivors) / 2):
        # A status code need not be in order of risk.
        values = (np.bincount(codes, failed) / np.bincount(codes))[codes]
    return _strength(values, failed)


def _strength(values: np.ndarray, failed: Flags) -> float:
    """The AUC, in whichever direction is higher."""
    auc = area(failed, values)
    return max(auc, 1 - auc)


def _marks_defaults(marked: Flags, failed: Flags) -> bool:
    """Whether a minority of marked rows holds many of the defaults, at odds far beyond chance."""
    if marked.mean() > 0.5 or marked[failed].mean() < GAP_SHARE_OF_DEFAULTS:
        return False
    cells = np.bincount(2 * marked + failed, minlength=4).reshape(2, 2)
    odds_ratio, p = fisher_exact(cells, alternative="greater")
    return bool(odds_ratio >= GAP_ODDS_RATIO and p < GAP_P)


def row_leaks(rows: pd.DataFrame, contents: NDArray[np.uint64]) -> Iterator[Leak]:
    """Copies across splits, and labels that never change within a firm.

    `rows` have `id`, `label` and `split`, and `contents` is a hash of each one's features.
    """
    rows = rows[["id", "label", "split"]].assign(content=contents)[rows["split"].notna()]
    train, held_out = rows[rows["split"] == "train"], rows[rows["split"] != "train"]
    copies = train["content"].value_counts()
    if len(copies) > DISTINCT_ROWS * len(train):
        copied = held_out[held_out["content"].isin(copies.index[copies <= 2])]
        if len(copied):
            yield Leak(
                "duplicates",
                f"{len(copied):,} of {len(held_out):,} validation and test rows have exactly the "
                f"features of a training row, such as that of {copied['id'].iloc[0]}.",
            )
    firms = rows[rows["split"] != "test"].groupby("id")["label"].agg(["size", "min", "max"])
    failing = firms[(firms["size"] > 2) & (firms["max"] == 1)]
    if len(failing) >= 5 and failing["min"].mean() > 0.9:
        yield Leak(
            "constant label",
            f"In {failing['min'].sum():,.0f} of {len(failing):,} failing firms, every row is "
            "labelled 1. Such a label says that a firm fails some day, not within the horizon, and "
            "a firm with rows in two splits gives it away.",
        )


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
