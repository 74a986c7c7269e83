"""An SVM and a decision tree on the features that `logistic` reads, each tuned on validation."""

from collections.abc import Iterator, Mapping
from itertools import product
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.metrics import roc_auc_score
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from knockon.tabular.contract import Examples
from knockon.tabular.panel import Panel
from knockon.tabular.sampling import thinned
from knockon.tabular.scaling import Scaler

MOST_PER_CLASS = 5000
"""An SVM's cost grows with the square of its rows."""


class Baseline:
    """The part of the model contract that a benchmark needs."""

    def __init__(self, settings: Mapping[str, Any], *, seed: int, device: str) -> None:
        self.seed = seed

    def choices(self) -> Iterator[BaseEstimator]:
        raise NotImplementedError

    def score(self, fitted: BaseEstimator, rows: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def fit(self, panel: Panel, train: Examples, valid: Examples) -> None:
        train, _ = thinned(train, MOST_PER_CLASS, self.seed)
        self._scaler = Scaler.fit(panel.values[train.states])
        rows, held_out = self._design(panel, train.states), self._design(panel, valid.states)
        self._best = max(
            (choice.fit(rows, train.labels) for choice in self.choices()),
            key=lambda fitted: roc_auc_score(valid.labels, self.score(fitted, held_out)),
        )

    def predict(self, panel: Panel) -> np.ndarray:
        return self.score(self._best, self._design(panel, panel.rows))

    def _design(self, panel: Panel, states: np.ndarray) -> np.ndarray:
        return np.nan_to_num(self._scaler.transform(panel.values[states]))


class Svm(Baseline):
    def choices(self) -> Iterator[BaseEstimator]:
        return (SVC(C=cost, class_weight="balanced") for cost in (0.3, 1, 3))

    def score(self, fitted: BaseEstimator, rows: np.ndarray) -> np.ndarray:
        return fitted.decision_function(rows)


class Tree(Baseline):
    def choices(self) -> Iterator[BaseEstimator]:
        for depth, leaf in product((4, 6, 10), (10, 30, 100)):
            yield DecisionTreeClassifier(
                max_depth=depth, min_samples_leaf=leaf, random_state=self.seed
            )

    def score(self, fitted: BaseEstimator, rows: np.ndarray) -> np.ndarray:
        return fitted.predict_proba(rows)[:, 1]


BASELINES = {"svm": Svm, "tree": Tree}
