"""The best use of a budget under Eisenberg-Noe, as a linear program (Li, Lin and Pollak, 2014).

For each firm that the shock leaves unable to pay, x is what it leaves unpaid and c its support.
With P[i, j] the share of all j's debts that it owes i, and w[j] the share that it owes those who
are protected:

    minimise w x   where   x + c >= loss - equity + P x,   sum(c) <= budget,   x, c >= 0

Knockon's rule is not linear where a claim states an `lgd`, where a firm without equity stands until
its next loss, or where a shock exceeds a firm's assets. The program takes the kinder view of each,
so no plan does better than its optimum, and a plan that reaches it in the stress test is the best.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.optimize import linprog

from knockon.contagion.arrays import Numbers, totals
from knockon.contagion.cascade import losses
from knockon.contagion.kernel import State
from knockon.contagion.remedies.trials import Trials, unpaid_shares
from knockon.portfolio.errors import NotConverged
from knockon.portfolio.exposure import DEFAULT_LGD

SCALE = 1e6
"""What all unpaid debts add up to in the program, since the solver's tolerances are absolute."""
PRICE = 1e-6
"""Of a unit of support, so that none is given for nothing."""


class Optimum(NamedTuple):
    """`least_loss` is None where a guarantee is involved, which the program knows nothing of."""

    support: Numbers
    least_loss: float | None


def solve(trials: Trials, unaided: State, budget: float) -> Optimum:
    network, start = trials.network, trials.start
    size, debts, baseline = network.size, start.ledger.debts, start.baseline.accounts
    debtor, creditor, amount = debts["debtor"], debts["creditor"], debts["amount"]
    before, has_lgd = unpaid_shares(baseline), ~np.isnan(debts["lgd"])

    # What no support can prevent: the losses on firms that fail outright.
    floor = np.maximum(before, DEFAULT_LGD * trials.failing)
    outright = (trials.failing & ~start.failed_before)[debtor]
    lost = amount * np.where(has_lgd, debts["lgd"] * outright, (floor - before)[debtor])
    certain = totals(creditor, lost, size + 1)
    certain[-1] += trials.beyond @ (floor - before)
    least, support = float(certain @ trials.protected), np.zeros(size)

    rows = np.flatnonzero(unpaid_shares(unaided.accounts) > floor)
    if len(rows):
        owes = network.liabilities[rows]
        cells = amount * ~has_lgd, (creditor, debtor)
        shares = sparse.csc_array(cells, (size + 1, size))[:, rows] @ sparse.diags_array(1 / owes)
        weights = trials.protected @ shares + trials.protected[-1] * trials.beyond[rows] / owes
        short = (_shortfall(trials) + certain[:-1])[rows] - floor[rows] * owes
        unit = (unpaid_shares(unaided.accounts) - floor)[rows] @ owes / SCALE
        count, eligible = len(rows), trials.eligible[rows]
        identity = sparse.eye_array(count)
        solved = linprog(
            np.concatenate([weights, np.full(count, PRICE)]),
            A_ub=sparse.block_array(
                [[shares.tocsr()[rows] - identity, -identity], [None, np.ones((1, count))]]
            ),
            b_ub=np.append(-short - eligible * trials.margin[rows], budget) / unit,
            bounds=[(0, None)] * count + [(0, None if may else 0) for may in eligible],
        )
        if not solved.success:
            raise NotConverged(f"The linear program was not solved: {solved.message}")
        unpaid, given = np.split(solved.x.clip(min=0) * unit, 2)
        support[rows], least = given, least + float(weights @ unpaid)
    return Optimum(support, None if _involves_a_guarantee(trials, unaided) else least)


def _shortfall(trials: Trials) -> Numbers:
    """By how much each firm's direct and earlier losses pass its equity."""
    network, baseline = trials.network, trials.start.baseline.accounts
    short = losses(baseline) - network.column("equity")
    struck = trials.direct > 0
    outlived = np.minimum(short, baseline["writeoff"][:-1] * network.liabilities)
    return np.where(struck, short + np.minimum(trials.direct, network.external_assets), outlived)


def _involves_a_guarantee(trials: Trials, unaided: State) -> bool:
    firms, before, after = (
        trials.start.ledger.firms,
        trials.start.baseline.accounts,
        unaided.accounts,
    )
    moved = np.any(
        [after[key] != before[key] for key in ("writeoff", "failed_in", "forced")], axis=0
    )
    return bool(
        (moved & ((firms["first_cover"] < firms["last_cover"]) | (after["called"] > 0))).any()
    )
