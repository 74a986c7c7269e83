"""What a team catches if it reviews the most suspicious transactions of each day."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

BUDGETS = (10, 25, 50, 100, 250, 500, 1000)
_DAY = pd.Timedelta(days=1)


def daily_rank(moment: pd.Series, pds: pd.Series) -> pd.Series:
    """Each transaction's place in the queue of its day, from 1. Ties go by row order."""
    return pds.groupby(moment.dt.normalize()).rank(method="first", ascending=False)


def most_suspicious(scores: pd.DataFrame, count: int) -> pd.DataFrame:
    """The highest scores among transactions that the model did not learn from."""
    unseen = scores[~scores["split"].isin(["train", "valid"])]
    shown = ["id", "time", "entity", "amount", "pd", "label", "reason_1"]
    return unseen.nlargest(count, "pd").filter(shown).astype({"label": float})


def at_budgets(
    rows: pd.DataFrame, budgets: Iterable[int], base_rate: float | None = None
) -> list[dict[str, Any]]:
    """Precision and recall at each daily budget, on rows of `moment`, `pd`, `label`, `amount`.

    The first and the last day get the share of the budget that the rows cover of them.
    """
    rank, covered = daily_rank(rows["moment"], rows["pd"]), _covered(rows["moment"])
    fraud = rows["label"] == 1
    at_stake, weights = rows["amount"].abs() * fraud, row_weights(fraud, base_rate)

    def at(budget: int) -> dict[str, Any]:
        reviewed = rank <= np.maximum(1, np.round(budget * covered))
        caught = int((reviewed & fraud).sum())
        return {
            "reviews_per_day": budget,
            "reviewed": int(reviewed.sum()),
            "caught": caught,
            "precision": caught / int(reviewed.sum()),
            "recall": _share(caught, fraud.sum()),
            "amount_recall": _share(at_stake[reviewed].sum(), at_stake.sum()),
            "precision_at_base_rate": base_rate and _share(caught, weights[reviewed].sum()),
        }

    return [at(budget) for budget in sorted(set(budgets))]


def at_base_rate(
    labels: ArrayLike, pds: ArrayLike, threshold: float, base_rate: float
) -> dict[str, float | None]:
    """The figures that depend on how rare fraud is, had it been this rare in the sample."""
    from sklearn.metrics import average_precision_score

    fraud, flagged = np.asarray(labels) == 1, np.asarray(pds) >= threshold
    weights = row_weights(fraud, base_rate)
    return {
        "average_precision": float(average_precision_score(fraud, pds, sample_weight=weights)),
        "precision": _share((flagged & fraud).sum(), weights[flagged].sum()),
    }


def row_weights(fraud: ArrayLike, base_rate: float | None) -> NDArray[np.float64]:
    """How many transactions each row stands for, if all frauds were kept and others sampled."""
    rate = np.mean(np.asarray(fraud))
    odds_ratio = 1 if base_rate is None else rate / (1 - rate) * (1 - base_rate) / base_rate
    return np.where(fraud, 1.0, odds_ratio)


def _covered(moment: pd.Series) -> pd.Series:
    """For each row, how much of its day lies between the first row and the last."""
    day = moment.dt.normalize()
    if (day == moment).all():  # dates without a time of day
        return pd.Series(1.0, moment.index)
    return ((day + _DAY).clip(upper=moment.max()) - day.clip(lower=moment.min())) / _DAY


def _share(part: float, whole: float) -> float | None:
    return float(part / whole) if whole else None
