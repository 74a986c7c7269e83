"""Runs each claimed job in a process of its own, which gives all of the job's memory back.

CUDA and OpenMP do not survive a fork once they have been used. So jobs are forked from a server
that has only imported code, and that saves each job several seconds.
"""

import logging
import multiprocessing
import os
import sys
import threading
from contextlib import suppress
from multiprocessing import forkserver
from multiprocessing.process import BaseProcess

from threadpoolctl import threadpool_limits

from knockon.graphstore.connection import Store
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
LIBRARIES = (
    *("celery.app.base", "fsspec", "jinja2", "neo4j", "pandas", "pyarrow.parquet", "redis"),
    *("lightgbm", "matplotlib.figure", "numba", "scipy.stats", "sklearn.cluster"),
    *("sklearn.linear_model", "knockon.gnn.backend", "torch._dynamo"),
)


def warm_up() -> None:
    """Start the server. Jobs get the environment that this process has now."""
    os.environ["PYTHONSAFEPATH"] = "1"  # nothing is imported from the working directory
    forkserver.set_forkserver_preload([*LIBRARIES, __name__, f"{__package__}.preload"])
    forkserver.ensure_running()


def start(job: Job) -> BaseProcess:
    process = multiprocessing.get_context("forkserver").Process(target=_run, args=(job,))
    process.start()
    return process


def _run(job: Job) -> None:
    logging.basicConfig(format=LOG_FORMAT)
    threading.Thread(target=_end_with_the_worker, daemon=True).start()
    # Quick jobs have no cores set aside for them. They take one, ahead of the long jobs.
    if job.queue == QUICK_QUEUE:
        threadpool_limits(1)
    else:
        os.nice(NICENESS_OF_LONG_JOBS)
    settings, runner = Settings.from_environment(), str(job.runner)
    with Store(settings.neo4j) as store:
        cluster = Cluster.of(store.tagged(runner), settings)
        try:
            run_with_siblings(cluster, job)
        except Transient as error:
            logging.warning("Job %s (%s) was interrupted: %s", job.id, job.kind, error)
            with suppress(Transient):
                leases.release(cluster.store, runner, str(error), resumable=True)
            sys.exit(LOST_CONNECTION)


def _end_with_the_worker() -> None:
    if worker := multiprocessing.parent_process():
        worker.join()
        os._exit(1)
