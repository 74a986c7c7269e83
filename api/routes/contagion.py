"""Who gets hit: paths, groups, stress tests and loss distributions."""

from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd
from fastapi import UploadFile
from pydantic import Field

from knockon.api import routing
from knockon.api.lists import Listing, Paged
from knockon.api.parameters import PortfolioName, Services
from knockon.api.routing import STORES_NOTHING
from knockon.api.schemas import Job
from knockon.api.submitting import ACCEPTED, Submit
from knockon.graphstore import views
from knockon.graphstore.portfolios import money_unit
from knockon.workers.operations.contagion import orders
from knockon.workers.operations.contagion.inputs import read_shock
from knockon.workers.operations.contagion.requests import (
    GroupsRequest,
    PathsRequest,
    SimulateRequest,
    StressRequest,
    SystemicRequest,
)
from knockon.workers.operations.data.loading import check_file_name
from knockon.workers.operations.options import Options
from knockon.workers.plain import json_ready

router = routing.portfolio_router("Contagion")


class Blow(Options, frozen=True):
    """A firm by its `id`, or all of a `region` and `industry`; and its `loss` or `share`."""

    id: str | None = None
    region: str | None = None
    industry: str | None = None
    loss: float | None = Field(None, description="An amount of money.")
    share: float | None = Field(None, description="From 0 to 1.")
    fails: bool | None = Field(None, description="The firm defaults, whatever its equity.")


class StressTest(StressRequest, frozen=True):
    shock: list[Blow] = Field(min_length=1)


class Shock(Options, frozen=True):
    shock: list[Blow]


@router.post("/paths", **ACCEPTED, openapi_extra=STORES_NOTHING)
def paths(portfolio: PortfolioName, body: PathsRequest, submit: Submit) -> Job:
    """The strongest routes by which distress reaches a firm, or leaves it."""
    return submit.of(lambda cluster: orders.paths(cluster, portfolio, body, keep=False), body)


@router.post("/groups", **ACCEPTED)
def groups(portfolio: PortfolioName, body: GroupsRequest, submit: Submit) -> Job:
    """Connected clients, lenders' exposures to them, and guarantee circles."""
    return submit.of(lambda cluster: orders.groups(cluster, portfolio, body), body)


@router.post("/stress-tests", **ACCEPTED)
def stress(portfolio: PortfolioName, body: StressTest, submit: Submit) -> Job:
    """Spread a shock: who loses what, who fails, in which round, and because of whom."""
    request = StressRequest(**body.model_dump(exclude={"shock"}))
    shock = pd.DataFrame([blow.model_dump(exclude_none=True) for blow in body.shock])
    return submit.of(lambda cluster: orders.stress(cluster, portfolio, request, shock), body)


@router.post("/shocks", response_model=Shock, openapi_extra=STORES_NOTHING)
def read_shock_file(portfolio: PortfolioName, cluster: Services, file: UploadFile) -> Any:
    """Read a spreadsheet as the `shock` of a stress test."""
    check_file_name(file.filename or "")
    with TemporaryDirectory() as folder:
        path = Path(folder, str(file.filename))
        path.write_bytes(file.file.read())
        shock = read_shock(path, unit=money_unit(cluster.store, portfolio))
        return {"shock": json_ready(shock)}


@router.post("/systemic-rankings", **ACCEPTED)
def systemic(portfolio: PortfolioName, body: SystemicRequest, submit: Submit) -> Job:
    """Rank firms by the loss that their lone failure would cause."""
    return submit.of(lambda cluster: orders.systemic(cluster, portfolio, body), body)


@router.post("/simulations", **ACCEPTED)
def simulate(portfolio: PortfolioName, body: SimulateRequest, submit: Submit) -> Job:
    """Each lender's loss distribution, from the active model's PDs."""
    return submit.of(lambda cluster: orders.simulate(cluster, portfolio, body), body)


@router.get("/analyses", response_model=Paged[dict[str, Any]])
def analyses(
    portfolio: PortfolioName, cluster: Services, wanted: Listing, kind: str | None = None
) -> Any:
    """The summaries of the stored analyses, newest first. Cypher reads their findings."""
    view = partial(views.analyses, cluster.store, portfolio, kind)
    return wanted.of_view(view, f"{portfolio} analyses", ["id", "kind", "created"])
