"""Test accuracy of every model, as means over five seeds.

    python -m benchmarks.accuracy PATH [--label COLUMN] [--only NAME ...] [--device cuda]

It reads the test labels, so settle all settings first. Each fit is kept under `results/accuracy`,
so a stopped run resumes, and processes with different `--seeds` or `--only` can share the work.
"""

import argparse
import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import average_precision_score, roc_auc_score

from benchmarks.accuracy_baselines import BASELINES
from benchmarks.harness import RESULTS, timed
from knockon.evaluation.calibration import Calibrator
from knockon.evaluation.metrics import clustering_scores
from knockon.modelling.blending import blend_weights, weighted
from knockon.modelling.catalogue import AUTO, MODELS, model_class
from knockon.modelling.dataset import Dataset
from knockon.modelling.ensemble import candidates
from knockon.modelling.study import Recipe, Study
from knockon.modelling.tasks import dataset_of
from knockon.portfolio.files import ReadOptions, read_tables
from knockon.portfolio.snapshot import Snapshot
from knockon.tabular.device import resolve_device

Fit = dict[str, np.ndarray]
"""Calibrated `log_odds` for each of the dataset's rows, and any figures of the fit itself."""


def recipes(dataset: Dataset) -> dict[str, Recipe]:
    """The catalogue's models, each of their presets, the candidates of `auto`, and baselines."""
    found = {}
    for model in MODELS:
        found[model] = Recipe(model=model)
        for preset in model_class(model).presets:
            found[f"{model}.{preset}"] = Recipe(model=model, settings={"preset": preset})
    return found | candidates(Recipe(), dataset) | {name: Recipe(model=name) for name in BASELINES}


class Trial:
    """One dataset, and the fits that have been made on it."""

    def __init__(self, path: Path, label: str | None, device: str) -> None:
        tables = read_tables(path, ReadOptions(label=label)).tables
        snapshot = Snapshot.from_tables(tables)
        self.dataset = dataset_of(snapshot, Study().for_models([AUTO]))
        self.recipes, self._device = recipes(self.dataset), device
        self._folder = RESULTS / "accuracy" / path.name
        self._folder.mkdir(parents=True, exist_ok=True)

    def figures(self, name: str, seed: int) -> dict[str, float]:
        fit = self._blend(seed) if name == AUTO else self._kept(name, seed)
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

    def _blend(self, seed: int) -> Fit:
        fits = {name: self._kept(name, seed) for name in candidates(Recipe(), self.dataset)}
        log_odds = {name: fit["log_odds"] for name, fit in fits.items()}
        valid, labels = self.dataset.part("valid"), self.dataset.labels("valid")
        weights = blend_weights({name: odds[valid] for name, odds in log_odds.items()}, labels)
        seconds = np.sum([fit["cpu_seconds"] for fit in fits.values()])
        return {"log_odds": weighted(log_odds, weights), "cpu_seconds": seconds}

    def _kept(self, name: str, seed: int) -> Fit:
        path = self._folder / f"{name}.{seed}.npz"
        if not path.exists():
            draft = path.with_suffix(".draft.npz")
            np.savez(draft, **self._fit(self.recipes[name], seed))
            draft.replace(path)
        with np.load(path) as saved:
            return dict(saved)

    def _fit(self, recipe: Recipe, seed: int) -> Fit:
        dataset, panel = self.dataset, self.dataset.panel
        kind = BASELINES.get(recipe.model) or model_class(recipe.model)
        model = kind(recipe.settings, seed=seed, device=self._device)
        examples = dataset.examples("train"), dataset.examples("valid")
        seconds, _ = timed(lambda: model.fit(panel, *examples), time.process_time)
        raw = model.predict(panel)
        calibrator = Calibrator.fit(raw[dataset.part("valid")], dataset.labels("valid"))
        fit = {"log_odds": calibrator.log_odds(raw), "cpu_seconds": seconds}
        if hasattr(model, "embed"):
            embeddings = model.embed(panel)[dataset.part("test")]
            fit |= clustering_scores(embeddings, dataset.labels("test"))
        return fit


def summary(trial: Trial, names: Sequence[str], seeds: Sequence[int]) -> pd.DataFrame:
    rows = {}
    for name in names:
        figures = pd.DataFrame([trial.figures(name, seed) for seed in seeds])
        rows[name] = {"auc_sd": figures["auc"].std(), **figures.mean()}
    return pd.DataFrame.from_dict(rows, orient="index")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path", type=Path)
    parser.add_argument("--label", help="the label column of a flat table")
    parser.add_argument("--only", nargs="+", help="MODEL, MODEL.PRESET, or auto and its candidates")
    parser.add_argument("--seeds", type=int, nargs="+", default=range(5))
    parser.add_argument("--device", default="cpu")
    arguments = parser.parse_args()
    trial = Trial(arguments.path, arguments.label, resolve_device(arguments.device))
    known = [*trial.recipes, AUTO]
    names = arguments.only or known
    if unknown := sorted(set(names) - set(known)):
        parser.error(f"There is no {unknown[0]}. Choose from {', '.join(known)}.")
    if AUTO in names:
        names = list(dict.fromkeys([*candidates(Recipe(), trial.dataset), *names]))
    print(summary(trial, names, arguments.seeds).to_string(float_format="%.4f", na_rep=""))


if __name__ == "__main__":
    main()
