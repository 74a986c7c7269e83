"""Proposals and their approval from Python. `KNOCKON_ACCOUNT_TOKEN` says who you are."""

from typing import Any

import pandas as pd

from knockon.library import documented
from knockon.services.connect import acting_person, open_as_person, open_store
from knockon.workers.operations import table
from knockon.workers.operations.caller import Caller
from knockon.workers.operations.governance import approvals


@documented(table.REQUIRE_APPROVAL)
def require_approval(portfolio: str | None = None, **options: Any) -> None:
    chosen = table.REQUIRE_APPROVAL.options.of(**options)
    with open_store() as store:
        approvals.require(store, portfolio, chosen, acting_person(store))


@documented(table.PROPOSALS)
def proposals(portfolio: str | None = None, **options: Any) -> pd.DataFrame:
    chosen = table.PROPOSALS.options.of(**options)
    with open_store() as store:
        return pd.DataFrame(approvals.listed(store, portfolio, chosen), columns=approvals.LISTED)


@documented(table.PROPOSE)
def propose(portfolio: str | None = None, **options: Any) -> dict[str, Any]:
    """Gives the proposal, with its `number`."""
    chosen = table.PROPOSE.options.of(**options)
    with open_as_person() as cluster:
        return approvals.propose(Caller(cluster, portfolio), chosen)


@documented(table.ACCEPT)
def accept(proposal: int, portfolio: str | None = None, **options: Any) -> dict[str, Any]:
    """Gives the proposal, once it has taken effect."""
    chosen = table.ACCEPT.options.of(proposal=proposal, **options)
    with open_as_person() as cluster, cluster.run(table.ACCEPT.order(cluster, portfolio, chosen)):
        return approvals.shown(cluster.store, portfolio, proposal)


@documented(table.REJECT)
def reject(proposal: int, portfolio: str | None = None, **options: Any) -> dict[str, Any]:
    chosen = table.REJECT.options.of(proposal=proposal, **options)
    with open_as_person() as cluster:
        return approvals.reject(Caller(cluster, portfolio), chosen)
