"""Who gets hit: paths, groups, stress tests and loss distributions."""

from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from fastapi import UploadFile
from pydantic import BaseModel

from knockon.api import routing
from knockon.api.routing import STORES_NOTHING, PortfolioName, Services
from knockon.api.submitting import add_job_route, add_keeping_route
from knockon.graphstore.links import only_trade_carries_losses
from knockon.graphstore.portfolios import find, money_unit
from knockon.portfolio.plain import json_ready
from knockon.workers.operations import table
from knockon.workers.operations.contagion import orders
from knockon.workers.operations.contagion.inputs import read_shock
from knockon.workers.operations.contagion.options import ShockRow, StressRequest
from knockon.workers.operations.data.orders import check_file_name

router = routing.portfolio_router("Contagion")


# The page draws paths for anyone who may read, so here they are not stored.
add_job_route(router, replace(table.PATHS, ordered_by=lambda: orders.trace), waits=True)
add_job_route(router, table.GROUPS)
add_keeping_route(router, table.STRESS)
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


@router.get("/usual-rule")
def usual_rule(
    portfolio: PortfolioName, cluster: Services, firm: str | None = None
) -> dict[str, str]:
    """The rule that fits: `supply` where supply links alone can pass on losses, or this firm's."""
    trade = only_trade_carries_losses(cluster.store, find(cluster.store, portfolio), firm)
    return {"rule": "supply" if trade else StressRequest().rule}
