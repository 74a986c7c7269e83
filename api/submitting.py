"""Long work: the route answers 202 with a job. An idempotency key makes a retry safe."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any

from fastapi import Depends, Header, HTTPException, Request, Response
from pydantic import BaseModel

from api.gate import PREFIX
from api.schemas import Job
from graphstore import jobs
from workers.jobs import Cluster, Once, Order

ACCEPTED: dict[str, Any] = {"status_code": 202, "response_description": "The job."}


@dataclass(frozen=True)
class Submission:
    request: Request
    response: Response
    key: str | None

    def of(self, order: Callable[[Cluster], Order], *sent: BaseModel | bytes) -> Job:
        """A repeat is known by what was `sent`, since the order itself may differ by now."""
        cluster: Cluster = self.request.app.state.cluster
        once = Once(f"{self.request.state.role} {self.key}", self._fingerprint(sent))
        job = cluster.submitted(once) if self.key else None
        if job is None:
            most = self.request.app.state.settings.queued_jobs
            if jobs.count_queued(cluster.store) >= most:
                raise HTTPException(429, f"{most} jobs are waiting already. Let some finish.")
            job = cluster.submit(order(cluster), once if self.key else None)
        self.response.headers["Location"] = f"{PREFIX}/jobs/{job.id}"
        return described(cluster, job)

    def _fingerprint(self, sent: tuple[BaseModel | bytes, ...]) -> str:
        digest = hashlib.sha256(self.request.scope["path"].encode())
        for part in sent:
            content = part if isinstance(part, bytes) else part.model_dump_json().encode()
            digest.update(hashlib.sha256(content).digest())
        return digest.hexdigest()


def described(cluster: Cluster, job: jobs.Job) -> Job:
    return Job.of(job, sorted(cluster.results_of(job).frame_names()) if job.ended else [])


async def _submission(
    request: Request,
    response: Response,
    idempotency_key: Annotated[
        str | None,
        Header(max_length=200, description="A repeat with the same key gives the first job again."),
    ] = None,
) -> Submission:
    return Submission(request, response, idempotency_key)


Submit = Annotated[Submission, Depends(_submission)]
