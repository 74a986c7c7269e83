"""Finding firms by name, and deciding close calls."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any

from fastapi import Query, UploadFile

from knockon.api import routing
from knockon.api.lists import Listing, Paged
from knockon.api.routing import PortfolioName, Services
from knockon.api.schemas import Job
from knockon.api.submitting import ACCEPTED, Submit, add_job_route, route
from knockon.workers.operations import table
from knockon.workers.operations.data.orders import check_file_name
from knockon.workers.operations.names import deciding
from knockon.workers.operations.names.options import DecideOptions, Decision

router = routing.portfolio_router("Names")

add_job_route(router, table.MATCH)
add_job_route(router, table.DECIDE_ALIASES)
add_job_route(router, table.UNDO_ALIAS)


@router.post("/alias-files", **ACCEPTED)
def decide_by_file(portfolio: PortfolioName, file: UploadFile, submit: Submit) -> Job:
    """Give back a review file, with match or new as each `decision`."""
    check_file_name(file.filename or "")
    with TemporaryDirectory() as folder:
        path, content = Path(folder, str(file.filename)), file.file.read()
        path.write_bytes(content)
        options = DecideOptions.of(answers=path)
        order = table.DECIDE_ALIASES.order
        return submit.of(lambda cluster: order(cluster, portfolio, options), content)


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
