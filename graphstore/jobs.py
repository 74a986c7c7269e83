"""Job records. They live in Neo4j, so they outlast the broker, the worker and the command."""

import json
import secrets
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from graphstore.connection import Store
from graphstore.errors import NotFound


class State(StrEnum):
    QUEUED = "queued"
    RUNNING = "running"
    DONE = "done"
    FAILED = "failed"
    CANCELLED = "cancelled"


@dataclass(frozen=True)
class Job:
    id: str
    kind: str
    portfolio: str
    queue: str
    request: dict[str, Any]
    state: State
    created: str
    silent_seconds: float
    """Since the job was queued or its worker last gave a sign of life, by the server's clock."""
    parent: str | None = None
    runner: str | None = None
    stage: str = ""
    done: int | None = None
    total: int | None = None
    result: dict[str, Any] | None = None
    error: str | None = None
    error_type: str | None = None

    @property
    def ended(self) -> bool:
        return self.state not in (State.QUEUED, State.RUNNING)


_RETURN = "RETURN properties(job), (timestamp() - job.heartbeat) / 1000.0"
# Writing first takes the node's lock, so that what is read next cannot change before the commit.
_LOCK = "SET job.heartbeat = job.heartbeat WITH job"
_OPEN = "job.state IN ['queued', 'running']"


def _job(properties: dict[str, Any], silent_seconds: float) -> Job:
    fields = {name: value for name, value in properties.items() if name != "heartbeat"}
    fields |= {name: json.loads(fields[name]) for name in ("request", "result") if name in fields}
    fields["state"] = State(fields["state"])
    return Job(**fields, silent_seconds=silent_seconds)


def create(
    store: Store,
    kind: str,
    portfolio: str,
    request: dict[str, Any],
    queue: str,
    parent: str | None = None,
) -> Job:
    (record,) = store.run(
        "CREATE (job:KnockonJob {id: $id, kind: $kind, portfolio: $portfolio, queue: $queue, "
        "request: $request, parent: $parent, state: 'queued', created: toString(datetime()), "
        f"heartbeat: timestamp()}}) {_RETURN}",
        id=secrets.token_hex(6),
        kind=kind,
        portfolio=portfolio,
        queue=queue,
        request=json.dumps(request),
        parent=parent,
    )
    return _job(*record)


def get(store: Store, job_id: str) -> Job:
    found = store.run(f"MATCH (job:KnockonJob {{id: $id}}) {_RETURN}", id=job_id)
    if not found:
        raise NotFound(f"There is no job {job_id!r}.")
    return _job(*found[0])


def recent(store: Store, portfolio: str | None, limit: int) -> list[Job]:
    found = store.run(
        "MATCH (job:KnockonJob) WHERE job.parent IS NULL AND job.portfolio = "
        f"coalesce($portfolio, job.portfolio) {_RETURN} ORDER BY job.created DESC LIMIT $limit",
        portfolio=portfolio,
        limit=limit,
    )
    return [_job(*record) for record in found]


def claim(store: Store, job_id: str, runner: str) -> bool:
    """Start a queued job. Of all who try, one succeeds, however often its message is delivered."""
    return bool(
        store.update(
            f"MATCH (job:KnockonJob {{id: $id}}) {_LOCK} "
            "WHERE job.state = 'queued' OR (job.state = 'running' AND job.runner = $runner) "
            "SET job.state = 'running', job.runner = $runner, job.heartbeat = timestamp() RETURN 1",
            id=job_id,
            runner=runner,
        )
    )


def report(store: Store, job_id: str, stage: str, done: int | None, total: int | None) -> bool:
    """Record progress. False if the job is no longer running, and its work should stop."""
    return bool(
        store.update(
            f"MATCH (job:KnockonJob {{id: $id}}) {_LOCK} WHERE job.state = 'running' "
            "SET job.stage = $stage, job.done = $done, job.total = $total RETURN 1",
            id=job_id,
            stage=stage,
            done=done,
            total=total,
        )
    )


def beat(store: Store, runner: str) -> list[str]:
    """Give a sign of life for the jobs that `runner` is running. Returns their ids."""
    found = store.update(
        "MATCH (job:KnockonJob {runner: $runner, state: 'running'}) "
        "SET job.heartbeat = timestamp() RETURN job.id",
        runner=runner,
    )
    return [job_id for (job_id,) in found]


def finish(store: Store, job_id: str, result: dict[str, Any]) -> None:
    store.update(
        f"MATCH (job:KnockonJob {{id: $id}}) {_LOCK} WHERE job.state = 'running' "
        "SET job.state = 'done', job.result = $result",
        id=job_id,
        result=json.dumps(result),
    )


def fail(store: Store, job_id: str, error: Exception) -> None:
    _stop(store, job_id, state=State.FAILED, error=str(error), error_type=type(error).__name__)


def cancel(store: Store, job_id: str) -> None:
    _stop(store, job_id, state=State.CANCELLED, error="The job was cancelled.")


def _stop(store: Store, job_id: str, **outcome: str) -> None:
    """End a job, unless it has ended, and cancel those that it started."""
    store.update(
        f"MATCH (job:KnockonJob {{id: $id}}) {_LOCK} WHERE {_OPEN} SET job += $outcome",
        id=job_id,
        outcome={name: str(value) for name, value in outcome.items()},
    )
    store.update(
        f"MATCH (job:KnockonJob {{parent: $id}}) {_LOCK} WHERE {_OPEN} SET job.state = 'cancelled'",
        id=job_id,
    )
