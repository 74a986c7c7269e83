"""Submitting a job and following it. `workers.runtime.running` is the other side."""

import hashlib
import json
import re
import secrets
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from typing import Any, Self

import pandas as pd
from pydantic import BaseModel

from knockon.graphstore import disk
from knockon.graphstore.accounts import SYSTEM, Account
from knockon.graphstore.connection import Store
from knockon.graphstore.jobs import records
from knockon.graphstore.jobs.records import Job, NewJob, State
from knockon.graphstore.portfolios import absent
from knockon.graphstore.rights import EVERY
from knockon.portfolio.errors import Conflict, InputError, Transient, Unavailable
from knockon.workers.runtime import private
from knockon.workers.runtime.broker import CPU_QUEUE, GPU_QUEUE, Broker
from knockon.workers.runtime.files import Folder
from knockon.workers.runtime.settings import Settings, lease_seconds

POLL_SECONDS, SLOWEST_POLL_SECONDS = 0.2, 0.5
"""Between two looks at a job's progress. Its end is heard of at once."""
PATIENCE_IN_LEASES = 3
"""How long a waiting caller puts up with a lost service, or with having no worker."""

_MARK = "kind"

Progress = Callable[[str, int | None, int | None], None]
"""Told the stage and, where that can be counted, how much of how much is done."""


def unwatched(stage: str, done: int | None, total: int | None) -> None:
    """The progress that nobody follows."""


@dataclass(frozen=True)
class Order:
    """A job that is yet to be submitted. Each use case has a function that makes its order."""

    kind: str
    portfolio: str
    request: BaseModel
    queue: str = CPU_QUEUE
    inputs: Mapping[str, bytes] = field(default_factory=dict)
    """Files that are too large to travel in the request."""
    series: str | None = None


@dataclass(frozen=True)
class Once:
    """An idempotency key, and the fingerprint of what was sent with it."""

    key: str
    fingerprint: str = ""

    @property
    def job_id(self) -> str:
        return hashlib.sha256(self.key.encode()).hexdigest()[:24]


@dataclass(frozen=True)
class Finished:
    result: dict[str, Any]
    files: Folder

    def table(self, name: str) -> pd.DataFrame:
        return self.files.read_frame(name)


@dataclass(frozen=True)
class Cluster:
    """What front doors and workers share: Neo4j, the broker and the model store.

    A job's folder holds its `inputs`, the `work` of its parts and checkpoints, and the `results`
    of each attempt. Attempts write apart, so a late one cannot spoil the one that counts.
    """

    store: Store
    broker: Broker
    files: Folder
    revive: Callable[[], object] = lambda: None
    """Starts again those services that have died, if they are ours to start."""
    by: str = SYSTEM
    """Whom job records and the audit trail name."""
    account: Account | None = None
    """Theirs, if they have shown its token."""

    @classmethod
    def of(cls, store: Store, settings: Settings, **more: Any) -> Self:
        return cls(store, Broker(settings.broker_url), Folder(settings.model_url), **more)

    def seen_by(self, account: Account) -> Self:
        """In this person's name, and without the portfolios on which they have no grant."""
        store = self.store if EVERY in account.grants else self.store.within(account.grants)
        return replace(self, store=store, by=account.name, account=account)

    def require_worker(self, queue: str = CPU_QUEUE) -> None:
        if not self.broker.workers(queue):
            which = "worker with a GPU" if queue == GPU_QUEUE else "worker"
            raise Transient(f"No {which} is running on this broker. Start `knockon worker`.")

    def queue_for(self, device: str) -> str:
        """The queue for torch work on that device. With `auto`, a GPU's if a worker has one."""
        if not re.fullmatch(r"auto|cpu|cuda(:[0-9]+)?", device):
            raise InputError(f"There is no device {device!r}. Use auto, cpu, cuda or cuda:N.")
        has_gpu = device == "auto" and self.broker.workers(GPU_QUEUE)
        return GPU_QUEUE if has_gpu or device.startswith("cuda") else CPU_QUEUE

    def submit(self, order: Order, once: Once | None = None) -> Job:
        """Once this returns, the job will end. With `once`, a repeat gives the first job again."""
        if not self.store.shows(order.portfolio):
            raise absent(order.portfolio)
        self.require_worker(order.queue)
        self.store.require_room(disk.RESERVE)
        request, inputs = order.request.model_dump(mode="json"), order.inputs
        if private.is_private(order.kind):
            request, inputs = {}, {**inputs, private.REQUEST: json.dumps(request).encode()}
        new = NewJob(
            id=once.job_id if once else secrets.token_hex(6),
            kind=order.kind,
            portfolio=order.portfolio,
            queue=order.queue,
            request=request,
            folder=f"jobs/{secrets.token_hex(8)}",
            by=self.by,
            series=order.series,
            fingerprint=once.fingerprint if once else None,
        )
        folder = self.files / new.folder
        with folder.deleted_on_failure():
            folder.write(_MARK, order.kind.encode())
            (folder / "inputs").write_all(inputs)
        (job,) = records.create(self.store, [new])
        if job.folder == new.folder:
            self.send(job)
        else:
            folder.delete()
        return _checked(job, once) if once else job

    def submitted(self, once: Once) -> Job | None:
        job = records.find(self.store, once.job_id)
        return job and _checked(job, once)

    def own(self, found: list[Job]) -> list[Job]:
        """Those that belong to this model store. People with one each may share a Neo4j."""
        folders = {job.folder for job in found}
        here = {folder for folder in folders if self.files.has(f"{folder}/{_MARK}")}
        return [job for job in found if job.folder in here]

    def send(self, job: Job) -> None:
        """A message that does not get through is sent again by `workers.runtime.upkeep`."""
        with suppress(Transient):
            self.broker.send(job.id, job.queue)

    @contextmanager
    def run(self, order: Order, progress: Progress = unwatched) -> Iterator[Finished]:
        """Run a job on a worker and wait for it. Its files last until the block ends.

        The job's failure is raised here. Interrupting the wait cancels the job.
        """
        job = self.submit(order)
        try:
            job = self.wait(job, progress)
        except KeyboardInterrupt:
            with suppress(Unavailable):
                self.cancel(job.id)
            raise
        try:
            yield self.outcome(job)
        finally:
            (self.files / job.folder / "results").delete()

    def wait(self, job: Job, progress: Progress = unwatched) -> Job:
        """Follow a job to its end, through a restart of any service. One left untended fails."""
        patience, last_well = PATIENCE_IN_LEASES * lease_seconds(), time.monotonic()
        with self.broker.listening(job.id) as pause:
            while not job.ended:
                pause(min(max(POLL_SECONDS, job.seconds / 50), SLOWEST_POLL_SECONDS))
                try:
                    job = self._tended(job.id)
                except Transient as trouble:
                    if time.monotonic() - last_well > patience:
                        return self._give_up(job, trouble)
                    if self._revived_for(job):
                        last_well = time.monotonic()
                else:
                    last_well = time.monotonic()
                    waiting = job.state is State.QUEUED
                    progress("Waiting for a worker" if waiting else job.stage, job.done, job.total)
        return job

    def _tended(self, job_id: str) -> Job:
        """The job, unless nobody is there to run it."""
        job = records.get(self.store, job_id)
        if job.state is State.QUEUED or job.overdue:
            self.require_worker(job.queue)
        if job.overdue:
            raise Transient(
                "No worker is tending the job. Check that the workers are answering, and that "
                "they use the same Neo4j as this command."
            )
        return job

    def _give_up(self, job: Job, trouble: Transient) -> Job:
        try:
            records.fail(self.store, job.id, trouble)
            return records.get(self.store, job.id)
        except Unavailable as error:
            raise _left_open(job, error) from None

    def _revived_for(self, job: Job) -> bool:
        try:
            return bool(self.revive())
        except disk.NoRoom as error:
            raise _left_open(job, error) from None

    def resume(self, job_id: str) -> Job:
        """Take up a job that failed for want of room, from its last finished part."""
        job = records.get(self.store, job_id)
        self.require_worker(job.queue)
        self.store.require_room(disk.RESERVE)
        if not (_can_resume(job) and records.resume(self.store, job_id)):
            raise Conflict(
                f"Job {job_id} is {job.state}. Only one that failed for want of disk space, or "
                "because of Neo4j, can be resumed."
            )
        self.send(job)
        return records.get(self.store, job_id)

    def outcome(self, job: Job) -> Finished:
        """What an ended job gave. Its failure is raised."""
        job = self.disclosed(job)
        if _can_resume(job):
            raise job.error_class(
                f"{job.error} The job's finished work is kept, and `knockon jobs resume {job.id}` "
                "goes on from there."
            )
        if job.result is None:
            raise job.error_class(job.error or "Cancelled.")
        return Finished(job.result, self.results_of(job))

    def disclosed(self, job: Job) -> Job:
        """The job as its submitter may see it."""
        return private.disclosed(job, self.results_of(job))

    def results_of(self, job: Job) -> Folder:
        place = f"work/{job.id}" if job.parent else "results"
        return self.files / f"{job.folder}/{place}/{job.attempt}"

    def cancel(self, job_id: str) -> Job:
        """A job that has ended, or has published its result, stays as it is."""
        records.cancel(self.store, job_id)
        job = records.get(self.store, job_id)
        self.tidy(job)
        self.broker.tell_of(job_id)
        return job

    def tidy(self, job: Job) -> None:
        """Delete the files that a job no longer needs once it has ended."""
        if job.ended and not job.parent:
            own = () if _can_resume(job) else (f"{job.folder}/inputs", f"{job.folder}/work")
            for folder in (*own, *job.drafts):
                (self.files / folder).delete()


def _can_resume(job: Job) -> bool:
    return job.resumable and not job.parent and not private.is_private(job.kind)


def _left_open(job: Job, error: Unavailable) -> Unavailable:
    return Unavailable(
        f"{error} Job {job.id} will go on once Neo4j is back, unless you then run "
        f"`knockon jobs cancel {job.id}`."
    )


def _checked(job: Job, once: Once) -> Job:
    if job.fingerprint != once.fingerprint:
        raise Conflict("This idempotency key was used before, for another request.")
    return job


def forget(store: Store, files: Folder, job: Job) -> None:
    """Stop a job, and delete its files and its record."""
    records.cancel(store, job.id)
    if stopped := records.find(store, job.id):
        for folder in (stopped.folder, *stopped.drafts):
            (files / folder).delete()
        records.delete(store, job.id)
