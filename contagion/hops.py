"""One step of distress: from whom to whom, by which relation, and how strongly."""

import numpy as np
import pandas as pd

from contagion.arrays import Numbers, totals
from contagion.network import Network

ASSUMED_STRENGTH = 0.1


def hops_of(network: Network, assumed_strength: float = ASSUMED_STRENGTH) -> pd.DataFrame:
    """A row for each `sender`, `receiver` and `role`, which is what the sender is to the receiver.

    `strength` is the summed `amount` over the receiver's `base`, at most one, and `basis` names
    that base. Each relation without an amount adds `assumed_strength`, and sets `assumed`.
    """
    debts, guarantees = network.debts, network.guarantees
    supplies, stakes = network.of_type("supplies"), network.of_type("owns")
    held_equity = network.column("equity")[stakes["target"]]
    stake_value = stakes["amount"].fillna(stakes["share"] * np.maximum(held_equity, 0))
    at_stake = np.minimum(guarantees["limit"], guarantees["covered"])
    promised = at_stake.where(guarantees["covered"] > 0, guarantees["promised"])
    loans, credit = (debts[(debts["type"] == "lends_to") == is_loan] for is_loan in (True, False))
    financial = pd.concat(
        [
            _pairs("borrower", "lends_to", loans["debtor"], loans["creditor"], loans["amount"]),
            _pairs(
                "debtor", credit["type"], credit["debtor"], credit["creditor"], credit["amount"]
            ),
            _pairs("subsidiary", "owns", stakes["target"], stakes["source"], stake_value),
            _pairs(
                "guaranteed", "guarantees", guarantees["debtor"], guarantees["guarantor"], promised
            ),
        ]
    )
    seller, buyer, traded = supplies["source"], supplies["target"], supplies["amount"]
    book = totals(financial["receiver"], financial["amount"], network.size)
    hops = pd.concat(
        [
            _against(financial, network.column("equity"), "equity", book, "known exposures"),
            _against(
                _pairs("customer", "supplies", buyer, seller, traded),
                np.maximum(network.column("revenue"), network.sales),
                "revenue",
                network.sales,
                "known sales",
            ),
            _against(
                _pairs("supplier", "supplies", seller, buyer, traded),
                np.maximum(network.column("costs"), network.purchases),
                "costs",
                network.purchases,
                "known purchases",
            ),
        ],
        ignore_index=True,
    )
    amount, base = hops["amount"].fillna(0), hops["base"]
    measured = (amount / base).where(base > amount, amount > 0).astype("float64")
    hops = hops.assign(
        strength=np.minimum(measured + assumed_strength * hops["unsized"], 1),
        assumed=hops["unsized"] > 0,
    )
    return hops[hops["strength"] > 0].drop(columns="unsized").reset_index(drop=True)


def _pairs(
    role: str, relation: str | pd.Series, sender: pd.Series, receiver: pd.Series, amount: pd.Series
) -> pd.DataFrame:
    """Relations between the same two parties added up, and those without an amount counted."""
    links = pd.DataFrame(
        {"sender": sender, "receiver": receiver, "amount": amount, "relation": relation}
    ).assign(unsized=amount.isna())
    pairs = links.groupby(["sender", "receiver"], sort=False)
    summed = (
        pairs[["unsized"]]
        .sum()
        .assign(
            amount=pairs["amount"].sum(min_count=1), relation=pairs["relation"].first(), role=role
        )
    )
    return summed.astype({"relation": "str"}).reset_index()


def _against(
    pairs: pd.DataFrame, reported: Numbers, basis: str, recorded: Numbers, fallback: str
) -> pd.DataFrame:
    """Add the receiver's reported base, or else the total that the network records for it."""
    receiver = pairs["receiver"].to_numpy()
    known = ~np.isnan(reported[receiver])
    unsized = pairs["amount"].isna().to_numpy()
    base = np.where(known, reported[receiver], recorded[receiver])
    names = pd.array([fallback, basis, "assumed"], dtype="str")
    return pairs.assign(
        base=np.where(unsized, np.nan, base), basis=names.take(np.where(unsized, 2, known))
    )
