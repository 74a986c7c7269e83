"""Scores: the stored ones, new ones, and their explanations."""

from functools import partial
from typing import Any

from knockon.api import routing
from knockon.api.lists import Listing, Paged
from knockon.api.routing import PortfolioName, Services
from knockon.api.schemas import Score
from knockon.api.submitting import add_job_route
from knockon.graphstore import views
from knockon.workers.operations import table

router = routing.portfolio_router("Scores")

add_job_route(router, table.SCORE)
add_job_route(router, table.EXPLAIN, waits=True)
add_job_route(router, table.SCORE_APPLICANT, waits=True)
add_job_route(router, table.SCORE_TRANSACTIONS, waits=True)


@router.get("/scores", response_model=Paged[Score])
def list_scores(portfolio: PortfolioName, cluster: Services, wanted: Listing) -> Any:
    """All of the active model's scores, by firm and date."""
    view = partial(views.scores, cluster.store, portfolio)
    return wanted.of_view(view, f"{portfolio} scores", list(Score.model_fields))


@router.get("/transactions", response_model=Paged[dict[str, Any]])
def list_transactions(portfolio: PortfolioName, cluster: Services, wanted: Listing) -> Any:
    """The transactions that the active model has scored, most suspicious first."""
    view = partial(views.suspect_transactions, cluster.store, portfolio)
    first = ("id", "time", "entity", "amount", "pd", "review", "label")
    return wanted.of_view(view, f"{portfolio} transactions", first)
