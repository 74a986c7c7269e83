"""The error of HGNN-EBP's completions, as in its paper's Table 9, beside other ways to fill gaps.

    python -m benchmarks.completion DATA [--sets polish smesd]

The network is trained on the masked entities. `mean` averages its ranks with those of `impute`.
Masks and errors are those of `benchmarks.imputation`.
"""

import argparse
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.harness import Steps
from benchmarks.imputation import MECHANISMS, Trial
from benchmarks.labelled import SETS
from knockon.gnn.imputation import impute
from knockon.gnn.models.hgnn_ebp import HgnnEbp
from knockon.modelling.study import Study
from knockon.modelling.tasks import dataset_of
from knockon.portfolio.snapshot import Snapshot

FEWEST_COLUMNS_FOR_MAR = 5


def completed(trial: Trial) -> np.ndarray:
    """[entities, columns] Missing for an entity that is not scored."""
    dataset = dataset_of(trial.snapshot, Study().for_models(["hgnn-ebp"]))
    model, panel = HgnnEbp({"preset": "network"}, seed=trial.seed), dataset.panel
    model.fit(panel, dataset.examples("train"), dataset.examples("valid"))
    names = [feature.name for feature in panel.features]
    columns = [names.index(f"entities.{name}") for name in trial.columns]
    values = np.full_like(trial.truth, np.nan)
    values[panel.entity[panel.rows]] = model.completed(panel)[:, columns]
    return values


def measured(snapshot: Snapshot, mechanism: str, rate: float, seed: int) -> dict[str, Any]:
    trial = Trial(snapshot, "entities", mechanism, rate, seed)
    network = trial.ranked(completed(trial))
    trial.sample = np.flatnonzero(~np.isnan(network).all(axis=1))
    figures = {"hgnn-ebp": trial.error(network[trial.sample])}
    cells = impute(trial.snapshot, seed=seed).cells
    wide = cells.pivot(index="id", columns="column", values="value")
    imputer = trial.ranked(wide.reindex(trial.keys["id"], columns=trial.columns).to_numpy())
    others = {"impute": imputer, "mean": (imputer + network) / 2}
    figures |= {name: trial.error(ranks[trial.sample]) for name, ranks in others.items()}
    return figures | trial.baselines()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds the sets")
    parser.add_argument("--sets", nargs="+", choices=SETS, default=["polish", "smesd"])
    parser.add_argument("--seed", type=int, default=1, help="for the masks and the training")
    options, steps = parser.parse_args(), Steps("completion")
    for name in options.sets:
        snapshot = SETS[name].snapshot(options.data)
        few = len(snapshot.features("entities")) < FEWEST_COLUMNS_FOR_MAR
        for mechanism, rate in product(["MCAR"] if few else MECHANISMS, (0.1, 0.2, 0.3)):
            step = partial(measured, snapshot, mechanism, rate, options.seed)
            steps.run(f"{name} {mechanism} {rate:.0%}, seed {options.seed}", step)


if __name__ == "__main__":
    main()
