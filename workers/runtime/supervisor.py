"""Watching over the process that runs a job: renewing its lease, and noticing how it ends."""

import logging
import secrets
import threading
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from knockon.graphstore.connection import Store
from knockon.graphstore.jobs import leases, records
from knockon.graphstore.jobs.records import Job
from knockon.portfolio.errors import Unavailable
from knockon.workers.runtime.cluster import Cluster
from knockon.workers.runtime.runner import Runner
from knockon.workers.runtime.settings import lease_seconds

RENEWALS_PER_LEASE = 6
_NOTICE_SECONDS = 0.25

logger = logging.getLogger(__name__)


class Supervisor:
    """One for each worker. Each of the worker's slots calls `run`."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self.stopping = threading.Event()
        """Once set, the running jobs are handed back for another worker, and no more are taken."""
        self._idle: defaultdict[str, list[Runner]] = defaultdict(list)
        """By queue. The one that worked last is used first, since it is the warmest."""

    def run(self, job_id: str) -> None:
        """What an outage keeps this from recording is made good when the lease runs out."""
        token = secrets.token_hex(6)
        store = self._cluster.store.tagged(token)
        try:
            job = not self.stopping.is_set() and leases.claim(store, job_id, token, lease_seconds())
            if not job:
                return
            leases.release(store, token, self._see_through(store, job, token))
            if now := records.find(store, job.id):
                logger.info("Job %s (%s) is %s", job.id, job.kind, now.state)
                self._cluster.tidy(now)
            self._cluster.broker.tell_of(job.id)
            if job.series:
                leases.hasten(store, job.series)
        except Unavailable as error:
            logger.warning("Job %s: %s", job_id, error)

    def _see_through(self, store: Store, job: Job, token: str) -> str | None:
        """Returns what to hold against the job if its process left it unfinished."""
        with _renewing(store, token) as nothing_left:
            runner = self._runner_for(job.queue)
            runner.begin(job)
            logger.info(
                "Job %s (%s) began its attempt %d in process %d",
                job.id,
                job.kind,
                job.attempt,
                runner.pid,
            )
            while not runner.is_over(_NOTICE_SECONDS):
                if self.stopping.is_set() or nothing_left.is_set():
                    runner.kill()
                    return None
        if runner.takes_another():
            self._idle[job.queue].append(runner)
            return None
        cause = runner.close()
        return None if self.stopping.is_set() else cause

    def _runner_for(self, queue: str) -> Runner:
        with suppress(IndexError):
            while not (runner := self._idle[queue].pop()).is_alive:
                runner.close()
            return runner
        return Runner(queue)


@contextmanager
def _renewing(store: Store, token: str) -> Iterator[threading.Event]:
    """Renew a runner's leases meanwhile. The event is set once it has none left.

    It holds none for a moment between two parts, so that must be seen twice in a row.
    """
    over, nothing_left = threading.Event(), threading.Event()

    def renew() -> None:
        idle = 0
        while idle < 2:
            if over.wait(_NOTICE_SECONDS if idle else lease_seconds() / RENEWALS_PER_LEASE):
                return
            with suppress(Unavailable):
                idle = 0 if leases.renew(store, token, lease_seconds()) else idle + 1
        nothing_left.set()

    threading.Thread(target=renew, daemon=True).start()
    try:
        yield nothing_left
    finally:
        over.set()
