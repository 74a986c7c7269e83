"""What is at stake with a supplier, which owes nothing: the purchases that stop if it fails."""

import pandas as pd

from knockon.portfolio.exposure import pds_in_use
from knockon.portfolio.snapshot import Snapshot
from knockon.portfolio.timeline.asof import in_force
from knockon.portfolio.timeline.days import relations_day


def spend(snapshot: Snapshot) -> pd.Series:
    """By id, the `amount` that each firm supplies, over the relations in force that state one."""
    relations = in_force(snapshot.relations, relations_day(snapshot))
    supplies = relations[(relations["type"] == "supplies") & relations["amount"].notna()]
    return supplies.groupby("source")["amount"].sum()


def at_risk(firms: pd.DataFrame) -> pd.DataFrame:
    """`spend`, and `spend_at_risk`, which is that times the PD in use. From `standing` and `pd`."""
    pds = pds_in_use(firms["standing"], firms["pd"])
    return firms[["spend"]].assign(spend_at_risk=pds * firms["spend"])
