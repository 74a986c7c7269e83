"""Firms that would probably not survive the failure of one counterparty."""

from dataclasses import replace

import pandas as pd

from knockon.contagion.gaps import Gap
from knockon.contagion.groups.control import ROUNDING
from knockon.contagion.hops import hops_of
from knockon.contagion.network import Network

MATERIAL = 0.1
"""The share of its assets from which a creditor that has no equity depends on a debtor."""


def dependence_links(network: Network, threshold: float) -> tuple[pd.DataFrame, list[Gap]]:
    """Each `firm`, the `counterparty` that it depends on, the `basis` and its `share`.

    It depends on a customer or supplier with `threshold` or more of its revenue or costs, and on a
    debtor whose debts or guarantees would take all its equity, gross of any security. Without
    equity, it depends on all that it guarantees, and on those that owe it a `MATERIAL` sum.
    Lenders depend on nobody: their exposures are what the groups are there to measure.
    """
    hops = hops_of(replace(network, textbook=True), assumed_strength=0)
    hops = hops[~network.column("lender")[hops["receiver"]] & (hops["role"] != "subsidiary")]
    trade = hops[hops["role"].isin(["customer", "supplier"])]
    dominant = trade["strength"] >= threshold - ROUNDING
    unreported = trade["basis"].str.startswith("known")
    alone = trade.groupby(["receiver", "role"])["sender"].transform("size") == 1
    credit = hops[hops["basis"] == "equity"]
    material = credit["amount"] >= MATERIAL * network.column("assets")[credit["receiver"]]
    credit = credit[(credit["base"] > 0) | (credit["role"] == "guaranteed") | material]
    chosen = pd.concat(
        [trade[dominant & ~(unreported & alone)], credit[credit["strength"] >= 1 - ROUNDING]]
    )
    links = pd.DataFrame(
        {
            "firm": chosen["receiver"],
            "counterparty": chosen["sender"],
            "basis": chosen["role"],
            "share": chosen["amount"] / chosen["base"].where(chosen["base"] > 0),
        }
    )
    return links, [
        Gap(
            "dependence judged on recorded trade",
            "It reports no revenue or costs, so its trade in the network is taken as all of it.",
            trade["receiver"][dominant & unreported & ~alone],
        ),
        Gap(
            "dependence unknown",
            "It reports no revenue or costs and has one recorded partner, so it is not linked.",
            trade["receiver"][unreported & alone],
        ),
    ]
