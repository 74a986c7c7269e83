"""The training rows that judge a network's weights, and never train it."""

import numpy as np
from numpy.typing import NDArray

from knockon.portfolio.errors import InputError
from knockon.tabular.contract import Examples
from knockon.tabular.models.neural.ametaw.settings import AMetaWSettings
from knockon.tabular.panel import Panel, States


def meta_sets(
    panel: Panel, train: Examples, trusted: States | None, settings: AMetaWSettings, seed: int
) -> NDArray[np.bool_]:
    """[members, rows] Without trusted rows, each member holds out its own fold of the firms."""
    members, labels = settings.members, train.labels
    if settings.weighting != "learned":
        return np.zeros((members, len(labels)), dtype=bool)
    if trusted is None:
        fold, folds = folds_by_firm(panel.entity[train.states], labels, settings.folds, seed)
        meta = fold == np.arange(members)[:, None] % folds
    else:
        meta = np.tile(np.isin(train.states, trusted), (members, 1))
    if any(len(np.unique(labels[part])) < 2 for part in (*meta, *~meta)):
        raise InputError(
            "The meta set and the other training rows each need a failure and a survivor."
        )
    return meta


def folds_by_firm(
    firms: NDArray[np.int32], labels: NDArray[np.int8], most: int, seed: int
) -> tuple[NDArray[np.int64], int]:
    """Each row's fold, and their number: no more than there are firms of the rarer kind."""
    _, firm = np.unique(firms, return_inverse=True)
    failed = np.bincount(firm, labels) > 0
    folds = int(
        np.clip(min(np.bincount(firm, 1 - labels).astype(bool).sum(), failed.sum()), 2, most)
    )
    order = np.lexsort((np.random.default_rng(seed).random(len(failed)), failed))
    return np.argsort(order)[firm] % folds, folds
