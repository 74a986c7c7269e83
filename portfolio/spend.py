"""What is at stake with a supplier, which owes nothing: the purchases that stop if it fails."""

import pandas as pd

from knockon.portfolio.exposure import pds_in_use
from knockon.portfolio.snapshot import Snapshot
from knockon.portfolio.timeline.asof import in_force
from knockon.portfolio.timeline.days import relations_day


def supplied(snapshot: Snapshot) -> pd.DataFrame:
    """By id, each supplier's `spend` and its `main_customer`, who buys the most of that.

    Spend is the `amount` that it supplies to anyone, over the relations in force that state one.
    """
    relations = in_force(snapshot.relations, relations_day(snapshot))
    supplies = relations[(relations["type"] == "supplies") & relations["amount"].notna()]
    pairs = supplies.groupby(["source", "target"], as_index=False)["amount"].sum()
    of_suppliers = pairs.sort_values("amount", ascending=False, kind="stable").groupby("source")
    return of_suppliers.agg(main_customer=("target", "first"), spend=("amount", "sum"))


def at_risk(firms: pd.DataFrame) -> pd.DataFrame:
    """What the firms have `supplied`, with `spend_at_risk`: the spend times the PD in use."""
    pds = pds_in_use(firms["standing"], firms["pd"])
    return firms.filter(["main_customer", "spend"]).assign(spend_at_risk=pds * firms["spend"])


def costliest(scores: pd.DataFrame, most: int) -> pd.DataFrame:
    """The performing firms by expected loss, or else by spend at risk. It is empty without either.

    Its last two columns are what is at stake, and that cost.
    """
    for *stake, cost in (
        ("exposure", "expected_loss"),
        ("main_customer", "spend", "spend_at_risk"),
    ):
        if cost in scores and (held := scores["latest"] & (scores[cost] > 0)).any():
            return (
                scores[held]
                .nlargest(most, cost)
                .filter(["id", "name", "pd", "grade", *stake, cost])
            )
    return pd.DataFrame()
