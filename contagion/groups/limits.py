"""Each lender's exposure to each group, against its capital."""

import numpy as np
import pandas as pd

from knockon.contagion.gaps import Gap
from knockon.contagion.groups.control import ROUNDING
from knockon.contagion.network import Network
from knockon.portfolio.tables import has_type


def exposures_of(
    network: Network, memberships: pd.DataFrame, limit: float
) -> tuple[pd.DataFrame, list[Gap]]:
    """A client in several groups counts in full towards each."""
    claims = _claims(network, memberships)
    sums = (
        claims.assign(unsized=claims["amount"].isna())
        .groupby(["creditor", "group"], as_index=False)
        .agg(
            size=("size", "first"),
            clients=("member", "nunique"),
            exposure=("amount", "sum"),
            unsized=("unsized", "sum"),
            claims=("unsized", "size"),
        )
    )
    exposure = sums["exposure"].where(sums["unsized"] < sums["claims"])
    capital = network.column("equity")[sums["creditor"]]
    over = (exposure > (limit + ROUNDING) * np.maximum(capital, 0)).to_numpy()
    undecided = ~over & (np.isnan(capital) | (sums["unsized"] > 0).to_numpy())
    table = pd.DataFrame(
        {
            "lender": network.ids_at(sums["creditor"]),
            "group": network.ids_at(sums["group"]),
            "group_size": sums["size"],
            "clients": sums["clients"],
            "exposure": exposure,
            "capital": capital,
            "share_of_capital": exposure / np.where(capital > 0, capital, np.nan),
            "breach": pd.arrays.BooleanArray(over.copy(), undecided),
            "without_amount": sums["unsized"],
        }
    )
    order = ["breach", "share_of_capital", "exposure"]
    return table.sort_values(order, ascending=False, kind="stable", ignore_index=True), [
        Gap(
            "no balance sheet",
            "This lender's capital is unknown, so whether it keeps the limit is left open.",
            sums["creditor"][np.isnan(capital)],
        ),
        Gap(
            "loan without an amount",
            "This lender's exposure is at least what is shown, and a breach is not ruled out.",
            sums["creditor"][sums["unsized"] > 0],
        ),
        network.lender_gap,
    ]


def _claims(network: Network, memberships: pd.DataFrame) -> pd.DataFrame:
    """Lenders' debts, guarantees and stakes, gross of any cover, once for each group.

    A firm that is only taken for a lender has no limit within its own group, and none at all if
    it lends nowhere else.
    """
    held = [
        network.debts[["creditor", "debtor", "amount"]],
        network.guarantees[["guarantor", "debtor", "promised"]],
        network.stakes[["owner", "firm", "value"]],
    ]
    claims = pd.concat(
        frame.set_axis(["creditor", "member", "amount"], axis=1).assign(is_debt=frame is held[0])
        for frame in held
    )
    claims = claims[network.column("lender")[claims["creditor"]]].merge(memberships)
    if has_type(network.snapshot.entities, "lender").any():
        return claims
    own = memberships["member"] * network.size + memberships["group"]
    claims = claims[~(claims["creditor"] * network.size + claims["group"]).isin(own)]
    return claims[claims["creditor"].isin(claims["creditor"][claims["is_debt"]])]
