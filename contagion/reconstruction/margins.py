"""The row and column sums that estimated loans must meet. Rows lend, and columns borrow."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from knockon.contagion.arrays import Mask, Numbers, Positions

DUST = 1e-9


class Links(NamedTuple):
    """Estimated loans. Each of `pairs` is `lender * size + borrower`."""

    pairs: Positions
    amounts: Numbers

    @classmethod
    def joined(cls, *parts: "Links") -> Self:
        return cls(
            np.concatenate([np.empty(0, np.int64), *(part.pairs for part in parts)]),
            np.concatenate([np.empty(0), *(part.amounts for part in parts)]),
        )


@dataclass(frozen=True, eq=False)
class Margins:
    """`lent` and `borrowed` have the same sum. No loan joins `known` pairs, or a bank to itself."""

    lent: Numbers
    borrowed: Numbers
    known: Positions

    @property
    def size(self) -> int:
        return len(self.lent)

    @property
    def total(self) -> float:
        return float(self.lent.sum())

    @cached_property
    def barred(self) -> Positions:
        """The pairs of a lender and a borrower that may have no estimated loan, in order."""
        pairs = np.union1d(self.known, np.arange(self.size) * (self.size + 1))
        return pairs[self._have_totals(pairs)]

    @property
    def possible(self) -> int:
        """How many pairs may have one."""
        return int(np.count_nonzero(self.lent) * np.count_nonzero(self.borrowed) - len(self.barred))

    def allowed(self, pairs: Positions) -> Positions:
        """Those of these that may have one, in order and each once."""
        return np.setdiff1d(pairs[self._have_totals(pairs)], self.barred)

    def _have_totals(self, pairs: Positions) -> Mask:
        lender, borrower = np.divmod(pairs, self.size)
        return (self.lent[lender] > 0) & (self.borrowed[borrower] > 0)


def place(
    lent: Numbers, borrowed: Numbers, known: Positions, slack: float
) -> tuple[Links, Margins]:
    """The loans that the totals leave no doubt about, and the margins for the others.

    What cannot be placed among the banks is with the outside world. If they have lent more than
    they have borrowed, or less, each has the same share of the difference. A hub's lending and
    borrowing together reach all that is lent, but for the share `slack`. It deals with everybody,
    as far as its totals go.
    """
    size = len(lent)
    certain: list[Links] = []
    left = np.array([lent, borrowed])
    dust = DUST * left
    while (total := left.sum(axis=1).min()) > 0:
        balanced = left * (total / left.sum(axis=1, keepdims=True))
        hub = int(balanced.sum(axis=0).argmax())
        if balanced[:, hub].sum() < (1 - slack) * total:
            return Links.joined(*certain), Margins(balanced[0], balanced[1], known)
        everybody = np.arange(size)
        for side, pairs in enumerate([hub * size + everybody, everybody * size + hub]):
            wanted = left[1 - side] * ((everybody != hub) & ~np.isin(pairs, known))
            amounts = wanted * min(1, left[side, hub] / (wanted.sum() or 1))
            certain.append(Links(pairs[amounts > 0], amounts[amounts > 0]))
            left[1 - side] -= amounts
        left[:, hub] = 0
        left[left <= dust] = 0
    return Links.joined(*certain), Margins(np.zeros(size), np.zeros(size), known)
