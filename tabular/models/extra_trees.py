"""Extremely randomised trees: grown by scikit-learn, kept as arrays, walked by compiled code."""

import math
from typing import NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray
from pydantic import Field
from safetensors import numpy as safetensors
from scipy.special import logit
from sklearn.tree import ExtraTreeRegressor

from knockon.evaluation.auc import area
from knockon.tabular.contract import Files, Run, Step
from knockon.tabular.models.matrix import MatrixModel
from knockon.tabular.models.rows import MatrixSettings, MonotoneSettings, WeightedRows
from knockon.tabular.panel import Floats
from knockon.tabular.scaling import Scaler

FOREST_FILE, SCALER_FILE = "forest.safetensors", "inputs.safetensors"
TREES_PER_STEP = 20
MOST_LEAVES = 4000
"""Leaves grow with the book so that no tree has more, which bounds the model's size."""
GAP = -4.0
"""Lower than any normal score."""


class ExtraTreesSettings(MatrixSettings, MonotoneSettings):
    trees: int = Field(60, ge=1, le=2000)
    leaf: int = Field(3, ge=1, description="The fewest training rows in a leaf.")
    feature_fraction: float = Field(0.3, gt=0, le=1)


class Forest(NamedTuple):
    """The nodes of all trees, each followed by its left child."""

    roots: NDArray[np.int32]
    column: NDArray[np.int32]  # negative at a leaf
    value: Floats  # the highest value that goes left; at a leaf, its share of failures
    right: NDArray[np.int32]

    @classmethod
    def of(cls, grown: list[ExtraTreeRegressor]) -> "Forest":
        trees = [each.tree_ for each in grown]
        roots = np.cumsum([0, *(tree.node_count for tree in trees[:-1])])
        value = [np.where(t.feature < 0, t.value.ravel(), t.threshold) for t in trees]
        right = [tree.children_right + root for tree, root in zip(trees, roots, strict=True)]
        return cls(
            roots.astype(np.int32),
            np.concatenate([tree.feature for tree in trees], dtype=np.int32),
            np.concatenate(value, dtype=np.float32),
            np.concatenate(right, dtype=np.int32),
        )

    def votes(self, rows: Floats) -> NDArray[np.float64]:
        """For each row, the sum over trees of its leaf's value."""
        return _votes(self, rows)


@njit(cache=True)
def _votes(forest: Forest, rows: Floats) -> NDArray[np.float64]:
    votes = np.zeros(len(rows))
    for start in range(0, len(rows), 512):  # few enough to stay in the cache beside a tree
        for root in forest.roots:
            for row in range(start, min(start + 512, len(rows))):
                node = root
                while forest.column[node] >= 0:
                    goes_left = rows[row, forest.column[node]] <= forest.value[node]
                    node = node + 1 if goes_left else forest.right[node]
                votes[row] += forest.value[node]
    return votes


class ExtraTrees(MatrixModel):
    """Geurts et al. (2006), on normal scores, so that outliers do not draw the random cuts.

    With v the sum of T leaves' shares of failures, and r that share in all training rows, the
    odds are those of (v + r) / (T + 1), which is never 0 or 1, corrected for thinning.
    """

    settings_type, settings_file = ExtraTreesSettings, "extra-trees.json"

    def _fit_rows(
        self, train: WeightedRows, valid: WeightedRows, signs: list[int], run: Run
    ) -> None:
        settings, labels = self.settings, train.labels.astype(float)
        self._scaler = Scaler.fit(train.values)
        self._prior = np.array([labels.mean(), np.average(labels, weights=train.weights)])
        rows, held_out = np.asfortranarray(self._inputs(train.values)), self._inputs(valid.values)
        random = np.random.RandomState(self.seed)
        grown: list[ExtraTreeRegressor] = []
        votes, squared_error = np.zeros(len(held_out)), 0.0
        while len(grown) < settings.trees:
            batch = [
                ExtraTreeRegressor(
                    min_samples_leaf=max(settings.leaf, math.ceil(len(rows) / MOST_LEAVES)),
                    max_features=settings.feature_fraction,
                    monotonic_cst=signs if any(signs) else None,
                    random_state=random,
                ).fit(rows, labels)
                for _ in range(min(TREES_PER_STEP, settings.trees - len(grown)))
            ]
            grown += batch
            votes += Forest.of(batch).votes(held_out)
            squared_error += sum(map(_squared_error, batch))
            loss, auc = squared_error / len(grown), area(valid.labels, votes)
            if not run.monitor(Step(len(grown), settings.trees, loss, auc)):
                break
        self._forest = Forest.of(grown)

    def _log_odds(self, values: Floats) -> NDArray[np.float64]:
        sampled, whole = self._prior
        votes = self._forest.votes(self._inputs(values))
        share = (votes + sampled) / (len(self._forest.roots) + 1)
        return logit(share) + logit(whole) - logit(sampled)

    def _files(self) -> Files:
        arrays = {**self._forest._asdict(), "prior": self._prior}
        return {FOREST_FILE: safetensors.save(arrays), **self._scaler.save(SCALER_FILE)}

    def _restore(self, files: Files) -> None:
        arrays = safetensors.load(files[FOREST_FILE])
        self._prior, self._scaler = arrays.pop("prior"), Scaler.load(files, SCALER_FILE)
        self._forest = Forest(**arrays)

    def _inputs(self, values: Floats) -> Floats:
        return np.nan_to_num(self._scaler.transform(values), copy=False, nan=GAP)


def _squared_error(grown: ExtraTreeRegressor) -> float:
    """The mean over the training rows."""
    tree = grown.tree_
    return np.average(tree.impurity, weights=tree.n_node_samples * (tree.feature < 0))
