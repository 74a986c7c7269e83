"""The watch list: the firms whose risk has risen most."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from knockon.graphstore.results.findings import add_analysis
from knockon.graphstore.results.publication import Publication
from knockon.graphstore.results.scores import latest
from knockon.modelling.scorer import Scorer
from knockon.portfolio.snapshot import Snapshot

MOST_WATCHED = 200
LEAST_RISE = 1.1
"""A PD must have grown to this multiple of what it was."""
PERIOD = pd.DateOffset(months=12)


def watch_list(
    table: pd.DataFrame, stored: pd.DataFrame, day: pd.Timestamp | None = None
) -> pd.DataFrame:
    """Current firms by the rise in their PD, largest first.

    `table` has the new scores, and `stored` the model's scores until now. A firm is compared with
    its lowest score of the year before, else its last, so that no rise hides between two periods.
    Where data has no dates, it is compared with its score at the last scoring. A firm whose
    newest score is a year older than the `day` of the result is no news.
    """
    now = table[table["latest"] & ~(table["as_of"] <= (day or table["as_of"].max()) - PERIOD)]
    earlier = pd.concat([stored, table[table["as_of"].notna()]]).join(
        now.set_index("id")["as_of"].rename("now"), on="id", how="inner"
    )
    earlier = earlier[~(earlier["as_of"] >= earlier["now"])]
    earlier = earlier.drop_duplicates(["id", "as_of"], keep="last")
    recent = earlier[earlier["as_of"] >= earlier["now"] - PERIOD].sort_values("pd")
    before = pd.concat([recent, latest(earlier)]).drop_duplicates("id").set_index("id")
    before = before[["as_of", "pd", "grade"]].add_suffix("_before")
    rows = now.filter(["id", "name", "date", "as_of", "pd", "grade", "reason_1"]).join(
        before, on="id", how="inner"
    )
    rows["rise"] = rows["pd"] - rows["pd_before"]
    risen = rows[rows["pd"] >= LEAST_RISE * rows["pd_before"]]
    risen = risen.sort_values(["rise", "id"], ascending=[False, True]).head(MOST_WATCHED)
    return risen.assign(rank=np.arange(len(risen)) + 1)


def add_watch_list(
    publication: Publication,
    watched: pd.DataFrame,
    summary: Mapping[str, Any],
    revision: int,
    as_of: pd.Timestamp | None,
    *,
    trial: bool = False,
) -> str:
    return add_analysis(
        publication,
        "trial_scoring" if trial else "scoring",
        revision=revision,
        as_of=as_of,
        summary=summary,
        findings={"Watch": watched},
        of_now=True,
    )


def what_changed(watched: pd.DataFrame, scorer: Scorer, snapshot: Snapshot) -> Sequence[str | None]:
    """For each firm, what raised its risk most. Undated data has no past to compare with."""
    if watched.empty or watched["as_of_before"].isna().any():
        return [None] * len(watched)
    then, now = (watched[["id"]].assign(moment=watched[day]) for day in ("as_of_before", "as_of"))
    panel = scorer.panel(snapshot, pd.concat([then, now], ignore_index=True))
    return scorer.reasons.changes(panel, *np.arange(2 * len(watched)).reshape(2, -1))
