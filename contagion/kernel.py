"""The compiled cascade. It visits only the firms that a loss reaches, and can undo itself.

A firm's `writeoff` is 1 - V: the share that it will not pay of those debts that state no LGD.
Each round first passes the latest writeoffs and failures on to creditors and guarantors
(`pass_on`), then revalues everybody who was hit (`revalue`). That is the synchronous iteration
from V = 1, so losses only grow, and they stop at the smallest that are consistent with the rule.
"""

from typing import Any, NamedTuple

import numpy as np
from numba import njit

from knockon.contagion.arrays import Numbers, Records
from knockon.contagion.ledger import Ledger
from knockon.contagion.prefetch import prefetch
from knockon.contagion.valuation import FIXED_RECOVERY, LINEAR, TOLERANCE, Valuation
from knockon.portfolio.exposure import DEFAULT_LGD

PATIENCE = 1000
"""The rounds after which a cascade that is still moving is helped on by `contagion.leap`."""
STANDING = -1
AHEAD = 16
"""How far down a list of firms their records are fetched."""
CROWDED = 16
"""A list that holds one firm in so many is put in row order, which spares the cache."""

REACHED, DUE, HIT, ROUND = range(4)
"""The slots of `State.counts`."""

ACCOUNT = np.dtype(
    [
        ("shock", "f8"),
        ("credit_loss", "f8"),
        ("called", "f8"),
        ("writeoff", "f8"),
        ("failed_in", "i4"),
        ("forced", "?"),
        ("is_reached", "?"),
        ("is_due", "?"),
        ("is_hit", "?"),
    ],
    align=True,
)


class State(NamedTuple):
    """Where a cascade stands: an account per firm, a loss per debt and a call per guarantee.

    `reached`, `due` and `hit` are lists of firms, whose lengths are in `counts`: those to restore
    on `undo`, those with a writeoff to pass on, and those to revalue. `uncovered` and `unpaid` are
    scratch space for one debtor's debts.
    """

    accounts: Records
    debt_losses: Numbers
    calls: Numbers
    reached: Records
    due: Records
    hit: Records
    counts: Records
    uncovered: Numbers
    unpaid: Numbers


# Without reference counting, which costs more than the arithmetic when tuples of arrays are
# passed around. Such a function cannot allocate.
_OPTIONS: dict[str, Any] = {"cache": True, "_nrt": False}
compiled = njit(**_OPTIONS)
inlined = njit(**_OPTIONS, forceinline=True)
"""For what runs once per debt or firm: a call would copy every array's header."""


@inlined
def ahead(rows: Records, index: int, length: int, steps: int = AHEAD) -> int:
    """The firm so many steps further down a list, or its last."""
    return rows[min(index + steps, length - 1)]


@compiled
def loss_of(account: Any) -> float:
    return account.shock + account.credit_loss + account.called


@inlined
def added_loss(state: State, baseline: State, row: int) -> float:
    """What a firm has lost to other firms since the baseline."""
    now, before = state.accounts[row], baseline.accounts[row]
    return max((now.credit_loss - before.credit_loss) + (now.called - before.called), 0.0)


@compiled
def has_failed(firm: Any, account: Any) -> bool:
    """Whether its headroom is gone. Never, where that is unknown."""
    return loss_of(account) >= firm.fatal


@inlined
def writeoff_of(valuation: Valuation, firm: Any, account: Any) -> float:
    loss = loss_of(account)
    if not has_failed(firm, account):
        left = firm.equity - firm.absorbed
        return (loss - firm.absorbed) / left if valuation.kind == LINEAR and left > 0 else 0.0
    if valuation.kind == LINEAR:
        return 1.0
    if valuation.kind == FIXED_RECOVERY:
        return 1.0 - valuation.recovery
    owed = firm.liabilities + account.called
    costs = (1 - valuation.alpha) * max(firm.external_assets - account.shock, 0.0)
    claims = firm.equity + firm.liabilities - firm.external_assets
    costs += (1 - valuation.beta) * (claims - account.credit_loss)
    return min(max(loss - firm.equity + costs, 0.0) / owed, 1.0) if owed > 0 else 0.0


@compiled
def unpaid_share(account: Any, lgd: float) -> float:
    """What a claim on the firm loses: its stated `lgd` on failure, or else what the rule says.

    Only `LINEAR` writes off before a failure. A stated `lgd` then scales that writeoff.
    """
    if lgd >= 0:
        return lgd * (account.writeoff if account.failed_in == STANDING else 1.0)
    return max(account.writeoff, DEFAULT_LGD) if account.forced else account.writeoff


@compiled
def is_impaired(account: Any) -> bool:
    return account.failed_in != STANDING or account.writeoff > 0


@inlined
def mark_hit(state: State, row: int) -> None:
    account = state.accounts[row]
    if not account.is_hit:
        account.is_hit = True
        _append(state.hit, state.counts, HIT, row)
        _mark_reached(state, row)


@inlined
def mark_changed(ledger: Ledger, state: State, row: int) -> None:
    """Note that a firm now pays less, on its own debts and on guarantees that have been called."""
    _mark_due(state, row)
    if state.accounts[row].called > 0:
        firm = ledger.firms[row]
        for index in range(firm.first_backed, firm.last_backed):
            if is_impaired(state.accounts[ledger.backed[index]]):
                _mark_due(state, ledger.backed[index])


@inlined
def force(ledger: Ledger, state: State, row: int) -> None:
    """Put a firm in default whatever its equity."""
    account = state.accounts[row]
    account.forced = True
    if account.failed_in == STANDING:
        account.failed_in = state.counts[ROUND]
    mark_changed(ledger, state, row)


@compiled
def pass_on(ledger: Ledger, state: State) -> None:
    """Charge creditors and guarantors with the writeoffs that have changed."""
    if state.counts[DUE] * CROWDED > len(state.accounts):
        _in_row_order(state.due, state.accounts, DUE)
    for index in range(state.counts[DUE]):
        _fetch_debts_ahead(ledger, state, index)
        row = state.due[index]
        firm, account = ledger.firms[row], state.accounts[row]
        account.is_due = False
        if firm.first_cover < firm.last_cover:
            _pass_on_guaranteed(ledger, state, firm, account)
            continue
        for debt in range(firm.first_debt, firm.last_debt):
            owed = ledger.debts[debt]
            _charge(state, debt, owed.creditor, owed.amount * unpaid_share(account, owed.lgd))
    state.counts[DUE] = 0


@compiled
def revalue(ledger: Ledger, valuation: Valuation, state: State) -> None:
    """Find out who among those just hit has failed, and what claims on them are now worth."""
    if state.counts[HIT] * CROWDED > len(state.accounts):
        _in_row_order(state.hit, state.accounts, HIT)
    for index in range(state.counts[HIT]):
        coming = ahead(state.hit, index, state.counts[HIT])
        prefetch(ledger.firms, coming)
        prefetch(state.accounts, coming)
        row = state.hit[index]
        firm, account = ledger.firms[row], state.accounts[row]
        account.is_hit = False
        if account.failed_in == STANDING and has_failed(firm, account):
            account.failed_in = state.counts[ROUND]
            account.forced = valuation.failure_forces
            mark_changed(ledger, state, row)
        writeoff = writeoff_of(valuation, firm, account)
        if writeoff > account.writeoff + TOLERANCE:
            account.writeoff = writeoff
            mark_changed(ledger, state, row)
    state.counts[HIT] = 0
    state.counts[ROUND] += 1


@compiled
def settle(ledger: Ledger, valuation: Valuation, state: State, rounds: int) -> bool:
    """Run at most so many rounds, and say whether the cascade has come to rest."""
    for _ in range(rounds):
        revalue(ledger, valuation, state)
        if state.counts[DUE] == 0:
            return True
        pass_on(ledger, state)
    return False


@compiled
def undo(ledger: Ledger, state: State, baseline: State) -> None:
    """Go back to the baseline, at a cost that depends only on how far the cascade went."""
    for index in range(state.counts[REACHED]):
        coming = ahead(state.reached, index, state.counts[REACHED])
        prefetch(state.accounts, coming)
        prefetch(baseline.accounts, coming)
        row = state.reached[index]
        firm, account = ledger.firms[row], state.accounts[row]
        before = baseline.accounts[row]
        if is_impaired(account):
            untouched = not is_impaired(before)
            for debt in range(firm.first_debt, firm.last_debt):
                state.debt_losses[debt] = 0.0 if untouched else baseline.debt_losses[debt]
            for at in range(firm.first_cover, firm.last_cover):
                cover = ledger.covers[at]
                for guarantee in range(cover.first_guarantee, cover.last_guarantee):
                    state.calls[guarantee] = 0.0 if untouched else baseline.calls[guarantee]
        state.accounts[row] = before
    state.counts[REACHED] = state.counts[HIT] = 0
    state.counts[ROUND] = baseline.counts[ROUND]


@inlined
def _fetch_debts_ahead(ledger: Ledger, state: State, index: int) -> None:
    """A debtor's record leads to its debts and those to its creditors, so fetch in three stages."""
    due, length = state.due, state.counts[DUE]
    prefetch(ledger.firms, ahead(due, index, length))
    firm = ledger.firms[ahead(due, index, length, AHEAD // 2)]
    prefetch(ledger.debts, firm.first_debt)
    prefetch(ledger.debts, firm.last_debt - 1)
    prefetch(state.debt_losses, firm.first_debt)
    prefetch(ledger.covers, firm.first_cover)
    firm = ledger.firms[ahead(due, index, length, AHEAD // 4)]
    for debt in range(firm.first_debt, min(firm.last_debt, firm.first_debt + AHEAD)):
        prefetch(state.accounts, ledger.debts[debt].creditor)
    if firm.first_cover < firm.last_cover:
        prefetch(ledger.guarantees, ledger.covers[firm.first_cover].first_guarantee)
        prefetch(state.calls, ledger.covers[firm.first_cover].first_guarantee)


@inlined
def _pass_on_guaranteed(ledger: Ledger, state: State, firm: Any, account: Any) -> None:
    """Each cover in turn is called for what is still uncovered, up to its limit.

    A creditor then loses what nobody covers, and what failed guarantors leave unpaid.
    """
    first, uncovered, unpaid = firm.first_debt, state.uncovered, state.unpaid
    for debt in range(first, firm.last_debt):
        owed = ledger.debts[debt]
        uncovered[debt - first] = owed.amount * unpaid_share(account, owed.lgd)
        unpaid[debt - first] = 0.0
    for at in range(firm.first_cover, firm.last_cover):
        cover = ledger.covers[at]
        shortfall = 0.0
        for slot in range(cover.first_debt - first, cover.last_debt - first):
            shortfall += uncovered[slot]
        if shortfall > 0:
            called = min(cover.limit, shortfall)
            dishonoured = _call(ledger, state, cover, called)
            for slot in range(cover.first_debt - first, cover.last_debt - first):
                covered = uncovered[slot] * (called / shortfall)
                unpaid[slot] += covered * dishonoured
                uncovered[slot] -= covered
    for debt in range(first, firm.last_debt):
        loss = uncovered[debt - first] + unpaid[debt - first]
        _charge(state, debt, ledger.debts[debt].creditor, loss)


@inlined
def _call(ledger: Ledger, state: State, cover: Any, amount: float) -> float:
    """Call a cover's guarantors for this amount, and give the share that they will not pay."""
    dishonoured = 0.0
    for index in range(cover.first_guarantee, cover.last_guarantee):
        guarantee = ledger.guarantees[index]
        account, call = state.accounts[guarantee.guarantor], amount * guarantee.weight
        if call != state.calls[index]:
            account.called += call - state.calls[index]
            state.calls[index] = call
            mark_hit(state, guarantee.guarantor)
        dishonoured += guarantee.weight * unpaid_share(account, guarantee.lgd)
    return dishonoured


@inlined
def _charge(state: State, debt: int, creditor: int, loss: float) -> None:
    if loss != state.debt_losses[debt]:
        state.accounts[creditor].credit_loss += loss - state.debt_losses[debt]
        state.debt_losses[debt] = loss
        mark_hit(state, creditor)


@inlined
def _mark_due(state: State, row: int) -> None:
    account = state.accounts[row]
    if not account.is_due:
        account.is_due = True
        _append(state.due, state.counts, DUE, row)
        _mark_reached(state, row)


@inlined
def _mark_reached(state: State, row: int) -> None:
    account = state.accounts[row]
    if not account.is_reached:
        account.is_reached = True
        _append(state.reached, state.counts, REACHED, row)


@compiled
def _in_row_order(rows: Records, accounts: Records, slot: int) -> None:
    """Rewrite the list of those due or hit from their flags, without a branch to mispredict."""
    count = 0
    for row in range(len(accounts)):
        rows[count] = row
        count += accounts[row].is_due if slot == DUE else accounts[row].is_hit


@inlined
def _append(rows: Records, counts: Records, slot: int, row: int) -> None:
    rows[counts[slot]] = row
    counts[slot] += 1
