"""What every worker does on the side, so that every job ends whichever of them dies."""

import logging
import time
from pathlib import Path
from typing import Any

from knockon.graphstore import locks, recovery
from knockon.graphstore.cache import folder as cache
from knockon.graphstore.jobs import leases, records
from knockon.graphstore.jobs.records import Job
from knockon.portfolio.errors import Unavailable
from knockon.workers.catalogue import PRIVATE_JOBS
from knockon.workers.operations.options import Options
from knockon.workers.runtime import private
from knockon.workers.runtime.broker import GPU_QUEUE, QUICK_QUEUE
from knockon.workers.runtime.cluster import PATIENCE_IN_LEASES, Cluster, Once, Order, forget
from knockon.workers.runtime.running import RunningJob
from knockon.workers.runtime.settings import lease_seconds

ROUNDS_PER_LEASE = 6
KEPT_SECONDS = 14 * 86_400
"""How long an ended job's record, its files and its idempotency key last."""
_WENT_SILENT = "Its worker died or stopped answering, as it does when memory runs out."

logger = logging.getLogger(__name__)


class Upkeep:
    """`alive_file` is touched after each round in which Neo4j and the broker answered."""

    def __init__(self, cluster: Cluster, alive_file: Path | None) -> None:
        self._cluster, self._alive_file = cluster, alive_file
        self._well_since = self._gpu_seen = time.monotonic()

    def forever(self) -> None:
        while True:
            try:
                self._round()
            except Exception as error:
                logger.warning("Jobs cannot be tended: %s", error)
                self._well_since = self._gpu_seen = time.monotonic()
            time.sleep(lease_seconds() / ROUNDS_PER_LEASE)

    def _round(self) -> None:
        cluster, lease = self._cluster, lease_seconds()
        # After an outage all leases have run out. Their holders get time to renew them.
        if time.monotonic() - self._well_since > lease / 2:
            _take_back_lapsed(cluster)
        if unclaimed := cluster.own(leases.unclaimed(cluster.store)):
            leases.postpone(cluster.store, [job.id for job in unclaimed], lease / 2)
            _resend(cluster, unclaimed)
        if cluster.broker.workers(GPU_QUEUE):
            self._gpu_seen = time.monotonic()
        elif time.monotonic() - self._gpu_seen > PATIENCE_IN_LEASES * lease:
            _fail_those_for_a_gpu(cluster, unclaimed)
        if self._alive_file:
            self._alive_file.touch()


def _take_back_lapsed(cluster: Cluster) -> None:
    leases.end_transactions_without_a_lease(cluster.store)
    for runner in leases.lapsed(cluster.store):
        for job in leases.release(cluster.store, runner, _WENT_SILENT):
            logger.warning("Job %s (%s) lost its worker, and is %s", job.id, job.kind, job.state)
            cluster.tidy(job)


def _resend(cluster: Cluster, unclaimed: list[Job]) -> None:
    """Send the jobs that the broker does not hold: it lost them, or gave them to a dead worker."""
    held = {queue: cluster.broker.waiting(queue) for queue in {job.queue for job in unclaimed}}
    for job in unclaimed:
        if job.id not in held[job.queue]:
            cluster.broker.send(job.id, job.queue)


def _fail_those_for_a_gpu(cluster: Cluster, unclaimed: list[Job]) -> None:
    for job in unclaimed:
        if job.queue == GPU_QUEUE:
            cause = "The last worker with a GPU has gone. Start one, or use --device cpu."
            records.fail(cluster.store, job.id, Unavailable(cause))


def order_repairs(cluster: Cluster) -> None:
    """Knockon's readers pass over half a write, but another Bolt client would see it."""
    locks.end_silent_holders(cluster.store)
    for head in recovery.abandoned(cluster.store):
        cluster.submit(Order("repair", head.name, Options(), QUICK_QUEUE), Once(repr(head)))


def repair(job: RunningJob) -> dict[str, Any]:
    job.progress("Undoing an interrupted write")
    recovery.settle(job.store, job.portfolio)
    return {}


def clear_up(cluster: Cluster) -> None:
    """Forget old jobs, and tidy after those whose worker died just as they ended."""
    cache.tidy(cluster.store)
    for job in cluster.own(records.untidied(cluster.store)):
        cluster.tidy(job)
        records.mark_tidied(cluster.store, job.id)
    expired = records.ended_before(cluster.store, KEPT_SECONDS)
    expired += records.ended_before(cluster.store, private.KEPT_SECONDS, PRIVATE_JOBS)
    for job in cluster.own(expired):
        forget(cluster.store, cluster.files, job)
