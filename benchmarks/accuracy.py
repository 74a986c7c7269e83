"""Test accuracy of single models and their presets, as means over five seeds.

    python -m benchmarks.accuracy PATH --only NAME ... [--against NAME] [--label COLUMN]

A NAME is MODEL or MODEL.PRESET. It reads the test labels, so settle all settings first. Each fit is
kept under `results/accuracy`, so a stopped run resumes, and processes with different `--seeds` or
`--only` can share the work.
"""

import argparse
import sys
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import ttest_rel
from sklearn.metrics import average_precision_score

from benchmarks import accuracy_baselines, temporal_baselines
from benchmarks.harness import LONGEST_STEP_SECONDS, RESULTS, TIME_LIMIT_SECONDS, timed
from knockon.evaluation.auc import area, paired_auc_test
from knockon.evaluation.calibration import Calibrator
from knockon.evaluation.metrics import clustering_scores
from knockon.modelling.blending import blend_weights
from knockon.modelling.catalogue import BASELINE, MODELS, OWN_FEATURES, model_class
from knockon.modelling.dataset import Dataset
from knockon.modelling.ensemble import weighted
from knockon.modelling.fitting import fit_and_calibrate
from knockon.modelling.study import Recipe, Study
from knockon.modelling.tasks import dataset_of
from knockon.portfolio.files import ReadOptions, read_tables
from knockon.portfolio.snapshot import Snapshot
from knockon.tabular.device import resolve_device

BASELINES = accuracy_baselines.BASELINES | temporal_baselines.BASELINES

Fit = dict[str, np.ndarray]
"""Calibrated `log_odds` for each of the dataset's rows, and any figures of the fit itself."""


def blended(log_odds: Mapping[str, np.ndarray], dataset: Dataset) -> np.ndarray:
    valid = {name: odds[dataset.part("valid")] for name, odds in log_odds.items()}
    weights = blend_weights(valid, dataset.labels("valid"))
    calibrator = Calibrator.fit(weighted(valid, weights), dataset.labels("valid"))
    return calibrator.log_odds(weighted(log_odds, weights))


def recipes() -> dict[str, Recipe]:
    found = {name: Recipe(model=name) for name in (*MODELS, *BASELINES)}
    for model in MODELS:
        for preset in model_class(model).presets:
            found[f"{model}.{preset}"] = Recipe(model=model, settings={"preset": preset})
    return found | {OWN_FEATURES: Recipe(model=BASELINE, settings={"network": False})}


class Trial:
    """One dataset, and the fits that have been made on it."""

    def __init__(self, dataset: Dataset, folder: Path, device: str) -> None:
        self.dataset, self._folder, self._device = dataset, folder, device
        self._last_start = time.monotonic() + TIME_LIMIT_SECONDS - LONGEST_STEP_SECONDS
        folder.mkdir(parents=True, exist_ok=True)

    def summary(self, fits: Mapping[str, Sequence[Fit]], against: str) -> str:
        """`p_firms` is DeLong's, on the seeds' mean scores. `p_seeds` takes the rows as given."""
        test, labels = self.dataset.part("test"), self.dataset.labels("test")
        figures = {name: pd.DataFrame(map(self._figures, each)) for name, each in fits.items()}
        scores = {n: np.mean([fit["log_odds"][test] for fit in fits[n]], axis=0) for n in fits}
        rows = {}
        for name, own in figures.items():
            rows[name] = {**own.mean(), "auc_sd": own["auc"].std()}
            if name != against:
                firms, theirs = self.dataset.firms("test"), figures[against]["auc"]
                paired = paired_auc_test(labels, scores[name], scores[against], groups=firms)
                rows[name] |= {
                    "lead": (own["auc"] - theirs).mean(),
                    "p_firms": paired.p,
                    "p_seeds": ttest_rel(own["auc"], theirs).pvalue,
                }
        table = pd.DataFrame.from_dict(rows, orient="index")
        return table.to_string(float_format="%.4f", na_rep="")

    def fit(self, name: str, recipe: Recipe, seed: int) -> Fit:
        """From the disk, if it has been made before."""
        path = self._folder / f"{name}.{seed}.npz"
        if not path.exists():
            if time.monotonic() > self._last_start:
                sys.exit(f"Out of time before {name}. Run the same command again to go on.")
            draft = path.with_suffix(".draft.npz")
            np.savez(draft, **self._fitted(recipe, seed))
            draft.replace(path)
        with np.load(path) as saved:
            return dict(saved)

    def _fitted(self, recipe: Recipe, seed: int) -> Fit:
        dataset, panel = self.dataset, self.dataset.panel
        kind = BASELINES.get(recipe.model) or model_class(recipe.model)
        model = kind(recipe.settings, seed=seed, device=resolve_device(self._device))
        rows = dataset.rows["label"].to_numpy(), dataset.part("train"), dataset.part("valid")
        work = partial(fit_and_calibrate, model, panel, *rows)
        seconds, (_, log_odds) = timed(work, time.process_time)
        fit = {"log_odds": log_odds, "cpu_seconds": seconds}
        if recipe.model in MODELS and MODELS[recipe.model].embeddings:
            tested = replace(panel, rows=panel.rows[dataset.part("test")])
            fit |= clustering_scores(model.embed(tested), dataset.labels("test"))
        return fit

    def _figures(self, fit: Fit) -> dict[str, float]:
        valid, test = (
            (self.dataset.labels(part), fit["log_odds"][self.dataset.part(part)])
            for part in ("valid", "test")
        )
        return {
            "valid_auc": area(*valid),
            "auc": area(*test),
            "ap": average_precision_score(*test),
            **{figure: float(value) for figure, value in fit.items() if figure != "log_odds"},
        }


def main() -> None:
    known = recipes()
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path", type=Path)
    parser.add_argument("--only", nargs="+", choices=known, required=True, metavar="NAME")
    parser.add_argument("--against", choices=known, default=BASELINE, metavar="NAME")
    parser.add_argument("--label", help="the label column of a flat table")
    parser.add_argument("--seeds", type=int, nargs="+", default=range(5))
    parser.add_argument("--device", default="cpu")
    arguments = parser.parse_args()
    asked = {name: known[name] for name in (arguments.against, *arguments.only)}
    study = Study().for_recipes([each for each in asked.values() if each.model in MODELS])
    tables = read_tables(arguments.path, ReadOptions(label=arguments.label)).tables
    dataset = dataset_of(Snapshot.from_tables(tables), study)
    trial = Trial(dataset, RESULTS / "accuracy" / arguments.path.name, arguments.device)
    fits = {
        name: [trial.fit(name, recipe, seed) for seed in arguments.seeds]
        for name, recipe in asked.items()
    }
    print(trial.summary(fits, arguments.against))


if __name__ == "__main__":
    main()
