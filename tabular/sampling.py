"""A bound on the rows that a model fits, at little cost since the rare class is kept whole."""

import numpy as np
from numpy.typing import NDArray

from tabular.contract import Examples


def thinned(
    examples: Examples, most_per_class: int, seed: int
) -> tuple[Examples, NDArray[np.float64]]:
    """At most so many examples of each class, sorted by state, and how many each stands for."""
    order = np.lexsort((examples.labels, examples.states))
    states, labels = examples.states[order], examples.labels[order]
    random, weights = np.random.default_rng(seed), np.zeros(len(states))
    for label in np.unique(labels):
        rows = np.flatnonzero(labels == label)
        kept = random.permutation(rows)[:most_per_class]
        weights[kept] = len(rows) / len(kept)
    chosen = weights > 0
    return Examples(states[chosen], labels[chosen]), weights[chosen]
