"""What cutting or guaranteeing one exposure does, for its lender and for everybody."""

from dataclasses import dataclass

import pandas as pd

from knockon.contagion.changes import with_debts_scaled, with_relations
from knockon.contagion.network import Network
from knockon.contagion.remedies.comparison import Rerun, change
from knockon.contagion.reports.remedies import of_mitigation
from knockon.contagion.result import LEADERS, Result, records
from knockon.contagion.rules import CreditRule
from knockon.portfolio.errors import InputError


@dataclass(frozen=True)
class Mitigation:
    """A `share` of all that the borrower owes the lender is cut, or has this `guarantor`.

    What is cut goes at face value to somebody outside the network, so the borrower owes as much
    as before. A guarantor pays the first losses, up to that share of the debt.
    """

    lender: str
    borrower: str
    share: float = 1.0
    guarantor: str | None = None

    def __post_init__(self) -> None:
        if self.guarantor in (self.lender, self.borrower):
            raise InputError("The --guarantor must be neither the lender nor the borrower.")


def mitigate(
    network: Network, plan: Mitigation, rule: CreditRule, shock: pd.DataFrame | None = None
) -> Result:
    """Gives the table `entities`. Without a shock, the borrower fails."""
    lender, borrower = network.rows_of([plan.lender, plan.borrower], "The exposure")
    debts = network.debts
    owed = debts[(debts["creditor"] == lender) & (debts["debtor"] == borrower)]["amount"]
    if not owed.sum():
        raise InputError(
            f"{plan.borrower!r} owes {plan.lender!r} no loan or receivable with an amount on that"
            " date. Name the lender first, and then the borrower."
        )
    if network.column("in_default")[borrower]:
        raise InputError(
            f"{plan.borrower!r} is in default already, so the loss has happened. Choose an earlier"
            " --as-of to see what would have helped."
        )
    failure = pd.DataFrame({"id": [plan.borrower], "fails": "yes"})
    rerun, parties = Rerun(network, failure if shock is None else shock, rule), [lender, borrower]
    if plan.guarantor is None:
        changed = with_debts_scaled(network, owed.index, 1 - plan.share)
    else:
        (guarantor,) = network.rows_of([plan.guarantor], "--guarantor")
        if rerun.before.main["defaulted_before"][guarantor] or not network.can_default[guarantor]:
            raise InputError(
                f"{plan.guarantor!r} has failed or exited before any shock. Name another"
                " --guarantor."
            )
        ends = {"source": guarantor, "target": borrower, "beneficiary": lender}
        guarantee = pd.DataFrame([{"type": "guarantees", "share": plan.share, **ends}])
        changed, parties = with_relations(network, guarantee), [*parties, guarantor]
    comparison = rerun.on(changed)
    own, entities = comparison.entities.iloc[lender], comparison.touched(*parties)
    moved = entities.loc[entities["saved"].abs().nlargest(LEADERS).index].query("saved != 0")
    summary = {
        **vars(plan),
        "borrower_fails": shock is None,
        "exposure": float(owed.sum()),
        "amount": float(plan.share * owed.sum()),
        "totals": [
            change(
                "own_knock_on_loss", float(own["knock_on_before"]), float(own["knock_on_after"])
            ),
            *comparison.totals(),
        ],
        "most_changed": records(
            moved.drop(columns=["lender", "note", "direct_loss", "defaulted_before"])
        ),
        **comparison.summary,
    }
    summary["conclusion"] = of_mitigation(summary)
    return Result({"entities": entities}, summary)
