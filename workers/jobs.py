"""Submitting a job and following it, and what a job can do while it runs.

A kind of job is a function from a `RunningJob` to a result that fits JSON, with a line in
`workers.catalogue.JOBS`. Tables and other large results go into the job's `files`.
"""

import logging
import re
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel

from graphstore import errors, jobs
from graphstore.connection import Store
from graphstore.errors import InputError, KnockonError, Unavailable
from graphstore.jobs import Job, State
from workers.broker import CPU_QUEUE, GPU_QUEUE, Broker
from workers.catalogue import job_function
from workers.files import Folder

POLL_SECONDS = 0.25
NO_WORKER_SECONDS = 15
"""How long a job may be without any worker, for instance while one restarts."""
SILENCE_SECONDS = 90
"""How long a job may be neither in the queue nor giving signs of life."""

Progress = Callable[[str, int | None, int | None], None]
"""Told the stage and, where that can be counted, how much of how much is done."""

logger = logging.getLogger(__name__)


class Stopped(KnockonError):
    """The job was cancelled, or given up on, while it ran."""


@dataclass(frozen=True)
class Finished:
    result: dict[str, Any]
    files: Folder


@dataclass(frozen=True)
class Cluster:
    """What commands and workers share: Neo4j, the broker and the model store."""

    store: Store
    broker: Broker
    files: Folder

    def require_worker(self, queue: str = CPU_QUEUE) -> None:
        if not self.broker.workers(queue):
            raise _no_worker(queue)

    def queue_for(self, device: str) -> str:
        """The queue for torch work on that device. With `auto`, a GPU's if a worker has one."""
        if not re.fullmatch(r"auto|cpu|cuda(:[0-9]+)?", device):
            raise InputError(f"There is no device {device!r}. Use auto, cpu, cuda or cuda:N.")
        has_gpu = device == "auto" and self.broker.workers(GPU_QUEUE)
        return GPU_QUEUE if has_gpu or device.startswith("cuda") else CPU_QUEUE

    @contextmanager
    def run(
        self,
        kind: str,
        portfolio: str,
        request: BaseModel,
        progress: Progress,
        queue: str = CPU_QUEUE,
    ) -> Iterator[Finished]:
        """Run a job on a worker and wait for it. Its files last until the block ends.

        The job's failure is raised here. Interrupting the wait cancels the job.
        """
        self.require_worker(queue)
        job = jobs.create(self.store, kind, portfolio, request.model_dump(mode="json"), queue)
        try:
            self.send(job)
            yield self.wait(job, progress)
        except BaseException:
            with suppress(Unavailable):
                jobs.cancel(self.store, job.id)
            raise
        finally:
            (self.files / f"jobs/{job.id}").delete()

    def send(self, job: Job) -> None:
        try:
            self.broker.send(job.id, job.queue)
        except Unavailable as error:
            jobs.fail(self.store, job.id, error)
            raise

    def wait(self, job: Job, progress: Progress) -> Finished:
        """Follow a job to its end. One that no worker will ever finish is failed."""
        served = queued = time.monotonic()
        while not (job := jobs.get(self.store, job.id)).ended:
            waiting = job.state is State.QUEUED
            progress("Waiting for a worker" if waiting else job.stage, job.done, job.total)
            now = time.monotonic()
            if self.broker.workers(job.queue):
                served = now
            if waiting and self.broker.backlog(job.queue):
                queued = now
            silent = now - queued if waiting else job.silent_seconds
            if now - served > NO_WORKER_SECONDS and (waiting or silent > NO_WORKER_SECONDS):
                jobs.fail(self.store, job.id, _no_worker(job.queue))
            elif silent > SILENCE_SECONDS:
                jobs.fail(
                    self.store, job.id, Unavailable(_NEVER_STARTED if waiting else _WENT_SILENT)
                )
            time.sleep(POLL_SECONDS)
        if job.result is None:
            raise getattr(errors, job.error_type or "", KnockonError)(job.error or "Cancelled.")
        return Finished(job.result, self.files_of(job))

    def files_of(self, job: Job) -> Folder:
        return self.files / "jobs" / (f"{job.parent}/{job.id}" if job.parent else job.id)


_NEVER_STARTED = (
    "The job left the queue but never started. Check that the workers use the same Neo4j as "
    "this command."
)
_WENT_SILENT = "The job's worker has stopped answering. Run the command again."


def _no_worker(queue: str) -> Unavailable:
    if queue == GPU_QUEUE:
        return Unavailable("No worker with a GPU is running. Start one, or use --device cpu.")
    return Unavailable("No worker is running on this broker. Start one with `knockon worker`.")


class RunningJob:
    """A claimed job, as its function sees it."""

    def __init__(self, cluster: Cluster, job: Job, parent: "RunningJob | None" = None) -> None:
        self.cluster = cluster
        self.store = cluster.store
        self.portfolio = job.portfolio
        self.queue = job.queue
        self.request = job.request
        self.files = cluster.files_of(job)
        self._job = job
        self._parent = parent
        self._reported = ("", 0.0)

    def progress(self, stage: str, done: int | None = None, total: int | None = None) -> None:
        """Tell the user where the job is, as often as suits. Raises `Stopped` once cancelled."""
        if self._parent:
            self._parent.progress(stage, done, total)
        if stage == self._reported[0] and time.monotonic() - self._reported[1] < 2 * POLL_SECONDS:
            return
        self._reported = (stage, time.monotonic())
        if not jobs.report(self.store, self._job.id, stage, done, total):
            raise Stopped("The job was cancelled.")

    def fan_out(
        self, kind: str, requests: Sequence[BaseModel], queues: Sequence[str] | None = None
    ) -> list[Finished]:
        """Run a job for each request, on all free workers, and return the results in order.

        This job runs the ones that no other worker takes, so it never waits for a slot that it
        holds itself. It takes them from the front, and other workers from the back.
        `queues` says which of them go to this job's own queue instead of the CPU's.
        """
        own = self._job
        children = [
            jobs.create(
                self.store, kind, own.portfolio, request.model_dump(mode="json"), queue, own.id
            )
            for request, queue in zip(requests, queues or [CPU_QUEUE] * len(requests), strict=True)
        ]
        for child in reversed(children[1:]):
            self.cluster.send(child)
        for child in children:
            if jobs.claim(self.store, child.id, own.runner or ""):
                RunningJob(self.cluster, jobs.get(self.store, child.id), self).execute()
                self.cluster.wait(child, self.progress)  # raises at once if it failed
        return [self.cluster.wait(child, self.progress) for child in children]

    def execute(self) -> None:
        """Run the job's function, and record how it ended."""
        job = self._job
        try:
            jobs.finish(self.store, job.id, job_function(job.kind)(self))
        except KnockonError as error:
            jobs.fail(self.store, job.id, error)
        except Exception as error:
            logger.exception("Job %s (%s) failed", job.id, job.kind)
            cause = f"{type(error).__name__}: {error}"
            failure = KnockonError(
                f"The {job.kind} job failed with {cause}. The worker's log has more."
            )
            jobs.fail(self.store, job.id, failure)
