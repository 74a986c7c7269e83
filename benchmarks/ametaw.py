"""AMetaW against the paper's baselines over 20 runs, on true labels and on flipped ones.

    python -m benchmarks.ametaw PATH [--label COLUMN] [--only ametaw|baselines] [--runs 0 1 ...]

It reads the test labels, so settle all settings first. In a run, every model gets the same rows:
all training failures, and a draw of at most 10,000 survivors. Each takes the threshold with its
best validation F1. Processes with different `--runs` can share the work, and a stopped one resumes.
"""

import argparse
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import wilcoxon
from sklearn.metrics import average_precision_score, f1_score, roc_auc_score

from benchmarks.ametaw_baselines import BASELINES
from benchmarks.harness import Steps
from knockon.evaluation.metrics import best_f1_threshold
from knockon.modelling.study import Study
from knockon.modelling.tasks import dataset_of
from knockon.portfolio.files import ReadOptions, read_tables
from knockon.portfolio.snapshot import Snapshot
from knockon.tabular.contract import Examples
from knockon.tabular.models.neural.ametaw.model import AMetaW
from knockon.tabular.sampling import thinned

MOST_PER_CLASS = 10_000
FLIPPED, CLEAN = 0.2, 0.2
Figures = dict[str, dict[str, float]]


class Data:
    def __init__(self, path: Path, label: str | None) -> None:
        snapshot = Snapshot.from_tables(read_tables(path, ReadOptions(label=label)).tables)
        dataset = dataset_of(snapshot, Study())
        self.rows, self.panel = dataset.rows, dataset.panel

    def parts(self, seed: int) -> list[Examples]:
        """Dated data keeps its split. Undated data deals its training and test rows out anew."""
        rows, parts = self.rows, self.rows["split"].copy()
        if rows["date"].isna().all():
            dealt = parts[parts.isin(["train", "test"])].groupby(rows["label"])
            parts.update(dealt.transform(np.random.default_rng(seed).permutation))
        return [
            Examples(self.panel.rows[chosen], rows["label"][chosen].to_numpy(np.int8))
            for chosen in (parts == name for name in ("train", "valid", "test"))
        ]


class Run:
    def __init__(self, data: Data, seed: int, device: str) -> None:
        self._panel, self._seed, self._device = data.panel, seed, device
        train, self._valid, self._test = data.parts(seed)
        self._train, _ = thinned(train, MOST_PER_CLASS, seed)
        self._judged = np.concatenate([self._valid.states, self._test.states])

    def baselines(self) -> dict[str, Callable[[], Figures]]:
        return {name: partial(self._baseline, name) for name in BASELINES}

    def ametaw(self) -> dict[str, Callable[[], Figures]]:
        """With flipped labels, a fifth of the rows stay clean, as do validation and test rows."""
        train, random = self._train, np.random.default_rng(self._seed)
        clean = random.random(len(train.labels)) < CLEAN
        noisy = Examples(
            train.states, train.labels ^ (~clean & (random.random(len(clean)) < FLIPPED))
        )
        alone = Examples(train.states[clean], train.labels[clean])
        fits = {
            "ametaw": ({}, train),
            "class weights": ({"preset": "class-weights"}, train),
            "unweighted": ({"preset": "unweighted"}, train),
            "absolute meta loss": ({"meta_loss": "absolute"}, train),
            "paper preset": ({"preset": "paper"}, train),
            "flipped, ametaw with trusted rows": ({}, replace(noisy, trusted=clean)),
            "flipped, ametaw on folds": ({}, noisy),
            "flipped, class weights": ({"preset": "class-weights"}, noisy),
            "flipped, unweighted": ({"preset": "unweighted"}, noisy),
            "flipped, paper preset": ({"preset": "paper"}, replace(noisy, trusted=clean)),
            "flipped, clean rows alone": ({"preset": "class-weights"}, alone),
        }
        return {name: partial(self._ametaw, name, *how) for name, how in fits.items()}

    def _baseline(self, name: str) -> Figures:
        values = self._panel.values
        train, valid = ((values[part.states], part.labels) for part in (self._train, self._valid))
        score = BASELINES[name](train, valid, self._seed)
        return {name: self._figures(score(values[self._judged]))}

    def _ametaw(self, name: str, settings: dict[str, str], train: Examples) -> Figures:
        """The presets `mlp` and `gbdt` are the two learners of a fit, which are measured too."""
        model = AMetaW(settings, seed=self._seed, device=self._device)
        model.fit(self._panel, train, self._valid)
        parts = model.by_learner(replace(self._panel, rows=self._judged))
        found = {name: self._figures(np.mean([*parts.values()], axis=0))}
        if len(parts) > 1:
            found |= {f"{name} ({part})": self._figures(each) for part, each in parts.items()}
        if model.settings.weighting == "learned":
            weights = pd.Series(model.weights(replace(self._panel, rows=train.states)))
            relative = weights / weights.groupby(train.labels).transform("mean")
            flipped = train.labels != self._train.labels
            doubted = slice(None) if train.trusted is None else ~train.trusted
            if flipped.any():
                found[name]["flips_found_auc"] = roc_auc_score(flipped[doubted], -relative[doubted])
        return found

    def _figures(self, scores: np.ndarray) -> dict[str, float]:
        held_out, tested = np.split(scores.astype(float), [len(self._valid.labels)])
        flagged, labels = (
            tested >= best_f1_threshold(self._valid.labels, held_out),
            self._test.labels,
        )
        return {
            "valid_auc": roc_auc_score(self._valid.labels, held_out),
            "auc": roc_auc_score(labels, tested),
            "average_precision": average_precision_score(labels, tested),
            "f1": f1_score(labels, flagged),
            "accuracy": np.mean(flagged == labels),
            "specificity": 1 - flagged[labels == 0].mean(),
        }


def summary(runs: pd.DataFrame) -> pd.DataFrame:
    """Means, and how far `ametaw` leads each model: Wilcoxon's p and Cohen's d over the runs."""
    table = runs.drop(columns="run").groupby("model", sort=False).mean()
    for figure in ("f1", "auc") if "ametaw" in table.index else ():
        values = runs.pivot(index="run", columns="model", values=figure)
        gaps = values.rsub(values.pop("ametaw"), axis="index")
        table[f"{figure}_lead"], table[f"{figure}_d"] = gaps.mean(), gaps.mean() / gaps.std()
        table[f"{figure}_p"] = gaps.apply(lambda gap: wilcoxon(gap).pvalue)
    return table


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path", type=Path)
    parser.add_argument("--label", help="the label column of a flat table")
    parser.add_argument("--only", choices=["ametaw", "baselines"])
    parser.add_argument("--skip", nargs="+", default=[], help="models to leave out, by name")
    parser.add_argument("--models", nargs="+", help="the only ones to run, by name")
    parser.add_argument("--runs", type=int, nargs="+", default=range(20))
    parser.add_argument("--device", default="cpu")
    arguments = parser.parse_args()
    data, rows = Data(arguments.path, arguments.label), []
    for seed in arguments.runs:
        run = Run(data, seed, arguments.device)
        for side, fits in {"ametaw": run.ametaw(), "baselines": run.baselines()}.items():
            steps = Steps(f"{side}-{arguments.path.name}-{seed}")
            for name, fit in fits.items():
                if name in arguments.skip or arguments.only not in (None, side):
                    continue
                if arguments.models and name not in arguments.models:
                    continue
                found = steps.run(name, fit)
                rows += [{"model": model, "run": seed, **each} for model, each in found.items()]
    print(summary(pd.DataFrame(rows)).to_string(float_format="%.4f", na_rep=""))


if __name__ == "__main__":
    main()
