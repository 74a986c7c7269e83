"""Whether models gain from training on imputed values, beside marks for the gaps.

    python -m benchmarks.imputed_training polish.csv.gz --label bankrupt

It takes a flat, undated table, and leaves the test rows out. The others are cross-validated. The
imputer is fitted once, to all of them, without labels. That favours imputing, since a model in use
could not fit it to the firms that it is about to score.
"""

import argparse
from dataclasses import replace
from functools import cache, partial
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import average_precision_score, roc_auc_score
from sklearn.model_selection import StratifiedKFold, train_test_split

from benchmarks.harness import Steps
from knockon.gnn.imputation import impute
from knockon.modelling.catalogue import model_class
from knockon.modelling.dataset import Dataset
from knockon.modelling.fitting import fit_and_calibrate
from knockon.modelling.study import Study
from knockon.modelling.tasks import dataset_of
from knockon.portfolio.files import ReadOptions, read_tables
from knockon.portfolio.snapshot import Snapshot
from knockon.portfolio.tables import Tables

MODELS = ("gbdt", "logistic", "tabm")
FOLDS = 5


def filled(snapshot: Snapshot, ids: pd.Series) -> Snapshot:
    """These firms' gaps are filled, and each column that had some gets another that marks them."""
    firms = snapshot.entities
    cells = impute(
        replace(snapshot, entities=firms[firms["id"].isin(ids)].reset_index(drop=True))
    ).cells
    values, firms = cells.pivot(index="id", columns="column", values="value"), firms.set_index("id")
    marks = firms[values.columns].isna().astype(float).add_suffix("_was_blank")
    frames = dict(snapshot.frames()) | {
        "entities": firms.fillna(values).join(marks).copy().reset_index()
    }
    return Snapshot.from_tables(Tables.of(frames, snapshot.kinds))


def by_fold(dataset: Dataset, model: str, deal: int) -> np.ndarray:
    """[folds, (AUC, average precision)]"""
    labels, figures = dataset.rows["label"].to_numpy(), []
    rows = np.flatnonzero(dataset.part("train") | dataset.part("valid"))
    folds = StratifiedKFold(FOLDS, shuffle=True, random_state=deal).split(rows, labels[rows])
    for seed, (known, judged) in enumerate((rows[a], rows[b]) for a, b in folds):
        parts = train_test_split(known, test_size=0.2, stratify=labels[known], random_state=seed)
        _, scores = fit_and_calibrate(model_class(model)(seed=seed), dataset.panel, labels, *parts)
        figures.append(
            [f(labels[judged], scores[judged]) for f in (roc_auc_score, average_precision_score)]
        )
    return np.array(figures)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path", type=Path)
    parser.add_argument("--label")
    parser.add_argument("--models", nargs="+", default=MODELS)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0], help="each deals other folds")
    options = parser.parse_args()
    tables = read_tables(options.path, ReadOptions(label=options.label)).tables
    snapshot = Snapshot.from_tables(tables)
    plain = dataset_of(snapshot, Study())

    @cache
    def imputed() -> Dataset:
        found = dataset_of(filled(snapshot, plain.rows["id"][~plain.part("test")]), Study())
        assert found.rows[["id", "split"]].equals(plain.rows[["id", "split"]])
        return found

    def compare(model: str, seed: int) -> dict[str, list[float]]:
        before = by_fold(plain, model, seed)
        gains = by_fold(imputed(), model, seed) - before
        figures = {
            "with_gaps": before.mean(axis=0),
            "gain": gains.mean(axis=0),
            "standard_error": gains.std(axis=0, ddof=1) / FOLDS**0.5,
        }
        return {name: pair.round(4).tolist() for name, pair in figures.items()}

    steps = Steps(f"imputed_training-{options.path.name}")
    for model, seed in product(options.models, options.seeds):
        steps.run(f"{model}, seed {seed}: AUC and AP", partial(compare, model, seed))


if __name__ == "__main__":
    main()
