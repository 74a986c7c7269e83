"""Following jobs, cancelling them, and fetching what they made."""

import time
from collections.abc import AsyncIterator
from typing import Any

from fastapi import Request
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import StreamingResponse
from starlette.exceptions import HTTPException

from knockon.api import routing
from knockon.api.lists import Limit, Offset, Paged
from knockon.api.routing import FOR_ANYONE, Asker, JobId, Services
from knockon.api.schemas import Job
from knockon.api.submitting import described, job_named
from knockon.api.tables import Rows
from knockon.api.waiting import Wait, looks, waited_for
from knockon.graphstore.jobs import records
from knockon.graphstore.rights import Right
from knockon.portfolio.errors import KnockonError, NotFound
from knockon.workers.runtime.cluster import Cluster

KEEP_ALIVE_SECONDS = 10

router = routing.router("Jobs", "/jobs")


@router.get("", response_model=Paged[Job], openapi_extra=FOR_ANYONE)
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


@router.get("/{job}", openapi_extra=FOR_ANYONE)
async def get_job(job: JobId, cluster: Services, request: Request, wait: Wait = 0) -> Job:
    found = await waited_for(request, await run_in_threadpool(job_named, cluster, job), wait)
    return await run_in_threadpool(described, cluster, found, job)


@router.get(
    "/{job}/events",
    response_class=StreamingResponse,
    responses={200: {"content": {"text/event-stream": {}}}},
    openapi_extra=FOR_ANYONE,
)
async def follow(job: JobId, cluster: Services, request: Request) -> Any:
    """Server-sent events: the job, each time that it changes, until it ends."""
    first = await run_in_threadpool(job_named, cluster, job)
    return StreamingResponse(_changes(request, cluster, first, job), media_type="text/event-stream")


async def _changes(
    request: Request, cluster: Cluster, first: records.Job, name: str
) -> AsyncIterator[str]:
    """The stream ends early if a service or a grant is lost. Asking again then gives the cause."""
    last, sent = None, 0.0
    try:
        async for job in looks(request, first):
            now = (job.state, job.attempt, job.stage, job.done)
            if now != last or time.monotonic() - sent > KEEP_ALIVE_SECONDS:
                event = await run_in_threadpool(described, cluster, job, name)
                yield f"data: {event.model_dump_json()}\n\n"
                last, sent = now, time.monotonic()
    except (KnockonError, HTTPException):
        return


@router.post("/{job}/cancel", openapi_extra=FOR_ANYONE)
def cancel(job: JobId, visitor: Asker) -> Job:
    """A job that has ended, or has published its result, stays as it is.

    Anyone may cancel their own job. Another's needs the right to write in its portfolio.
    """
    cluster = visitor.cluster
    found = job_named(cluster, job)
    if not (visitor.account and found.by == visitor.account.name):
        visitor.require(Right.WRITE, found.portfolio)
    return described(cluster, cluster.cancel(found.id), job)


@router.get("/{job}/tables/{table}", response_model=Paged[dict[str, Any]], openapi_extra=FOR_ANYONE)
def table(job: JobId, table: str, cluster: Services, rows: Rows) -> Any:
    found = job_named(cluster, job)
    if table not in described(cluster, found, job).tables:
        raise NotFound(f"Job {found.id} has no table {table!r}.")
    frame, summary = (
        cluster.results_of(found).read_frame(table),
        (found.result or {}).get("summary"),
    )
    return rows.of(frame, f"{found.portfolio} {found.kind} {table}", summary or {})
