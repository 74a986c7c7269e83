"""Stages and expected loss for each facility."""

from functools import partial
from typing import Annotated, Any, Literal

from fastapi import Query

from knockon.api import routing
from knockon.api.lists import Listing, Paged
from knockon.api.routing import PortfolioName, Services
from knockon.api.submitting import add_job_route
from knockon.graphstore.portfolios import find
from knockon.graphstore.results.provisions import listed
from knockon.workers.operations.table import PROVISIONS

router = routing.portfolio_router("Provisions")

add_job_route(router, PROVISIONS)


@router.get("/provisions/{analysis}/{table}", response_model=Paged[dict[str, Any]])
def stored_provisions(
    portfolio: PortfolioName,
    analysis: str,
    table: Literal["facilities", "changes"],
    cluster: Services,
    wanted: Listing,
    part: Annotated[str | None, Query(description="Of facilities, such as `stage 2`.")] = None,
) -> Any:
    """A stored run's facilities, or those that came, went, or changed their stage or rating."""
    view = partial(listed, cluster.store, find(cluster.store, portfolio), analysis, table, part)
    first = ["facility", "id", "name", "stage", "provision"]
    return wanted.of_view(view, f"{portfolio} {analysis} {table}", first)
