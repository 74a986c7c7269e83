"""Signs that the data gives the label away. Test labels have no part in any of them."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.stats import fisher_exact

from knockon.evaluation.auc import area

STOPS_AT, SUSPECT_FROM = 0.98, 0.95
"""The AUC of a single feature."""
GAP_ODDS_RATIO, GAP_P, GAP_SHARE_OF_DEFAULTS = 8.0, 1e-9, 0.1
MOST_CODES = 25
DISTINCT_ROWS = 0.8
"""Where fewer training rows differ, features are so few that unrelated firms are alike."""

Flags = NDArray[np.bool_]


@dataclass(frozen=True)
class Leak:
    kind: str
    message: str
    feature: str | None = None
    auc: float | None = None

    @property
    def stops(self) -> bool:
        return (self.auc or 0) >= STOPS_AT


def feature_leaks(features: Iterable[tuple[str, np.ndarray]], failed: Flags) -> list[Leak]:
    """Features whose values, or whose gaps, nearly give the label. The worst come first."""
    leaks = [leak for name, values in features if (leak := _of_feature(name, values, failed))]
    # Features that come from one column share its gaps. The shortest name speaks for them.
    leaks.sort(key=lambda leak: (-(leak.auc or 0), len(leak.feature or "")))
    first = {(leak.kind, leak.auc): leak for leak in reversed(leaks)}
    return [leak for leak in leaks if leak.stops or first[leak.kind, leak.auc] is leak]


def _of_feature(name: str, values: np.ndarray, failed: Flags) -> Leak | None:
    gaps = np.isnan(values)
    by_gaps, by_values = _strength(gaps, failed), _by_values(values[~gaps], failed[~gaps], failed)
    if by_values >= max(SUSPECT_FROM, by_gaps):
        message = f"{name} alone ranks the label with an AUC of {by_values:.3f}."
        return Leak("feature", message, name, by_values)
    if by_gaps >= SUSPECT_FROM or _marks_defaults(gaps, failed) or _marks_defaults(~gaps, failed):
        message = (
            f"Where {name} is missing, {failed[gaps].mean():.0%} of rows default, against "
            f"{failed[~gaps].mean():.0%} where it is given (AUC {by_gaps:.3f})."
        )
        return Leak("gaps", message, name, by_gaps)
    return None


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
    rows = rows.assign(content=contents)[rows["split"].notna()]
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
