"""Scenarios, and credit memos."""

from pathlib import Path as FilePath
from tempfile import TemporaryDirectory
from typing import Annotated, Any
from urllib.parse import unquote

import pandas as pd
from fastapi import Path, UploadFile
from pydantic import AfterValidator

from knockon.api import routing
from knockon.api.lists import Listing, Paged
from knockon.api.routing import STORES_NOTHING, PortfolioName, Services
from knockon.api.submitting import add_job_route, route
from knockon.graphstore.portfolios import money_unit
from knockon.modelling.scenarios.table import read_scenario
from knockon.workers.operations import table
from knockon.workers.operations.data.orders import check_file_name
from knockon.workers.operations.scenarios import keeping
from knockon.workers.operations.scenarios.options import SaveScenarioOptions, ScenarioTable

Name = Annotated[str, AfterValidator(unquote), Path(description="The scenario's name.")]

router = routing.portfolio_router("Scenarios and memos")

add_job_route(router, table.RUN_SCENARIO)
add_job_route(router, table.MEMO)


@route(router, table.SCENARIOS, response_model=Paged[dict[str, Any]])
def scenarios(portfolio: PortfolioName, cluster: Services, wanted: Listing) -> Any:
    rows = pd.DataFrame(keeping.listed(cluster.store, portfolio), columns=keeping.LISTED)
    return wanted.of_frame(rows, f"{portfolio} scenarios")


@route(router, table.SCENARIO)
def scenario(portfolio: PortfolioName, name: Name, cluster: Services) -> dict[str, Any]:
    return keeping.shown(cluster.store, portfolio, name)


@route(router, table.SAVE_SCENARIO)
def save(
    portfolio: PortfolioName, name: Name, body: ScenarioTable, cluster: Services
) -> dict[str, Any]:
    options = SaveScenarioOptions.of(name=name, rows=body.rows)
    return keeping.save(cluster.store, portfolio, options, cluster.by)


@route(router, table.DELETE_SCENARIO)
def delete(portfolio: PortfolioName, name: Name, cluster: Services) -> dict[str, Any]:
    return keeping.delete(cluster.store, portfolio, name)


@router.post("/scenario-tables", openapi_extra=STORES_NOTHING)
def read_scenario_file(
    portfolio: PortfolioName, cluster: Services, file: UploadFile
) -> dict[str, Any]:
    """Read a spreadsheet as the `rows` of a scenario."""
    check_file_name(file.filename or "")
    with TemporaryDirectory() as folder:
        path = FilePath(folder, str(file.filename))
        path.write_bytes(file.file.read())
        return {"rows": read_scenario("", path, unit=money_unit(cluster.store, portfolio)).rows()}
