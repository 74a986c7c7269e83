"""Networks that keep the known loans and meet the totals, made one at a time from a seed."""

from dataclasses import dataclass
from functools import partial
from itertools import product

import numpy as np
import pandas as pd

from knockon.contagion.arrays import Positions, totals
from knockon.contagion.changes import with_relations
from knockon.contagion.gaps import Gap
from knockon.contagion.network import Network
from knockon.contagion.reconstruction.balancing import balanced
from knockon.contagion.reconstruction.entropy import MaxEntropy
from knockon.contagion.reconstruction.fitness import Fitness
from knockon.contagion.reconstruction.margins import Links, place
from knockon.contagion.reconstruction.totals import ROUNDING, Totals
from knockon.portfolio.errors import InputError, NotConverged

LOANS_PER_BANK = (2, 20)
"""Totals say nothing of how many loans there are, so by default the networks span this range.

It is moved down where there are too few banks for it.
"""
SLACKS = (1e-9, 0.005)
"""Scaling crawls where one bank is party to nearly every loan. It is then taken to be a hub."""
DENSEST = 0.95
"""The share of all possible loans that a network is drawn with at most."""
MOST_LOANS = 1_000_000
"""In one network, which is held in memory."""


@dataclass(frozen=True)
class Draws:
    networks: int = 100
    loans_per_bank: float | None = None
    seed: int = 0


class Ensemble:
    """A pair of banks with a loan on record gets no other, unless the totals leave no other way.

    A loan on record without an amount is drawn in every network, with an estimated one.
    """

    def __init__(self, network: Network, draws: Draws) -> None:
        self.network, self.draws, self.totals = network, draws, Totals.checked(network)
        self.banks = self.totals.banks
        known = self.totals.known
        self._known = known[known[["creditor", "debtor"]].isin(self.banks).all(axis="columns")]
        self._unsized = self._known[self._known["amount"].isna()]
        closed = np.setdiff1d(self._pairs(self._known), self._pairs(self._unsized))
        lent, borrowed = self.totals.unexplained[:, self.banks]
        for barred, slack in product((closed, closed[:0]), SLACKS):
            self.certain, self.margins = place(lent, borrowed, barred, slack)
            if entropy := MaxEntropy.fitted(self.margins):
                break
        else:
            raise NotConverged("No network meets these totals. Check those of the largest banks.")
        self.entropy, self.fitness = entropy, Fitness(self.margins)
        self._reopened = len(barred) < len(closed)
        if not (self.margins.total or len(self.certain.pairs)):
            raise InputError(
                "Nothing is left to estimate: beyond the loans on record, no bank has lent what"
                " another could have borrowed. Use `knockon stress`."
            )
        if max(map(self._loans, range(draws.networks))) > MOST_LOANS:
            raise InputError(
                f"A network may have {MOST_LOANS:,} estimated loans. With {len(self.banks):,}"
                f" banks, give --loans-per-bank {MOST_LOANS // len(self.banks)} or less."
            )

    def drawn(self, number: int) -> pd.DataFrame:
        """One network's estimated loans: `creditor`, `debtor` and `amount`."""
        if not self.margins.total:
            return self._table()
        rng = np.random.default_rng([self.draws.seed, number])
        z = self.fitness.z_for(self._loans(number))
        pairs = np.append(self.fitness.draw(z, rng), self._pairs(self._unsized))
        return self._table(balanced(self.margins, pairs, partial(self.fitness.weights, z), rng))

    def max_entropy(self) -> pd.DataFrame | None:
        """Likewise, unless it has too many."""
        return self._table(self.entropy.links()) if self.margins.possible <= MOST_LOANS else None

    def completed(self, loans: pd.DataFrame) -> Network:
        """The network with these estimated loans, for a stress test and nothing else."""
        lgds = self._unsized.groupby(["creditor", "debtor"])["lgd"].max()
        loans = loans.join(lgds, on=["creditor", "debtor"])
        added = loans.rename(columns={"creditor": "source", "debtor": "target"})
        return with_relations(
            self.network,
            added.assign(type="lends_to", is_debt=True, debt=added["amount"]),
            without=self._unsized.index,
        )

    def gaps(self, loans: pd.DataFrame) -> list[Gap]:
        """What holds in every network, from the loans of any one."""
        size, wanted = self.network.size, self.totals.unexplained
        placed = [totals(loans[end], loans["amount"], size) for end in ("creditor", "debtor")]
        return [
            *self.totals.gaps(),
            Gap(
                "deals outside",
                "Part of its total finds no counterpart among these banks. That part is taken to"
                " be with others, who neither fail nor pass a loss on.",
                np.flatnonzero((wanted - placed > ROUNDING * wanted).any(axis=0)),
            ),
            Gap(
                "known pairs topped up",
                "The totals could not be met otherwise, so it may have an estimated loan to a bank"
                " beside the one on record.",
                self._known["creditor"] if self._reopened else [],
            ),
        ]

    def _loans(self, number: int) -> float:
        """How many loans to draw. Those on record count toward the number for each bank."""
        banks, known, room = len(self.banks), len(self._known), DENSEST * self.margins.possible
        most = min(LOANS_PER_BANK[1], (room + known) / banks)
        fewest = min(LOANS_PER_BANK[0], most / 3)
        spread = most and fewest * (most / fewest) ** ((number + 0.5) / self.draws.networks)
        wanted = (self.draws.loans_per_bank or spread) * banks - known
        return min(max(wanted, int(np.count_nonzero(self.margins.lent))), room)

    def _pairs(self, loans: pd.DataFrame) -> Positions:
        lender, borrower = (
            np.searchsorted(self.banks, loans[end]) for end in ("creditor", "debtor")
        )
        return lender * len(self.banks) + borrower

    def _table(self, *uncertain: Links) -> pd.DataFrame:
        pairs, amounts = Links.joined(self.certain, *uncertain)
        lender, borrower = np.divmod(pairs, len(self.banks))
        return pd.DataFrame(
            {"creditor": self.banks[lender], "debtor": self.banks[borrower], "amount": amounts}
        )
