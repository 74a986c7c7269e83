"""One shock, played again and again with different support, for the searches of a plan."""

from functools import cached_property

import numpy as np

from knockon.contagion.arrays import Mask, Numbers, Records
from knockon.contagion.cascade import Cascade
from knockon.contagion.kernel import State
from knockon.contagion.ledger import ledger_of, tie
from knockon.contagion.network import Network
from knockon.contagion.rules import CreditRule
from knockon.portfolio.exposure import DEFAULT_LGD

MARGIN = 1000
"""A firm fails at exactly zero headroom, so a rescue leaves it this many times the rounding."""


class Trials:
    """`protected` marks whose losses count: each entity, and last the creditors outside."""

    def __init__(
        self, network: Network, rule: CreditRule, direct: Numbers, failing: Mask, protected: Mask
    ) -> None:
        self.network, self.direct, self.failing = network, direct, failing
        self.protected, self.start = protected, rule.awaiting(network, direct, failing)
        self.eligible = network.has_sheet & ~self.start.failed_before & ~failing
        self.margin = MARGIN * np.nan_to_num(tie(network))

    def play(self, support: Numbers) -> State:
        """Where the cascade ends."""
        ledger, firms = self.start.ledger, self.start.ledger.firms.copy()
        firms["equity"][:-1] += support
        firms["external_assets"][:-1] += support
        firms["fatal"][:-1] = np.maximum(firms["fatal"][:-1], self.fatal + support)
        cascade = Cascade(ledger._replace(firms=firms), self.start.valuation, self.start.baseline)
        cascade.take(self.direct)
        cascade.force(self.failing)
        cascade.finish()
        return cascade.state

    def loss(self, end: State) -> float:
        """What the shock costs those who are protected, by way of other firms."""
        return float(self.borne(end) @ self.protected - self._before)

    def borne(self, state: State) -> Numbers:
        """What debtors and guarantees have cost each entity, and last the creditors outside."""
        borne = state.accounts["credit_loss"] + state.accounts["called"]
        borne[-1] += self.beyond @ unpaid_shares(state.accounts)
        return borne

    @cached_property
    def fatal(self) -> Numbers:
        """The loss at which each firm fails, had it outlived nothing. Support adds to it."""
        return ledger_of(self.network).firms["fatal"][:-1]

    @cached_property
    def beyond(self) -> Numbers:
        """What each firm owes outside the network, unless the ledger has that as a debt."""
        debts, beyond = self.start.ledger.debts, self.network.liabilities - self.network.owed
        beyond[debts["debtor"][debts["creditor"] == self.network.outside]] = 0
        return beyond

    @cached_property
    def _before(self) -> float:
        return float(self.borne(self.start.baseline) @ self.protected)


def unpaid_shares(accounts: Records) -> Numbers:
    """The share that each firm does not pay of its debts without an `lgd`."""
    return np.maximum(accounts["writeoff"], DEFAULT_LGD * accounts["forced"])[:-1]
