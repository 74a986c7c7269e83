"""What each bank says it has lent to and borrowed from other banks, less the loans on record."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from knockon.contagion.arrays import Mask, Numbers, Positions, totals
from knockon.contagion.gaps import Gap, listed
from knockon.contagion.network import Network
from knockon.portfolio import exposure
from knockon.portfolio.errors import InputError
from knockon.portfolio.tables import Kind

COLUMNS = ("interbank_assets", "interbank_liabilities")
ROUNDING = 1e-6
"""The share of a total by which its known loans may miss it and still make it up."""
UNPLACED = "totals without loans"


@dataclass(frozen=True, eq=False)
class Totals:
    """`stated` has the two `COLUMNS` for each entity, and `known` the loans that count toward them.

    Those are the loans between banks: entities that state a total or are lenders.
    """

    stated: Numbers
    known: pd.DataFrame

    @classmethod
    def of(cls, network: Network) -> Self:
        columns = [exposure.stated(network.snapshot, name).reindex(network.ids) for name in COLUMNS]
        stated = np.where(network.column("exited"), np.nan, np.array(columns, np.float64))
        is_bank = ~np.isnan(stated).all(axis=0) | network.column("lender")
        loans = network.debts[network.debts["type"] == "lends_to"]
        return cls(stated, loans[is_bank[loans["creditor"]] & is_bank[loans["debtor"]]])

    @classmethod
    def checked(cls, network: Network) -> Self:
        """Likewise, if there is anything to reconstruct."""
        for table in ("entities", "statements"):
            for name, kind in network.snapshot.features(table).items():
                rows = getattr(network.snapshot, table)
                if name in COLUMNS and kind != Kind.NUMBER and rows[name].notna().any():
                    raise InputError(
                        f"The column {name!r} of {table} holds text. Give it numbers and load it"
                        " again."
                    )
        found = cls.of(network)
        for name, column in zip(COLUMNS, found.stated, strict=True):
            if np.isnan(column).all():
                raise InputError(
                    f"No firm has `{name}` on that date. Give each bank its `{COLUMNS[0]}` and"
                    f" `{COLUMNS[1]}`, or name the column when loading: --map {name}=COLUMN."
                )
            if (column < 0).any():
                raise InputError(
                    f"The `{name}` of {listed(network.ids[column < 0])} is negative. Give both"
                    " totals gross, as amounts of zero or more."
                )
        return found

    @property
    def banks(self) -> Positions:
        """The entities that state a total."""
        return np.flatnonzero(~np.isnan(self.stated).all(axis=0))

    @property
    def unexplained(self) -> Numbers:
        """What each entity has lent, and what it has borrowed, beyond the known loans."""
        return np.fmax(self._beyond_known(), 0)

    def gaps(self) -> list[Gap]:
        return [
            Gap(
                "one total only",
                "No loan is estimated on the side whose total is missing, so losses may be"
                " understated.",
                np.flatnonzero(np.isnan(self.stated).sum(axis=0) == 1),
            ),
            Gap(
                "loans exceed the total",
                "Its known loans pass its stated total. They are kept, and none is added there.",
                np.flatnonzero((self._beyond_known() < 0).any(axis=0)),
            ),
        ]

    def _beyond_known(self) -> Numbers:
        size, known = self.stated.shape[1], self.known
        recorded = [totals(known[end], known["amount"], size) for end in ("creditor", "debtor")]
        beyond = self.stated - recorded
        return np.where(np.abs(beyond) <= ROUNDING * self.stated, 0, beyond)


def _unplaced(network: Network) -> Mask:
    """Those with an unexplained total, if lending and borrowing are both left to be matched."""
    if not any(COLUMNS[0] in network.snapshot.kinds[table] for table in ("entities", "statements")):
        return np.zeros(network.size, bool)
    left = Totals.of(network.original or network).unexplained > 0
    return (left[0] | left[1]) & bool(left.any(axis=1).all())


def unplaced_gap(network: Network) -> Gap:
    """For the analyses that see only the loans on record."""
    return Gap(
        UNPLACED,
        "Its interbank totals pass its loans on record, and only those spread a loss."
        " `knockon reconstruct` estimates the rest.",
        np.flatnonzero(_unplaced(network)),
    )


def refuse_totals_alone(network: Network) -> None:
    """For a network without debts."""
    if _unplaced(network).any():
        raise InputError(
            "The banks' interbank totals are known, but not who has lent to whom, so no loss can"
            " spread. `knockon reconstruct --shock FILE` estimates the loans, and gives a stress"
            " test's results as a range."
        )
