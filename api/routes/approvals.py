"""Proposals, and a second person's decision on them."""

from typing import Annotated, Any

import pandas as pd
from fastapi import Path, Query

from knockon.api import routing
from knockon.api.lists import Listing, Paged
from knockon.api.routing import PortfolioName, Services, needs
from knockon.api.schemas import Job
from knockon.api.submitting import ACCEPTED, Submit, route
from knockon.graphstore.results.proposals import State
from knockon.graphstore.rights import Right
from knockon.workers.operations import table
from knockon.workers.operations.caller import Caller
from knockon.workers.operations.governance import approvals
from knockon.workers.operations.governance.options import (
    Acceptance,
    AcceptOptions,
    ProposalsOptions,
    ProposeOptions,
    Rejection,
    RejectOptions,
)

Number = Annotated[int, Path(ge=1, description="The proposal's number.")]

router = routing.portfolio_router("Approvals")


@route(router, table.PROPOSALS, response_model=Paged[dict[str, Any]])
def proposals(
    portfolio: PortfolioName,
    cluster: Services,
    wanted: Listing,
    state: Annotated[State | None, Query(description="Only those in this state.")] = None,
) -> Any:
    rows = approvals.listed(cluster.store, portfolio, ProposalsOptions.of(state=state))
    return wanted.of_frame(pd.DataFrame(rows, columns=approvals.LISTED), f"{portfolio} proposals")


@route(router, table.PROPOSE)
def propose(portfolio: PortfolioName, body: ProposeOptions, cluster: Services) -> dict[str, Any]:
    return approvals.propose(Caller(cluster, portfolio), body)


@route(router, table.ACCEPT, **ACCEPTED, openapi_extra=needs(Right.APPROVE))
def accept(portfolio: PortfolioName, proposal: Number, body: Acceptance, submit: Submit) -> Job:
    options = AcceptOptions(proposal=proposal, **dict(body))
    return submit.of(lambda cluster: table.ACCEPT.order(cluster, portfolio, options), body)


@route(router, table.REJECT)
def reject(
    portfolio: PortfolioName, proposal: Number, body: Rejection, cluster: Services
) -> dict[str, Any]:
    options = RejectOptions(proposal=proposal, **dict(body))
    return approvals.reject(Caller(cluster, portfolio), options)
