"""What a state's neighbours look like, as columns that a tree can split on.

With z a feature's normal score, and w_ij an edge's amount (one if it has none):

    one hop    m_i = sum_j w_ij z_j / sum_j w_ij     over the neighbours j that have a value
    two hops   the same mean of m_j

Each is taken over all relations, and for the leading features also over each relation alone.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import reduce
from itertools import pairwise
from typing import Self

import numpy as np
from pydantic import TypeAdapter
from scipy import sparse

from knockon.tabular.contract import Files
from knockon.tabular.features.keys import spread
from knockon.tabular.panel import Floats, Panel, Reach, States
from knockon.tabular.sampling import batches
from knockon.tabular.scaling import Scaler
from knockon.tabular.spool import spooled

FILE = "aggregates.json"
REACH = Reach(2, history=False)
MOST_COLUMNS = 16
MOST_BY_RELATION = 6
MOST_MARKERS = 6
WEIGHT_RANGE = (1e-3, 1e3)

_CHOICES = TypeAdapter(dict[str, list[int]])


@dataclass(frozen=True, eq=False)
class Aggregates:
    leading: list[int]  # columns of the panel that are also averaged by relation
    others: list[int]
    relations: list[int]
    scaler: Scaler

    @classmethod
    def fit(cls, panel: Panel, train: States, importance: Mapping[int, float]) -> Self | None:
        """Choose among the columns in `importance`: the most important, and *markers*.

        A marker, such as being a lender or having defaulted, is the same for every training
        state, and differs among their neighbours. None if training states have no neighbours.
        """
        sources = {
            relation: np.unique(matrix.indices)
            for relation, matrix in enumerate(adjacencies(panel, train))
            if matrix.nnz
        }
        if not sources:
            return None
        neighbours = np.unique(np.concatenate(list(sources.values())))
        markers = [
            index
            for index, column in enumerate(panel.values.T)
            if importance.get(index) == 0
            and np.ptp(column[train]) == 0
            and (column[neighbours] > column[train[0]]).any()
        ][:MOST_MARKERS]
        ranked = sorted((i for i in importance if i not in markers), key=lambda i: -importance[i])
        leading = markers + ranked[:MOST_BY_RELATION]
        others = ranked[MOST_BY_RELATION:MOST_COLUMNS]
        scaler = Scaler.fit(panel.select(train, leading + others))
        return cls(leading, others, list(sources), scaler)

    @property
    def sources(self) -> list[int]:
        """The column of the panel that each aggregate averages."""
        return self.leading * len(self.relations) + (self.leading + self.others) * 2

    def save(self) -> Files:
        choices = {"leading": self.leading, "others": self.others, "relations": self.relations}
        return {FILE: _CHOICES.dump_json(choices), **self.scaler.save()}

    @classmethod
    def load(cls, files: Files) -> Self | None:
        if FILE not in files:
            return None
        return cls(**_CHOICES.validate_json(files[FILE]), scaler=Scaler.load(files))


class PanelAggregates:
    """The aggregates of one panel, made for any of its states on request."""

    def __init__(self, panel: Panel, aggregates: Aggregates) -> None:
        self._panel, self._aggregates = panel, aggregates
        columns, states = aggregates.leading + aggregates.others, np.arange(len(panel.entity))

        def own(batch: States) -> Floats:
            return _with_counts(aggregates.scaler.transform(panel.select(batch, columns)))

        def near(batch: States) -> Floats:
            return _with_counts(_mean(*(each @ self._own for each in adjacencies(panel, batch))))

        self._own = spooled(map(own, batches(states)), np.float32, 2 * len(columns))
        self._near = spooled(map(near, batches(states)), np.float32, 2 * len(columns))

    def of(self, states: States) -> Floats:
        """[states, aggregates]. NaN where no neighbour has a value."""
        matrices, leading = list(adjacencies(self._panel, states)), len(self._aggregates.leading)
        sums = [matrix @ self._own for matrix in matrices]
        return np.hstack(
            [
                *(_mean(sums[relation])[:, :leading] for relation in self._aggregates.relations),
                _mean(*sums),
                _mean(*(matrix @ self._near for matrix in matrices)),
            ]
        )


def adjacencies(panel: Panel, states: States) -> Iterator[sparse.csr_array]:
    """For each relation, the weights of the edges into `states`: [states, all states]."""
    edges, targets = panel.edges, states.astype(np.int32)
    relations = np.arange(len(panel.relations) + 1, dtype=edges.relation.dtype)
    bounds = np.searchsorted(edges.relation, relations)
    for low, high in pairwise(bounds):
        starts = low + np.searchsorted(edges.target[low:high], targets)
        stops = low + np.searchsorted(edges.target[low:high], targets, side="right")
        _, rows = spread(starts, stops)
        weights = np.nan_to_num(edges.amount[rows], nan=1).clip(*WEIGHT_RANGE)
        offsets = np.concatenate([[0], np.cumsum(stops - starts)])
        yield sparse.csr_array(
            (weights, edges.source[rows], offsets), shape=(len(states), len(panel.entity))
        )


def _with_counts(values: Floats) -> Floats:
    """Values with zeros for gaps, then a one for each value, so that one product sums both."""
    return np.hstack([np.nan_to_num(values), ~np.isnan(values)])


def _mean(*sums: np.ndarray) -> np.ndarray:
    total, weight = np.hsplit(reduce(np.add, sums), 2)
    return total / np.where(weight > 0, weight, np.nan)
