"""Linear DebtRank, under which distress spreads before anybody fails. Bardoscia et al. (2015)."""

from dataclasses import dataclass

import numpy as np

from knockon.contagion.kernel import LINEAR, Valuation
from knockon.contagion.network import Network
from knockon.contagion.rules.credit import CreditRule
from knockon.portfolio.errors import InputError

MOST_WORK = 200_000_000
"""Cascades times the debts that relay a loss. Each cascade may walk them all, round after round."""


@dataclass(frozen=True)
class DebtRank(CreditRule):
    """Claims lose value as equity does: V = clip(E / E0, 0, 1)."""

    name = "debtrank"

    @property
    def valuation(self) -> Valuation:
        return Valuation(LINEAR)

    def require_affordable(self, network: Network, cascades: int, remedy: str) -> None:
        relays = _relaying_debts(network)
        if cascades * relays > MOST_WORK:
            raise InputError(
                f"Under debtrank every loss travels on, here along {relays:,} debts. That allows"
                f" {MOST_WORK // relays:,} cascades, and this needs {cascades:,}. {remedy}"
            )


def _relaying_debts(network: Network) -> int:
    """The debts of firms that have equity to lose, and claims or guarantees to lose it on."""
    can_relay = network.has_sheet & ((network.claims > 0) | network.is_guarantor)
    debts = network.debts
    return int(np.count_nonzero(can_relay[debts["debtor"]] & (debts["amount"] > 0)))
