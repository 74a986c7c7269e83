"""AutoGluon's side of `benchmarks.autogluon`. It runs in an environment that has no Knockon.

python -I autogluon_side.py FOLDER    reads learn.parquet and test.parquet, and writes fit.npz
"""

import os
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from autogluon.tabular import TabularPredictor

LABEL = "_label"


def cpu_seconds() -> float:
    """Of this process and of those that it has waited for."""
    return sum(os.times()[:4])


def main(folder: Path) -> None:
    """Its default tree models in five bags, blended for AUC, on one core and with no time limit."""
    learn, test = (pd.read_parquet(folder / f"{part}.parquet") for part in ("learn", "test"))
    started = cpu_seconds()
    predictor = TabularPredictor(LABEL, eval_metric="roc_auc", path=folder / "models", verbosity=1)
    predictor.fit(
        learn,
        included_model_types=["GBM", "CAT", "XGB", "RF", "XT"],
        num_bag_folds=5,
        num_stack_levels=0,
        num_cpus=1,
        num_gpus=0,
        ag_args_ensemble={"fold_fitting_strategy": "sequential_local"},
        raise_on_model_failure=True,
    )
    scores = predictor.predict_proba(test, as_multiclass=False).to_numpy()
    seconds = cpu_seconds() - started
    np.savez(folder / "fit.npz", scores=scores, cpu_seconds=seconds, models=predictor.model_names())


if __name__ == "__main__":
    main(Path(sys.argv[1]))
