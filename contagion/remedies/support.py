"""The best use of a budget after a shock. What a plan saves is measured by the stress test."""

from typing import Literal

import numpy as np
import pandas as pd

from knockon.contagion.arrays import Mask, Numbers
from knockon.contagion.changes import with_capital
from knockon.contagion.network import Network
from knockon.contagion.remedies import program
from knockon.contagion.remedies.comparison import Rerun, change
from knockon.contagion.remedies.greedy import Greedy
from knockon.contagion.remedies.trials import Trials
from knockon.contagion.reports.remedies import of_support
from knockon.contagion.result import LEADERS, Progress, Result, records, unwatched
from knockon.contagion.rules import CreditRule, DebtRank, EisenbergNoe

Protected = Literal["creditors", "network", "lenders"]
MEASURES = {
    "creditors": "all_creditors_loss",
    "network": "knock_on_loss",
    "lenders": "lenders_knock_on_loss",
}
PROGRAM, HEURISTIC = "linear program", "heuristic"
CLOSE = 1e-6
"""A plan is the best if no other can save more than it by this share of the loss."""


def support(
    network: Network,
    shock: pd.DataFrame,
    rule: CreditRule,
    budget: float,
    protect: Protected | None = None,
    progress: Progress = unwatched,
) -> Result:
    """Gives the tables `plan`, with each recipient's `support`, and `entities`.

    Support is new equity in cash. It goes only to firms with a balance sheet that were standing
    before the shock, and that the shock does not make fail outright.
    """
    protect = protect or ("network" if isinstance(rule, DebtRank) else "creditors")
    rerun, nothing = Rerun(network, shock, rule), np.zeros(network.size)
    struck = rule, rerun.direct, rerun.failing, _protected(network, protect)
    trials = Trials(network, *struck)
    unaided = trials.play(nothing)
    given, method, least = _search(trials, isinstance(rule, EisenbergNoe), budget, progress)

    supported = with_capital(network, given)
    comparison = rerun.on(supported)
    comparison.entities.insert(2, "support", given)
    again = Trials(supported, *struck)
    earlier = trials.borne(trials.start.baseline)[-1]
    outside = np.array([trials.borne(unaided)[-1], again.borne(again.play(nothing))[-1]]) - earlier
    inside = comparison.entities[["knock_on_before", "knock_on_after"]].sum().to_numpy()
    totals = comparison.totals()
    if protect == "creditors":
        totals.insert(0, change(MEASURES[protect], *(inside + outside).tolist()))
    (aim,) = (total for total in totals if total["measure"] == MEASURES[protect])

    tolerance = CLOSE * aim["before"]
    entities = comparison.touched(*np.flatnonzero(given))
    plan = entities[entities["support"] > 0].drop(columns=["lender", "defaulted_before", "saved"])
    plan = plan.sort_values("support", ascending=False, kind="stable", ignore_index=True)
    summary = {
        "budget": budget,
        "spent": float(given.sum()),
        "recipients": len(plan),
        "ineligible": int((trials.start.failed_before | rerun.failing).sum()),
        "protect": protect,
        "method": method,
        "optimal": bool(aim["after"] <= (least or 0) + tolerance),
        "saved": aim["saved"],
        "most_saved": None if least is None else max(aim["before"] - least, aim["saved"]),
        "totals": totals,
        "largest_support": records(plan.head(LEADERS).drop(columns="note")),
        **comparison.summary,
    }
    summary["conclusion"] = of_support(summary)
    return Result({"plan": plan, "entities": entities}, summary)


def _protected(network: Network, protect: Protected) -> Mask:
    inside = network.column("lender") | (protect != "lenders")
    return np.append(inside, protect == "creditors")


def _search(
    trials: Trials, is_linear: bool, budget: float, progress: Progress
) -> tuple[Numbers, str, float | None]:
    """A plan, its method, and the loss that no plan can get below, if that is known."""
    if not is_linear:
        return _within(Greedy(trials, budget).search(progress), budget), HEURISTIC, None
    unaided = trials.play(np.zeros(trials.network.size))
    planned, least = program.solve(trials, unaided, budget)
    planned = _within(planned, budget)
    loss = trials.loss(trials.play(planned))
    if least is not None and loss <= least + CLOSE * trials.loss(unaided):
        return planned, PROGRAM, least
    other = _within(Greedy(trials, budget).search(progress), budget)
    return other if trials.loss(trials.play(other)) <= loss else planned, HEURISTIC, least


def _within(given: Numbers, budget: float) -> Numbers:
    """Rounding must not take a plan over its budget."""
    return given * (budget / given.sum() * (1 - 1e-15)) if given.sum() > budget else given
