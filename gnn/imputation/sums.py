"""Finds columns that are the sum or difference of two others, as equity is of two totals.

A gap in such a column is arithmetic, which a network could only approximate.
"""

from dataclasses import dataclass

import numpy as np

from knockon.gnn.imputation.evidence import Numbers
from knockon.gnn.imputation.rows import Indices

TOLERANCE = 0.01
"""Allows for rounding, as a share of the value or of the column's spread, whichever is less."""
HOLDS_IN = 0.95
FEWEST_ROWS = 30
SCREENED_ROWS, CONFIRMED_ROWS = 64, 5000
MOST_COLUMNS = 100
"""The search is cubic in columns, so it keeps to this many of the most complete."""


@dataclass(frozen=True)
class Sum:
    """column[target] = column[first] + sign * column[second]"""

    target: int
    first: int
    second: int
    sign: int


class Sums:
    """The sums that hold in `values`, which is [rows, columns] with NaN for gaps."""

    def __init__(self, values: Numbers, rng: np.random.Generator) -> None:
        sample = values[rng.permutation(len(values))[:CONFIRMED_ROWS]]
        reported = ~np.isnan(sample)
        columns = np.argsort(-reported.sum(axis=0), kind="stable")[:MOST_COLUMNS]
        columns = columns[reported.sum(axis=0)[columns] >= FEWEST_ROWS]
        self._spread = np.zeros(values.shape[1])
        for column in columns:
            self._spread[column] = np.ptp(np.nanpercentile(sample[:, column], [25, 75]))
        fullest = sample[np.argsort(-reported.sum(axis=1), kind="stable")[:SCREENED_ROWS]]
        rates = {rule: self._rate(rule, sample) for rule in self._screen(fullest, columns)}
        self.rules = sorted(
            (rule for rule in rates if rates[rule] >= HOLDS_IN), key=lambda rule: -rates[rule]
        )

    def solve(self, values: Numbers, row: Indices, column: Indices) -> Numbers:
        """What the other reported cells of its row make of each of these cells, or NaN."""
        solved = np.full(len(row), np.nan)
        for rule in self.rules:
            cells = np.flatnonzero((column == rule.target) & np.isnan(solved))
            rows = row[cells]
            solved[cells] = values[rows, rule.first] + rule.sign * values[rows, rule.second]
        return solved

    def margin(self, values: Numbers, column: int | Indices) -> Numbers:
        """How far from the truth a solved value may be."""
        return TOLERANCE * np.minimum(np.abs(values), self._spread[column])

    def _screen(self, rows: Numbers, columns: Indices) -> list[Sum]:
        """The rules that hold more often than not in a few rows."""
        first, second = (part.ravel() for part in np.meshgrid(columns, columns))
        found = []
        for sign, pairs in ((1, first < second), (-1, first != second)):
            one, other = first[pairs], second[pairs]
            totals = rows[:, one] + sign * rows[:, other]
            for target in columns:
                miss, margin = np.abs(totals - rows[:, [target]]), self.margin(totals, target)
                holds = (miss <= margin).sum(axis=0) > (miss > margin).sum(axis=0)
                holds &= (one != target) & (other != target)
                found += [Sum(target, one[at], other[at], sign) for at in np.flatnonzero(holds)]
        return found

    def _rate(self, rule: Sum, sample: Numbers) -> float:
        """How often a rule holds. Rows of zeros obey every rule, so they count for nothing."""
        cells = sample[:, [rule.target, rule.first, rule.second]]
        target, first, second = cells[np.abs(cells).sum(axis=1) > 0].T
        if len(target) < FEWEST_ROWS:
            return 0.0
        total = first + rule.sign * second
        return float(np.mean(np.abs(total - target) <= self.margin(total, rule.target)))
