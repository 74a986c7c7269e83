"""Finding firms by name, and deciding close calls."""

from typing import Annotated, Any

from fastapi import Query

from knockon.api import routing
from knockon.api.lists import Listing, Paged
from knockon.api.routing import PortfolioName, Services
from knockon.api.submitting import add_job_route, route
from knockon.workers.operations import table
from knockon.workers.operations.names import deciding
from knockon.workers.operations.names.options import Decision

router = routing.portfolio_router("Names")

add_job_route(router, table.MATCH)
add_job_route(router, table.DECIDE_ALIASES)
add_job_route(router, table.UNDO_ALIAS)


@route(router, table.ALIASES, response_model=Paged[dict[str, Any]])
def aliases(
    portfolio: PortfolioName,
    cluster: Services,
    wanted: Listing,
    decision: Annotated[
        Decision | None, Query(description="Only those with this decision.")
    ] = None,
) -> Any:
    rows = deciding.listed(cluster.store, portfolio, decision)
    return wanted.of_frame(rows, f"{portfolio} aliases")
