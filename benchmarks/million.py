"""From CSV through Neo4j to published scores, with the peak private memory of each Python process.

    python -m benchmarks.million --firms 1000000

Each step is a command. Private memory is what is resident and maps no file, which only Linux tells.
"""

import argparse
import threading
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

import psutil

from benchmarks.harness import Steps, timed
from benchmarks.services import cancel_jobs, knockon, private_stack
from knockon.graphstore.recovery import opened
from knockon.portfolio.economy import generate
from knockon.portfolio.files.writing import write_tables
from knockon.services.stack import Stack

NAME = "economy"
SAMPLE_SECONDS = 0.05


def write_files(firms: int, years: int, folder: Path) -> dict[str, int]:
    tables = generate(firms, years=years)
    write_tables(tables, folder)
    return {table: len(rows) for table, rows in tables.frames()}


def in_a_process_of_its_own(firms: int, years: int, folder: Path) -> dict[str, int]:
    with ProcessPoolExecutor(1) as pool:
        return pool.submit(write_files, firms, years, folder).result()


@contextmanager
def peaks(stack: Stack) -> Iterator[dict[str, float]]:
    """In GB, the most that any one process of the command, and of the worker, has held."""
    found, over = {"command": 0.0, "worker": 0.0}, threading.Event()
    worker = psutil.Process(stack.worker.pid)
    services = {stack.neo4j.pid, stack.valkey.pid, worker.pid}

    def sample() -> None:
        while not over.wait(SAMPLE_SECONDS):
            commands = [each for each in psutil.Process().children() if each.pid not in services]
            families = {"command": commands, "worker": [worker, *worker.children(recursive=True)]}
            for role, processes in families.items():
                for process in processes:
                    with suppress(psutil.NoSuchProcess):
                        memory = process.memory_info()
                        found[role] = max(found[role], round((memory.rss - memory.shared) / 1e9, 2))

    sampler = threading.Thread(target=sample)
    sampler.start()
    try:
        yield found
    finally:
        over.set()
        sampler.join()


def measured(stack: Stack, *command: object) -> dict[str, Any]:
    with peaks(stack) as gigabytes:
        seconds, result = timed(lambda: knockon(*command, "--portfolio", NAME))
    rescored = {"rescored": result["rescored"]} if "rescored" in result else {}
    return {"seconds": round(seconds, 1), "peak private GB": gigabytes, **rescored}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--firms", type=int, default=1_000_000)
    parser.add_argument("--years", type=int, default=3)
    parser.add_argument("--model", default="gbdt")
    asked = parser.parse_args()
    name = f"million-{asked.firms}-{asked.years}-{asked.model}"
    steps = Steps(name)
    with private_stack(name) as stack:
        files = stack.home / "files"
        steps.run("rows", partial(in_a_process_of_its_own, asked.firms, asked.years, files))
        with opened(stack.start_servers().neo4j) as store:
            cancel_jobs(store)
        stack.start_all()
        steps.run("load", partial(measured, stack, "load", files))
        steps.run("train", partial(measured, stack, "train", "--model", asked.model))
        steps.run("score", partial(measured, stack, "score", "--full"))
        steps.run("score again", partial(measured, stack, "score"))


if __name__ == "__main__":
    main()
