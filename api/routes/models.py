"""Models: training them, their reports, and which one is active."""

from typing import Annotated, Any

from fastapi import Query
from fastapi.responses import HTMLResponse

from knockon.api import routing
from knockon.api.lists import Listing, Paged
from knockon.api.routing import ModelId, PortfolioName, Services
from knockon.api.schemas import Job
from knockon.api.submitting import ACCEPTED, Submit, add_job_route, route
from knockon.graphstore.portfolios import find
from knockon.graphstore.results.models import model_record
from knockon.modelling.files import REPORT
from knockon.portfolio.plain import json_ready
from knockon.workers.operations import table
from knockon.workers.operations.governance import comparison, registry
from knockon.workers.operations.governance.options import (
    CompareOptions,
    DecisionOptions,
    PromoteOptions,
)
from knockon.workers.runtime.files import models_of

router = routing.portfolio_router("Models")


add_job_route(router, table.TRAIN)
add_job_route(router, table.EVALUATE)
add_job_route(router, table.ADAPT)
add_job_route(router, table.REFIT)
add_job_route(router, table.VERIFY)
add_job_route(router, table.WEIGHTS)
add_job_route(router, table.ROLLBACK, name="roll_back")


@router.get("/models", response_model=Paged[dict[str, Any]])
def list_models(portfolio: PortfolioName, cluster: Services, wanted: Listing) -> Any:
    """Newest first."""
    models = registry.listing(cluster.store, find(cluster.store, portfolio))
    return wanted.of_rows(models[::-1], f"{portfolio} models")


@router.get("/models/{model}")
def get_model(portfolio: PortfolioName, model: ModelId, cluster: Services) -> dict[str, Any]:
    """All that was recorded of it."""
    return model_record(cluster.store, find(cluster.store, portfolio), model)


@router.get("/models/{model}/report", response_class=HTMLResponse)
def report(portfolio: PortfolioName, model: ModelId, cluster: Services) -> Any:
    """Its validation report: one page that needs no other file."""
    stored = find(cluster.store, portfolio)
    record = model_record(cluster.store, stored, model)
    return HTMLResponse((models_of(cluster.files, stored) / record["model_id"]).read(REPORT))


@route(router, table.PROMOTE, **ACCEPTED)
def promote(portfolio: PortfolioName, model: ModelId, body: DecisionOptions, submit: Submit) -> Job:
    options = PromoteOptions(model=model, **dict(body))
    return submit.of(lambda cluster: table.PROMOTE.order(cluster, portfolio, options), body)


@route(router, table.COMPARE)
def compare(
    portfolio: PortfolioName, options: Annotated[CompareOptions, Query()], cluster: Services
) -> dict[str, Any]:
    return json_ready(comparison.compare(cluster.store, cluster.files, portfolio, options))
