"""How a book's grades have moved since the period before."""

from typing import Any

import pandas as pd

from knockon.evaluation.early_warning import DAYS_A_MONTH
from knockon.evaluation.grades import Scale
from knockon.portfolio.standing import CURED, DEFAULT, EXITED, LIVE, PERFORMING, STALE
from knockon.portfolio.unrated import UNRATED

_LAG_VARIES_BY = pd.Timedelta(days=7)
"""Ninety days after one period's end is not quite the same day as after another's."""


def period_before(scores: pd.DataFrame) -> pd.Timestamp | None:
    """The day of the newest score, less the months that usually part a firm's last two."""
    dates = scores[["id", "date"]].dropna().drop_duplicates().sort_values("date")
    gaps = dates.groupby("id").tail(2).groupby("id")["date"].diff().dropna()
    if gaps.empty:
        return None
    months = max(1, round(gaps.dt.days.quantile(interpolation="lower") / DAYS_A_MONTH))
    days = scores["as_of"]
    day = days.max() - pd.DateOffset(months=months)
    return max([day, *days[days.between(day, day + _LAG_VARIES_BY)].unique()])


def migration(then: pd.DataFrame, now: pd.DataFrame, scale: Scale) -> dict[str, Any]:
    """Where the firms that were performing and graded have gone.

    Both frames have a `standing` and a `grade`, by id. A firm that has defaulted in between
    counts as a default even if it is cured, and one that is no longer listed has exited.
    """
    grades = sorted(scale, key=scale.__getitem__)

    def graded(firms: pd.DataFrame) -> pd.DataFrame:
        return firms[firms["standing"].isin(PERFORMING) & firms["grade"].isin(grades)]

    start = graded(then)
    end = now.reindex(start.index)
    standing = end["standing"].fillna(EXITED)
    standing = standing.mask((start["standing"] == LIVE) & (standing == CURED), DEFAULT)
    after = end["grade"].fillna(UNRATED).where(standing.isin(PERFORMING), standing)
    rank = {grade: at for at, grade in enumerate(grades)}
    steps = after.map(rank).astype(float) - start["grade"].map(rank).astype(float)
    ends = [*grades, DEFAULT, UNRATED, STALE, EXITED]
    counts = pd.crosstab(start["grade"], after).reindex(index=grades, columns=ends, fill_value=0)
    return {
        "firms": len(start),
        "upgraded": int((steps < 0).sum()),
        "unchanged": int((steps == 0).sum()),
        "downgraded": int((steps > 0).sum()),
        "defaulted": int((after == DEFAULT).sum()),
        "new": len(graded(now).index.difference(start.index)),
        "to": ends,
        "counts": dict(zip(grades, counts.to_numpy().tolist(), strict=True)),
    }
