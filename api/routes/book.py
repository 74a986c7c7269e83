"""What has been decided or filled in across the book, and how its grades have moved."""

from datetime import date
from functools import partial
from typing import Annotated, Any

from fastapi import Query
from pydantic import BaseModel, Field

from knockon.api import routing
from knockon.api.lists import Listing, Paged
from knockon.api.routing import PortfolioName, Services
from knockon.api.schemas import FirmBrief
from knockon.graphstore import views
from knockon.workers.operations.data.migration import since_the_last_period

router = routing.portfolio_router("The book")


class Override(FirmBrief):
    override: str
    grade_then: str | None = Field(description="The model's, when it was overridden.")
    at: str
    by: str
    reason: str | None


class Imputed(BaseModel):
    id: str
    name: str | None
    table: str
    date: str | None
    column: str
    value: float
    low: float | None = Field(description="With `high`, a 90% interval.")
    high: float | None
    revision: int


class Migration(BaseModel):
    """Of the `firms` that were performing and graded then, by the model's own grades."""

    since: date | None
    since_revision: int | None = Field(description="In place of a day, where data has no periods.")
    firms: int
    upgraded: int
    unchanged: int
    downgraded: int
    defaulted: int
    new: int = Field(description="Performing and graded now, but not then.")
    to: list[str] = Field(description="The grades, and then the other ways to end.")
    counts: dict[str, list[int]] = Field(description="For each grade then, a count for each `to`.")


@router.get("/overrides", response_model=Paged[Override])
def list_overrides(portfolio: PortfolioName, cluster: Services, wanted: Listing) -> Any:
    """Those that have not been withdrawn, newest first."""
    view = partial(views.overrides, cluster.store, portfolio)
    first = ("id", "name", "override", "grade", "grade_then", "pd", "at", "by", "reason")
    return wanted.of_view(view, f"{portfolio} overrides", first)


@router.get("/imputations", response_model=Paged[Imputed])
def list_imputed(
    portfolio: PortfolioName,
    cluster: Services,
    wanted: Listing,
    firm: Annotated[str | None, Query(description="Only this id's.")] = None,
) -> Any:
    """The values of the latest imputation, by firm."""
    view = partial(views.imputed, cluster.store, portfolio, firm)
    return wanted.of_view(view, f"{portfolio} imputed", list(Imputed.model_fields))


@router.get("/migration", response_model=Migration | None)
def migration(portfolio: PortfolioName, cluster: Services) -> Any:
    """From each grade of the period before to today's. Null until there are two periods."""
    return since_the_last_period(cluster.store, portfolio)
