"""MAML on labelled transactions: accuracy, adapting to an unseen pattern, and the paper's sweeps.

    python -m benchmarks.maml PATH [--base-rate 0.00172] [--only accuracy adaptation sweeps]

It reads the test labels, so settle all settings first.
"""

import argparse
from dataclasses import replace
from functools import cache, partial
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.cluster import KMeans
from sklearn.metrics import average_precision_score, roc_auc_score

from benchmarks.accuracy import blended
from benchmarks.harness import Steps
from knockon.evaluation.metrics import best_f1_threshold
from knockon.evaluation.review import at_base_rate
from knockon.modelling.candidates import candidates
from knockon.modelling.catalogue import model_class
from knockon.modelling.fitting import fit_and_calibrate
from knockon.modelling.study import Recipe, Study
from knockon.modelling.tasks import dataset_of
from knockon.portfolio.files import read_tables
from knockon.portfolio.snapshot import Snapshot
from knockon.tabular.contract import Examples
from knockon.tabular.models.neural.design import Design
from knockon.tabular.models.neural.maml.model import Maml

SEEDS, SWEEP_SEEDS = range(5), range(2)
CLUSTERS, SHOTS, DRAWS = 5, 10, 4
TUNING_DRAWS = 2
VARIANTS = {
    "maml": {},
    **{f"maml:{name}": {"preset": name} for name in ("paper", "one-labelling", "no-crossing")},
    "maml, trained for 2 steps and taking 30": {"inner_steps": 2, "adapt_steps": 30},
    "no inner loop, the same tasks": {"inner_steps": 0},
}
"""These are measured as they are."""
ORDINARY = {"preset": "ordinary"}
TRAINING = dict.fromkeys(("fine-tuned", "scratch"), (ORDINARY, ORDINARY | {"failure_weight": 0.1}))
ADAPTING = [
    {"adapt_steps": steps, "adapt_rate": rate}
    for steps, rate in product((4, 12, 36), (0.03, 0.1, 0.3))
]
"""Each rival network chooses among its two ways to train and these nine to adapt."""


class Scratch(Maml):
    """The same network from random weights. It sees the cases and genuine rows only."""

    def _meta_train(self, weights, *unused):
        self._start = weights
        del self._memory["failed"]


class Trial:
    def __init__(self, path, base_rate):
        self.data = dataset_of(
            Snapshot.from_tables(read_tables(path).tables), Study(transactions=True)
        )
        self.base_rate, self.labels = base_rate, self.data.rows["label"].to_numpy()
        self.train, self.valid, self.test = map(self.data.part, ("train", "valid", "test"))
        values = self.data.panel.values
        inputs, fraud = Design.fit(values[self.train]).rows(values), self.labels == 1
        clusters = KMeans(CLUSTERS, n_init=10, random_state=0).fit(inputs[self.train & fraud])
        self.cluster = np.where(fraud, clusters.predict(inputs), -1)

    def examples(self, rows):
        return Examples(np.flatnonzero(rows), self.labels[rows].astype(np.int8))

    def fit(self, model, train=True, valid=True):
        parts = self.examples(self.train & train), self.examples(self.valid & valid)
        model.fit(self.data.panel, *parts)
        return model

    def log_odds(self, model, train=True):
        return fit_and_calibrate(
            model, self.data.panel, self.labels, self.train & train, self.valid
        )[1]

    def figures(self, scores, rows=None, valid=True):
        """On the test rows, at the threshold with the best F1 on the validation rows."""
        rows, valid = self.test if rows is None else rows, self.valid & valid
        threshold = best_f1_threshold(self.labels[valid], scores[valid])
        fraud, flagged = self.labels[rows] == 1, scores[rows] >= threshold
        reweighted = at_base_rate(fraud, scores[rows], threshold, self.base_rate)
        return {
            "auc": roc_auc_score(fraud, scores[rows]),
            "average_precision": average_precision_score(fraud, scores[rows]),
            "accuracy": (fraud == flagged).mean(),
            "precision": (fraud & flagged).sum() / max(flagged.sum(), 1),
            "recall": flagged[fraud].mean(),
            **{f"{name}_at_base_rate": value for name, value in reweighted.items()},
        }

    def precision_on(self, model, frauds, genuine):
        """The average precision of some frauds among the genuine rows of a split."""
        rows = np.concatenate([frauds, np.flatnonzero(genuine & (self.labels == 0))])
        scores = model.predict(replace(self.data.panel, rows=rows))
        return average_precision_score(self.labels[rows], scores)

    def blind_to(self, cluster, method, settings, seed):
        model = (Scratch if method == "scratch" else Maml)(settings, seed=seed)
        return self.fit(model, self.cluster != cluster, self.cluster != cluster)

    def shots(self, cluster, draw):
        """Cases of the cluster from the training period."""
        pool = np.flatnonzero(self.train & (self.cluster == cluster))
        return np.random.default_rng(draw).choice(pool, SHOTS, replace=False)

    def adapted(self, model, shots, adapting):
        model.settings = model.settings.model_copy(update=adapting)
        return model.adapt(self.data.panel, Examples(shots, np.ones(len(shots), np.int8)))


def means(rows):
    return pd.DataFrame(rows).astype(float).mean().round(4).to_dict()


def accuracy(trial):
    def one(seed):
        models = {
            name: model_class(recipe.model)(recipe.settings, seed=seed)
            for name, recipe in candidates(Recipe(), trial.data).items()
        }
        odds = {name: trial.log_odds(model) for name, model in models.items()}
        odds["auto"] = blended(odds, trial.data)
        for preset in ("paper", "one-labelling", "ordinary"):
            odds[f"maml:{preset}"] = trial.log_odds(Maml({"preset": preset}, seed=seed))
        return {name: trial.figures(scores) for name, scores in odds.items()}

    runs = pd.DataFrame(map(one, SEEDS))
    return {
        name: means(list(each))
        | {"average_precision_sd": round(np.std([r["average_precision"] for r in each], ddof=1), 4)}
        for name, each in runs.items()
    }


def tune(trial, method):
    """The settings that rank the cluster's other frauds before the test period best."""
    found = np.zeros((len(TRAINING[method]), len(ADAPTING)))
    for cluster, (row, settings) in product(range(CLUSTERS), enumerate(TRAINING[method])):
        model = trial.blind_to(cluster, method, settings, seed=0)
        for draw, (column, adapting) in product(range(TUNING_DRAWS), enumerate(ADAPTING)):
            shots = trial.shots(cluster, draw)
            others = np.setdiff1d(np.flatnonzero(~trial.test & (trial.cluster == cluster)), shots)
            adapted = trial.adapted(model, shots, adapting)
            found[row, column] += trial.precision_on(adapted, others, trial.valid)
    row, column = np.unravel_index(found.argmax(), found.shape)
    return {
        "training": TRAINING[method][row],
        "adapting": ADAPTING[column],
        "valid": round(found.max() / CLUSTERS / TUNING_DRAWS, 4),
    }


def adaptation(trial, cluster, tuned):
    """Average precision on the test period: of the unseen cluster, and of all frauds."""
    new = np.flatnonzero(trial.test & (trial.cluster == cluster))
    if not len(new):
        return {"test_frauds": 0}
    frauds, runs = np.flatnonzero(trial.test & (trial.labels == 1)), []
    chosen = {name: {"training": how, "adapting": {}} for name, how in VARIANTS.items()} | tuned

    def judged(name, model):
        return {
            name: trial.precision_on(model, new, trial.test),
            f"{name}, all frauds": trial.precision_on(model, frauds, trial.test),
        }

    for seed in SEEDS:
        models = {m: trial.blind_to(cluster, m, how["training"], seed) for m, how in chosen.items()}
        for draw in range(DRAWS):
            shots = trial.shots(cluster, (seed + 1) * DRAWS + draw)
            run = judged("unadapted", models["maml"])
            for method, model in models.items():
                run |= judged(method, trial.adapted(model, shots, chosen[method]["adapting"]))
            seen = (trial.cluster != cluster) | np.isin(trial.data.panel.rows, shots)
            trees = trial.fit(model_class("gbdt")(seed=seed), seen, trial.cluster != cluster)
            runs.append(run | judged("gbdt retrained", trees))
    by_seed = pd.DataFrame(runs).groupby(np.repeat(SEEDS, DRAWS)).mean()
    errors = by_seed[[*chosen, "gbdt retrained"]].rsub(by_seed["maml"], axis="index").sem()
    return {"test_frauds": len(new), **means(runs), "lead_se": errors.round(4).to_dict()}


def by_task_count(trial, groups):
    models = (Maml({"groups": groups}, seed=seed) for seed in SWEEP_SEEDS)
    return means([trial.figures(trial.log_odds(model)) for model in models])


def by_imbalance(trial, ratio):
    """Training keeps one fraud for every `ratio` genuine rows. The other splits stay whole."""
    frauds, runs = np.flatnonzero(trial.train & (trial.labels == 1)), []
    for seed in SWEEP_SEEDS:
        kept = trial.labels == 0
        count = (kept & trial.train).sum() // ratio
        kept[np.random.default_rng(seed).permutation(frauds)[:count]] = True
        runs.append(trial.figures(trial.log_odds(Maml(seed=seed), kept)))
    return {"frauds": int(min(count, len(frauds))), **means(runs)}


def by_injection(trial, share, blind_to):
    """That share of the test frauds gives way to frauds of a cluster that training never saw."""
    runs, genuine = [], np.flatnonzero(trial.test & (trial.labels == 0))
    for cluster, seed in product(range(CLUSTERS), SWEEP_SEEDS):
        unseen, random = trial.cluster == cluster, np.random.default_rng(seed)
        known = random.permutation(np.flatnonzero(trial.test & (trial.labels == 1) & ~unseen))
        injected = random.choice(np.flatnonzero(unseen), round(share * len(known)))
        rows = np.concatenate([genuine, known[len(injected) :], injected])
        runs.append(trial.figures(blind_to(cluster).predict(trial.data.panel), rows, ~unseen))
    return means(runs)


def main():
    parts = ("accuracy", "adaptation", "sweeps")
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path", type=Path)
    parser.add_argument("--base-rate", type=float, default=0.00172)
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    arguments = parser.parse_args()
    trial, steps = Trial(arguments.path, arguments.base_rate), Steps(f"maml-{arguments.path.name}")
    if "accuracy" in arguments.only:
        steps.run("accuracy", partial(accuracy, trial))
    if "adaptation" in arguments.only:
        tuned = {name: steps.run(f"tuning {name}", partial(tune, trial, name)) for name in TRAINING}
        for cluster in range(CLUSTERS):
            steps.run(f"cluster {cluster}", partial(adaptation, trial, cluster, tuned))
    if "sweeps" in arguments.only:
        for groups in (1, 2, 4, 8, 16, 32):
            steps.run(f"{groups} groups", partial(by_task_count, trial, groups))
        for ratio in (20, 50, 100, 250, 500):
            steps.run(f"imbalance {ratio}", partial(by_imbalance, trial, ratio))
        blind_to = cache(partial(trial.blind_to, method="maml", settings={}, seed=0))
        for share in (0, 0.1, 0.25, 0.5):
            steps.run(f"injected {share}", partial(by_injection, trial, share, blind_to))


if __name__ == "__main__":
    main()
