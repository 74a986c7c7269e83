"""Who gets hit: paths, groups, stress tests and loss distributions."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from fastapi import UploadFile
from pydantic import BaseModel

from knockon.api import routing
from knockon.api.lists import Listing, Paged
from knockon.api.routing import STORES_NOTHING, PortfolioName, Services
from knockon.api.submitting import add_job_route
from knockon.graphstore import views
from knockon.graphstore.portfolios import money_unit
from knockon.portfolio.plain import json_ready
from knockon.workers.operations import table
from knockon.workers.operations.contagion import orders
from knockon.workers.operations.contagion.inputs import read_shock
from knockon.workers.operations.contagion.options import ShockRow
from knockon.workers.operations.data.orders import check_file_name

router = routing.portfolio_router("Contagion")


# The page draws paths for anyone who may read, so here they are not stored.
add_job_route(router, replace(table.PATHS, ordered_by=lambda: orders.trace), waits=True)
add_job_route(router, table.GROUPS)
add_job_route(router, table.STRESS)
add_job_route(router, table.SYSTEMIC)
add_job_route(router, table.SIMULATE)


class Shock(BaseModel, extra="forbid"):
    shock: list[ShockRow]


@router.post("/shocks", response_model=Shock, openapi_extra=STORES_NOTHING)
def read_shock_file(portfolio: PortfolioName, cluster: Services, file: UploadFile) -> Any:
    """Read a spreadsheet as the `shock` of a stress test."""
    check_file_name(file.filename or "")
    with TemporaryDirectory() as folder:
        path = Path(folder, str(file.filename))
        path.write_bytes(file.file.read())
        shock = read_shock(path, unit=money_unit(cluster.store, portfolio))
        return {"shock": json_ready(shock)}


@router.get("/analyses", response_model=Paged[dict[str, Any]])
def analyses(
    portfolio: PortfolioName, cluster: Services, wanted: Listing, kind: str | None = None
) -> Any:
    """The summaries of the stored analyses, newest first. Cypher reads their findings."""
    view = partial(views.analyses, cluster.store, portfolio, kind)
    return wanted.of_view(view, f"{portfolio} analyses", ["id", "kind", "created"])
