"""Sharded jobs on one single-thread worker and on two, and how soon a dead worker's job resumes.

    python -m benchmarks.scale_out --firms 30000

Times are of the whole job, from its submission to its end. `--firms` sizes the scoring.
"""

import argparse
import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import pandas as pd

from benchmarks.harness import Steps, timed
from benchmarks.services import cancel_jobs, private_stack
from knockon.graphstore.connection import Store
from knockon.graphstore.facts.loading import load
from knockon.graphstore.jobs import records
from knockon.modelling.study import Comparison, Recipe, Study
from knockon.portfolio.economy import generate
from knockon.workers.operations.caller import Caller
from knockon.workers.operations.contagion.options import SimulateOptions
from knockon.workers.operations.score.options import ScoreOptions
from knockon.workers.operations.table import SCORE, SIMULATE, TRAIN
from knockon.workers.operations.train.options import TrainOptions
from knockon.workers.operations.train.orders import comparing
from knockon.workers.runtime.broker import CPU_QUEUE
from knockon.workers.runtime.cluster import Cluster, Order
from knockon.workers.runtime.settings import Settings

SMALL, LARGE = "small", "large"
SMALL_FIRMS = 5_000


def shards(cluster: Cluster, workers: int) -> Order:
    request = SimulateOptions(scenarios=1_000_000, total_pds=False)
    return SIMULATE.order(cluster, SMALL, request)


def seeds(cluster: Cluster, workers: int) -> Order:
    recipes = {"gbdt": Recipe(model="gbdt")}
    request = Comparison(study=Study(), recipes=recipes, seeds=range(16), baseline="gbdt")
    return comparing(Caller(cluster, SMALL), "evaluate", request)


def partitions(cluster: Cluster, workers: int) -> Order:
    return SCORE.order(cluster, LARGE, ScoreOptions(partitions=workers, full=True))


JOBS = {shards: "lenders", seeds: "comparison", partitions: "scores"}
"""Each with the table that must come out the same."""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--firms", type=int, default=30_000)
    firms = parser.parse_args().firms
    steps = Steps(f"scale_out-{firms}")
    with private_stack(f"scale_out-{firms}") as stack:
        settings = stack.start_servers()
        with Store(settings.neo4j) as store:
            cluster = Cluster.of(store, settings)
            cancel_jobs(store)
            with worker(cluster, settings):
                steps.run("set up", lambda: timed(lambda: set_up(cluster, firms))[0])
                for order, table in JOBS.items():
                    steps.run(order.__name__, partial(compare, cluster, settings, order, table))
            steps.run("seconds to resume", lambda: resume(cluster, settings))


def set_up(cluster: Cluster, large: int) -> None:
    for name, firms in {SMALL: SMALL_FIRMS, LARGE: large}.items():
        load(cluster.store, name, generate(firms))
        with cluster.run(TRAIN.order(cluster, name, TrainOptions(model="gbdt"), "benchmark")):
            pass
    with cluster.run(SIMULATE.order(cluster, SMALL, SimulateOptions(scenarios=1_000))):
        pass  # compiles the solver


def compare(
    cluster: Cluster, settings: Settings, order: Callable[[Cluster, int], Order], table: str
) -> dict[str, Any]:
    def run(workers: int) -> pd.DataFrame:
        with cluster.run(order(cluster, workers)) as job:
            return job.table(table)

    alone, expected = timed(lambda: run(1))
    with worker(cluster, settings):
        together, found = timed(lambda: run(2))
    same = found.equals(expected)
    return {"one": alone, "two": together, "speed-up": alone / together, "same result": same}


def resume(cluster: Cluster, settings: Settings) -> float:
    """From the death of the worker that runs a job to the job's start on another."""
    with worker(cluster, settings) as doomed:
        job = cluster.submit(seeds(cluster, 1))
        while not records.children(cluster.store, job.id):
            time.sleep(0.1)
        with worker(cluster, settings):
            os.killpg(doomed.pid, signal.SIGKILL)
            killed = time.monotonic()
            while records.get(cluster.store, job.id).attempt < 2:
                time.sleep(0.1)
            seconds = time.monotonic() - killed
            cluster.cancel(job.id)
    return seconds


@contextmanager
def worker(cluster: Cluster, settings: Settings) -> Iterator[subprocess.Popen[bytes]]:
    """One more worker, of one slot and one thread, once it has finished starting."""
    before = cluster.broker.workers(CPU_QUEUE)
    with subprocess.Popen(
        [sys.executable, "-m", "knockon", "worker", "--slots", "1", "--threads", "1"],
        env=os.environ | settings.to_environment(),
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    ) as process:
        try:
            while cluster.broker.workers(CPU_QUEUE) == before:
                time.sleep(0.1)
            time.sleep(10)  # it is still importing libraries
            yield process
        finally:
            process.terminate()


if __name__ == "__main__":
    main()
