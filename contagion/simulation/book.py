"""The book that scores are totalled over, as one creditor whom no guarantee protects."""

from typing import Any

import numpy as np
import pandas as pd

from knockon.contagion import kernel
from knockon.contagion.arrays import Numbers, Records, totals
from knockon.contagion.network import Network
from knockon.portfolio import exposure
from knockon.portfolio.standing import LIVE

HOLDING = np.dtype([("stated_loss", "f8"), ("unstated", "f8")])
"""The claims on one firm: amount times LGD of those that state one, and the others' amount."""


def holdings_of(network: Network) -> Records:
    book, holdings = network.book, np.zeros(network.size, HOLDING)
    holdings["stated_loss"] = totals(book["debtor"], book["amount"] * book["lgd"], network.size)
    holdings["unstated"] = totals(book["debtor"], book["amount"] * book["lgd"].isna(), network.size)
    return holdings


def parts_of(network: Network, holdings: Records, pds: Numbers) -> list[dict[str, Any]]:
    """The book's `firms`, `exposure` and exact `expected_loss` in each of `exposure.PARTS`."""
    book, in_default = network.book, network.column("in_default")
    loss_if_default = holdings["stated_loss"] + exposure.DEFAULT_LGD * holdings["unstated"]
    rated = ~np.isnan(pds)
    firms = pd.DataFrame(
        {
            "standing": network.entities["standing"].mask(rated & ~in_default, LIVE),
            "rated": rated,
            "firms": 1,
            "exposure": totals(book["debtor"], book["amount"], network.size),
            "expected_loss": np.where(in_default, 1, pds) * loss_if_default,
        }
    )
    sums = firms[firms["exposure"] != 0].groupby(["standing", "rated"], as_index=False).sum()
    return exposure.by_part(sums.to_dict("records"))


@kernel.compiled
def loss_on(holding: Any, account: Any) -> float:
    stated = holding.stated_loss * kernel.unpaid_share(account, 1.0)
    return stated + holding.unstated * kernel.unpaid_share(account, np.nan)


@kernel.compiled
def whole_loss(holdings: Records, accounts: Records) -> float:
    loss = 0.0
    for row in range(len(holdings)):
        loss += loss_on(holdings[row], accounts[row])
    return loss
