"""What every worker does on the side, so that every job ends whichever of them dies."""

import logging
import time
from pathlib import Path
from typing import Any

from graphstore import jobs, leases, recovery
from graphstore.errors import Unavailable
from workers.broker import QUICK_QUEUE
from workers.jobs import Cluster, Once, Order, forget
from workers.options import Options
from workers.running import RunningJob
from workers.settings import lease_seconds

ROUNDS_PER_LEASE = 6
KEPT_SECONDS = 14 * 86_400
"""How long an ended job's record, its files and its idempotency key last."""
_WENT_SILENT = "Its worker died or stopped answering, as it does when memory runs out."

logger = logging.getLogger(__name__)


def tend_jobs_forever(cluster: Cluster, alive_file: Path | None) -> None:
    connected_since = time.monotonic()
    while True:
        try:
            # After an outage all leases have run out. Their holders get time to renew them.
            if time.monotonic() - connected_since > lease_seconds() / 2:
                _take_back_lapsed(cluster)
            unclaimed = leases.unclaimed(cluster.store, lease_seconds() / 2)
            if alive_file:
                alive_file.touch()
        except Exception as error:
            logger.warning("Leases cannot be checked: %s", error)
            connected_since = time.monotonic()
        else:
            _resend(cluster, unclaimed)
        time.sleep(lease_seconds() / ROUNDS_PER_LEASE)


def _take_back_lapsed(cluster: Cluster) -> None:
    leases.end_transactions_without_a_lease(cluster.store)
    for runner in leases.lapsed(cluster.store):
        for job in leases.release(cluster.store, runner, _WENT_SILENT):
            logger.warning("Job %s (%s) lost its worker, and is %s", job.id, job.kind, job.state)
            cluster.tidy(job)


def _resend(cluster: Cluster, unclaimed: list[tuple[str, str]]) -> None:
    """Send the jobs that the broker does not hold: it lost them, or gave them to a dead worker."""
    try:
        held = {queue: cluster.broker.waiting(queue) for queue in {queue for _, queue in unclaimed}}
        for job_id, queue in unclaimed:
            if job_id not in held[queue]:
                cluster.broker.send(job_id, queue)
    except Unavailable as error:
        logger.warning("Jobs cannot be sent: %s", error)


def order_repairs(cluster: Cluster) -> None:
    """Knockon's readers pass over half a write, but another Bolt client would see it."""
    for head in recovery.abandoned(cluster.store):
        cluster.submit(Order("repair", head.name, Options(), QUICK_QUEUE), Once(repr(head)))


def repair(job: RunningJob) -> dict[str, Any]:
    job.progress("Undoing an interrupted write")
    recovery.settle(job.store, job.portfolio)
    return {}


def forget_old_jobs(cluster: Cluster) -> None:
    for job in jobs.ended_before(cluster.store, KEPT_SECONDS):
        forget(cluster.store, cluster.files, job)
