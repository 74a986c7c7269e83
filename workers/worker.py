"""The Celery worker. Its threads only claim jobs and watch over the processes that run them.

Long jobs, quick jobs and beat's ticks each have a lane: a Celery consumer with slots of its own, so
that none waits behind training. Beside them run Celery beat and `workers.upkeep`.
"""

import logging
import os
import shutil
import socket
import subprocess
import sys
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

import joblib
from celery import Celery, signals
from celery.beat import Service

from graphstore.connection import Store
from graphstore.errors import Unavailable
from workers import runner, schedules, upkeep
from workers.broker import CPU_QUEUE, GPU_QUEUE, QUICK_QUEUE, TASK, TICK_QUEUE, Broker
from workers.jobs import Cluster
from workers.settings import Settings, lease_seconds
from workers.supervisor import Supervisor

QUICK_SLOTS = 2
TICK = "knockon.tick"
THREAD_LIMITS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "NUMBA_NUM_THREADS")

logger = logging.getLogger(__name__)


def share_out(cores: int, slots: int | None, threads: int | None) -> tuple[int, int]:
    """The slots and threads that were not chosen, such that together they fit the cores."""
    if slots is None:
        slots = max(1, cores // threads) if threads else min(cores, max(2, cores // 4))
    return slots, threads or max(1, cores // slots)


def serve(
    settings: Settings,
    slots: int | None = None,
    threads: int | None = None,
    alive_file: Path | None = None,
) -> None:
    """Take jobs until told to stop. `slots` long jobs run at once, with `threads` threads each."""
    threads = threads or int(os.environ.get("KNOCKON_THREADS") or 0) or None
    slots, threads = share_out(joblib.cpu_count(), slots, threads)  # heeds a container's quota
    os.environ.update(settings.to_environment() | dict.fromkeys(THREAD_LIMITS, str(threads)))
    runner.warm_up()
    queues = [CPU_QUEUE, GPU_QUEUE] if _has_gpu() else [CPU_QUEUE]
    cluster = Cluster.of(Store(settings.neo4j).tagged("upkeep"), settings)
    supervisor = Supervisor(cluster)
    signals.worker_shutting_down.connect(lambda **_: supervisor.stop(), weak=False)

    def run(job_id: str) -> None:
        supervisor.run(job_id)

    def tick() -> None:
        try:
            schedules.submit_due(cluster)
            upkeep.order_repairs(cluster)
            upkeep.forget_old_jobs(cluster)
        except Unavailable as error:
            logger.warning("Schedules cannot be checked: %s", error)

    def lane(name: str) -> tuple[Celery, dict[str, Any]]:
        app = Broker(settings.broker_url).app
        app.task(name=TASK, shared=False)(run)
        app.task(name=TICK, shared=False)(tick)
        alone = dict.fromkeys(("without_gossip", "without_mingle", "without_heartbeat"), True)
        hostname = f"{name}-{os.getpid()}@{socket.gethostname()}"
        return app, {"pool_cls": "threads", "hostname": hostname, "use_eventloop": False, **alone}

    def start_the_rest(**_: object) -> None:
        for queue, count in ((QUICK_QUEUE, QUICK_SLOTS), (TICK_QUEUE, 1)):
            app, options = lane(queue)
            _in_background(app.WorkController(queues=[queue], concurrency=count, **options).start)
        _in_background(_beat(Broker(settings.broker_url).app).start)
        _in_background(upkeep.Upkeep(cluster, alive_file).forever)
        cluster.broker.announce([QUICK_QUEUE], QUICK_SLOTS)
        cluster.broker.announce(queues, slots)
        logger.info("The worker is ready. Slots: %d. Threads for each: %d", slots, threads)

    signals.worker_ready.connect(start_the_rest, weak=False)
    logging.getLogger("celery").setLevel(logging.WARNING)
    logging.getLogger("neo4j").setLevel(logging.ERROR)
    logging.basicConfig(format=runner.LOG_FORMAT, level=logging.INFO)
    signals.setup_logging.connect(lambda **_: None, weak=False)  # else Celery sets up its own
    app, options = lane(CPU_QUEUE)
    app.Worker(queues=queues, concurrency=slots, quiet=True, **options).start()


def _beat(app: Celery) -> Service:
    seconds = lease_seconds()
    options = {"queue": TICK_QUEUE, "expires": seconds}
    app.conf.beat_schedule = {TICK: {"task": TICK, "schedule": seconds, "options": options}}
    return Service(app, scheduler_cls="celery.beat:Scheduler")


def _in_background(work: Callable[[], object]) -> None:
    threading.Thread(target=work, daemon=True).start()


def _has_gpu() -> bool:
    """Ask torch in another process, so that this one stays small."""
    probe = "import sys, torch; sys.exit(not torch.cuda.is_available())"
    return bool(shutil.which("nvidia-smi")) and not subprocess.call(
        [sys.executable, "-P", "-c", probe]
    )
