"""A ledger under one rule: settled once without a shock, then shocked from that baseline."""

from collections.abc import Iterator
from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse

from knockon.contagion import kernel
from knockon.contagion.arrays import Mask, Numbers, Records
from knockon.contagion.gaps import Gap
from knockon.contagion.kernel import State
from knockon.contagion.leap import MOST_LEAPS, leap, not_converged
from knockon.contagion.ledger import Ledger, ledger_gaps, ledger_of, tie
from knockon.contagion.network import Network
from knockon.contagion.valuation import CLEARING, LINEAR, Valuation
from knockon.portfolio.exposure import DEFAULT_LGD


class Cascade:
    """`baseline` holds the losses that there are without any shock.

    Starting from it gives the same end as starting from face value, since losses only grow, and
    keeps those losses from being blamed on a shock. `state` is the working copy.
    """

    def __init__(self, ledger: Ledger, valuation: Valuation, baseline: State) -> None:
        self.ledger, self.valuation, self.baseline = ledger, valuation, baseline

    @cached_property
    def state(self) -> State:
        return State(*(array.copy() for array in self.baseline))

    @classmethod
    def unsettled(cls, ledger: Ledger, valuation: Valuation, in_default: Mask) -> Self:
        """Before the first round, with every claim at face value and no baseline to go back to."""
        cascade = cls(ledger, valuation, _at_face_value(ledger))
        cascade.state = cascade.baseline
        _begin(ledger, cascade.state, np.flatnonzero(in_default))
        return cascade

    @classmethod
    def settled(cls, network: Network, valuation: Valuation, short: Mask | None = None) -> Self:
        """Firms in default have cost their creditors the LGD, and all others are still standing.

        Then the rule values the claims on those that are `short` of equity, with all that follows.
        The textbook rules run a whole cascade instead, which every firm without equity joins.
        """
        ledger, in_default = ledger_of(network), network.column("in_default")
        cascade = cls.unsettled(ledger, valuation._replace(failure_forces=False), in_default)
        state = cascade.state
        if network.textbook:
            cascade.finish()
        else:
            kernel.pass_on(ledger, state)
            before, ledger = ledger, ledger.having_absorbed(losses(state.accounts), tie(network))
            state.counts[kernel.ROUND] += 1
            if short is not None and short.any():
                ledger.firms[:-1][short] = before.firms[:-1][short]
                cascade.ledger = ledger
                cascade.finish()
        state.accounts["is_reached"] = state.accounts["is_hit"] = False
        state.counts[[kernel.REACHED, kernel.HIT]] = 0
        return cls(ledger, valuation, state)

    @property
    def first_round(self) -> int:
        """The round that a shock strikes in. Earlier ones belong to the baseline."""
        return int(self.baseline.counts[kernel.ROUND])

    @property
    def failed_before(self) -> Mask:
        """The entities that have failed without any shock."""
        return self.baseline.accounts["failed_in"][:-1] != kernel.STANDING

    def gaps(self, network: Network) -> list[Gap]:
        return ledger_gaps(network, losses(self.baseline.accounts), self.failed_before)

    def take(self, losses: Numbers) -> None:
        """Take these losses off the firms' external assets."""
        _take(self.state, losses)

    def force(self, failing: Mask) -> None:
        """Put these firms in default, whatever their equity."""
        _force(self.ledger, self.state, np.flatnonzero(failing))

    def play(self, stride: int) -> Iterator[int]:
        """Run until the cascade comes to rest, pausing after every `stride` rounds.

        Each pause gives the round, counted from the shock, whose losses have just been charged.
        """
        for _ in range(MOST_LEAPS):
            for _ in range(kernel.PATIENCE // stride):
                if kernel.settle(self.ledger, self.valuation, self.state, stride):
                    return
                yield self._rounds_played()
            self._leap()
            yield self._rounds_played()
        raise not_converged(MOST_LEAPS * kernel.PATIENCE)

    def finish(self) -> None:
        for _ in self.play(stride=kernel.PATIENCE):
            pass

    def _rounds_played(self) -> int:
        return int(self.state.counts[kernel.ROUND]) - self.first_round

    def _leap(self) -> None:
        ledger, accounts = self.ledger, self.state.accounts
        writeoff = accounts["writeoff"]
        capacity = self._capacity()
        sloped = np.isfinite(capacity) & (capacity > 0) & (writeoff < 1)
        debts = ledger.debts
        debtor, creditor = debts["debtor"], debts["creditor"]
        slope = debts["amount"] * np.where(
            np.isnan(debts["lgd"]),
            ~(accounts["forced"] & (writeoff < DEFAULT_LGD))[debtor],
            debts["lgd"] * (accounts["failed_in"] == kernel.STANDING)[debtor],
        )
        direct = sloped[creditor] & sloped[debtor] & (slope > 0) & ~self._guaranteed()
        passed = sparse.csr_array(
            (slope[direct], (creditor[direct], debtor[direct])), (len(accounts),) * 2
        )
        revalued = np.empty(len(accounts))
        _fill_writeoffs(ledger, self.valuation, accounts, revalued)
        residual = np.maximum(revalued - writeoff, 0)
        _write_off(ledger, self.state, leap(passed, capacity, residual, 1 - writeoff))

    def _capacity(self) -> Numbers:
        """The credit loss that would raise each writeoff by one, at its present slope."""
        firms, accounts, valuation = self.ledger.firms, self.state.accounts, self.valuation
        if valuation.kind == LINEAR:
            return firms["equity"] - firms["absorbed"]
        clearing = valuation.kind == CLEARING and valuation.beta > 0
        owed = (firms["liabilities"] + accounts["called"]) / (valuation.beta or 1)
        return np.where(clearing & (accounts["writeoff"] > 0), owed, np.inf)

    def _guaranteed(self) -> Mask:
        """The debts on which a guarantor may take a further loss in the creditor's place."""
        covers, count = self.ledger.covers, len(self.ledger.debts) + 1
        opened, closed = (
            np.bincount(covers[end], minlength=count) for end in ("first_debt", "last_debt")
        )
        return np.cumsum(opened - closed)[:-1] > 0


def losses(accounts: Records) -> Numbers:
    """Each entity's whole loss, without the outside world's."""
    return (accounts["shock"] + accounts["credit_loss"] + accounts["called"])[:-1]


def _at_face_value(ledger: Ledger) -> State:
    firms = ledger.firms
    accounts = np.zeros(len(firms), kernel.ACCOUNT)
    accounts["failed_in"] = kernel.STANDING
    most_debts = (firms["last_debt"] - firms["first_debt"]).max()
    return State(
        accounts=accounts,
        debt_losses=np.zeros(len(ledger.debts)),
        calls=np.zeros(len(ledger.guarantees)),
        reached=np.zeros(len(firms), np.int32),
        due=np.zeros(len(firms), np.int32),
        hit=np.zeros(len(firms), np.int32),
        counts=np.zeros(4, np.int64),
        uncovered=np.zeros(most_debts),
        unpaid=np.zeros(most_debts),
    )


@kernel.compiled
def _begin(ledger: Ledger, state: State, in_default: Records) -> None:
    for row in range(len(ledger.firms)):
        if kernel.has_failed(ledger.firms[row], state.accounts[row]):
            kernel.mark_hit(state, row)
    _force(ledger, state, in_default)


@kernel.compiled
def _force(ledger: Ledger, state: State, rows: Records) -> None:
    for row in rows:
        kernel.force(ledger, state, row)


@kernel.compiled
def _take(state: State, shock: Numbers) -> None:
    for row in range(len(shock)):
        if shock[row] > 0:
            state.accounts[row].shock = shock[row]
            kernel.mark_hit(state, row)


@kernel.compiled
def _write_off(ledger: Ledger, state: State, step: Numbers) -> None:
    for row in range(len(step)):
        if step[row] > 0:
            account = state.accounts[row]
            account.writeoff = min(account.writeoff + step[row], 1.0)
            kernel.mark_changed(ledger, state, row)
    kernel.pass_on(ledger, state)


@kernel.compiled
def _fill_writeoffs(ledger: Ledger, valuation: Valuation, accounts: Records, out: Numbers) -> None:
    for row in range(len(out)):
        out[row] = kernel.writeoff_of(valuation, ledger.firms[row], accounts[row])
