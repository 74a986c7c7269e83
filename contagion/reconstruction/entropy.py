"""Maximum entropy: every bank lends to every other, as evenly as the totals allow."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from knockon.contagion.arrays import Numbers, Positions
from knockon.contagion.reconstruction.margins import Links, Margins

TOLERANCE = 1e-10
MOST_SWEEPS = 20_000


@dataclass(frozen=True, eq=False)
class MaxEntropy:
    """Bank i lends j the amount `lends[i] * borrows[j]`, unless the pair is barred."""

    margins: Margins
    lends: Numbers
    borrows: Numbers

    @classmethod
    def fitted(cls, margins: Margins) -> Self | None:
        """By scaling rows and columns in turn. None if that does not meet the totals."""
        size, lent, borrowed = margins.size, margins.lent, margins.borrowed
        cells = np.ones(len(margins.barred)), np.divmod(margins.barred, size)
        by_lender = sparse.csr_array(cells, (size, size))
        by_borrower, borrows = by_lender.T.tocsr(), borrowed
        with np.errstate(all="ignore"):
            for _ in range(MOST_SWEEPS):
                lends = np.where(lent > 0, lent / (borrows.sum() - by_lender @ borrows), 0)
                offered = lends.sum() - by_borrower @ lends
                missed = np.abs(offered * borrows - borrowed)
                if not np.isfinite(missed).all():
                    return None
                if (missed <= TOLERANCE * borrowed).all():
                    return cls(margins, lends, borrows)
                borrows = np.where(borrowed > 0, borrowed / offered, 0)
        return None

    def amounts(self, pairs: Positions) -> Numbers:
        """Of pairs that are not barred."""
        lender, borrower = np.divmod(pairs, self.margins.size)
        return self.lends[lender] * self.borrows[borrower]

    def links(self) -> Links:
        """All `margins.possible` of them, which grows with the square of the banks."""
        lenders, borrowers = np.flatnonzero(self.lends), np.flatnonzero(self.borrows)
        pairs = self.margins.allowed((lenders[:, None] * self.margins.size + borrowers).ravel())
        return Links(pairs, self.amounts(pairs))
