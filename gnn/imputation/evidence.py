"""What the network sees of a row, scaled by rank: its cells, profile, past and neighbours."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray
from scipy import sparse
from scipy.special import ndtri
from torch import Tensor

from knockon.gnn.imputation.rows import NO_ROW, Adjacency, Indices, Latest, Rows

Numbers = NDArray[np.float64]

Scores = NDArray[np.float32]

STATEMENTS_BACK = 3
MOST_CATEGORIES = 200
FEWEST_IN_CATEGORY = 10


class RankScale:
    """Maps a value to the share of a column's reported values below it; ties share a rank."""

    def __init__(self, column: Numbers) -> None:
        self._values, counts = np.unique(column[~np.isnan(column)], return_counts=True)
        self._ranks = (counts.cumsum() - counts / 2) / counts.sum()

    def ranks(self, values: Numbers) -> Numbers:
        return np.where(np.isnan(values), np.nan, np.interp(values, self._values, self._ranks))

    def nearest(self, ranks: Numbers) -> Numbers:
        """The reported value nearest to each rank, so that counts and flags stay whole."""
        return self._values[np.searchsorted((self._ranks[:-1] + self._ranks[1:]) / 2, ranks)]


class Offers(NamedTuple):
    """What formulas of a row's other cells make of each cell. A column has several formulas."""

    ranks: NDArray[np.float16]  # [rows, formulas, columns] NaN where there is no result
    operands: Indices  # [2, formulas, columns] the columns that each result comes from


class EvidenceBatch(NamedTuple):
    """Numbers are normal scores, NaN where unknown."""

    cells: Tensor  # [rows, columns]
    offers: Tensor  # [rows, formulas, columns] ranks. One counts only beside its operands' `cells`
    past: Tensor  # [rows, columns] the newest earlier value of each column
    past_age: Tensor  # [rows, columns] its age in years
    profile: Tensor  # [rows, other columns] the firm's numbers in the other table
    categories: Tensor  # [rows, categorical columns] codes, distinct between columns
    neighbour_sums: Tensor  # [rows, channels, columns + 1] weighted sums of `_shapes`
    neighbour_weights: Tensor  # the same shape: the weight behind each sum


class Evidence:
    """Gathers batches on demand, so that memory grows with rows plus relations.

    `scores` is [rows + 1, columns]. The extra row is blank, and is the one that NO_ROW picks.
    """

    def __init__(
        self, rows: Rows, scores: Scores, profile: Scores, categories: Indices, links: Adjacency
    ) -> None:
        """`profile` has a row for each entity, and `categories` one for each of `rows`."""
        self.rows, self.scores, self.links = rows, scores, links
        self.profile, self.categories = profile, categories
        self._previous = np.append(rows.previous(), NO_ROW)
        self._latest = Latest(rows)
        self.offers = Offers(
            np.empty((len(rows), 0, scores.shape[1]), np.float16),
            np.empty((2, 0, scores.shape[1]), np.int64),
        )
        self.has_past = bool((self._previous != NO_ROW).any())

    def batch(self, chosen: Indices, device: str) -> EvidenceBatch:
        arrays = (
            self.scores[chosen],
            self.offers.ranks[chosen],
            *self._past(chosen),
            self.profile[self.rows.entity[chosen]],
            self.categories[chosen],
            *self._neighbours(chosen),
        )
        return EvidenceBatch(*(torch.from_numpy(array).to(device) for array in arrays))

    def _past(self, chosen: Indices) -> tuple[Scores, Scores]:
        past = np.full((len(chosen), self.scores.shape[1]), np.nan, np.float32)
        age, earlier = past.copy(), chosen
        for _ in range(STATEMENTS_BACK):
            earlier = self._previous[earlier]
            found = np.isnan(past) & ~np.isnan(self.scores[earlier])
            years = (self.rows.date[chosen] - self.rows.date[earlier]) / 365.25
            np.copyto(past, self.scores[earlier], where=found)
            np.copyto(age, years[:, None], where=found)
        return past, age

    def _neighbours(self, chosen: Indices) -> tuple[Scores, Scores]:
        links, day = self.links, self.rows.known[chosen]
        position, link = links.in_force(self.rows.entity[chosen], day)
        shapes = _shapes(self.scores[self._latest(links.other[link], day[position])])
        slot = position * links.channels + links.channel[link]
        adder = sparse.csc_array(
            (links.weight[link], slot, np.arange(len(link) + 1)),
            (len(chosen) * links.channels, len(link)),
        )
        size = (len(chosen), links.channels, shapes.shape[1])
        seen = ~np.isnan(shapes)
        return (adder @ np.where(seen, shapes, 0)).reshape(size), (adder @ seen).reshape(size)


def _shapes(scores: Scores) -> Scores:
    """Each row less its mean, then that mean, so that firms of any size can be averaged."""
    with np.errstate(invalid="ignore"):
        level = np.nansum(scores, axis=1) / (~np.isnan(scores)).sum(axis=1, dtype=np.float32)
    return np.column_stack([scores - level[:, None], level])


def normal_scores(columns: list[Numbers], count: int) -> Scores:
    """[count + 1, columns]: each value's rank as a normal quantile, then a blank row."""
    scores = np.full((count + 1, len(columns)), np.nan, np.float32)
    for index, column in enumerate(columns):
        scores[:-1, index] = ndtri(RankScale(column).ranks(column))
    return scores


def category_codes(columns: list[pd.Series]) -> Indices:
    """[rows, columns] codes. Within a column, blanks and rare values share one."""
    codes, taken = [], 0
    for column in columns:
        counts = column.value_counts().sort_index().nlargest(MOST_CATEGORIES)
        common = counts.index[counts >= FEWEST_IN_CATEGORY]
        codes.append(taken + 1 + common.get_indexer(column))
        taken += len(common) + 1
    return np.column_stack(codes)
