"""Debts and guarantees, packed into the records that the compiled kernels walk.

A field pair `first_x`, `last_x` is a half-open range of rows in the array of x.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd

from knockon.contagion.arrays import Mask, Numbers, Records, spans, totals
from knockon.contagion.gaps import Gap
from knockon.contagion.network import EVERYBODY, Network
from knockon.contagion.reconstruction.totals import refuse_totals_alone, unplaced_gap
from knockon.portfolio.errors import InputError

TIE = 1e-12
"""Equity within this share of the balance sheet is zero, so that rounding decides no default."""


def _record(numbers: str, rows: str) -> np.dtype:
    fields = [(name, "f8") for name in numbers.split()] + [(name, "i4") for name in rows.split()]
    return np.dtype(fields, align=True)


FIRM = _record(
    "equity absorbed fatal liabilities external_assets",
    "first_debt last_debt first_cover last_cover first_backed last_backed",
)
DEBT = _record("amount lgd", "creditor debtor")
COVER = _record("limit", "first_debt last_debt first_guarantee last_guarantee")
GUARANTEE = _record("weight lgd", "guarantor debtor")


class Ledger(NamedTuple):
    """The last of `firms` is the outside world, which has no balance sheet.

    `debts` are sorted by debtor and creditor. A cover is all the guarantees on one range of a
    debtor's debts, which share each call by `weight`; covers with a beneficiary come first.
    `backed` lists the debtors that each firm guarantees. An `lgd` is NaN unless stated.

    A firm fails once its whole loss reaches `fatal`. It has `absorbed` a loss that it is known to
    have outlived.
    """

    firms: Records
    debts: Records
    covers: Records
    guarantees: Records
    backed: Records

    def having_absorbed(self, losses: Numbers, ties: Numbers) -> "Ledger":
        """With every firm standing after these losses. One without equity fails at its next."""
        firms = self.firms.copy()
        firms["absorbed"][:-1] = losses
        firms["fatal"][:-1] = np.maximum(firms["fatal"][:-1], np.nextafter(losses + ties, np.inf))
        return self._replace(firms=firms)


def ledger_of(network: Network) -> Ledger:
    guarantees = _callable(network)
    debts = _debts(network, guarantees)
    cover_of = guarantees.groupby(["debtor", "beneficiary"], sort=False).ngroup().to_numpy()
    covers = _covers(guarantees, cover_of, debts, network.size + 1)
    backed = guarantees[["guarantor", "debtor"]].drop_duplicates().sort_values("guarantor")
    firms = pd.DataFrame(
        {
            "equity": network.column("equity"),
            "absorbed": 0.0,
            "fatal": network.headroom - tie(network),
            "liabilities": network.liabilities,
            "external_assets": network.external_assets,
        }
    ).reindex(range(network.size + 1))
    owners = {"debt": debts["debtor"], "cover": covers["debtor"], "backed": backed["guarantor"]}
    for name, owner in owners.items():
        firms[f"first_{name}"], firms[f"last_{name}"] = spans(owner, len(firms))
    weight = guarantees["limit"] / covers["limit"].to_numpy()[cover_of]
    return Ledger(
        _packed(firms, FIRM),
        _packed(debts, DEBT),
        _packed(covers, COVER),
        _packed(guarantees.assign(weight=weight), GUARANTEE),
        backed["debtor"].to_numpy(np.int32, copy=True),
    )


def tie(network: Network) -> np.ndarray:
    """The headroom at or below which each entity has failed: zero, give or take rounding."""
    return TIE * np.maximum(np.abs(network.column("assets")), network.liabilities)


def require_debts(network: Network) -> None:
    if not (network.original or network).owed.any():
        refuse_totals_alone(network)
        trades = (network.of_type("supplies")["amount"] > 0).any()
        raise InputError(
            "No debt with an amount is in force on that date, so no loss can spread. Give"
            " `lends_to` relations an `amount`, or `supplies` relations a `receivable`."
            + (" To follow lost output instead, give --rule supply." if trades else "")
        )


def no_equity_gap(network: Network, headroom: Numbers, failed: Mask) -> Gap:
    return Gap(
        "below the capital ratio" if network.capital_ratio else "no equity",
        "It is not in default, but has nothing left to absorb a loss, so any loss brings it down.",
        np.flatnonzero((headroom <= tie(network)) & ~failed & ~network.column("exited")),
    )


def ledger_gaps(network: Network, baseline_loss: Numbers, failed_before: Mask) -> list[Gap]:
    """What the ledger had to leave out or to assume, given how things stand before any shock."""
    debts, guarantees = network.debts, network.guarantees
    parties = np.concatenate([debts["debtor"], debts["creditor"], guarantees["guarantor"]])
    matters = np.isin(np.arange(network.size), parties) | ~network.column("person")
    return [
        Gap(
            "no balance sheet",
            "Its losses are counted, but its equity is unknown: it is taken to pay its debts and"
            " guarantees, and the cascade stops there.",
            np.flatnonzero(~network.has_sheet & matters & ~network.column("exited")),
        ),
        Gap(
            "unverified guarantor",
            "It holds a guarantee from somebody with no balance sheet, which is taken to be good."
            " If it is not, this creditor loses up to the amount called.",
            _relying_on_the_unknown(network),
        ),
        Gap(
            "loan without an amount",
            "The loan is left out, so this lender's loss may be understated.",
            debts["creditor"][debts["amount"].isna()],
        ),
        Gap(
            "network exceeds balance sheet",
            "Its claims or debts in the network pass its reported totals. Assets and liabilities"
            " are both raised to fit, and equity stays as reported.",
            np.flatnonzero(network.unbooked > tie(network)),
        ),
        Gap(
            "guarantee without a debt",
            "The debtor owes the beneficiary no known amount, so this guarantor is never called.",
            guarantees["guarantor"][guarantees["covered"] <= 0],
        ),
        no_equity_gap(network, network.headroom - baseline_loss, failed_before),
        unplaced_gap(network),
    ]


def _relying_on_the_unknown(network: Network) -> pd.Series:
    guarantees = network.guarantees
    unverified = guarantees[~network.has_sheet[guarantees["guarantor"]]]
    debts = network.debts.merge(unverified[["debtor", "beneficiary"]])
    covered = (debts["beneficiary"] == debts["creditor"]) | (debts["beneficiary"] == EVERYBODY)
    return debts["creditor"][covered]


def _callable(network: Network) -> pd.DataFrame:
    """The guarantees that can be called, by debtor, with those that name no beneficiary last."""
    guarantees = network.guarantees
    limited = guarantees.assign(limit=np.minimum(guarantees["limit"], guarantees["covered"]))
    return limited[limited["limit"] > 0].sort_values(
        ["debtor", "beneficiary"], ascending=[True, False]
    )


def _debts(network: Network, guarantees: pd.DataFrame) -> pd.DataFrame:
    """The network's debts, and what is owed outside it by debtors whose guarantees cover that."""
    wide = guarantees["beneficiary"].isin([EVERYBODY, network.outside])
    debtors = guarantees["debtor"][wide].unique()
    outside = pd.DataFrame(
        {
            "debtor": debtors,
            "creditor": network.outside,
            "amount": (network.liabilities - network.owed)[debtors],
            "lgd": np.nan,
        }
    )
    debts = pd.concat([network.debts[outside.columns], outside])
    return debts[debts["amount"] > 0].sort_values(["debtor", "creditor"])


def _covers(
    guarantees: pd.DataFrame, cover_of: np.ndarray, debts: pd.DataFrame, parties: int
) -> pd.DataFrame:
    count = cover_of.max(initial=-1) + 1
    first, last = spans(cover_of, count)
    debtor = guarantees["debtor"].to_numpy()[first]
    beneficiary = guarantees["beneficiary"].to_numpy()[first]
    general = beneficiary == EVERYBODY
    pairs = (debts["debtor"] * parties + debts["creditor"]).to_numpy()
    lowest = debtor * parties + np.where(general, 0, beneficiary)
    highest = debtor * parties + np.where(general, parties - 1, beneficiary)
    return pd.DataFrame(
        {
            "debtor": debtor,
            "limit": totals(cover_of, guarantees["limit"], count),
            "first_debt": np.searchsorted(pairs, lowest),
            "last_debt": np.searchsorted(pairs, highest, side="right"),
            "first_guarantee": first,
            "last_guarantee": last,
        }
    )


def _packed(frame: pd.DataFrame, dtype: np.dtype) -> Records:
    records = np.zeros(len(frame), dtype)
    for field in dtype.names or ():
        records[field] = frame[field]
    return records
