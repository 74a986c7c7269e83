"""Waiting for a job within a request."""

import math
import time
from collections.abc import AsyncIterator
from typing import Annotated

from fastapi import Query, Request
from fastapi.concurrency import run_in_threadpool

from knockon.api.routing import readmitted
from knockon.graphstore.jobs import records
from knockon.graphstore.jobs.records import Job
from knockon.workers.runtime.cluster import POLL_SECONDS

BRIEFLY = 3.0
"""The seconds for which a request waits for a quick job, unless it says otherwise."""

Wait = Annotated[float, Query(ge=0, le=60, description="Seconds to wait for the job's end.")]


async def looks(request: Request, job: Job, seconds: float = math.inf) -> AsyncIterator[Job]:
    """The job now and then, until it has ended or the time is up."""
    deadline, cluster = time.monotonic() + seconds, await readmitted(request)
    async with cluster.broker.listening_async(job.id) as pause:
        yield job
        while not job.ended and (left := deadline - time.monotonic()) > 0:
            await pause(min(left, POLL_SECONDS))
            cluster = await readmitted(request)
            yield (job := await run_in_threadpool(records.get, cluster.store, job.id))


async def waited_for(request: Request, job: Job, seconds: float) -> Job:
    """The job at its end, or as it stands after so many seconds."""
    return [each async for each in looks(request, job, seconds)][-1]
