"""How many defaults a ranking catches among its riskiest firms, and how long before they happen."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

RISKIEST = (0.01, 0.05, 0.1)
WARNING_SHARE = 0.1
"""A firm is warned of while it is among this riskiest share of its period."""
DAYS_A_MONTH = 365.25 / 12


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
