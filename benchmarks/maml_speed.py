"""Batched tasks against a loop, and 285,000 synthetic transactions through the real command.

python -m benchmarks.maml_speed [batching] [scale]
"""

import os
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import psutil

from benchmarks.harness import Steps, timed
from benchmarks.services import knockon, private_stack
from knockon.portfolio.files.writing import write_csv
from tests.transactions import payments

TRANSACTIONS, FEATURES, REPEATS = 285_000, 30, 40


def batching():
    """CPU time of one meta-gradient at the default settings: the best of interleaved runs."""
    import torch

    from knockon.tabular.models.neural.maml import learner
    from knockon.tabular.models.neural.maml.cases import copies_of
    from knockon.tabular.models.neural.maml.settings import MamlSettings
    from knockon.tabular.models.neural.maml.tasks import SOUND_PER_SHOT

    settings = MamlSettings()
    count = settings.shots * (copies_of(settings.shots, settings.crossing) + 1 + SOUND_PER_SHOT)
    labels, shares = (torch.arange(count) < 2 * settings.shots).float(), torch.ones(count) / count
    inputs = torch.randn(2, settings.batch, count, FEATURES)
    weights = learner.initial_weights(FEATURES, settings.hidden, seed=0)

    def gradients(tasks):
        sides = (learner.TaskRows(side, labels, shares) for side in tasks)
        return learner.meta_gradients(weights, *sides, settings.inner_steps, settings.inner_rate)[1]

    def looped():
        each = zip(*map(gradients, inputs.split(1, dim=1)), strict=True)
        return [torch.stack(layer).mean(0) for layer in each]

    torch.testing.assert_close(gradients(inputs), looped())
    works = (lambda: gradients(inputs), looped)
    runs = [[timed(work, time.process_time)[0] for work in works] for _ in range(REPEATS)]
    batched, loop = map(min, zip(*runs, strict=True))
    return {"batched_ms": 1000 * batched, "loop_ms": 1000 * loop, "ratio": loop / batched}


def scale():
    frames, _ = payments(TRANSACTIONS, 30, 5000, signals=28, fraud_rate=0.00172)
    with tempfile.TemporaryDirectory() as name, private_stack("maml") as stack:
        folder = Path(name)
        (book := folder / folder.name).mkdir()
        for table, rows in frames.items():
            write_csv(rows, book / f"{table}.csv")
        knockon("up")
        return watched(("run", book, "--out", folder / "out"), stack)


def watched(command, stack):
    """A command's seconds, and the peak resident memory of it and all the services, in GB."""
    peaks = {"knockon_gb": 0, "neo4j_gb": 0, "together_gb": 0}
    own = psutil.Process().memory_info().rss
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(timed, lambda: knockon(*command))
        while not running.done():
            java = resident(stack.neo4j.pid)
            rest = resident(stack.worker.pid, stack.valkey.pid, os.getpid()) - own
            for name, now in zip(peaks, (rest, java, java + rest), strict=True):
                peaks[name] = max(peaks[name], now / 1e9)
            time.sleep(0.25)
    return {"seconds": running.result()[0], **peaks}


def resident(*roots):
    """The bytes that these processes and their descendants hold."""
    held = 0
    for root in map(psutil.Process, roots):
        for process in (root, *root.children(recursive=True)):
            with suppress(psutil.NoSuchProcess):
                held += process.memory_info().rss
    return held


if __name__ == "__main__":
    steps = Steps("maml-speed")
    for measure in (batching, scale):
        if measure.__name__ in (sys.argv[1:] or [measure.__name__]):
            steps.run(measure.__name__, measure)
