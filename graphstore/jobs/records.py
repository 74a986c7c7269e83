"""Job records. They live in Neo4j, so they outlast the broker, the worker and the command.

    queued -> running -> done | failed | cancelled
       ^---------'       if its runner is lost, until it has been tried `MOST_TRIES` times
       ^------------------------'       if it is `resumable`, and the user says so

A job is run under a lease: see `graphstore.jobs.leases`. Once it has a `result` it has taken
effect, and can only end as done.
"""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from knockon.graphstore import schema
from knockon.graphstore.connection import Store
from knockon.graphstore.disk import NoRoom
from knockon.portfolio import errors
from knockon.portfolio.errors import KnockonError, NotFound


class State(StrEnum):
    QUEUED = "queued"
    RUNNING = "running"
    DONE = "done"
    FAILED = "failed"
    CANCELLED = "cancelled"


@dataclass(frozen=True, kw_only=True)
class NewJob:
    id: str
    kind: str
    portfolio: str
    queue: str
    request: dict[str, Any]
    folder: str
    """In the model store. A job shares it with those that it starts."""
    by: str | None = None
    """Who submitted it."""
    parent: str | None = None
    place: int = 0
    """Among the parts that its parent asked for together."""
    series: str | None = None
    """The jobs of one series run one at a time, in the order of their submission."""
    fingerprint: str | None = None
    """Of what was sent with an idempotency key."""


@dataclass(frozen=True, kw_only=True)
class Job(NewJob):
    """Times are milliseconds since 1970 by Neo4j's clock, the one that all machines share."""

    state: State
    submitted: int
    read_at: int
    due: int
    """By when a worker will have renewed its lease or, while it is queued, its message."""
    started: int | None = None
    """Its latest attempt."""
    ended_at: int | None = None
    attempt: int = 0
    """Counts the times that it was started."""
    failures: int = 0
    runner: str | None = None
    stage: str = ""
    done: int | None = None
    total: int | None = None
    drafts: tuple[str, ...] = ()
    """Folders that it wrote to the model store and has not published."""
    result: dict[str, Any] | None = None
    error: str | None = None
    error_type: str | None = None
    resumable: bool = False
    """It failed for want of disk space or of a sound Neo4j, so its finished work is kept."""

    @property
    def ended(self) -> bool:
        return self.state not in (State.QUEUED, State.RUNNING)

    @property
    def error_class(self) -> type[KnockonError]:
        return NoRoom if self.resumable else getattr(errors, self.error_type or "", KnockonError)

    @property
    def overdue(self) -> bool:
        return not self.ended and self.due < self.read_at

    @property
    def seconds(self) -> float:
        """From its submission to its end, or to now."""
        return ((self.ended_at or self.read_at) - self.submitted) / 1000


TIME_TO_SEND_MS = 2_000

RETURN = "RETURN job{.*, read_at: timestamp()}"
# Writing first takes the node's lock, so that what is read next cannot change before the commit.
LOCK = "SET job.id = job.id WITH job"
_OPEN = "job.state IN ['queued', 'running']"
_SHOWN = "($scope IS NULL OR job.portfolio IN $scope)"


def from_records(found: list[Any]) -> list[Job]:
    """The jobs of a query that ends in `RETURN`."""
    return [_job(properties) for (properties,) in found]


def _job(properties: dict[str, Any]) -> Job:
    fields = {name: properties[name] for name in Job.__dataclass_fields__.keys() & properties}
    fields |= {name: json.loads(fields[name]) for name in ("request", "result") if name in fields}
    fields |= {"state": State(fields["state"]), "drafts": tuple(fields["drafts"])}
    return Job(**fields)


def create(store: Store, new: list[NewJob]) -> list[Job]:
    """Queue these jobs. One whose id is taken comes back as it stands."""
    schema.install(store)
    found = store.update(
        "UNWIND $jobs AS new MERGE (job:KnockonJob {id: new.id}) "
        "ON CREATE SET job += new, job.state = 'queued', job.submitted = timestamp(), "
        "job.attempt = 0, job.failures = 0, job.drafts = [], "
        f"job.due = timestamp() + {TIME_TO_SEND_MS} {RETURN}",
        jobs=[vars(job) | {"request": json.dumps(job.request)} for job in new],
    )
    return from_records(found)


def find(store: Store, job_id: str) -> Job | None:
    found = store.run(f"MATCH (job:KnockonJob {{id: $id}}) {RETURN}", id=job_id)
    return next((job for job in from_records(found) if store.shows(job.portfolio)), None)


def get(store: Store, job_id: str) -> Job:
    if job := find(store, job_id):
        return job
    raise NotFound(f"There is no job {job_id!r}.")


def children(store: Store, parent: str) -> dict[str, Job]:
    found = store.run(f"MATCH (job:KnockonJob {{parent: $parent}}) {RETURN}", parent=parent)
    return {job.id: job for job in from_records(found)}


def recent(
    store: Store, portfolio: str | None, limit: int, offset: int = 0, kind: str | None = None
) -> tuple[list[Job], int]:
    """Submitted jobs, newest first and without their results, and how many there are."""
    match = (
        "MATCH (job:KnockonJob) WHERE job.parent IS NULL AND job.submitted IS NOT NULL "
        "AND job.portfolio = coalesce($portfolio, job.portfolio) "
        f"AND job.kind = coalesce($kind, job.kind) AND {_SHOWN}"
    )
    which = {"portfolio": portfolio, "kind": kind, "scope": store.scope}
    found = store.run(
        f"{match} WITH job ORDER BY job.submitted DESC, job.id SKIP $offset LIMIT $limit "
        "RETURN job{.*, read_at: timestamp(), result: 'null'}",
        **which,
        offset=offset,
        limit=limit,
    )
    total = store.run(f"{match} RETURN count(job)", **which)[0][0]
    return from_records(found), total


def of_portfolio(store: Store, name: str) -> list[Job]:
    return recent(store, name, limit=2**31)[0]


def has_open(store: Store, series: str) -> bool:
    query = f"MATCH (job:KnockonJob {{series: $series}}) WHERE {_OPEN} RETURN 1 LIMIT 1"
    return bool(store.run(query, series=series))


def count_queued(store: Store) -> int:
    query = "MATCH (job:KnockonJob {state: 'queued'}) WHERE job.parent IS NULL RETURN count(job)"
    return store.run(query)[0][0]


def counts(store: Store) -> list[tuple[str, str, int]]:
    """How many submitted jobs there are of each kind and state."""
    found = store.run(
        f"MATCH (job:KnockonJob) WHERE job.parent IS NULL AND {_SHOWN} "
        "RETURN job.kind, job.state, count(*)",
        scope=store.scope,
    )
    return [(kind, state, count) for kind, state, count in found]


def fail(
    store: Store,
    job_id: str,
    error: KnockonError,
    runner: str | None = None,
    message: str | None = None,
) -> None:
    """With a `runner`, only if that still holds the job. A `message` replaces the error's own."""
    kind = next(base for base in type(error).__mro__ if base.__module__ == KnockonError.__module__)
    outcome = {
        "state": "failed",
        "error": message or str(error),
        "error_type": kind.__name__,
        "resumable": isinstance(error, NoRoom),
    }
    _stop(store, job_id, outcome, runner)


def cancel(store: Store, job_id: str) -> None:
    _stop(store, job_id, {"state": "cancelled", "error": "The job was cancelled."}, None)


def _stop(store: Store, job_id: str, outcome: dict[str, Any], runner: str | None) -> None:
    store.update(
        f"MATCH (job:KnockonJob {{id: $id}}) {LOCK} WHERE {_OPEN} AND job.result IS NULL "
        "AND ($runner IS NULL OR job.runner = $runner) "
        "SET job += $outcome, job.ended_at = timestamp()",
        id=job_id,
        outcome=outcome,
        runner=runner,
    )
    cancel_orphans(store)


def resume(store: Store, job_id: str) -> bool:
    """Queue a resumable job again, with its unfinished parts. False if it is not one."""
    found = store.update(
        f"MATCH (job:KnockonJob {{id: $id}}) {LOCK} WHERE job.resumable AND job.parent IS NULL "
        "UNWIND job + COLLECT { MATCH (part:KnockonJob {parent: $id}) "
        "WHERE part.state <> 'done' RETURN part } AS n "
        "SET n.state = 'queued', n.due = timestamp(), n.failures = 0 "
        "REMOVE n.resumable, n.error, n.error_type, n.ended_at, n.runner, n.tidied RETURN 1",
        id=job_id,
    )
    return bool(found)


def cancel_orphans(store: Store) -> None:
    """Cancel the jobs whose parent has ended."""
    store.update(
        f"MATCH (job:KnockonJob) WHERE {_OPEN} AND job.parent IS NOT NULL AND NOT EXISTS {{ "
        "(parent:KnockonJob {id: job.parent} WHERE parent.state IN ['queued', 'running']) } "
        f"{LOCK} WHERE {_OPEN} SET job.state = 'cancelled', job.ended_at = timestamp()"
    )


def ended_before(store: Store, seconds_ago: float, kinds: Sequence[str] | None = None) -> list[Job]:
    found = store.run(
        "MATCH (job:KnockonJob) WHERE job.parent IS NULL AND job.ended_at < timestamp() - $age "
        f"AND ($kinds IS NULL OR job.kind IN $kinds) WITH job LIMIT 1000 {RETURN}",
        kinds=kinds,
        age=seconds_ago * 1000,
    )
    return from_records(found)


def untidied(store: Store) -> list[Job]:
    """The submitted jobs that have ended, and are not known to have had their files tidied."""
    found = store.run(
        "MATCH (job:KnockonJob) WHERE job.parent IS NULL AND job.ended_at IS NOT NULL "
        f"AND job.tidied IS NULL WITH job ORDER BY job.ended_at DESC LIMIT 1000 {RETURN}"
    )
    return from_records(found)


def mark_tidied(store: Store, job_id: str) -> None:
    store.update("MATCH (job:KnockonJob {id: $id}) SET job.tidied = true", id=job_id)


def delete(store: Store, job_id: str) -> None:
    """Forget a job and those that it started. Whoever runs them has then lost the lease."""
    store.update(
        "MATCH (job:KnockonJob) WHERE job.id = $id OR job.parent = $id DELETE job", id=job_id
    )
