"""HGNN-EBP on a CPU: against PyTorch Geometric, on ten times the graph, and on a million firms.

    OMP_NUM_THREADS=1 python -m benchmarks.gnn_speed [pyg] [scaling] [million]

Times are CPU seconds. Each measurement has a process of its own, so peak memory is its own too.
Like a worker's, it has huge pages, under PyG too.
"""

import argparse
import multiprocessing
import os
import statistics
import sys
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import psutil
import torch

from benchmarks.gnn_panel import random_portfolio
from benchmarks.harness import Steps, peak_gigabytes, timed
from knockon.gnn.models.hgnn_ebp import HgnnEbp
from knockon.modelling.dataset import Dataset
from knockon.modelling.study import Study
from knockon.modelling.tasks import dataset_of
from knockon.portfolio.economy import generate
from knockon.portfolio.snapshot import Snapshot
from knockon.tabular.panel import taken
from knockon.workers.runtime.worker import HUGE_PAGES

PYG_STATES = 50_000
SCALING_STATES = 10_000
MILLION, YEARS = 1_000_000, 3
cpu_timed = partial(timed, clock=time.process_time)


def apart(work: Callable[..., Any], *arguments: Any) -> Any:
    with multiprocessing.get_context("forkserver").Pool(1) as pool:
        return pool.apply(work, arguments)


def epoch(
    states: int, batching: str, repeats: int, pyg: str = "", edges: bool = True
) -> dict[str, Any]:
    """The median epoch over every training example, and the memory that training adds."""
    panel, train, valid = random_portfolio(states)
    train.labels[::2] = 1  # with no rare class, an epoch leaves nobody out
    if not edges:
        panel = replace(panel, edges=taken(panel.edges, slice(0)))

    class Measured(HgnnEbp):
        def network(self) -> Any:
            network = super().network()
            if pyg:
                from benchmarks.gnn_pyg import convert

                convert(network, pyg)
            return network

    torch.manual_seed(0)
    model = Measured({"members": 1, "batching": batching, "examples_per_epoch": states})
    trainer, batches, _ = model.prepare(panel, train, valid)
    before = psutil.Process().memory_info().rss / 1e9
    seconds = [cpu_timed(partial(trainer.train_epoch, batches))[0] for _ in range(repeats)]
    return {"seconds": statistics.median(seconds), "gigabytes": peak_gigabytes() - before}


def largest_difference(layout: str) -> float:
    """Between Knockon's scores and PyG's, with the same trained weights."""
    from benchmarks.gnn_pyg import convert

    panel, train, valid = random_portfolio(2000)
    model = HgnnEbp({"members": 1, "epochs": 10, "trees": False})
    model.fit(panel, train, valid)
    ours = model.predict(panel)
    convert(model.members[0], layout)
    return float(np.abs(model.predict(panel) - ours).max())


def against_pyg() -> dict[str, Any]:
    results = {"knockon": apart(epoch, PYG_STATES, "full", 5)}
    results["without edges"] = apart(epoch, PYG_STATES, "full", 5, "", False)
    for layout in ("by_relation", "by_slot"):
        difference = apart(largest_difference, layout)
        if difference > 1e-4:
            raise SystemExit(f"PyG {layout} computes other scores: they differ by {difference}.")
        theirs = apart(epoch, PYG_STATES, "full", 5, layout)
        ratios = {f"{name}_ratio": theirs[name] / results["knockon"][name] for name in theirs}
        results[layout] = {**theirs, **ratios, "difference": difference}
    return results


def scaling() -> dict[str, Any]:
    results = {}
    for batching, repeats in (("full", 5), ("sampled", 1)):
        small = apart(epoch, SCALING_STATES, batching, 3 * repeats)["seconds"]
        large = apart(epoch, 10 * SCALING_STATES, batching, repeats)["seconds"]
        results[batching] = {"small": small, "large": large, "ratio": large / small}
    return results


def million(firms: int = MILLION) -> dict[str, Any]:
    """What a worker does once it has a snapshot: features, training, scores and embeddings."""
    result: dict[str, Any] = {}

    def stage(name: str, work: Callable[[], Any]) -> Any:
        seconds, made = cpu_timed(work)
        result[name] = {"seconds": round(seconds), "peak_gigabytes": round(peak_gigabytes(), 2)}
        print(name, result[name], file=sys.stderr, flush=True)
        return made

    def pulled() -> Dataset:
        snapshot = stage("snapshot", lambda: Snapshot.from_tables(generate(firms, years=YEARS)))
        result["relations"] = len(snapshot.relations)
        return stage("features", partial(dataset_of, snapshot, Study(revision=1)))

    dataset, model = pulled(), HgnnEbp()
    panel, train, valid = dataset.panel, dataset.examples("train"), dataset.examples("valid")
    stage("fit", partial(model.fit, panel, train, valid))
    scores = stage("predict", partial(model.predict, panel))
    stage("embed", partial(model.embed, panel))
    return result | {
        "states, features": panel.values.shape,
        "edges": len(panel.edges.source),
        "scores": int(np.isfinite(scores).sum()),
    }


def main() -> None:
    parts = {"pyg": against_pyg, "scaling": scaling, "million": partial(apart, million)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    os.environ.setdefault(HUGE_PAGES, "1")
    steps = Steps("gnn_speed")
    for name in parser.parse_args().parts:
        steps.run(name, parts[name])


if __name__ == "__main__":
    main()
