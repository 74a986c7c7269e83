"""Time and memory of the encoder, and the validation accuracy of the models without a GNN.

python -m benchmarks.features --firms 100000 1000000 [--data FOLDER ...]
"""

import argparse
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.metrics import average_precision_score, roc_auc_score

from benchmarks.harness import Steps, peak_gigabytes, timed
from graphstore.inputs import read_tables
from graphstore.snapshot import Snapshot
from graphstore.timeline.observations import observe
from graphstore.timeline.splits import split
from knockon.economy import generate
from tabular.contract import Examples
from tabular.features import Encoder
from tabular.gbdt import Gbdt
from tabular.logistic import Logistic

YEARS = 3
SEEDS = range(5)
CANDIDATES = {
    "gbdt": Gbdt,
    "gbdt, own features": partial(Gbdt, {"network": False}),
    "logistic": Logistic,
}


def encode(firms: int) -> dict[str, Any]:
    snapshot = Snapshot.from_tables(generate(firms, years=YEARS))
    loaded = peak_gigabytes()
    observing, rows = timed(lambda: split(observe(snapshot)).observations, time.process_time)
    train = rows[rows["split"] == "train"]
    fitting, encoder = timed(lambda: Encoder.fit(snapshot, train), time.process_time)
    transforming, panel = timed(lambda: encoder.transform(snapshot, rows), time.process_time)
    panel_bytes = sum(array.nbytes for array in (panel.values, *vars(panel.edges).values()))
    return {
        "relations": len(snapshot.relations),
        "states, features": panel.values.shape,
        "edges": len(panel.edges.source),
        "cpu seconds to observe, fit, transform": np.round(
            [observing, fitting, transforming], 1
        ).tolist(),
        "GB of panel, peak before, peak after": np.round(
            [panel_bytes / 1e9, loaded, peak_gigabytes()], 2
        ).tolist(),
    }


def in_a_process_of_its_own(firms: int) -> dict[str, Any]:
    with ProcessPoolExecutor(1) as pool:
        return pool.submit(encode, firms).result()


def validate(folder: Path) -> dict[str, Any]:
    """Mean AUC and average precision over the seeds. The test rows are not read."""
    snapshot = Snapshot.from_tables(read_tables(folder).tables)
    rows = split(observe(snapshot)).observations
    train, valid = (rows[rows["split"] == part] for part in ("train", "valid"))
    used = rows[rows["split"].isin(("train", "valid"))]
    panel = Encoder.fit(snapshot, train).transform(snapshot, used)
    held_out = (used["split"] == "valid").to_numpy()
    examples = [
        Examples(panel.rows[mask], part["label"].to_numpy(np.int8))
        for mask, part in ((~held_out, train), (held_out, valid))
    ]
    results = {}
    for name, candidate in CANDIDATES.items():
        figures = []
        for seed in SEEDS:
            model = candidate(seed=seed)
            model.fit(panel, *examples)
            scores = valid["label"], model.predict(panel)[held_out]
            figures.append([roc_auc_score(*scores), average_precision_score(*scores)])
        results[name] = np.mean(figures, axis=0).round(3).tolist()
    return results


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--firms", type=int, nargs="*", default=[100_000])
    parser.add_argument("--data", type=Path, nargs="*", default=[])
    arguments, steps = parser.parse_args(), Steps("features")
    for firms in arguments.firms:
        steps.run(f"encode {firms} firms", partial(in_a_process_of_its_own, firms))
    for folder in arguments.data:
        steps.run(f"validate {folder.name}", partial(validate, folder))


if __name__ == "__main__":
    main()
