"""Speed and memory of the decomposition, the search for peers, and `tgcn`.

    OMP_NUM_THREADS=1 python -m benchmarks.temporal PATH

PATH is a portfolio with statements and labels. Times are CPU seconds.
"""

import argparse
import multiprocessing
import time
import tracemalloc
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
from PyEMD import EMD
from sklearn.neighbors import NearestNeighbors

from benchmarks.harness import Steps, peak_gigabytes, timed
from knockon.gnn.temporal import similarity
from knockon.gnn.temporal.decomposition import MODES, decompose, trailing
from knockon.gnn.temporal.search import nearest
from knockon.portfolio.economy import generate
from knockon.portfolio.files import ReadOptions, read_tables
from knockon.portfolio.snapshot import Snapshot
from knockon.tabular.scaling import Scaler

LOOPED_WINDOWS = 5000
TREE_QUERIES = 5000
cpu_timed = partial(timed, clock=time.process_time)


def snapshot_at(path: Path) -> Snapshot:
    return Snapshot.from_tables(read_tables(path, ReadOptions()).tables)


def pyemd_parts(series: np.ndarray) -> np.ndarray:
    emd, parts = EMD(), np.zeros((MODES + 1, len(series)))
    emd.emd(series, max_imf=MODES)
    modes, parts[-1] = emd.get_imfs_and_residue()
    parts[: len(modes)] = modes
    return parts


def standard_signals() -> dict[str, float]:
    """The largest difference from PyEMD in any part, as a share of the signal's range."""
    t = np.linspace(0, 1, 500)
    signals = {
        "two tones": np.sin(62 * np.pi * t) + 2 * np.sin(9 * np.pi * t),
        "tone on a trend": np.cos(22 * np.pi * t) + 6 * t**2,
        "chirp on a trend": np.cos(22 * np.pi * t**2) + 6 * t**2,
        "modulated tone": (1 + 0.5 * np.sin(4 * np.pi * t)) * np.sin(58 * np.pi * t) + t,
        "white noise": np.random.default_rng(0).normal(size=len(t)),
    }
    return {
        name: np.abs(decompose(signal[None])[0] - pyemd_parts(signal)).max() / np.ptp(signal)
        for name, signal in signals.items()
    }


def decomposition(path: Path) -> dict[str, float]:
    """Both sides get the same random sample of the portfolio's full windows."""
    reports = similarity.Reports(snapshot_at(path))
    scaled = Scaler.fit(reports.values).transform(reports.values).astype(np.float64)
    windows = trailing(reports.previous, np.arange(len(scaled)), similarity.WINDOW)
    series = scaled[windows[windows[:, 0] >= 0]].transpose(0, 2, 1).reshape(-1, similarity.WINDOW)
    series = series[~np.isnan(series).any(axis=1)]
    sample = np.random.default_rng(0).permutation(series)[:LOOPED_WINDOWS]
    decompose(sample[:1])
    ours, parts = cpu_timed(lambda: decompose(sample))
    theirs, expected = cpu_timed(lambda: np.array([pyemd_parts(window) for window in sample]))
    return {
        "microseconds": 1e6 * ours / len(sample),
        "pyemd_microseconds": 1e6 * theirs / len(sample),
        "speedup": theirs / ours,
        "share_equal": (np.abs(parts - expected).max(axis=(1, 2)) < 1e-6).mean(),
    }


def one_period(firms: int) -> np.ndarray:
    """The points that the product compares, for the last statements of a synthetic economy."""
    reports = similarity.Reports(Snapshot.from_tables(generate(firms, years=2)))
    members = np.flatnonzero(np.diff(reports.entity, append=-1))[:firms]
    columns = similarity._telling(reports.values[members])
    scaler = Scaler.fit(reports.values[members][:, columns])
    return similarity.embed(reports, members, columns, scaler)[0]


def peers_of(points: np.ndarray) -> np.ndarray:
    start = np.zeros(len(points), np.int64)
    return nearest(points, start, start + 1, np.arange(len(points)), similarity.CANDIDATES)


def search(firms: int) -> dict[str, float]:
    """Against scikit-learn's brute force, and its k-d tree scaled up from a sample of queries."""
    points = one_period(firms)
    peers_of(points[:100])
    ours, found = cpu_timed(lambda: peers_of(points))
    exact = partial(NearestNeighbors, n_neighbors=similarity.CANDIDATES)
    brute, (distances, _) = cpu_timed(lambda: exact(algorithm="brute").fit(points).kneighbors())
    tree = exact(algorithm="kd_tree").fit(points)
    sampled, _ = cpu_timed(lambda: tree.kneighbors(points[:TREE_QUERIES]))
    by_tree = sampled * len(points) / TREE_QUERIES
    reached = np.linalg.norm(points[found] - points[:, None], axis=2)
    megabytes = {}
    for share in (4, 2, 1):
        tracemalloc.start()
        peers_of(points[: len(points) // share])
        megabytes[f"megabytes_at_{len(points) // share}"] = tracemalloc.get_traced_memory()[1] / 1e6
        tracemalloc.stop()
    return {
        "firms": len(points),
        "indicators": points.shape[1],
        "seconds": ours,
        "brute_seconds": brute,
        "tree_seconds": by_tree,
        "speedup": min(brute, by_tree) / ours,
        "recall": (reached <= distances[:, -1:] + 1e-5).mean(),
        **megabytes,
    }


def training(path: Path | None) -> dict[str, float]:
    """From tables to scores. Without a path, on a synthetic economy of 2,000 firms."""
    from knockon.gnn.temporal.models import Tgcn
    from knockon.gnn.temporal.peers import peer_panel
    from knockon.portfolio.timeline.observations import observe
    from knockon.portfolio.timeline.splits import split
    from knockon.tabular.contract import Examples
    from knockon.tabular.features import Encoder

    snapshot = snapshot_at(path) if path else Snapshot.from_tables(generate(2000))
    rows, model = split(observe(snapshot)).observations, Tgcn()
    linking, edges = cpu_timed(lambda: similarity.similarity_edges(snapshot))
    panel = peer_panel(Encoder.fit(snapshot, rows[rows["split"] == "train"]), snapshot, rows, edges)
    parts = [rows[rows["split"] == part]["label"] for part in ("train", "valid")]
    examples = [Examples(panel.rows[part.index], part.to_numpy(np.int8)) for part in parts]
    return {
        "edges": len(edges),
        "edge_seconds": linking,
        "fit_seconds": cpu_timed(lambda: model.fit(panel, *examples))[0],
        "predict_seconds": cpu_timed(lambda: model.predict(panel))[0],
        "uncertainty_seconds": cpu_timed(lambda: model.uncertainty(panel))[0],
        "peak_gigabytes": peak_gigabytes(),
    }


def in_a_new_process(path: Path | None) -> dict[str, float]:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(training, path).result()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path", type=Path)
    parser.add_argument("--firms", type=int, default=100_000)
    arguments = parser.parse_args()
    steps, path = Steps("temporal"), arguments.path
    steps.run(f"tgcn on {path.name}", lambda: in_a_new_process(path))
    steps.run("tgcn on a synthetic economy", lambda: in_a_new_process(None))
    steps.run("standard signals", standard_signals)
    steps.run(f"decomposition of {path.name}", lambda: decomposition(path))
    steps.run(f"search among {arguments.firms}", lambda: search(arguments.firms))


if __name__ == "__main__":
    main()
