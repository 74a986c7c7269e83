"""Finds formulas of two columns that put the rows in nearly the order of a third.

A margin times a turnover is a return, and days of stock are 365 over a turnover. On ranks, a
network can only approximate such arithmetic. So it is offered the results, and learns when they
hold. Since only the order counts, a formula needs no constant.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import combinations, permutations
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr

from knockon.gnn.imputation.evidence import Numbers, Offers, Scores
from knockon.gnn.imputation.rows import Indices

PER_COLUMN = 4
MOST_OPERANDS = 100
"""The search is quadratic in the columns that it combines, so it keeps to the most complete."""
SCREENED_ROWS, FITTED_ROWS, FEWEST_ROWS = 1500, 10_000, 30
SCREENED_AT_ONCE = 500
KNOTS = 512
BETTER = 0.5
"""A formula is passed over unless its misfit is at most this share of either operand's alone."""
SHARING = 2
"""Multiplies a misfit for each chosen formula that shares an operand, as one gap blanks both."""


class Formula(NamedTuple):
    """A column on its own is the greater of itself and itself."""

    operation: Callable[[Numbers, Numbers], Numbers]
    first: int
    second: int

    def of(self, values: Numbers) -> Numbers:
        with np.errstate(all="ignore"):
            results = self.operation(values[:, self.first], values[:, self.second])
        return np.where(np.isfinite(results), results, np.nan)


@dataclass(frozen=True, eq=False)
class Estimate:
    """Reads a column's rank off a formula: a result at some quantile gives the rank at the same."""

    formula: Formula
    results: Numbers
    ranks: Numbers

    @classmethod
    def fit(cls, formula: Formula, rising: bool, values: Numbers, ranks: Scores) -> Self:
        results = formula.of(values)
        both = np.flatnonzero(~np.isnan(results + ranks))
        knots = slice(None, None, len(both) // KNOTS + 1)
        levels = np.sort(ranks[both])[:: 1 if rising else -1][knots]
        distinct, which = np.unique(np.sort(results[both])[knots], return_inverse=True)
        return cls(formula, distinct, np.bincount(which, levels) / np.bincount(which))

    def of(self, values: Numbers) -> Numbers:
        results = self.formula.of(values)
        return np.where(np.isnan(results), np.nan, np.interp(results, self.results, self.ranks))


def find_estimates(
    values: Numbers, scores: Scores, rng: np.random.Generator
) -> list[list[Estimate]]:
    """For each column, up to PER_COLUMN from the others, the best first."""
    rows = rng.permutation(len(values))[:FITTED_ROWS]
    values, ranks = np.asfortranarray(values[rows]), ndtr(scores[rows])
    gaps = np.isnan(values)
    columns = np.argsort(gaps.sum(axis=0), kind="stable")[:MOST_OPERANDS].tolist()
    formulas = [Formula(np.maximum, column, column) for column in columns]
    for operation in (np.add, np.subtract, np.multiply):
        formulas += [Formula(operation, *pair) for pair in combinations(columns, 2)]
    formulas += [Formula(np.divide, *pair) for pair in permutations(columns, 2)]

    fullest = np.argsort(gaps.sum(axis=1), kind="stable")[:SCREENED_ROWS]
    screened = np.asfortranarray(values[fullest])
    parts = (
        formulas[at : at + SCREENED_AT_ONCE] for at in range(0, len(formulas), SCREENED_AT_ONCE)
    )
    correlations = np.vstack(
        [_correlations(np.array([f.of(screened) for f in part]), ranks[fullest]) for part in parts]
    )
    operands = np.array([formula[1:] for formula in formulas])
    return [
        [
            Estimate.fit(formulas[at], of_column[at] > 0, values, ranks[:, column])
            for at in _chosen(1 - np.abs(of_column), operands, column, values.shape[1])
        ]
        for column, of_column in enumerate(correlations.T)
    ]


def offers_of(estimates: list[list[Estimate]], values: Numbers) -> Offers:
    ranks = np.full((len(values), PER_COLUMN, len(estimates)), np.nan, np.float16)
    operands = np.zeros((2, *ranks.shape[1:]), np.int64)
    for column, of_column in enumerate(estimates):
        for place, estimate in enumerate(of_column):
            ranks[:, place, column] = estimate.of(values)
            operands[:, place, column] = estimate.formula[1:]
    return Offers(ranks, operands)


def _correlations(results: Numbers, ranks: Scores) -> NDArray[np.float32]:
    """[formulas, columns] Spearman's, on the rows that have both. NaN where those are too few."""
    known, seen = ~np.isnan(results), (~np.isnan(ranks)).astype(np.float32)
    order = np.empty(results.shape, np.float32)
    np.put_along_axis(order, results.argsort(axis=1), np.arange(results.shape[1]), axis=1)
    has = known.astype(np.float32)
    x, y = (order / has.sum(axis=1, keepdims=True).clip(1) - 0.5) * has, np.nan_to_num(ranks - 0.5)
    count = has @ seen
    with np.errstate(all="ignore"):
        mean_x, mean_y = x @ seen / count, has @ y / count
        variances = (x**2 @ seen / count - mean_x**2) * (has @ y**2 / count - mean_y**2)
        found = (x @ y / count - mean_x * mean_y) / np.sqrt(variances)
    return np.where((count >= FEWEST_ROWS) & np.isfinite(found), found.clip(-1, 1), np.nan)


def _chosen(
    misfits: NDArray[np.float32], operands: Indices, target: int, columns: int
) -> list[int]:
    single, alone = operands[:, 0] == operands[:, 1], np.ones(columns)
    alone[operands[single, 0]] = misfits[single]
    adds_little = ~single & (misfits > BETTER * alone[operands].min(axis=1))
    barred = np.isnan(misfits) | adds_little | (operands == target).any(axis=1)
    costs, chosen = np.where(barred, np.inf, misfits + 1e-3), list[int]()
    while len(chosen) < PER_COLUMN and np.isfinite(costs.min()):
        chosen.append(best := int(costs.argmin()))
        costs[np.isin(operands, operands[best]).any(axis=1)] *= SHARING
        costs[best] = np.inf
    return chosen
