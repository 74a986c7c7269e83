"""What the training labels show of each feature: where firms default more often than the rest.

A model picks up chance patterns too, such as an industry that had bad luck. Each claim is therefore
put to Fisher's one-sided test, at a level that is shared among all the claims of its kind.
"""

from collections.abc import Sequence
from enum import Enum, auto
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel
from scipy.stats import hypergeom

from knockon.evaluation.validation import SIGNIFICANCE
from knockon.modelling.explain.reasons.wording import percent
from knockon.tabular.panel import Panel, States

TAILS = np.array([0.03, 0.15, 0.5])
"""A figure is tried on this share of the rows, from either end."""
WORDS_TRIED = 5000
"""The encoder keeps the words that best fit the labels, out of a vocabulary of about this size."""


class Form(Enum):
    FIGURE = auto()
    CATEGORY = auto()
    WORD = auto()


class Rates(BaseModel):
    """The share of bad outcomes among the rows that have something, and among the others."""

    among: float
    rest: float


class Evidence(BaseModel):
    """By column. Only what passed its test is here."""

    outcome: str = "default"
    marks: dict[int, Rates] = {}
    """Categories, special codes and words."""
    gaps: dict[int, Rates] = {}
    high: list[int] = []
    """The figures whose high values go with defaults."""
    low: list[int] = []

    @classmethod
    def fit(
        cls, panel: Panel, states: States, failed: np.ndarray, forms: Sequence[Form], outcome: str
    ) -> Self:
        """`failed` goes with `states`, and `forms` with the panel's features."""
        found, test = cls(outcome=outcome), _Test(failed, panel.entity[states])
        marks, gaps = {}, {}
        for column, form in enumerate(forms):
            values = panel.values[states, column]
            if form is not Form.FIGURE:
                marks[column] = test.of(values > 0)
                continue
            if (missing := np.isnan(values)).any():
                gaps[column] = test.of(missing)
            for sign, columns in ((1, found.high), (-1, found.low)):
                if test.of_tails(sign * values, ~missing) < SIGNIFICANCE / 2:
                    columns.append(column)

        # A gap in one item is a gap in all its ratios, which is one claim and not many.
        tried = sum(forms[column] is Form.CATEGORY for column in marks) + len(set(gaps.values()))
        for results, passed in ((marks, found.marks), (gaps, found.gaps)):
            for column, result in results.items():
                if result.p < SIGNIFICANCE / (WORDS_TRIED if forms[column] is Form.WORD else tried):
                    passed[column] = Rates(among=result.among, rest=result.rest)
        return found

    def quoted(self, column: int, *, gap: bool) -> str | None:
        """What a reason says of its grounds. None for a figure, which is set against the peers'."""
        if not (rates := (self.gaps if gap else self.marks).get(column)):
            return None
        among, rest = (_rate(each) for each in (rates.among, rates.rest))
        return f"{self.outcome} rate {among} in training, against {rest} for the rest"


class _Result(NamedTuple):
    p: float
    among: float = 0
    rest: float = 0


class _Test:
    def __init__(self, failed: NDArray[np.bool_], firms: np.ndarray) -> None:
        self._failed = failed
        # A firm that reports each quarter has one default on four rows.
        self._repeats = max(failed.sum() / max(len(np.unique(firms[failed])), 1), 1)

    def of(self, marked: NDArray[np.bool_], among: NDArray[np.bool_] | None = None) -> _Result:
        """Whether the marked rows failed more often than the others `among` these."""
        failed = self._failed if among is None else self._failed & among
        total = len(failed) if among is None else np.count_nonzero(among)
        defaults, rows, hits = map(np.count_nonzero, (failed, marked, marked & failed))
        if not hits or rows == total:
            return _Result(1)
        k, *sizes = np.round(np.array([hits, total, defaults, rows]) / self._repeats)
        rest = (defaults - hits) / (total - rows)
        return _Result(float(hypergeom.sf(k - 1, *sizes)), hits / rows, rest)

    def of_tails(self, values: np.ndarray, given: NDArray[np.bool_]) -> float:
        """The p-value of the claim that the highest values fail more often."""
        known = values[given]
        if not len(known) or known.min() == known.max():
            return 1
        # A value that most rows share is no tail: the tail then begins with the next one.
        cuts = np.quantile(known, 1 - TAILS, method="higher")
        cuts = np.unique(cuts.clip(min=known[known > known.min()].min()))
        return len(cuts) * min(self.of(values >= cut, given).p for cut in cuts)


def _rate(share: float) -> str:
    return f"{share:.2%}" if 0 < share < 0.001 else percent(share)
