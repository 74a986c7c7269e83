"""Why the provision differs from an earlier run's. Every facility's change has one cause."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from knockon.contagion.gaps import listed
from knockon.modelling.provisions.assumptions import spelled
from knockon.portfolio.errors import InputError
from knockon.portfolio.standing import DEFAULT
from knockon.portfolio.tables import Kind, among, conform

CARRIED = {
    "facility": Kind.TEXT,
    "id": Kind.TEXT,
    "standing": Kind.CATEGORY,
    "stage": Kind.NUMBER,
    "clear_since": Kind.DATE,
    "origination_pd": Kind.NUMBER,
    "origination_pd_from": Kind.CATEGORY,
    "exposure": Kind.NUMBER,
    "days_past_due": Kind.NUMBER,
    "ead": Kind.NUMBER,
    "provision": Kind.NUMBER,
}
"""What a run needs of an earlier one's facilities."""
STAGES = (1, 2, 3)
SAME_STAGE, NOT_RATED = STAYED = ("same stage", "not rated")
_IN_ORDER = (
    *("new", "repaid", "migrated to stage 2", "migrated to stage 1", "defaulted", "cured"),
    *("ended in default", "newly rated", "no longer rated"),
)


@dataclass(frozen=True, eq=False)
class Earlier:
    """A stored run: its id, its summary, and the `CARRIED` columns of its facilities."""

    analysis: str
    summary: dict[str, Any]
    rows: pd.DataFrame


def carried(earlier: Earlier | None, facilities: pd.Series) -> pd.DataFrame:
    """What an earlier run had of each of these facilities, if anything."""
    if earlier is None:
        return conform(pd.DataFrame(index=facilities.index), CARRIED)
    rows = conform(earlier.rows, CARRIED).set_index("facility", drop=False)
    return rows.reindex(facilities).set_axis(facilities.index)


def granted_since(earlier: Earlier | None, rows: pd.DataFrame, day: pd.Timestamp) -> pd.Series:
    """The facilities that began after an earlier day's run, or without one, on this `day`."""
    if earlier is None:
        return rows["start"] == day
    unseen = ~among(rows["facility"], earlier.rows["facility"])
    return unseen & ~(rows["start"] <= pd.Timestamp(earlier.summary["as_of"]))


def check_not_overtaken(rows: pd.DataFrame, closed: Earlier, later: Earlier) -> None:
    """Refuse to redo a `closed` day with the balances or arrears of a `later` day's tape."""
    now = rows[["amount", "days_past_due"]].fillna(0).to_numpy()
    then, since = (carried(run, rows["facility"]) for run in (closed, later))
    was, became = (
        each[["exposure", "days_past_due"]].fillna(0).to_numpy() for each in (then, since)
    )
    in_both = then["facility"].notna() & since["facility"].notna()
    overtaken = rows["facility"][in_both & ((now != was) & (now == became)).any(axis=1)]
    if len(overtaken):
        raise InputError(
            f"The tape has moved on since {closed.summary['as_of']}: {listed(overtaken)} would "
            f"count with the balance or days past due of {later.summary['as_of']}. The figures of "
            f"the earlier day are stored as {closed.analysis}. To work them out again, append "
            "that day's tape first, and the newest one afterwards."
        )


def changes(before: pd.DataFrame, now: pd.DataFrame, standings: pd.Series) -> pd.DataFrame:
    """Each facility of either run, with the `cause` of its `change`. `standings` are by id.

    Where the stage stays, `of_balance` is the part that the old coverage gives the new exposure.
    """
    sides = (conform(rows, CARRIED) for rows in (before, now))
    both = pd.merge(*sides, how="outer", on="facility", suffixes=("_before", ""), indicator=True)
    ids, was, stage = both["id"].fillna(both["id_before"]), both["stage_before"], both["stage"]
    old, new, gone = both["provision_before"], both["provision"], both["_merge"] == "left_only"
    in_default = (standings.reindex(ids) == DEFAULT).to_numpy()
    causes = {
        "new": both["_merge"] == "right_only",
        "repaid": gone & (was != 3) & ~in_default,
        "ended in default": gone,
        "defaulted": (stage == 3) & (was != 3),
        "no longer rated": new.isna() & old.notna(),
        "newly rated": old.isna() & new.notna(),
        "cured": (was == 3) & (stage != 3),
        "migrated to stage 2": (was == 1) & (stage == 2),
        "migrated to stage 1": (was == 2) & (stage == 1),
        SAME_STAGE: old.notna(),
        NOT_RATED: old.isna(),
    }
    cause = np.select(list(causes.values()), range(len(causes)))
    growth = both["ead"] / both["ead_before"].where(both["ead_before"] > 0) - 1
    names = list(causes)
    return pd.DataFrame(
        {
            "facility": both["facility"],
            "id": ids,
            "cause": spelled(names, cause),
            "stage_before": was.astype("Int8"),
            "stage": stage.astype("Int8"),
            "provision_before": old,
            "provision": new,
            "change": new.fillna(0) - old.fillna(0),
            "of_balance": (old * growth).fillna(0).where(cause == names.index(SAME_STAGE)),
        }
    )


def movement(changed: pd.DataFrame) -> list[dict[str, Any]]:
    """From the opening provision to the closing one, in all and in each stage."""
    old, new = (changed[name].fillna(0) for name in ("provision_before", "provision"))
    was, stage = (changed[name].fillna(0) for name in ("stage_before", "stage"))
    causes, balance = changed["cause"], changed["of_balance"].fillna(0)

    def line(cause: str, rows: pd.Series, leaving: pd.Series, coming: pd.Series) -> dict[str, Any]:
        by_stage = {
            f"stage_{n}": float(
                coming[rows & (stage == n)].sum() - leaving[rows & (was == n)].sum()
            )
            for n in STAGES
        }
        total = sum(by_stage.values())
        return {"cause": cause, "facilities": int(rows.sum()), **by_stage, "provision": total}

    stayed, nothing = causes == SAME_STAGE, 0 * old
    lines = [line("opening", causes != "new", -old, nothing)]
    lines += [line(cause, causes == cause, old, new) for cause in _IN_ORDER]
    lines += [
        line("balance changed", stayed & (balance != 0), nothing, balance),
        line("risk changed", stayed, old, new - balance),
        line("closing", ~causes.isin(["repaid", "ended in default"]), nothing, new),
    ]
    return lines
