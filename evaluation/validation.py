"""The tables that a model validator asks for. Rows have `label`, `pd` and `grade`."""

from typing import Any

import numpy as np
import pandas as pd
import scipy

from knockon.evaluation import auc
from knockon.evaluation.grades import DEFAULTED, Scale
from knockon.portfolio.tables import SPLITS

CROSS_VALIDATION = "cross_validation"
PARTS = (*SPLITS, CROSS_VALIDATION)
"""The rows on which a model can be measured. The last is all of them, each out of fold."""
SIGNIFICANCE = 0.05
MOST_SEGMENTS = 12
OTHERS, UNKNOWN = "(others)", "(not given)"
YEAR = pd.Timedelta(days=365)
YEAR_TOLERANCE = pd.Timedelta(days=45)


def jeffreys_p(rows: int, defaults: int, pd: float) -> float:
    """The Jeffreys test of the ECB's validation instructions (2019).

    The chance that the true default rate is at most the PD, given the defaults and a
    Beta(1/2, 1/2) prior. A small value says that the PD is too low.
    """
    return float(scipy.stats.beta.cdf(pd, defaults + 0.5, rows - defaults + 0.5))


def outcome(rows: pd.DataFrame) -> dict[str, Any]:
    """`rows`, `defaults`, their `rate`, the mean `pd` and the Jeffreys `p`.

    Rows without a default have no `p`. They cannot show a PD to be too low, though the test's
    prior alone would say so of a few rows with a small PD.
    """
    count, defaults = len(rows), int(rows["label"].sum())
    if not count:
        return {"rows": 0, "defaults": 0, "rate": None, "pd": None, "p": None}
    mean = float(rows["pd"].mean())
    p = jeffreys_p(count, defaults, mean) if defaults else None
    return {"rows": count, "defaults": defaults, "rate": defaults / count, "pd": mean, "p": p}


def by_grade(judged: pd.DataFrame, current: pd.Series, scale: Scale) -> list[dict[str, Any]]:
    """For each grade: how many of the `current` grades it has, and how its rows fared."""
    return [
        {"grade": name, "highest": highest, "firms": int((current == name).sum())}
        | outcome(judged[judged["grade"] == name])
        for name, highest in scale.items()
    ]


def concentration(grades: pd.Series) -> dict[str, Any] | None:
    """The Herfindahl index of the grades' shares, and the largest grade."""
    if grades.empty:
        return None
    shares = grades.value_counts(normalize=True)
    return {"herfindahl": float(shares @ shares), "grade": shares.index[0], "share": shares.iloc[0]}


def confusion(rows: pd.DataFrame, threshold: float) -> dict[str, int]:
    counts = np.bincount(2 * (rows["pd"] >= threshold) + (rows["label"] == 1), minlength=4)
    return dict(zip(("cleared", "missed", "false_alarms", "caught"), counts.tolist(), strict=True))


def migration(rows: pd.DataFrame, start: pd.Series, scale: Scale) -> dict[str, Any] | None:
    """Where the rows marked in `start` were a year on: in a grade, in default, or unrated.

    `rows` also have `id` and `date`. Those of the record's last year are left out. None if no
    firm is rated twice, a year apart.
    """
    rows, first = rows[rows["date"].notna()], rows[start & rows["date"].notna()]
    first = first.assign(date=first["date"] + YEAR).astype({"date": rows["date"].dtype})
    pairs = pd.merge_asof(
        first[first["date"] <= rows["date"].max() + YEAR_TOLERANCE].sort_values("date"),
        rows[["id", "date", "grade"]].sort_values("date"),
        on="date",
        by="id",
        direction="nearest",
        tolerance=YEAR_TOLERANCE,
        suffixes=("", "_after"),
    )
    rank = {name: index for index, name in enumerate(scale)}
    after = pairs["grade_after"].mask(pairs["label"] == 1, DEFAULTED)
    moves = (after.map(rank).astype(float) - pairs["grade"].map(rank).astype(float)).dropna()
    if moves.empty:
        return None
    ends = [*scale, DEFAULTED, "unrated"]
    counts = pd.crosstab(pairs["grade"], after.fillna("unrated"))
    return {
        "to": ends,
        "counts": counts.reindex(index=list(scale), columns=ends, fill_value=0).T.to_dict("list"),
        "same": float((moves == 0).mean()),
        "within_one": float((moves.abs() <= 1).mean()),
    }


def by_segment(rows: pd.DataFrame, segment: pd.Series) -> list[dict[str, Any]]:
    """Outcomes and the AUC in the largest segments, and in the others together."""
    if segment.nunique() < 2:
        return []
    largest = segment.value_counts().index[:MOST_SEGMENTS]
    named = segment.where(segment.isin(largest), OTHERS).where(segment.notna(), UNKNOWN)
    results = []
    for name in [*sorted(largest), OTHERS, UNKNOWN]:
        if len(part := rows[named == name]):
            area = auc.area(part["label"], part["pd"]) if auc.has_enough(part["label"]) else None
            results.append({"segment": name, **outcome(part), "auc": area})
    return results


def quartiles(values: pd.Series) -> pd.Series:
    """Each value's quarter, in words that sort in order. Equal values share one."""
    names = dict(enumerate(["1 smallest", "2 small", "3 large", "4 largest"]))
    return ((values.rank(method="min") - 1) * 4 // max(values.count(), 1)).map(names).astype("str")
