"""A ledger under one rule: settled once without a shock, then shocked from that baseline."""

from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse

from contagion import kernel
from contagion.arrays import Mask, Numbers, Records, totals
from contagion.kernel import State, Valuation
from contagion.leap import MOST_LEAPS, leap, not_converged
from contagion.ledger import Ledger


class Cascade:
    """`baseline` holds the losses that firms already in default or insolvent cause by themselves.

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
    def settled(cls, ledger: Ledger, valuation: Valuation, in_default: Mask) -> Self:
        cascade = cls.unsettled(ledger, valuation._replace(failure_forces=False), in_default)
        cascade.finish()
        state = cascade.state
        state.accounts["is_reached"] = False
        state.counts[kernel.REACHED] = 0
        return cls(ledger, valuation, state)

    @property
    def first_round(self) -> int:
        """The round that a shock strikes in. Earlier ones belong to the baseline."""
        return int(self.baseline.counts[kernel.ROUND])

    def strike(self, losses: Numbers) -> None:
        """Go back to the baseline and take these losses."""
        kernel.undo(self.ledger, self.state, self.baseline)
        self.take(losses)

    def take(self, losses: Numbers) -> None:
        """Take these losses off the firms' external assets."""
        _strike(self.state, losses)

    def advance(self, rounds: int) -> bool:
        """Run at most so many rounds, and say whether the cascade has come to rest."""
        return kernel.settle(self.ledger, self.valuation, self.state, rounds)

    def finish(self) -> None:
        """Run until the cascade comes to rest."""
        for _ in range(MOST_LEAPS):
            if self.advance(kernel.PATIENCE):
                return
            self._leap()
        raise not_converged(MOST_LEAPS * kernel.PATIENCE)

    def _leap(self) -> None:
        ledger, accounts = self.ledger, self.state.accounts
        writeoff = accounts["writeoff"]
        capacity = self._capacity()
        sloped = np.isfinite(capacity) & (capacity > 0) & (writeoff < 1)
        debts = ledger.debts
        debtor, creditor = debts["debtor"], debts["creditor"]
        direct = (
            sloped[creditor]
            & sloped[debtor]
            & ~(accounts["forced"][debtor] & (writeoff[debtor] < debts["lgd"]))
            & ~self._guaranteed()
        )
        passed = sparse.csr_array(
            (debts["amount"][direct], (creditor[direct], debtor[direct])), (len(accounts),) * 2
        )
        residual = np.maximum(_writeoffs(ledger, self.valuation, accounts) - writeoff, 0)
        _write_off(ledger, self.state, leap(passed, capacity, residual, 1 - writeoff))

    def _capacity(self) -> Numbers:
        """The credit loss that would raise each writeoff by one, at its present slope."""
        firms, accounts, valuation = self.ledger.firms, self.state.accounts, self.valuation
        if valuation.kind == kernel.LINEAR:
            return firms["equity"]
        clearing = valuation.kind == kernel.CLEARING and valuation.beta > 0
        owed = (firms["liabilities"] + accounts["called"]) / (valuation.beta or 1)
        return np.where(clearing & (accounts["writeoff"] > 0), owed, np.inf)

    def _guaranteed(self) -> Mask:
        """The debts on which a guarantor may take a further loss in the creditor's place."""
        covers, count = self.ledger.covers, len(self.ledger.debts) + 1
        ones = np.ones(len(covers))
        opened = totals(covers["first_debt"], ones, count) - totals(
            covers["last_debt"], ones, count
        )
        return np.cumsum(opened)[:-1] > 0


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
    for row in in_default:
        kernel.force(ledger, state, row)


@kernel.compiled
def _strike(state: State, shock: Numbers) -> None:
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


def _writeoffs(ledger: Ledger, valuation: Valuation, accounts: Records) -> Numbers:
    writeoffs = np.empty(len(accounts))
    _fill_writeoffs(ledger, valuation, accounts, writeoffs)
    return writeoffs


@kernel.compiled
def _fill_writeoffs(ledger: Ledger, valuation: Valuation, accounts: Records, out: Numbers) -> None:
    for row in range(len(out)):
        out[row] = kernel.writeoff_of(valuation, ledger.firms[row], accounts[row])
