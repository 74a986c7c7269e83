"""Who may run a job: one runner at a time, for as long as it keeps renewing its lease.

A runner is a random token, new for each try. Every write names it, so a worker that comes back
after its job was given to another can change nothing. Its transactions carry it as their tag, so
that the locks of a frozen worker can be taken away too.

A running job is `due` for renewal, and a queued one for a check that its message was not lost.
"""

import json
from collections.abc import Callable
from typing import Any

from knockon.graphstore.connection import TAG, Store
from knockon.graphstore.jobs import records
from knockon.graphstore.jobs.records import LOCK, RETURN, Job
from knockon.graphstore.writer import Writer
from knockon.portfolio.errors import Stopped

MOST_TRIES = 3

_HELD = (
    f"MATCH (job:KnockonJob {{id: $id}}) {LOCK} "
    "WHERE job.state = 'running' AND job.runner = $runner"
)


def claim(store: Store, job_id: str, runner: str, seconds: float) -> Job | None:
    """Start a queued job. Of all who try, one succeeds, however often its message is delivered.

    A part waits while its parent does, which so gets the next free slot.
    """
    found = store.update(
        f"MATCH (job:KnockonJob {{id: $id}}) {LOCK} "
        "WHERE (job.state = 'queued' OR (job.state = 'running' AND job.runner = $runner)) "
        "AND (job.parent IS NULL OR EXISTS { (:KnockonJob {id: job.parent, state: 'running'}) }) "
        "AND (job.series IS NULL OR NOT EXISTS { (earlier:KnockonJob {series: job.series}) "
        "WHERE earlier.state IN ['queued', 'running'] AND earlier.submitted < job.submitted }) "
        "SET job.attempt = job.attempt + toInteger(job.state = 'queued'), "
        "job.started = timestamp() REMOVE job.stage, job.done, job.total "
        f"SET job.state = 'running', job.runner = $runner, job.due = timestamp() + $span {RETURN}",
        id=job_id,
        runner=runner,
        span=seconds * 1000,
    )
    return next(iter(records.from_records(found)), None)


def renew(store: Store, runner: str, seconds: float) -> list[str]:
    """Extend the leases that `runner` still holds. Returns their jobs' ids."""
    found = store.update(
        f"MATCH (job:KnockonJob {{state: 'running', runner: $runner}}) {LOCK} "
        "WHERE job.state = 'running' AND job.runner = $runner "
        "SET job.due = timestamp() + $span RETURN job.id",
        runner=runner,
        span=seconds * 1000,
    )
    return [job_id for (job_id,) in found]


def report(store: Store, job: Job, stage: str, done: int | None, total: int | None) -> None:
    change = "SET job.stage = $stage, job.done = $done, job.total = $total"
    _while_held(store.update, job, change, stage=stage, done=done, total=total)


def add_draft(store: Store, job: Job, folder: str) -> None:
    _while_held(store.update, job, "SET job.drafts = job.drafts + $folder", folder=folder)


def conclude(writer: Writer, job: Job, result: dict[str, Any], published: str | None) -> None:
    """Record the result in the transaction that makes it count, so that it counts once.

    `published` is the draft that this makes public.
    """
    change = (
        "SET job.result = $result, "
        "job.drafts = [draft IN job.drafts WHERE draft <> coalesce($published, '')]"
    )
    _while_held(writer.run, job, change, result=json.dumps(result), published=published)


def finish(store: Store, job: Job, result: dict[str, Any]) -> bool:
    """False if the job was no longer this runner's."""
    found = store.update(
        f"{_HELD} SET job.state = 'done', job.result = $result, job.ended_at = timestamp() "
        "RETURN 1",
        id=job.id,
        runner=job.runner,
        result=json.dumps(result),
    )
    return bool(found)


def _while_held(run: Callable[..., list[Any]], job: Job, change: str, **parameters: Any) -> None:
    if not run(f"{_HELD} {change} RETURN 1", id=job.id, runner=job.runner, **parameters):
        raise Stopped("The job was cancelled, or given to another worker.")


def release(store: Store, runner: str, cause: str | None, *, resumable: bool = False) -> list[Job]:
    """Take a runner's jobs from it. Without a `cause`, the try is not held against them."""
    found = store.update(
        f"MATCH (job:KnockonJob {{state: 'running', runner: $runner}}) {LOCK} "
        "WHERE job.state = 'running' AND job.runner = $runner "
        "WITH job, job.failures + toInteger($cause IS NOT NULL) AS failures "
        "SET job.failures = failures, job.runner = null, job += CASE "
        "WHEN job.result IS NOT NULL THEN {state: 'done', ended_at: timestamp()} "
        "WHEN failures < $most THEN {state: 'queued', due: timestamp()} "
        "ELSE {state: 'failed', ended_at: timestamp(), error: $error, resumable: $resumable} "
        f"END {RETURN}",
        resumable=resumable,
        runner=runner,
        cause=cause,
        most=MOST_TRIES,
        error=f"The job was tried {MOST_TRIES} times. The last try ended so: {cause}",
    )
    if found:
        records.cancel_orphans(store)
    return records.from_records(found)


def lapsed(store: Store) -> list[str]:
    """The runners that have let a lease run out."""
    found = store.run(
        "MATCH (job:KnockonJob {state: 'running'}) WITH job.runner AS runner, max(job.due) AS due "
        "WHERE due < timestamp() RETURN runner"
    )
    return [runner for (runner,) in found]


def end_transactions_without_a_lease(store: Store) -> None:
    """A young one is spared: it may be the claim itself."""
    tagged = store.run(
        "SHOW TRANSACTIONS YIELD database, transactionId, metaData, elapsedTime "
        "WHERE database = $database AND metaData[$tag] IS NOT NULL "
        "AND datetime() - elapsedTime < datetime() - duration('PT2S') "
        "RETURN transactionId, metaData[$tag]",
        database=store.address.database,
        tag=TAG,
    )
    if not tagged:
        return
    ((holders,),) = store.run(
        "MATCH (job:KnockonJob {state: 'running'}) WHERE job.due >= timestamp() "
        "RETURN collect(job.runner)"
    )
    if ids := [transaction for transaction, runner in tagged if runner not in holders]:
        store.run("TERMINATE TRANSACTIONS $ids", ids=ids)


def hasten(store: Store, series: str) -> None:
    """The next of a series may have been turned away, and need not wait to be sent again."""
    store.update(
        "MATCH (job:KnockonJob {state: 'queued', series: $series}) SET job.due = timestamp()",
        series=series,
    )


def unclaimed(store: Store) -> list[Job]:
    """The queued jobs that are due, oldest first."""
    found = store.run(
        "MATCH (job:KnockonJob {state: 'queued'}) WHERE job.due < timestamp() "
        f"{RETURN} ORDER BY job.submitted"
    )
    return records.from_records(found)


def postpone(store: Store, job_ids: list[str], seconds: float) -> None:
    store.update(
        f"UNWIND $ids AS id MATCH (job:KnockonJob {{id: id}}) {LOCK} "
        "WHERE job.state = 'queued' SET job.due = timestamp() + $span",
        ids=job_ids,
        span=seconds * 1000,
    )
