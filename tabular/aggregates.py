"""What a state's neighbours look like, as columns that a tree can split on."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from tabular.panel import Panel

Floats = NDArray[np.float32]

BATCH_COLUMNS = 4


class Neighbourhood:
    """Means over the neighbours of a panel's states. Missing values are left out of a mean."""

    def __init__(self, panel: Panel) -> None:
        self._panel = panel
        self._bounds = np.searchsorted(panel.edges.relation, np.arange(len(panel.relations) + 1))

    def aggregate(
        self, states: NDArray[np.int64], columns: Sequence[int], relations: Sequence[int]
    ) -> Iterator[Floats]:
        """Blocks of columns, one row for each of `states`, in the order of `aggregate_names`."""
        channels = [self._adjacency(index) for index in range(len(self._panel.relations))]
        for start in range(0, len(columns), BATCH_COLUMNS):
            values = self._panel.values[:, columns[start : start + BATCH_COLUMNS]]
            known = _with_counts(values)
            total = np.zeros_like(known)
            for index, channel in enumerate(channels):
                if channel.nnz:
                    sums = channel @ known
                    total += sums
                if index in relations:
                    yield _mean(sums[states] if channel.nnz else np.zeros_like(known[states]))
            near = _mean(total)
            yield near[states]
            known, total = _with_counts(near), np.zeros_like(known[states])
            for channel in channels:
                if channel.nnz:
                    total += (channel @ known)[states]
            yield _mean(total)

    def _adjacency(self, relation: int) -> sparse.coo_array:
        """[target, source], sharing the memory of the panel's edges."""
        edges, count = self._panel.edges, len(self._panel.entity)
        rows = slice(*self._bounds[relation : relation + 2])
        ones = np.ones(rows.stop - rows.start, dtype=np.float32)
        return sparse.coo_array((ones, (edges.target[rows], edges.source[rows])), (count, count))


def _with_counts(values: Floats) -> Floats:
    """Values with zeros for gaps, then a one for each value, so that one product sums both."""
    return np.ascontiguousarray(np.hstack([np.nan_to_num(values), ~np.isnan(values)]))


def _mean(sums: Floats) -> Floats:
    total, count = np.hsplit(sums, 2)
    return total / np.where(count > 0, count, np.nan)
