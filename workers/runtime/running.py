"""What a job can do while it runs.

A kind of job is a function from a `RunningJob` to a result that fits JSON, with a line in
`workers.catalogue.JOBS`. Tables and other large results go into the job's `files`.

The function may be run again from its start, by another worker. What it did through `fan_out` and
`checkpoint` is then not lost, and what it does through `publish` happens once.
"""

import hashlib
import json
import logging
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cached_property
from pkgutil import resolve_name
from typing import Any

from pydantic import BaseModel

from knockon.graphstore.jobs import leases, records
from knockon.graphstore.jobs.records import Job, NewJob, State
from knockon.graphstore.portfolios import Portfolio
from knockon.graphstore.results.publication import Publication, publishing
from knockon.graphstore.writer import Writer
from knockon.portfolio.errors import KnockonError, Stopped, Transient, Unavailable
from knockon.tabular.contract import Checkpoint
from knockon.workers.catalogue import JOBS
from knockon.workers.runtime import private
from knockon.workers.runtime.broker import CPU_QUEUE
from knockon.workers.runtime.cluster import Cluster, Finished
from knockon.workers.runtime.files import Folder, models_of
from knockon.workers.runtime.settings import lease_seconds

REPORT_EVERY_SECONDS = 1
PARTS_POLL_SECONDS = 0.1

Result = dict[str, Any]

logger = logging.getLogger(__name__)


class RunningJob:
    """A claimed job, as its function sees it."""

    def __init__(self, cluster: Cluster, job: Job, parent: "RunningJob | None" = None) -> None:
        self.cluster = cluster
        self.store = cluster.store
        self.record = job
        self.portfolio = job.portfolio
        self.queue = job.queue
        self.files = cluster.results_of(job)
        self.inputs = cluster.files / f"{job.folder}/inputs"
        self.shared = cluster.files / f"{job.folder}/work"
        """For what the job hands to its parts."""
        self._parent = parent
        self._draft: str | None = None
        self._reported = ("", 0.0)

    @cached_property
    def request(self) -> dict[str, Any]:
        if private.is_private(self.record.kind):
            return json.loads(self.inputs.read(private.REQUEST))
        return self.record.request

    def progress(self, stage: str, done: int | None = None, total: int | None = None) -> None:
        """Tell the user where the job is, as often as suits. Raises `Stopped` once cancelled."""
        if self._parent:
            self._parent.progress(stage, done, total)
        last_stage, then = self._reported
        if stage != last_stage or time.monotonic() - then > REPORT_EVERY_SECONDS:
            with suppress(Transient):  # work that needs no database goes on without it
                leases.report(self.store, self.record, stage, done, total)
            self._reported = (stage, time.monotonic())

    def seconds_waited(self) -> float:
        """From when its parent asked for it to its start. A resumed parent asks anew."""
        own = self.record
        parent = records.get(self.store, own.parent) if own.parent else own
        return (own.read_at - max(own.submitted, parent.started or 0)) / 1000

    def checkpoint(self, of: str = "") -> Checkpoint:
        """Where training keeps its state. `of` tells apart the data that attempts may meet."""
        return _StoredCheckpoint(self.shared / self.record.id, f"checkpoint{of}")

    def fan_out(
        self, kind: str, requests: Sequence[BaseModel], queues: Sequence[str] | None = None
    ) -> list[Finished]:
        """Run a job for each request, on all free workers, and return the results in order.

        This job runs the ones that no other worker takes, so it never waits for a slot that it
        holds itself. It takes them from the front, and other workers from the back.
        `queues` says which of them go to this job's own queue instead of the CPU's.
        """
        queues = queues or [CPU_QUEUE] * len(requests)
        wanted = [
            self._part(kind, place, request, queues[place])
            for place, request in enumerate(requests)
        ]
        parts = records.create(self.store, wanted)
        for part in reversed([part for part in parts if part.state is State.QUEUED][1:]):
            self.cluster.send(part)
        while True:
            finished = [self.cluster.outcome(part) for part in parts if part.ended]
            if len(finished) == len(parts):
                return finished
            self._work_on([part for part in parts if not part.ended])
            now = records.children(self.store, self.record.id)
            if any(part.id not in now for part in parts):
                raise Stopped("The job was deleted with its portfolio.")
            parts = [now[part.id] for part in parts]

    def _part(self, kind: str, place: int, request: BaseModel, queue: str) -> NewJob:
        """Its id follows from its request, so that a later attempt finds it again."""
        own = self.record
        identity = f"{own.id} {kind} {request.model_dump_json()}"
        return NewJob(
            id=hashlib.sha256(identity.encode()).hexdigest()[:24],
            kind=kind,
            portfolio=own.portfolio,
            queue=queue,
            request=request.model_dump(mode="json"),
            folder=own.folder,
            parent=own.id,
            place=place,
        )

    def _work_on(self, parts: Sequence[Job]) -> None:
        """Run the first part that is free, or else wait a moment for the others."""
        if claimed := _claim_one(self.cluster, parts, str(self.record.runner)):
            RunningJob(self.cluster, claimed, self).execute()
        else:
            self.progress(parts[0].stage, parts[0].done, parts[0].total)
            time.sleep(PARTS_POLL_SECONDS)

    def model_folder(self, portfolio: Portfolio, model_id: str) -> Folder:
        """For a new model's files. It is deleted again unless the job gets to publish."""
        folder = models_of(self.cluster.files, portfolio) / model_id
        self._draft = folder.url.removeprefix(f"{self.cluster.files.url}/")
        leases.add_draft(self.store, self.record, self._draft)
        return folder

    def publish(self, portfolio: Portfolio, write: Callable[[Publication], Result]) -> Result:
        """The job's last step: `write` its findings, which count together with its result."""
        with publishing(self.store, portfolio, self.record.submitted) as publication:
            result = write(publication)
            publication.in_the_switch.append(lambda: self.conclude(publication.writer, result))
        return result

    def conclude(self, writer: Writer, result: Result) -> None:
        leases.conclude(writer, self.record, result, self._draft)

    def execute(self) -> bool:
        """Run the job's function, and record how it ended. True if it is done.

        A `Transient` failure is raised.
        """
        job = self.record
        try:
            return self._finish(job_function(job.kind)(self))
        except Transient:
            raise
        except Stopped:
            if self._parent:  # it has lost its lease too, and must not go on to another part
                raise
        except KnockonError as error:
            self._fail(error)
        except Exception as error:
            logger.exception("Job %s (%s) failed", job.id, job.kind)
            failure = KnockonError(
                f"The {job.kind} job failed with {type(error).__name__}: {error}. "
                "The worker's log has more."
            )
            self._fail(failure)
        return False

    def _finish(self, result: Result) -> bool:
        if private.is_private(self.record.kind):
            private.keep(self.files, result=result)
            result = {}
        return leases.finish(self.store, self.record, result)

    def _fail(self, error: KnockonError) -> None:
        job, message = self.record, None
        # A service's failure quotes no figures, and may be that of the model store itself.
        if private.is_private(job.kind) and not isinstance(error, Unavailable):
            private.keep(self.files, error=str(error))
            message = private.WITHHELD
        records.fail(self.store, job.id, error, job.runner, message)


def job_function(kind: str) -> Callable[[RunningJob], Result]:
    return resolve_name(JOBS[kind])


def run_with_siblings(cluster: Cluster, first: Job) -> None:
    """After a part, go on to others of the same job, which need the same data pulled."""
    job: Job | None = first
    while job and RunningJob(cluster, job).execute() and first.parent:
        siblings = records.children(cluster.store, first.parent).values()
        suited = [each for each in siblings if each.queue in (first.queue, CPU_QUEUE)]
        suited.sort(key=lambda each: each.place, reverse=True)
        job = _claim_one(cluster, suited, str(first.runner))


def _claim_one(cluster: Cluster, parts: Sequence[Job], runner: str) -> Job | None:
    queued = (part for part in parts if part.state is State.QUEUED)
    claims = (leases.claim(cluster.store, part.id, runner, lease_seconds()) for part in queued)
    return next(filter(None, claims), None)


class _StoredCheckpoint(Checkpoint):
    """Due once a lease's time has passed, so that a lost worker costs about as much again."""

    def __init__(self, folder: Folder, name: str) -> None:
        self._folder, self._name = folder, name
        self._saved = time.monotonic()

    def load(self) -> bytes | None:
        if not self._folder.has(self._name):
            return None
        logger.warning("Training resumes from its checkpoint")
        return self._folder.read(self._name)

    def due(self) -> bool:
        return time.monotonic() - self._saved > lease_seconds()

    def save(self, state: bytes) -> None:
        self._folder.replace(self._name, state)
        self._saved = time.monotonic()
