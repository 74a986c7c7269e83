"""Small trees that imitate a model's log-odds, and share each score out among the columns.

Each split on the way to a leaf moves the expected score, and the move is credited to the split's
column (Saabas's method). The credits depend on the leaf alone, so they are tabulated once, and
explaining a row costs little more than scoring it.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol, Self

import lightgbm as lgb
import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from knockon.tabular.panel import Floats

LEAVES = 16
PARAMETERS = {
    "objective": "regression",
    "num_leaves": LEAVES,
    "min_data_in_leaf": 5,
    "min_data_in_bin": 1,
    "lambda_l2": 1.0,
    "max_bin": 63,
    "deterministic": True,
    "force_col_wise": True,
    "verbosity": -1,
}
FAR = 1e6
TOTAL_RATE = 15
"""The learning rate times the number of trees."""


class Shares(Protocol):
    """What shares a model's scores out among the columns."""

    def effects(self, values: Floats) -> tuple[Floats, float]: ...

    def importance(self) -> NDArray[np.float64]: ...


@dataclass(frozen=True)
class OwnShares:
    """Those of a model that is a sum of one term for each column, and so needs no surrogate."""

    terms: Callable[[Floats], np.ndarray]
    typical: Floats

    def effects(self, values: Floats) -> tuple[Floats, float]:
        """It knows no average, for a base rate may have moved the scores."""
        return self.terms(values).astype(np.float32), np.nan

    def importance(self) -> NDArray[np.float64]:
        """Each column's share of how far the terms can move, each taken with the others missing."""
        alone = np.eye(len(self.typical), dtype=bool)
        ends = (np.where(alone, self.typical + far, np.nan) for far in (-FAR, FAR))
        reach = np.ptp([self.terms(end).diagonal() for end in ends], axis=0)
        return reach / (reach.sum() or 1)


class Surrogate:
    def __init__(self, text: str) -> None:
        self.text = text
        self._booster = lgb.Booster(model_str=text)

    @classmethod
    def fit(cls, values: Floats, log_odds: NDArray[np.float64], trees: int) -> Self:
        parameters = {**PARAMETERS, "learning_rate": min(TOTAL_RATE / trees, 0.25)}
        data = lgb.Dataset(values, log_odds, params={"feature_pre_filter": False})
        return cls(lgb.train(parameters, data, trees).model_to_string())

    def predict(self, values: Floats) -> NDArray[np.float64]:
        return np.asarray(self._booster.predict(values))

    def importance(self) -> NDArray[np.float64]:
        """Each column's share of the variance that the trees explain."""
        gain = self._booster.feature_importance("gain")
        return gain / (gain.sum() or 1)

    def effects(self, values: Floats) -> tuple[Floats, float]:
        """[rows, columns] of log-odds, and the average score. Together they are `predict`."""
        credits, average = self._credits
        leaves = np.reshape(self._booster.predict(values, pred_leaf=True), (len(values), -1))
        trees = leaves.shape[1]
        reached = sparse.csr_array(
            (
                np.ones(leaves.size, dtype=np.float32),
                (leaves + LEAVES * np.arange(trees, dtype=leaves.dtype)).ravel(),
                np.arange(0, leaves.size + 1, trees),
            ),
            shape=(len(values), credits.shape[0]),
        )
        return (reached @ credits).toarray(), average

    @cached_property
    def _credits(self) -> tuple[sparse.csr_array, float]:
        """[leaves of all trees, columns], and the sum of the trees' means."""
        roots = [tree["tree_structure"] for tree in self._booster.dump_model()["tree_info"]]
        credits = np.zeros((len(roots), LEAVES, self._booster.num_feature()), dtype=np.float32)
        for table, root in zip(credits, roots, strict=True):
            _credit(table, root)
        return sparse.csr_array(credits.reshape(-1, credits.shape[2])), sum(map(_mean, roots))


def _credit(table: Floats, node: dict[str, Any]) -> None:
    for child in _children(node):
        below = [leaf["leaf_index"] for leaf in _leaves(child)]
        table[below, node["split_feature"]] += _mean(child) - _mean(node)
        _credit(table, child)


def _children(node: dict[str, Any]) -> list[dict[str, Any]]:
    return [node[side] for side in ("left_child", "right_child") if side in node]


def _leaves(node: dict[str, Any]) -> Iterator[dict[str, Any]]:
    if "leaf_value" in node:
        yield node
    for child in _children(node):
        yield from _leaves(child)


def _mean(node: dict[str, Any]) -> float:
    leaves = [(leaf["leaf_value"], leaf.get("leaf_count") or 1) for leaf in _leaves(node)]
    return sum(value * count for value, count in leaves) / sum(count for _, count in leaves)
