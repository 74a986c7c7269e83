"""What `monotone` costs each model, by cross-validation over firms. It reads no test label.

    python -m benchmarks.learners DATA [--sets NAME ...] [--models NAME ...]

Folds and settings are those of `auto`'s bags. A set without a signed feature is passed over.
"""

import argparse
from functools import partial
from pathlib import Path

import numpy as np
from sklearn.metrics import average_precision_score

from benchmarks.harness import Steps
from benchmarks.labelled import SETS
from knockon.evaluation.auc import area, paired_auc_test
from knockon.modelling.catalogue import AUTO, model_class, spec_of
from knockon.modelling.dataset import Dataset
from knockon.modelling.tasks import dataset_of
from knockon.tabular.contract import Examples
from knockon.tabular.features.signs import breaks_monotony, sign_of

MODELS = ("gbdt", "catboost", "extra-trees", "logistic")


def out_of_fold(dataset: Dataset, name: str, monotone: bool) -> np.ndarray:
    """The log-odds of each pooled row, by the model that its fold stopped."""
    panel, labels = dataset.panel, dataset.rows["label"].to_numpy()
    spec, log_odds = spec_of(name), np.full(len(labels), np.nan)
    for parts in dataset.folds(spec.folds):
        model, held_out = model_class(name)({**spec.in_a_bag, "monotone": monotone}), parts[1]
        model.fit(panel, *(Examples(panel.rows[p], labels[p].astype(np.int8)) for p in parts))
        log_odds[held_out] = model.predict(panel)[held_out]
    return log_odds[dataset.part("pooled")]


def cost(dataset: Dataset, name: str) -> dict[str, object]:
    labels = dataset.labels("pooled")
    free, bound = (out_of_fold(dataset, name, monotone) for monotone in (False, True))
    test = paired_auc_test(labels, bound, free, groups=dataset.firms("pooled"))
    return {
        side: [round(figure(labels, scores), 4) for figure in (area, average_precision_score)]
        for side, scores in (("free", free), ("monotone", bound))
    } | {"change in AUC": np.round([test.difference, *test.interval], 4).tolist()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds the sets")
    parser.add_argument("--sets", nargs="+", choices=SETS, default=SETS)
    parser.add_argument("--models", nargs="+", choices=MODELS, default=MODELS)
    arguments, steps = parser.parse_args(), Steps("learners")
    for name in arguments.sets:
        study = SETS[name].study.for_training(AUTO).model_copy(update={"peers": "never"})
        dataset = dataset_of(SETS[name].snapshot(arguments.data), study)
        features = [feature.name for feature in dataset.panel.features]
        left_out = sum(map(breaks_monotony, features))
        signed = sum(bool(sign_of(each)) for each in features if not breaks_monotony(each))
        print(f"{name}: {len(features)} features, {signed} signed and {left_out} left out")
        for model in arguments.models if signed or left_out else ():
            steps.run(f"{name} {model}", partial(cost, dataset, model))


if __name__ == "__main__":
    main()
