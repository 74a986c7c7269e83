"""Bounds on how many rows are worked on at once."""

import math
from collections.abc import Callable, Iterator

import numpy as np
from numpy.typing import NDArray

from knockon.tabular.contract import Examples
from knockon.tabular.panel import States

BATCH_STATES = 50_000
MOST_OF_A_CLASS = 250_000
"""No model of a table learns from more rows with the same label."""


def thinned(
    examples: Examples, most_per_class: int, seed: int
) -> tuple[Examples, NDArray[np.float64]]:
    """At most so many examples of each class, sorted by state, and how many each stands for.

    Little is lost, since a rare class is kept whole.
    """
    order = np.lexsort((examples.labels, examples.states))
    states, labels = examples.states[order], examples.labels[order]
    random, weights = np.random.default_rng(seed), np.zeros(len(states))
    for label in np.unique(labels):
        rows = np.flatnonzero(labels == label)
        kept = random.permutation(rows)[:most_per_class]
        weights[kept] = len(rows) / len(kept)
    chosen = weights > 0
    trusted = None if examples.trusted is None else examples.trusted[order][chosen]
    return Examples(states[chosen], labels[chosen], trusted), weights[chosen]


def evenly_spaced(rows: np.ndarray, most: int) -> np.ndarray:
    """Every n-th row, for the least n that leaves no more than `most`."""
    return rows[:: math.ceil(len(rows) / most)]


def batches(states: States) -> Iterator[States]:
    return (states[start : start + BATCH_STATES] for start in range(0, len(states), BATCH_STATES))


def in_batches(score: Callable[[States], np.ndarray], states: States) -> NDArray[np.float64]:
    return np.concatenate([np.empty(0), *map(score, batches(states))])
