"""Test accuracy of every model, as means over five seeds.

    python -m benchmarks.accuracy PATH [--label COLUMN] [--only NAME ...] [--device cuda]

It reads the test labels, so settle all settings first. Each fit is kept under `results/accuracy`,
so a stopped run resumes, and processes with different `--seeds` or `--only` can share the work.
"""

import argparse
import time
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import average_precision_score, roc_auc_score

from benchmarks.accuracy_baselines import BASELINES
from benchmarks.harness import RESULTS, timed
from knockon.evaluation.calibration import Calibrator
from knockon.evaluation.metrics import clustering_scores
from knockon.modelling.blending import blend_weights
from knockon.modelling.candidates import candidates
from knockon.modelling.catalogue import AUTO, MODELS, model_class
from knockon.modelling.dataset import Dataset
from knockon.modelling.ensemble import fit_all, weighted
from knockon.modelling.fitting import fit_and_calibrate
from knockon.modelling.study import Recipe, Study
from knockon.modelling.tasks import dataset_of
from knockon.portfolio.files import ReadOptions, read_tables
from knockon.portfolio.snapshot import Snapshot
from knockon.tabular.device import resolve_device
from knockon.tabular.panel import Panel

Fit = dict[str, np.ndarray]
"""Calibrated `log_odds` for each of the dataset's rows, and any figures of the fit itself."""


def blended(log_odds: Mapping[str, np.ndarray], dataset: Dataset) -> np.ndarray:
    valid = {name: odds[dataset.part("valid")] for name, odds in log_odds.items()}
    weights = blend_weights(valid, dataset.labels("valid"))
    calibrator = Calibrator.fit(weighted(valid, weights), dataset.labels("valid"))
    return calibrator.log_odds(weighted(log_odds, weights))


class Trial:
    """One dataset, and the fits that have been made on it."""

    name, baselines = "accuracy", BASELINES

    def __init__(self, path: Path, study: Study, device: str, label: str | None = None) -> None:
        snapshot = Snapshot.from_tables(read_tables(path, ReadOptions(label=label)).tables)
        self.dataset, self._device = dataset_of(snapshot, study), device
        self.blends: Mapping[str, Sequence[str]] = {}
        self.recipes = {AUTO: Recipe(), **candidates(Recipe(), self.dataset)}
        for model in MODELS:
            self.recipes[model] = Recipe(model=model)
            for preset in model_class(model).presets:
                self.recipes[f"{model}.{preset}"] = Recipe(model=model, settings={"preset": preset})
        self.recipes |= {name: Recipe(model=name) for name in self.baselines}
        self._folder = RESULTS / self.name / path.name
        self._folder.mkdir(parents=True, exist_ok=True)

    def summary(self, names: Sequence[str], seeds: Sequence[int]) -> str:
        rows = {}
        for name in names:
            figures = pd.DataFrame([self._figures(self.fit(name, seed)) for seed in seeds])
            rows[name] = {"auc_sd": figures["auc"].std(), **figures.mean()}
        table = pd.DataFrame.from_dict(rows, orient="index")
        return table.to_string(float_format="%.4f", na_rep="")

    def fit(self, name: str, seed: int) -> Fit:
        """Of a recipe or a blend, from the disk if it has been made before."""
        if name in self.blends:
            fits = {member: self.fit(member, seed) for member in self.blends[name]}
            log_odds = blended({each: fit["log_odds"] for each, fit in fits.items()}, self.dataset)
            return {
                "log_odds": log_odds,
                "cpu_seconds": sum(f["cpu_seconds"] for f in fits.values()),
            }
        path = self._folder / f"{name}.{seed}.npz"
        if not path.exists():
            draft = path.with_suffix(".draft.npz")
            fit = self._auto(seed) if name == AUTO else self._fitted(self.recipes[name], seed)
            np.savez(draft, **fit)
            draft.replace(path)
        with np.load(path) as saved:
            return dict(saved)

    def panel_for(self, model: str) -> Panel:
        return self.dataset.panel

    def _auto(self, seed: int) -> Fit:
        """Its scores on validation rows are out of fold, since its bags learn from them too."""
        work = partial(fit_all, self.dataset, [Recipe(seed=seed, device=self._device)])
        seconds, (ensemble,) = timed(work, time.process_time)
        return {"log_odds": ensemble.log_odds, "cpu_seconds": seconds}

    def _fitted(self, recipe: Recipe, seed: int) -> Fit:
        dataset, panel = self.dataset, self.panel_for(recipe.model)
        kind = self.baselines.get(recipe.model) or model_class(recipe.model)
        model = kind(recipe.settings, seed=seed, device=resolve_device(self._device))
        rows = dataset.rows["label"].to_numpy(), dataset.part("train"), dataset.part("valid")
        work = partial(fit_and_calibrate, model, panel, *rows)
        seconds, (_, log_odds) = timed(work, time.process_time)
        fit = {"log_odds": log_odds, "cpu_seconds": seconds}
        if recipe.model in MODELS and MODELS[recipe.model].embeddings:
            embeddings = model.embed(panel)[dataset.part("test")]
            fit |= clustering_scores(embeddings, dataset.labels("test"))
        return fit

    def _figures(self, fit: Fit) -> dict[str, float]:
        log_odds = fit.pop("log_odds")
        valid, test = (
            (self.dataset.labels(part), log_odds[self.dataset.part(part)])
            for part in ("valid", "test")
        )
        return {
            "valid_auc": roc_auc_score(*valid),
            "auc": roc_auc_score(*test),
            "average_precision": average_precision_score(*test),
            **{figure: float(value) for figure, value in fit.items()},
        }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path", type=Path)
    parser.add_argument("--label", help="the label column of a flat table")
    parser.add_argument("--only", nargs="+", help="MODEL, MODEL.PRESET, or auto")
    parser.add_argument("--seeds", type=int, nargs="+", default=range(5))
    parser.add_argument("--device", default="cpu")
    arguments = parser.parse_args()
    study = Study(cross_validated=False).for_training(AUTO)
    trial = Trial(arguments.path, study, arguments.device, arguments.label)
    known = list(trial.recipes)
    names = arguments.only or known
    if unknown := sorted(set(names) - set(known)):
        parser.error(f"There is no {unknown[0]}. Choose from {', '.join(known)}.")
    print(trial.summary(names, arguments.seeds))


if __name__ == "__main__":
    main()
