"""Accuracy of `tgcn`, its ablations, its baselines and a blend, as means over five seeds.

    python -m benchmarks.temporal_accuracy PATH [--device cuda] [--processes N] [--only NAME ...]

It reads the test labels, so settle all settings first. `gcn` and `gat` run on the similarity
edges. Each fit is kept under `results/temporal_accuracy`, so a stopped run resumes.
"""

import argparse
import multiprocessing
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.accuracy import Trial
from benchmarks.temporal_baselines import BASELINES
from knockon.gnn.temporal.models import Tgcn
from knockon.modelling.study import Study
from knockon.tabular.panel import Edges, Panel

ON_PEERS = ("gcn", "gat")
BLENDED = ("tgcn", "gbdt", "logistic", "hgnn-ebp")
NAMES = (*ON_PEERS, *BLENDED, "lstm", *(f"tgcn.{preset}" for preset in Tgcn.presets), *BASELINES)


class TemporalTrial(Trial):
    name, baselines = "temporal_accuracy", BASELINES

    def panel_for(self, model: str) -> Panel:
        panel = self.dataset.panel
        if model not in ON_PEERS:
            return panel
        peers = panel.peers
        relation = np.zeros(len(peers.source), np.int16)
        edges = Edges(peers.source, peers.target, relation, peers.weight, peers.age)
        return replace(panel, edges=edges, relations=("similar_to",))


def _work(trial: Trial, fits: multiprocessing.SimpleQueue) -> None:
    for name, seed in iter(fits.get, None):
        trial.fit(name, seed)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path", type=Path)
    parser.add_argument("--only", nargs="+", choices=NAMES, default=NAMES)
    parser.add_argument("--seeds", type=int, nargs="+", default=range(5))
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--processes", type=int, default=1, help="give each one thread")
    arguments = parser.parse_args()
    trial = TemporalTrial(arguments.path, Study(peers="always"), arguments.device)
    names, seeds = arguments.only, arguments.seeds

    context = multiprocessing.get_context("fork")
    fits = context.SimpleQueue()
    workers = [
        context.Process(target=_work, args=(trial, fits)) for _ in range(arguments.processes)
    ]
    for worker in workers:
        worker.start()
    for fit in [*((name, seed) for name in names for seed in seeds), *[None] * len(workers)]:
        fits.put(fit)
    for worker in workers:
        worker.join()

    blends = {"blend": BLENDED, "blend without tgcn": BLENDED[1:]}
    trial.blends = blends if set(BLENDED) <= set(names) else {}
    print(trial.summary([*names, *trial.blends], seeds))


if __name__ == "__main__":
    main()
