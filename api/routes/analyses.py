"""Stored analyses: reopening, rerunning, comparing, keeping and deleting them."""

from typing import Annotated, Any
from urllib.parse import unquote

from fastapi import Path, Query
from pydantic import AfterValidator

from knockon.api import routing
from knockon.api.lists import Listing, Paged
from knockon.api.routing import PortfolioName, Services
from knockon.api.submitting import add_keeping_route, route
from knockon.api.tables import Rows, titled
from knockon.graphstore.portfolios import find
from knockon.graphstore.results import analyses as stored
from knockon.graphstore.views import Page, Span
from knockon.workers.operations import table
from knockon.workers.operations.analyses import keeping, reading
from knockon.workers.operations.analyses.options import (
    CompareStressOptions,
    DeleteAnalysisOptions,
    DeleteModelOptions,
    MarkOptions,
    Marks,
    PruneOptions,
    SetRetentionOptions,
)
from knockon.workers.operations.analyses.reading import Reopened

Wanted = Annotated[
    str, AfterValidator(unquote), Path(description="An id, or a name for the newest of that name.")
]
ExactModel = Annotated[str, AfterValidator(unquote), Path(description="A model's id.")]
Reason = Annotated[str | None, Query(description="Why, for the audit trail.")]

router = routing.portfolio_router("Stored analyses")

add_keeping_route(router, table.RERUN)


@route(router, table.ANALYSES, response_model=Paged[dict[str, Any]])
def analyses(
    portfolio: PortfolioName, cluster: Services, wanted: Listing, kind: str | None = None
) -> Any:
    head = find(cluster.store, portfolio)
    rows = reading.listing(cluster.store, head, kind)

    def view(span: Span) -> Page:
        shown = rows[span.offset : span.offset + span.limit]
        contents = stored.contents(cluster.store, head, [row["id"] for row in shown])
        return Page([row | contents.get(row["id"], {}) for row in shown], len(rows))

    return wanted.of_view(view, f"{portfolio} analyses", reading.LISTED)


@route(router, table.REOPEN)
def reopen(portfolio: PortfolioName, analysis: Wanted, cluster: Services) -> dict[str, Any]:
    return Reopened.of(cluster.store, cluster.files, portfolio, analysis).described()


@router.get("/analyses/{analysis}/tables/{table}", response_model=Paged[dict[str, Any]])
def analysis_table(
    portfolio: PortfolioName, analysis: Wanted, table: str, cluster: Services, rows: Rows
) -> Any:
    """As a job's tables, for as long as the analysis is kept."""
    found = Reopened.of(cluster.store, cluster.files, portfolio, analysis)
    return rows.of(found.table(table), titled(portfolio, found.summary, table), found.summary)


@route(router, table.MARK_ANALYSIS)
def mark(
    portfolio: PortfolioName, analysis: Wanted, body: Marks, cluster: Services
) -> dict[str, Any]:
    return keeping.mark(cluster.store, portfolio, MarkOptions.of(analysis=analysis, **dict(body)))


@route(router, table.DELETE_ANALYSIS)
def delete_analysis(
    portfolio: PortfolioName, analysis: Wanted, cluster: Services, reason: Reason = None
) -> dict[str, str]:
    options = DeleteAnalysisOptions.of(analysis=analysis, reason=reason)
    return keeping.delete_analysis(cluster.store, cluster.files, portfolio, options, cluster.by)


@route(router, table.DELETE_MODEL)
def delete_model(
    portfolio: PortfolioName, model: ExactModel, cluster: Services, reason: Reason = None
) -> dict[str, str]:
    options = DeleteModelOptions.of(model=model, reason=reason)
    return keeping.delete_model(cluster.store, cluster.files, portfolio, options, cluster.by)


class Comparison(Paged[dict[str, Any]]):
    summary: dict[str, Any]


@route(router, table.COMPARE_STRESS, response_model=Comparison)
def compare_stress(
    portfolio: PortfolioName, first: str, second: str, cluster: Services, wanted: Listing
) -> Any:
    options = CompareStressOptions.of(first=first, second=second)
    result = reading.compare(cluster.store, cluster.files, portfolio, options)
    sides = {side: result.summary[side] for side in ("first", "second")}
    if wanted.format == "json":
        return wanted.of_frame(result.main, "") | {"summary": result.summary}
    title = " against ".join(test["analysis"] for test in sides.values())
    told = {side: test["description"] or test["analysis"] for side, test in sides.items()}
    return wanted.of_frame(result.main.assign(**told), f"{portfolio} {title}")


@route(router, table.RETENTION)
def retention(portfolio: PortfolioName, cluster: Services) -> dict[str, Any]:
    return keeping.policy(find(cluster.store, portfolio))


@route(router, table.SET_RETENTION)
def set_retention(
    portfolio: PortfolioName, body: SetRetentionOptions, cluster: Services
) -> dict[str, Any]:
    return keeping.set_policy(cluster.store, portfolio, body, cluster.by)


@route(router, table.PRUNE)
def prune(
    portfolio: PortfolioName, options: Annotated[PruneOptions, Query()], cluster: Services
) -> dict[str, list[str]]:
    return keeping.prune(cluster.store, cluster.files, portfolio, options, cluster.by)
