"""Scores: the stored ones, new ones, and their explanations."""

from functools import partial
from typing import Any

from knockon.api import routing
from knockon.api.lists import Listing, Paged
from knockon.api.parameters import PortfolioName, Services
from knockon.api.routing import STORES_NOTHING
from knockon.api.schemas import Job, Score
from knockon.api.submitting import ACCEPTED, Submit
from knockon.graphstore import views
from knockon.workers.operations.explain.requests import ExplainRequest, explaining
from knockon.workers.operations.score.options import Applicant, NewTransactions
from knockon.workers.operations.score.orders import assessing
from knockon.workers.operations.train.options import ScoreOptions
from knockon.workers.operations.train.orders import scoring

router = routing.portfolio_router("Scores")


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


@router.post("/scorings", **ACCEPTED)
def score(portfolio: PortfolioName, body: ScoreOptions, submit: Submit) -> Job:
    """Score the portfolio as it is now."""
    return submit.of(lambda cluster: scoring(cluster, portfolio, body), body)


@router.post("/explanations", **ACCEPTED, openapi_extra=STORES_NOTHING)
def explain(portfolio: PortfolioName, body: ExplainRequest, submit: Submit) -> Job:
    """Why a firm has its PD, and what would change it."""
    return submit.of(lambda cluster: explaining(cluster, portfolio, body), body)


@router.post("/applicants", **ACCEPTED, openapi_extra=STORES_NOTHING)
def score_applicant(portfolio: PortfolioName, body: Applicant, submit: Submit) -> Job:
    """Score and explain a new firm with its relations. It is not added to the portfolio."""
    return submit.of(lambda cluster: assessing(cluster, portfolio, body), body)


@router.post("/transaction-scores", **ACCEPTED, openapi_extra=STORES_NOTHING)
def score_transactions(portfolio: PortfolioName, body: NewTransactions, submit: Submit) -> Job:
    """Score new transactions against their firms' history. They are not added to it."""
    return submit.of(lambda cluster: assessing(cluster, portfolio, body), body)
