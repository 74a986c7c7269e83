"""Following jobs, cancelling them, and fetching what they made."""

import time
from collections.abc import AsyncIterator
from typing import Annotated, Any

from fastapi import Query
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import StreamingResponse

from knockon.api import routing
from knockon.api.lists import Limit, Listing, Offset, Paged
from knockon.api.routing import JobId, Services
from knockon.api.schemas import Job
from knockon.api.submitting import described, job_named
from knockon.api.waiting import Wait, looks, waited_for
from knockon.graphstore.jobs import records
from knockon.portfolio.errors import InputError, KnockonError, NotFound
from knockon.workers.runtime.cluster import Cluster

KEEP_ALIVE_SECONDS = 10

router = routing.router("Jobs", "/jobs")


@router.get("", response_model=Paged[Job])
def list_jobs(
    cluster: Services,
    portfolio: str | None = None,
    kind: str | None = None,
    offset: Offset = 0,
    limit: Limit = 50,
) -> Any:
    """Newest first."""
    found, total = records.recent(cluster.store, portfolio, limit, offset, kind)
    return {"items": list(map(Job.of, found)), "total": total, "offset": offset, "limit": limit}


@router.get("/{job}")
async def get_job(job: JobId, cluster: Services, wait: Wait = 0) -> Job:
    found = await waited_for(cluster, await run_in_threadpool(job_named, cluster, job), wait)
    return await run_in_threadpool(described, cluster, found, job)


@router.get(
    "/{job}/events",
    response_class=StreamingResponse,
    responses={200: {"content": {"text/event-stream": {}}}},
)
async def follow(job: JobId, cluster: Services) -> Any:
    """Server-sent events: the job, each time that it changes, until it ends."""
    first = await run_in_threadpool(job_named, cluster, job)
    return StreamingResponse(_changes(cluster, first, job), media_type="text/event-stream")


async def _changes(cluster: Cluster, first: records.Job, name: str) -> AsyncIterator[str]:
    """The stream ends early if a service is lost. Asking again then gives the cause."""
    last, sent = None, 0.0
    try:
        async for job in looks(cluster, first):
            now = (job.state, job.attempt, job.stage, job.done)
            if now != last or time.monotonic() - sent > KEEP_ALIVE_SECONDS:
                event = await run_in_threadpool(described, cluster, job, name)
                yield f"data: {event.model_dump_json()}\n\n"
                last, sent = now, time.monotonic()
    except KnockonError:
        return


@router.post("/{job}/cancel")
def cancel(job: JobId, cluster: Services) -> Job:
    """A job that has ended, or has published its result, stays as it is."""
    return described(cluster, cluster.cancel(job_named(cluster, job).id), job)


@router.get("/{job}/tables/{table}", response_model=Paged[dict[str, Any]])
def table(
    job: JobId,
    table: str,
    cluster: Services,
    wanted: Listing,
    order: Annotated[str | None, Query(description="A column; with a `-`, descending.")] = None,
    having: Annotated[
        str | None, Query(description="Only rows that have a value in this column.")
    ] = None,
    equal: Annotated[
        str | None,
        Query(description="With `having`: only rows with this value there, such as true."),
    ] = None,
) -> Any:
    found = job_named(cluster, job)
    if table not in described(cluster, found, job).tables:
        raise NotFound(f"Job {found.id} has no table {table!r}.")
    rows = cluster.results_of(found).read_frame(table)
    for column in filter(None, (order and order.removeprefix("-"), having)):
        if column not in rows:
            raise InputError(f"There is no column {column!r}. There are: {', '.join(rows)}.")
    if having:
        rows = rows[rows[having].notna()]
    if having and equal is not None:
        rows = rows[rows[having].map(_as_text) == equal]
    if order and order != "-":
        try:
            rows = rows.sort_values(
                order.removeprefix("-"), ascending=order[0] != "-", kind="stable"
            )
        except (TypeError, ValueError):
            raise InputError(f"The values of {order!r} have no order.") from None
    return wanted.of_frame(rows, f"{found.portfolio} {found.kind} {table}")


def _as_text(value: object) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)
