"""A Neo4j, broker and worker of a benchmark's own, so that it touches nobody's portfolios."""

import json
import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from benchmarks.harness import RESULTS
from knockon.graphstore.connection import Store
from knockon.graphstore.jobs import records
from knockon.services.stack import Stack


@contextmanager
def private_stack(name: str) -> Iterator[Stack]:
    """Its data stays in `results/NAME-home`, so that a stopped benchmark can go on."""
    for variable in ("KNOCKON_NEO4J_URI", "KNOCKON_BROKER_URL", "KNOCKON_MODEL_URL"):
        os.environ.pop(variable, None)
    os.environ["KNOCKON_HOME"] = str(RESULTS / f"{name}-home")
    stack = Stack(print)
    try:
        yield stack
    finally:
        stack.stop()


def cancel_jobs(store: Store) -> None:
    """Those of a run that was stopped would resume, and compete with this one."""
    for job in records.recent(store, None, limit=100)[0]:
        records.cancel(store, job.id)


def knockon(*arguments: object) -> Any:
    """What a command prints with `--json`."""
    command = [sys.executable, "-m", "knockon", *map(str, arguments), "--json"]
    return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
