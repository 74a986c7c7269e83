"""Runs each claimed job in a process of its own, which gives all of the job's memory back.

CUDA and OpenMP do not survive a fork once they have been used. So jobs are forked from a server
that has only imported the large libraries, and that saves each job several seconds.
"""

import logging
import multiprocessing
import os
import threading
from multiprocessing import forkserver
from multiprocessing.process import BaseProcess

from graphstore import jobs
from graphstore.connection import Store
from workers.broker import Broker
from workers.files import Folder
from workers.jobs import Cluster, RunningJob
from workers.settings import Settings

LIBRARIES = (
    *("celery.app.base", "fsspec", "jinja2", "neo4j", "pandas", "pyarrow.parquet", "redis"),
    *("lightgbm", "matplotlib.figure", "numba", "scipy.stats", "sklearn.cluster"),
    *("sklearn.linear_model", "gnn", "dgl", "torch._dynamo"),
)


def warm_up() -> None:
    """Start the server. Jobs get the environment that this process has now."""
    os.environ["PYTHONSAFEPATH"] = "1"  # nothing is imported from the working directory
    forkserver.set_forkserver_preload(list(LIBRARIES))
    forkserver.ensure_running()


def start(job_id: str) -> BaseProcess:
    process = multiprocessing.get_context("forkserver").Process(target=_run, args=(job_id,))
    process.start()
    return process


def _run(job_id: str) -> None:
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    threading.Thread(target=_end_with_the_worker, daemon=True).start()
    settings = Settings.from_environment()
    with Store(settings.neo4j) as store:
        cluster = Cluster(store, Broker(settings.broker_url), Folder(settings.model_url))
        RunningJob(cluster, jobs.get(store, job_id)).execute()


def _end_with_the_worker() -> None:
    if worker := multiprocessing.parent_process():
        worker.join()
        os._exit(1)
