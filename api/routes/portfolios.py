"""Portfolios, and how data gets into them."""

from functools import partial
from typing import Annotated, Any

from fastapi import File, UploadFile
from pydantic import BaseModel, Field

from knockon.api import routing
from knockon.api.lists import Listing, Paged
from knockon.api.routing import PortfolioName, Services
from knockon.api.schemas import Job, Overview, Portfolio
from knockon.api.submitting import ACCEPTED, Submit, from_form
from knockon.graphstore import views
from knockon.graphstore.portfolios import find
from knockon.graphstore.results import audit
from knockon.graphstore.rights import Right
from knockon.portfolio.errors import Forbidden, InputError
from knockon.workers.operations.data import orders, overview, portfolios
from knockon.workers.operations.data.options import LoadOptions, UndoOptions
from knockon.workers.operations.options import Options
from knockon.workers.operations.table import UNDO
from knockon.workers.runtime import schedules

MOST_FILES = 20

router = routing.router("Portfolios", "/portfolios")


class Schedule(Options, frozen=True):
    schedule: str | None = Field(
        max_length=200, description="A crontab line in UTC, or null.", examples=["30 5 * * mon-fri"]
    )


class Scheduled(BaseModel):
    portfolio: str
    schedule: str | None
    next: Any


@router.get("", response_model=Paged[Portfolio], openapi_extra=routing.FOR_ANYONE)
def list_portfolios(cluster: Services, wanted: Listing) -> Any:
    return wanted.of_rows(overview.listing(cluster.store), "portfolios")


@router.get("/{portfolio}", response_model=Portfolio)
def get_portfolio(portfolio: PortfolioName, cluster: Services) -> Any:
    return overview.summary(cluster.store, find(cluster.store, portfolio))


@router.delete("/{portfolio}", status_code=204, openapi_extra=routing.needs(Right.APPROVE))
def delete_portfolio(portfolio: PortfolioName, cluster: Services) -> None:
    """With its history, scores, models, jobs and grants."""
    stored = find(cluster.store, portfolio)
    if stored.needs_approval:  # or it could be loaded anew, without that rule
        raise Forbidden(f"Changes to {portfolio} need approval, so only a command can delete it.")
    portfolios.delete(cluster.store, cluster.files, stored)


@router.post("/{portfolio}/uploads", **ACCEPTED, openapi_extra=routing.TAKES_FILES)
def upload(
    portfolio: PortfolioName,
    submit: Submit,
    files: Annotated[list[UploadFile], File(description="A workbook, a flat table, or tables.")],
    options: Annotated[LoadOptions, from_form(LoadOptions)],
) -> Job:
    """Load files as `knockon load` does. If they have faults, the job's `problems` lists each.

    A dry run's `sheets` has their first rows and roles, and its `outlook` what can come next.
    """
    contents = {file.filename or "": file.file.read() for file in files}
    if not len(contents) == len(files) <= MOST_FILES:
        raise InputError(f"Upload up to {MOST_FILES} files, each with a name of its own.")
    order = orders.upload(portfolio, contents, options, submit.visitor.cluster.by)
    sent = [part for name in sorted(contents) for part in (name.encode(), contents[name])]
    return submit.of(lambda _: order, options, *sent)


@router.post("/{portfolio}/undo", **ACCEPTED, description=UNDO.help)
def undo(portfolio: PortfolioName, body: UndoOptions, submit: Submit) -> Job:
    return submit.of(lambda cluster: UNDO.order(cluster, portfolio, body), body)


@router.get("/{portfolio}/overview", response_model=Overview, name="overview")
def get_overview(portfolio: PortfolioName, cluster: Services) -> Any:
    return overview.overview(cluster.store, portfolio)


@router.get("/{portfolio}/sectors")
def sectors(portfolio: PortfolioName, cluster: Services) -> dict[str, list[str]]:
    """Its `regions` and `industries`."""
    return views.sectors(cluster.store, portfolio)


@router.get("/{portfolio}/watchlist", response_model=Paged[dict[str, Any]])
def watch_list(portfolio: PortfolioName, cluster: Services, wanted: Listing) -> Any:
    """The firms whose PD rose most, at the active model's last scoring."""
    view = partial(views.watch_list, cluster.store, portfolio)
    first = ("rank", "id", "name", "date", "pd_before", "pd", "grade_before", "grade", "changed")
    return wanted.of_view(view, f"{portfolio} watch list", first)


@router.get("/{portfolio}/audit", response_model=Paged[dict[str, Any]])
def audit_trail(
    portfolio: PortfolioName, cluster: Services, wanted: Listing, firm: str | None = None
) -> Any:
    """Who trained, promoted and overrode what, newest first."""
    entries = audit.trail(cluster.store, find(cluster.store, portfolio), firm)
    return wanted.of_rows(entries[::-1], f"{portfolio} audit")


@router.put("/{portfolio}/schedule", response_model=Scheduled)
def set_schedule(portfolio: PortfolioName, body: Schedule, cluster: Services) -> Any:
    """When the workers rescore it with the active model."""
    return schedules.set_schedule(cluster.store, portfolio, body.schedule)
