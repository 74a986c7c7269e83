"""A heuristic for any rule: give to whichever firm saves most for its cost, and look again."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from knockon.contagion.arrays import Numbers, Positions, totals
from knockon.contagion.cascade import losses
from knockon.contagion.kernel import STANDING, State
from knockon.contagion.remedies.trials import Trials, unpaid_shares
from knockon.contagion.result import Progress
from knockon.contagion.valuation import LINEAR

MOST_STEPS = 60
SLICES = 20
"""Under DebtRank any amount helps a little, so a step may be this part of the budget."""
SHORTLIST = (4, 24)
"""The firms that a step tries one by one: in the largest networks, and in small ones."""
WORK = 2_000_000
"""That number times the network's size."""
NEGLIGIBLE = 1e-9


class Plan(NamedTuple):
    support: Numbers
    end: State
    loss: float


class Greedy:
    def __init__(self, trials: Trials, budget: float) -> None:
        self.trials, self.budget = trials, budget
        self.gradual = trials.start.valuation.kind == LINEAR
        self.shortlist = int(np.clip(WORK // trials.network.size, *SHORTLIST))

    def search(self, progress: Progress) -> Numbers:
        """Cheap rescues can crowd out a large one, so a second run starts with the largest."""
        unaided = self._played(np.zeros(self.trials.network.size))
        firsts = self._moves(unaided, np.argsort(-self._passed_on(unaided), kind="stable"))
        starts = [unaided, min(firsts, key=lambda plan: plan.loss, default=unaided)]
        plans = []
        for run, plan in enumerate(starts):
            for step in range(MOST_STEPS):
                progress(run * MOST_STEPS + step, 2 * MOST_STEPS)
                if (better := self._step(plan)) is None:
                    break
                plan = better
            plans.append(plan)
        return min(plans, key=lambda plan: (plan.loss, plan.support.sum())).support

    def _step(self, plan: Plan) -> Plan | None:
        """If the budget reaches more firms than can be tried, the better half get it at once."""
        passed, cost, left = self._passed_on(plan), self._cost(plan), self._left(plan)
        ranked = np.flatnonzero((passed > 0) & (cost > 0))
        ranked = ranked[np.argsort(-passed[ranked] / cost[ranked], kind="stable")]
        affordable = ranked[cost[ranked] <= left]
        reached = np.searchsorted(cost[affordable].cumsum(), left)
        if reached > self.shortlist:
            lot = affordable[: reached // 2]
            moves = [self._given(plan, lot, cost[lot])]
        else:
            moves = []
        candidates = np.union1d(ranked[: self.shortlist // 2], affordable[: self.shortlist // 2])
        if len(ranked) <= self.shortlist:
            candidates = ranked

        def gain(move: Plan) -> float:
            spent = max(move.support.sum() - plan.support.sum(), NEGLIGIBLE * self.budget)
            return (plan.loss - move.loss) / spent

        best = max(moves or self._moves(plan, candidates), key=gain, default=plan)
        return best if best.loss < plan.loss * (1 - NEGLIGIBLE) else None

    def _moves(self, plan: Plan, candidates: Positions) -> Iterator[Plan]:
        """Each candidate gets what keeps it standing, or else all that is left."""
        left = self._left(plan)
        if left <= NEGLIGIBLE * self.budget:
            return
        cost, passed = self._cost(plan), self._passed_on(plan)
        for row in candidates[passed[candidates] > 0][: self.shortlist]:
            if self.gradual:
                amounts = {cost[row], self._need(plan)[row] + self.budget / SLICES}
            else:
                # In a circle, part of its loss comes of its own failure, and a rescue spares that.
                amounts = {self._given(plan, row, cost[row]).support[row] - plan.support[row]}
            for amount in sorted({min(amount, left) for amount in amounts}):
                yield self._given(plan, row, amount)

    def _given(self, plan: Plan, rows: Positions, amounts: Numbers | float) -> Plan:
        support = plan.support.copy()
        support[rows] += amounts
        return self._played(support)

    def _played(self, support: Numbers) -> Plan:
        """Support beyond what keeps a firm standing is taken back, where it does nothing."""
        end = self.trials.play(support)
        if not self.gradual:
            support = np.minimum(support, self._whole_need(end))
        return Plan(support, end, self.trials.loss(end))

    def _whole_need(self, end: State) -> Numbers:
        trials, lost = self.trials, losses(end.accounts)
        falls = trials.eligible & (lost + trials.margin > trials.start.ledger.firms["fatal"][:-1])
        is_hit = lost > losses(trials.start.baseline.accounts)
        return np.where(falls & is_hit, lost - trials.fatal + trials.margin, 0)

    def _need(self, plan: Plan) -> Numbers:
        return np.maximum(self._whole_need(plan.end) - plan.support, 0)

    def _cost(self, plan: Plan) -> Numbers:
        """Of a rescue or, under DebtRank, of halving what a firm passes on."""
        if not self.gradual:
            return self._need(plan)
        equity = self.trials.network.column("equity") + plan.support
        return np.nan_to_num(2 * np.maximum(losses(plan.end.accounts), equity) - equity)

    def _passed_on(self, plan: Plan) -> Numbers:
        """A guess at what each eligible firm's rescue would save. Passing on to a firm that passes
        on in turn counts once more."""
        trials, end = self.trials, plan.end
        ledger, baseline, size = trials.start.ledger, trials.start.baseline, trials.network.size
        impaired = (end.accounts["failed_in"] != STANDING) | (end.accounts["writeoff"] > 0)
        worth = trials.protected + impaired.astype(np.float64)
        debts, guarantees = ledger.debts, ledger.guarantees
        unpaid = (end.debt_losses - baseline.debt_losses) * worth[debts["creditor"]]
        called = (end.calls - baseline.calls) * worth[guarantees["guarantor"]]
        outside = trials.beyond * (unpaid_shares(end.accounts) - unpaid_shares(baseline.accounts))
        passed = totals(debts["debtor"], unpaid, size) + totals(guarantees["debtor"], called, size)
        dishonoured = end.accounts["called"][:-1] * impaired[:-1]
        return (passed + dishonoured + outside * worth[-1]) * trials.eligible

    def _left(self, plan: Plan) -> float:
        return self.budget - float(plan.support.sum())
