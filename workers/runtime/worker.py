"""The Celery worker. Its threads only claim jobs and watch over the processes that run them.

Long jobs, quick jobs and beat's ticks each have a lane, so that none waits behind training.
Beside them run Celery beat and `workers.runtime.upkeep`.

A lane: a Celery consumer of some queues, which takes a message only when it has a free slot.

Celery's own way to get that is to acknowledge late. But an acknowledgement that fails while the
broker is down then costs the slot for good, and each job ends in a pause of two seconds. So a lane
counts its own tasks. A message that dies with its worker is sent again by `workers.runtime.upkeep`.
"""

import logging
import os
import signal
import socket
import threading
from collections.abc import Callable
from concurrent.futures import Future
from pathlib import Path
from typing import Any

import joblib
from celery import Celery, signals
from celery.beat import Service
from celery.concurrency.thread import ApplyResult, TaskPool
from celery.worker.consumer import Consumer
from celery.worker.loops import synloop

from knockon.graphstore.connection import Store
from knockon.portfolio.errors import Unavailable
from knockon.tabular import gpu
from knockon.workers.runtime import runner, schedules, upkeep
from knockon.workers.runtime.broker import (
    CPU_QUEUE,
    GPU_QUEUE,
    QUICK_QUEUE,
    TASK,
    TICK_QUEUE,
    Broker,
)
from knockon.workers.runtime.cluster import Cluster
from knockon.workers.runtime.settings import Settings, lease_seconds
from knockon.workers.runtime.supervisor import Supervisor

_SOON = 0.05
"""The seconds after which a full lane looks for a free slot again."""

QUICK_SLOTS = 2
TICK = "knockon.tick"
THREAD_LIMITS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "NUMBA_NUM_THREADS")
HUGE_PAGES = "THP_MEM_ALLOC_ENABLE"
"""torch then asks for huge pages, as NumPy does. Page faults take a fifth of a large epoch."""

logger = logging.getLogger(__name__)


def lane(queues: list[str], slots: int) -> dict[str, Any]:
    """Celery's options for a consumer that takes a message only when it has a free slot."""
    return {
        "queues": queues,
        "concurrency": slots,
        "hostname": f"{queues[0]}-{os.getpid()}@{socket.gethostname()}",
        "pool_cls": _Slots,
        "consumer_cls": _Consumer,
        "use_eventloop": False,  # there is only one in a process
        "without_gossip": True,
        "without_mingle": True,
        "without_heartbeat": True,
    }


class _Slots(TaskPool):
    _taken: tuple[Future[Any], ...] = ()

    def on_apply(self, *arguments: Any, **options: Any) -> ApplyResult:
        started = super().on_apply(*arguments, **options)
        self._taken = (*self._taken, started.f)
        return started

    def has_room(self) -> bool:
        self._taken = tuple(task for task in self._taken if not task.done())
        return len(self._taken) < self.limit


class _Consumer(Consumer):
    def loop(self, owner: Consumer, connection: Any, consumer: Any, *rest: Any) -> None:
        drain, has_room = connection.drain_events, self.pool.has_room
        consumer.channel.qos.can_consume = has_room
        connection.drain_events = lambda timeout: drain(timeout=timeout if has_room() else _SOON)
        synloop(owner, connection, consumer, *rest)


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
    os.environ.setdefault(HUGE_PAGES, "1")
    proof = gpu.prove()  # first, so that the jobs inherit it
    runner.warm_up()
    logging.basicConfig(format=runner.LOG_FORMAT, level=logging.INFO)
    logging.getLogger("celery").setLevel(logging.WARNING)
    logging.getLogger("neo4j").setLevel(logging.CRITICAL)
    signals.setup_logging.connect(lambda **_: None, weak=False)  # else Celery sets up its own
    _report(proof)
    _Worker(settings, slots, threads, alive_file).start()


class _Worker:
    def __init__(
        self, settings: Settings, slots: int, threads: int, alive_file: Path | None
    ) -> None:
        self._settings, self._slots, self._threads = settings, slots, threads
        self._queues = [CPU_QUEUE, GPU_QUEUE] if gpu.proof().working else [CPU_QUEUE]
        self._cluster = Cluster.of(Store(settings.neo4j).tagged("upkeep"), settings)
        self._supervisor = Supervisor(self._cluster)
        self._upkeep = upkeep.Upkeep(self._cluster, alive_file)

    def start(self) -> None:
        """The lane of long jobs has the main thread, and so hears the signal to stop."""
        signals.worker_ready.connect(lambda **_: self._start_the_rest(), weak=False)
        signals.worker_shutting_down.connect(
            lambda **_: self._supervisor.stopping.set(), weak=False
        )
        self._app().Worker(quiet=True, **lane(self._queues, self._slots)).start()

    def _start_the_rest(self) -> None:
        self._in_background(self._app().WorkController(**lane([QUICK_QUEUE], QUICK_SLOTS)).start)
        self._in_background(self._app().WorkController(**lane([TICK_QUEUE], 1)).start)
        self._in_background(Service(self._app(), scheduler_cls="celery.beat:Scheduler").start)
        self._in_background(self._upkeep.forever)
        self._cluster.broker.announce([QUICK_QUEUE], QUICK_SLOTS)
        self._cluster.broker.announce(self._queues, self._slots)
        logger.info("The worker is ready. Slots: %d. Threads each: %d", self._slots, self._threads)

    def _app(self) -> Celery:
        def run(job_id: str) -> None:
            self._supervisor.run(job_id)

        def tick() -> None:
            try:
                upkeep.clear_up(self._cluster)  # first, since the others need room on the disk
                schedules.submit_due(self._cluster)
                upkeep.order_repairs(self._cluster)
            except Unavailable as error:
                logger.warning("Schedules cannot be checked: %s", error)

        app, seconds = Broker(self._settings.broker_url).app, lease_seconds()
        app.task(name=TASK, shared=False)(run)
        app.task(name=TICK, shared=False)(tick)
        options = {"queue": TICK_QUEUE, "expires": seconds}
        app.conf.beat_schedule = {TICK: {"task": TICK, "schedule": seconds, "options": options}}
        return app

    def _in_background(self, work: Callable[[], object]) -> None:
        """A worker that lacks a part would look well, so it stops if one ends."""

        def vital() -> None:
            try:
                work()
            finally:
                if not self._supervisor.stopping.is_set():
                    logger.error("A part of the worker has ended, so the worker stops")
                    os.kill(os.getpid(), signal.SIGTERM)

        threading.Thread(target=vital, daemon=True).start()


def _report(proof: gpu.Proof) -> None:
    serves = "serves" if proof.working else "does not serve"
    level = logging.WARNING if any(card.fault for card in proof.cards) else logging.INFO
    logger.log(level, "This worker %s the GPU queue: %s", serves, proof.verdict)
