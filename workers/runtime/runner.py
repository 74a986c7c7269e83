"""The processes that run claimed jobs.

A long job gets a process of its own, which gives all of the job's memory back. Quick jobs follow
each other in one, and so find its connections, models and compiled code ready.

CUDA and OpenMP do not survive a fork once they have been used. So these processes are forked from a
server that has only imported code, and that saves each of them several seconds.
"""

import logging
import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from multiprocessing import forkserver
from multiprocessing.connection import Connection, wait
from multiprocessing.util import Finalize

import psutil
from threadpoolctl import threadpool_limits

from knockon.graphstore.connection import Store
from knockon.graphstore.disk import MEGABYTE
from knockon.graphstore.jobs import leases
from knockon.graphstore.jobs.records import Job
from knockon.portfolio.errors import Transient
from knockon.workers.runtime.broker import QUICK_QUEUE
from knockon.workers.runtime.cluster import Cluster
from knockon.workers.runtime.running import run_with_siblings
from knockon.workers.runtime.settings import Settings

LOG_FORMAT = "%(asctime)s %(levelname)s %(message)s"
LOST_CONNECTION = os.EX_TEMPFAIL
NICENESS_OF_LONG_JOBS = 5
MOST_GROWTH = 768 * MEGABYTE
"""A process whose quick jobs have left it larger by more than this is replaced."""
LIBRARIES = (
    *("celery.app.base", "fsspec", "jinja2", "neo4j", "pandas", "pyarrow.parquet", "redis"),
    *("lightgbm", "matplotlib.figure", "numba", "scipy.stats", "sklearn.cluster"),
    *("sklearn.linear_model", "knockon.gnn.backend", "torch._dynamo"),
)

# Starting any process also reaps the others, so threads take turns to read exit codes.
_reaping = threading.Lock()


def warm_up() -> None:
    """Start the server. Jobs get the environment that this process has now."""
    os.environ["PYTHONSAFEPATH"] = "1"  # nothing is imported from the working directory
    forkserver.set_forkserver_preload([*LIBRARIES, __name__, f"{__package__}.preload"])
    forkserver.ensure_running()


class Runner:
    """A process for the jobs of one queue, as the worker sees it."""

    def __init__(self, queue: str) -> None:
        context = multiprocessing.get_context("forkserver")
        self._line, far_end = context.Pipe()
        self._process = context.Process(target=_serve, args=(far_end, queue))
        with _reaping, far_end:
            self._process.start()
        self.pid = self._process.pid
        # At its exit, Python waits for its processes. An idle one ends when its line is closed.
        self._hang_up = Finalize(self, self._line.close, exitpriority=0)

    @property
    def is_alive(self) -> bool:
        return not wait([self._process.sentinel], 0)

    def begin(self, job: Job) -> None:
        with suppress(ConnectionError):  # its death shows in `is_over`
            self._line.send(job)

    def is_over(self, within_seconds: float) -> bool:
        """Whether the job has ended, or the process has."""
        return bool(wait([self._line, self._process.sentinel], within_seconds))

    def takes_another(self) -> bool:
        """Once the job is over."""
        with suppress(EOFError, ConnectionError):
            return self._line.poll() and self._line.recv()
        return False

    def kill(self) -> None:
        self._process.kill()
        self.close()

    def close(self) -> str:
        """Wait for the process to end. Returns what to hold against a job that it left open."""
        self._hang_up()
        wait([self._process.sentinel])
        with _reaping:
            self._process.join()
        status = self._process.exitcode
        if status == -signal.SIGKILL:
            return "Its process was killed, most likely for lack of memory."
        if status == LOST_CONNECTION:
            return "It lost its connection to Neo4j."
        return f"Its process ended with status {status}. The worker's log has more."


def _serve(line: Connection, queue: str) -> None:
    logging.basicConfig(format=LOG_FORMAT)
    threading.Thread(target=_end_with_the_worker, daemon=True).start()
    # Quick jobs have no cores set aside for them. They take one, ahead of the long jobs.
    if queue == QUICK_QUEUE:
        threadpool_limits(1)
    else:
        os.nice(NICENESS_OF_LONG_JOBS)
    settings, largest = Settings.from_environment(), _private_bytes() + MOST_GROWTH
    with Store(settings.neo4j) as store:
        cluster = Cluster.of(store, settings)
        for job in _jobs(line):
            _run(cluster, job)
            if queue != QUICK_QUEUE or _private_bytes() > largest:
                return
            line.send(True)


def _jobs(line: Connection) -> Iterator[Job]:
    with suppress(EOFError):
        while True:
            yield line.recv()


def _run(cluster: Cluster, job: Job) -> None:
    runner = str(job.runner)
    cluster = replace(cluster, store=cluster.store.tagged(runner))
    # Neo4j may have restarted since the last job. One failed query drops all dead connections.
    with suppress(Transient):
        cluster.store.now()
    try:
        run_with_siblings(cluster, job)
    except Transient as error:
        logging.warning("Job %s (%s) was interrupted: %s", job.id, job.kind, error)
        with suppress(Transient):
            leases.release(cluster.store, runner, str(error), resumable=True)
        sys.exit(LOST_CONNECTION)


def _private_bytes() -> int:
    """Mapped files do not count: the system takes their pages back when it needs them."""
    memory = psutil.Process().memory_info()
    return memory.rss - getattr(memory, "shared", 0)


def _end_with_the_worker() -> None:
    if worker := multiprocessing.parent_process():
        worker.join()
        os._exit(1)
