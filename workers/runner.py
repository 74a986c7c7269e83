"""Runs one claimed job in an interpreter of its own: `python -m workers.runner JOB_ID`.

CUDA and OpenMP do not survive a fork, and a fresh process gives all of a job's memory back.
"""

import logging
import os
import sys
import threading

from graphstore import jobs
from graphstore.connection import Store
from workers.broker import Broker
from workers.files import Folder
from workers.jobs import Cluster, RunningJob
from workers.settings import Settings


def main(job_id: str) -> None:
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    threading.Thread(target=_end_with_the_worker, daemon=True).start()
    settings = Settings.from_environment()
    with Store(settings.neo4j) as store:
        cluster = Cluster(store, Broker(settings.broker_url), Folder(settings.model_url))
        RunningJob(cluster, jobs.get(store, job_id)).execute()


def _end_with_the_worker() -> None:
    """The worker holds the other end of standard input, so it closes when the worker dies."""
    os.read(sys.stdin.fileno(), 1)
    os._exit(1)


if __name__ == "__main__":
    main(sys.argv[1])
