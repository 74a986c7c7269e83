"""Firms: finding them, and what is stored about each."""

import threading
from functools import partial
from typing import Annotated, Any

from fastapi import Query, Response
from pydantic import Field
from pydantic_core import to_json

from knockon.api import routing
from knockon.api.lists import Limit, Listing, Offset, Paged
from knockon.api.routing import FirmId, PortfolioName, Services
from knockon.api.schemas import Firm, FirmBrief, Job, Neighbourhood, Peer, Score, Standing
from knockon.api.submitting import ACCEPTED, Submit, add_job_route, route
from knockon.graphstore import views
from knockon.graphstore.views import FIRM_COLUMNS, Span
from knockon.workers.operations import table
from knockon.workers.operations.data import similar as similarity
from knockon.workers.operations.governance import registry
from knockon.workers.operations.governance.options import OverrideOptions

router = routing.portfolio_router("Firms")

_OVERRIDING = threading.Lock()
"""A retry that overtakes its original waits here, and then finds its entry."""


def _as_it_is(view: views.Row) -> Response:
    """For the two busiest routes. FastAPI would go to another thread again, only to check it."""
    return Response(to_json(view), media_type="application/json")


class Firms(Paged[FirmBrief]):
    guessed: bool = Field(description="Nothing matches `q` as typed, so these are near misses.")


Pd = Annotated[float | None, Query(ge=0, le=1, description="Of the PD in use: 1 in default.")]


@router.get("/firms", response_model=Firms)
def list_firms(
    portfolio: PortfolioName,
    cluster: Services,
    wanted: Listing,
    q: Annotated[
        str, Query(max_length=200, description="Parts of the id, the name or an alias.")
    ] = "",
    type: str | None = None,
    grade: Annotated[list[str] | None, Query(description="The final grade. Repeat it.")] = None,
    region: str | None = None,
    industry: str | None = None,
    live: bool | None = None,
    standing: Standing | None = None,
    min_pd: Pd = None,
    max_pd: Pd = None,
    order: Annotated[
        views.Order | None, Query(description="By default the best match of `q`, else `pd`.")
    ] = None,
    direction: Annotated[
        views.Direction | None, Query(description="By default text ascends, and risk descends.")
    ] = None,
) -> Any:
    """Entities with their current PD and grade."""
    view = partial(
        views.firms,
        cluster.store,
        portfolio,
        filters=views.Filters(type, grade, region, industry, live, standing, min_pd, max_pd),
        text=q.strip() or None,
        order=order,
        direction=direction,
    )
    return wanted.of_view(view, f"{portfolio} firms", FIRM_COLUMNS)


@router.get("/suppliers", response_model=Paged[dict[str, Any]])
def list_suppliers(
    portfolio: PortfolioName,
    cluster: Services,
    wanted: Listing,
    order: views.SupplierOrder = "spend_at_risk",
    customer: Annotated[str | None, Query(description="Count only supplies to this id.")] = None,
) -> Any:
    """Firms with the amount that they supply as `spend`, and that times their PD."""
    view = partial(views.suppliers, cluster.store, portfolio, order=order, customer=customer)
    first = ("id", "name", "pd", "final_grade", "main_customer", "spend", "spend_at_risk")
    return wanted.of_view(view, f"{portfolio} suppliers", first)


@router.get("/firms/{firm}", response_model=Firm)
def get_firm(portfolio: PortfolioName, firm: FirmId, cluster: Services) -> Any:
    return _as_it_is(views.firm(cluster.store, portfolio, firm))


@router.get("/firms/{firm}/neighbourhood", response_model=Neighbourhood)
def neighbourhood(
    portfolio: PortfolioName,
    firm: FirmId,
    cluster: Services,
    offset: Offset = 0,
    limit: Limit = 25,
    ended: Annotated[bool, Query(description="Also count relations that have ended.")] = False,
) -> Any:
    """Its counterparties, by the amount between them and then by risk."""
    span = Span(offset, limit)
    found = views.neighbourhood(cluster.store, portfolio, firm, span, ended=ended)
    return _as_it_is(found | vars(span))


class PastScore(Score):
    statement: str | None = Field(description="The date of the newest one known on `as_of`.")


@router.get("/firms/{firm}/scores", response_model=Paged[PastScore])
def score_history(
    portfolio: PortfolioName, firm: FirmId, cluster: Services, wanted: Listing
) -> Any:
    """Its scores from the active model, newest first."""
    view = partial(views.score_history, cluster.store, portfolio, firm)
    return wanted.of_view(view, f"{firm} scores", list(PastScore.model_fields))


@router.get("/firms/{firm}/statements", response_model=Paged[dict[str, Any]])
def statements(portfolio: PortfolioName, firm: FirmId, cluster: Services, wanted: Listing) -> Any:
    view = partial(views.facts, cluster.store, portfolio, firm, "statements")
    return wanted.of_view(view, f"{firm} statements", ["date"])


@router.get("/firms/{firm}/events", response_model=Paged[dict[str, Any]])
def events(portfolio: PortfolioName, firm: FirmId, cluster: Services, wanted: Listing) -> Any:
    view = partial(views.facts, cluster.store, portfolio, firm, "events")
    return wanted.of_view(view, f"{firm} events", ["date", "type"])


@router.get("/firms/{firm}/peers", response_model=Paged[Peer])
def peers(portfolio: PortfolioName, firm: FirmId, cluster: Services, wanted: Listing) -> Any:
    """The firms whose statements most resemble its own. Empty until `similarity` has been run."""
    view = partial(views.peers, cluster.store, portfolio, firm)
    return wanted.of_view(view, f"{firm} peers", list(Peer.model_fields))


@router.post("/similarity", **ACCEPTED)
def find_peers(portfolio: PortfolioName, submit: Submit) -> Job:
    """Bring every firm's peers up to date."""
    return submit.of(lambda cluster: similarity.building(cluster, portfolio))


add_job_route(router, table.IMPUTE)


@route(router, table.OVERRIDE, response_description="The audit trail's entry.")
def override(
    portfolio: PortfolioName, body: OverrideOptions, cluster: Services, submit: Submit
) -> dict[str, Any]:
    with _OVERRIDING:
        return registry.override(cluster.store, portfolio, body, cluster.by, submit.once(body))
