"""One step of distress: from whom to whom, by which relation, and how strongly."""

import numpy as np
import pandas as pd

from knockon.contagion.arrays import Numbers, totals
from knockon.contagion.network import Network

ASSUMED_STRENGTH = 0.1


def hops_of(network: Network, assumed_strength: float = ASSUMED_STRENGTH) -> pd.DataFrame:
    """A row for each `sender`, `receiver` and `role`, which is what the sender is to the receiver.

    `at_risk` is the summed `amount`, less what a stated `lgd` secures. `strength` is that over the
    receiver's `base`, at most one, and `basis` names the base. Each relation without an amount
    adds `assumed_strength`, times any `lgd`, and sets `assumed`.
    """
    debts, guarantees = network.debts, network.guarantees
    supplies, stakes = network.of_type("supplies"), network.stakes
    lgd = debts["lgd"].fillna(1)
    covered = guarantees["covered"]
    promised = np.minimum(guarantees["limit"], covered).where(covered > 0, guarantees["promised"])
    unsecured = covered - network.under_cover(debts["amount"] * (1 - lgd))
    callable_share = (unsecured / promised).clip(0, 1).where(covered > 0).fillna(1)
    loans, credit = (debts[(debts["type"] == "lends_to") == is_loan] for is_loan in (True, False))
    financial = pd.concat(
        [
            *(
                _pairs(role, owed["type"], owed["debtor"], owed["creditor"], owed["amount"], lgd)
                for role, owed in (("borrower", loans), ("debtor", credit))
            ),
            _pairs("subsidiary", "owns", stakes["firm"], stakes["owner"], stakes["value"]),
            _pairs(
                "guaranteed",
                "guarantees",
                guarantees["debtor"],
                guarantees["guarantor"],
                promised,
                callable_share,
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
    at_risk, base = hops["at_risk"].fillna(0), hops["base"]
    measured = (at_risk / base).where(base > at_risk, at_risk > 0).astype("float64")
    hops = hops.assign(
        strength=np.minimum(measured + assumed_strength * hops["unsized"], 1),
        assumed=hops["unsized"] > 0,
    )
    return hops[hops["strength"] > 0].drop(columns="unsized").reset_index(drop=True)


def _pairs(
    role: str,
    relation: str | pd.Series,
    sender: pd.Series,
    receiver: pd.Series,
    amount: pd.Series,
    lost: pd.Series | None = None,
) -> pd.DataFrame:
    """Relations between the same two parties added up, each by the share that can be `lost`."""
    share = 1.0 if lost is None else lost.loc[amount.index]
    links = pd.DataFrame(
        {"sender": sender, "receiver": receiver, "amount": amount, "relation": relation}
    ).assign(at_risk=amount * share, unsized=amount.isna() * share)
    pairs = links.groupby(["sender", "receiver"], sort=False)
    summed = pairs[["amount", "at_risk", "unsized"]].sum(min_count=1)
    summed = summed.assign(relation=pairs["relation"].first(), role=role)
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
