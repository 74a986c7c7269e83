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
import pandas as pd
from sklearn.metrics import average_precision_score, roc_auc_score

from benchmarks.harness import RESULTS
from benchmarks.temporal_baselines import BASELINES
from knockon.evaluation.calibration import Calibrator
from knockon.gnn.temporal.models import Tgcn
from knockon.gnn.temporal.peers import PeerPanel, peer_panel
from knockon.gnn.temporal.similarity import similarity_edges
from knockon.modelling.blending import blend_weights
from knockon.modelling.catalogue import model_class
from knockon.portfolio.files import ReadOptions, read_tables
from knockon.portfolio.snapshot import Snapshot
from knockon.portfolio.timeline.observations import observe
from knockon.portfolio.timeline.splits import split
from knockon.tabular.contract import Examples
from knockon.tabular.device import resolve_device
from knockon.tabular.features import Encoder
from knockon.tabular.panel import Edges, Panel

ON_PEERS = ("gcn", "gat")
BLENDED = ("tgcn", "gbdt", "logistic", "hgnn-ebp")
NAMES = (*ON_PEERS, *BLENDED, "lstm", *(f"tgcn.{preset}" for preset in Tgcn.presets), *BASELINES)


def peers_as_relations(panel: PeerPanel) -> Panel:
    peers = panel.peers
    relation = np.zeros(len(peers.source), np.int16)
    edges = Edges(peers.source, peers.target, relation, peers.weight, peers.age)
    return replace(panel, edges=edges, relations=("similar_to",))


class Trial:
    def __init__(self, path: Path, device: str) -> None:
        snapshot = Snapshot.from_tables(read_tables(path, ReadOptions()).tables)
        rows = split(observe(snapshot)).observations
        encoder = Encoder.fit(snapshot, rows[rows["split"] == "train"])
        panel = peer_panel(encoder, snapshot, rows, similarity_edges(snapshot))
        self.train, self.valid, self.test = (
            Examples(panel.rows[part.index], part["label"].to_numpy(np.int8))
            for part in (rows[rows["split"] == name] for name in ("train", "valid", "test"))
        )
        self.panel = replace(panel, rows=np.concatenate([self.valid.states, self.test.states]))
        self.folder, self.device = RESULTS / "temporal_accuracy" / path.name, device
        self.folder.mkdir(parents=True, exist_ok=True)

    def log_odds(self, name: str, seed: int) -> np.ndarray:
        """Calibrated, for the validation rows and then the test rows."""
        path = self.folder / f"{name}.{seed}.npy"
        if not path.exists():
            draft = path.with_suffix(".draft.npy")
            np.save(draft, self._fit(name, seed).astype(np.float32))
            draft.replace(path)
        return np.load(path)

    def _fit(self, name: str, seed: int) -> np.ndarray:
        name, _, preset = name.partition(".")
        kind = BASELINES.get(name) or model_class(name)
        model = kind({"preset": preset or None}, seed=seed, device=resolve_device(self.device))
        panel = peers_as_relations(self.panel) if name in ON_PEERS else self.panel
        model.fit(panel, self.train, self.valid)
        raw = model.predict(panel)
        return Calibrator.fit(raw[: len(self.valid.labels)], self.valid.labels).log_odds(raw)

    def blend(self, names: tuple[str, ...], seed: int) -> np.ndarray:
        odds, labels = {name: self.log_odds(name, seed) for name in names}, self.valid.labels
        weights = blend_weights({name: odds[name][: len(labels)] for name in names}, labels)
        return sum(weights[name] * odds[name] for name in names)

    def figures(self, seeds: list[np.ndarray]) -> dict[str, float]:
        valid, test = np.hsplit(np.array(seeds), [len(self.valid.labels)])
        aucs = [roc_auc_score(self.test.labels, scores) for scores in test]
        return {
            "valid_auc": np.mean([roc_auc_score(self.valid.labels, scores) for scores in valid]),
            "auc": np.mean(aucs),
            "auc_sd": pd.Series(aucs).std(),
            "ap": np.mean([average_precision_score(self.test.labels, scores) for scores in test]),
        }


def _work(trial: Trial, fits: multiprocessing.SimpleQueue) -> None:
    for name, seed in iter(fits.get, None):
        trial.log_odds(name, seed)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path", type=Path)
    parser.add_argument("--only", nargs="+", choices=NAMES, default=NAMES)
    parser.add_argument("--seeds", type=int, nargs="+", default=range(5))
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--processes", type=int, default=1, help="give each one thread")
    arguments = parser.parse_args()
    trial, names, seeds = Trial(arguments.path, arguments.device), arguments.only, arguments.seeds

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

    scores = {name: [trial.log_odds(name, seed) for seed in seeds] for name in names}
    if set(BLENDED) <= set(names):
        for name, members in {"blend": BLENDED, "blend without tgcn": BLENDED[1:]}.items():
            scores[name] = [trial.blend(members, seed) for seed in seeds]
    table = pd.DataFrame({name: trial.figures(odds) for name, odds in scores.items()}).T
    print(table.to_string(float_format="%.4f"))


if __name__ == "__main__":
    main()
