"""Warning of defaults: whose risk has risen, how many a ranking catches, and how early."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from knockon.portfolio.tables import places

RISKIEST = (0.01, 0.05, 0.1)
WARNING_SHARE = 0.1
"""A firm is warned of while it is among this riskiest share of its period."""
DAYS_A_MONTH = 365.25 / 12
MOST_WATCHED = 200
LEAST_RISE = 1.1
"""A PD must have grown to this multiple of what it was."""
PERIOD = pd.DateOffset(months=12)


def latest(scores: pd.DataFrame) -> pd.DataFrame:
    """Each entity's newest score."""
    return scores.sort_values(["as_of", "date"], na_position="first").drop_duplicates(
        "id", keep="last"
    )


def watch_list(
    table: pd.DataFrame, stored: pd.DataFrame, day: pd.Timestamp | None = None
) -> pd.DataFrame:
    """Current firms by the rise in their PD, largest first.

    `table` has the new scores, and `stored` the model's scores until now. A firm is compared with
    its lowest score of the year before, else its last, so that no rise hides between two periods.
    Where data has no dates, it is compared with its score at the last scoring. A firm whose
    newest score is a year older than the `day` of the result is no news.
    """
    is_news = table["latest"] & ~(table["as_of"] <= (day or table["as_of"].max()) - PERIOD)
    now = table.filter(["id", "name", "date", "as_of", "pd", "grade", "reason_1"])[is_news]
    earlier = pd.concat([_before(now, stored), _before(now, table).dropna(subset="as_of")])
    earlier = earlier.drop_duplicates(["id", "as_of"], keep="last")
    recent = earlier[earlier["recent"]].sort_values(["pd", "as_of"])
    last = latest(earlier[~earlier["id"].isin(recent["id"])])
    before = pd.concat([recent, last]).drop_duplicates("id")
    rows = now.take(before["id"])
    rows = rows.join(before[["as_of", "pd", "grade"]].add_suffix("_before").set_axis(rows.index))
    rows["rise"] = rows["pd"] - rows["pd_before"]
    risen = rows[rows["pd"] >= LEAST_RISE * rows["pd_before"]]
    risen = risen.sort_values(["rise", "id"], ascending=[False, True]).head(MOST_WATCHED)
    return risen.assign(rank=np.arange(len(risen)) + 1)


def _before(now: pd.DataFrame, scores: pd.DataFrame) -> pd.DataFrame:
    """These firms' `recent` earlier scores, and their last. `id` is the position in `now`."""
    firm = places(scores["id"], pd.Index(now["id"]))
    # A firm that is not among them, at -1, gets the NaT at the end.
    day, year_before = (
        np.append(days.to_numpy("datetime64[s]"), np.datetime64("NaT"))[firm]
        for days in (now["as_of"], now["as_of"] - PERIOD)
    )
    as_of = scores["as_of"].to_numpy("datetime64[s]")
    is_earlier, recent = (firm >= 0) & ~(as_of >= day), as_of >= year_before
    last = pd.Series(as_of).where(is_earlier).groupby(firm).transform("max").to_numpy()
    kept = is_earlier & (recent | ~(as_of < last))
    return scores.loc[kept, ["date", "as_of", "pd", "grade"]].assign(
        id=firm[kept], recent=recent[kept]
    )


def among_riskiest(pds: ArrayLike, share: float) -> NDArray[np.float64]:
    """1 for rows in the riskiest `share`, else 0. Rows tied at the cut share what room is left."""
    ranks = pd.Series(pds).rank
    above = ranks(method="min", ascending=False) - 1
    tied = ranks(method="max", ascending=False) - above
    return ((share * len(above) - above) / tied).clip(0, 1).to_numpy()


def caught(labels: ArrayLike, pds: ArrayLike, share: float) -> float:
    """The share of the defaults that are among the riskiest `share` of the rows."""
    return float(among_riskiest(pds, share)[np.asarray(labels) == 1].mean())


def lead_months(rows: pd.DataFrame) -> pd.DataFrame:
    """For each default, its `period` and the `months` for which it had been warned of.

    `rows` have `id`, `period`, `moment`, `label`, `default_day` and `pd`. The warning is the
    unbroken run of warned rows that ends with the last one before the default. A default that
    came without one has no `months`.
    """
    rows = rows.sort_values(["id", "moment"], ignore_index=True)
    warned = rows.groupby("period")["pd"].transform(among_riskiest, WARNING_SHARE) > 0.5
    run = ((rows["id"] != rows["id"].shift()) | (warned != warned.shift())).cumsum()
    since = rows["moment"].groupby(run).transform("first").where(warned)
    rows["months"] = (rows["default_day"] - since).dt.days / DAYS_A_MONTH
    return rows[rows["label"] == 1].drop_duplicates("id", keep="last")[["period", "months"]]
