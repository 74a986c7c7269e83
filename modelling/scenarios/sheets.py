"""Each firm's newest accounts: read from a snapshot as one row, and written back changed."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from knockon.contagion.arrays import Numbers, Positions
from knockon.modelling.scenarios.accounts import ITEMS, completed
from knockon.portfolio.money import EQUITY
from knockon.portfolio.periods import MONTHS, is_flow, yearly_factor
from knockon.portfolio.snapshot import Snapshot
from knockon.portfolio.tables import Kind
from knockon.portfolio.timeline.asof import usable_from
from knockon.tabular.features.numbers import SpecialCodes
from knockon.tabular.features.signs import MAY_BE_NEGATIVE, standard_name

TABLES = ("statements", "entities")
"""Where both give an item, the first counts, and both are changed."""
_SIGNED = (*MAY_BE_NEGATIVE, "pretax_income")


def item_of(column: str) -> str:
    return "equity" if column in EQUITY else standard_name(column)


def columns_of(snapshot: Snapshot) -> Iterator[tuple[str, str]]:
    """The table and name of each column of figures. An item's own name comes before its aliases."""
    for table in TABLES:
        names = [name for name, kind in snapshot.features(table).items() if kind is Kind.NUMBER]
        for name in sorted(set(names) - {MONTHS}, key=lambda name: (item_of(name) != name, name)):
            yield table, name


@dataclass(frozen=True, eq=False)
class Sheets:
    """`moments` has, by id, the day as of which a firm is scored: later statements are not read."""

    snapshot: Snapshot
    moments: pd.Series
    special: Mapping[str, SpecialCodes]

    def read(self, items: list[str]) -> pd.DataFrame:
        """The `ITEMS` and these, in the rows of `snapshot.entities`."""
        found = pd.DataFrame(np.nan, self.snapshot.entities.index, list({*ITEMS, *items}))
        for table, column in columns_of(self.snapshot):
            if (item := item_of(column)) in found:
                firms, values, to_year = self._cells(table, column)
                found[item] = found[item].fillna(pd.Series(values * to_year, firms))
        return completed(found)

    def adding(self, moved: pd.DataFrame) -> Snapshot:
        """A blank stays blank, and what is never negative stops at zero."""
        frames = {table: getattr(self.snapshot, table).copy() for table in TABLES}
        for table, column in columns_of(self.snapshot):
            if (item := item_of(column)) not in moved:
                continue
            firms, values, to_year = self._cells(table, column)
            added = moved[item].to_numpy()[firms] / to_year
            changed = (added != 0) & ~np.isnan(values)
            least = np.minimum(values, 0) if item in ITEMS and item not in _SIGNED else -np.inf
            cells = frames[table][column].to_numpy(copy=True)
            cells[self._rows[table][0][changed]] = np.maximum(values + added, least)[changed]
            frames[table][column] = cells
        return replace(self.snapshot, **frames)

    def _cells(self, table: str, column: str) -> tuple[Positions, Numbers, Numbers | float]:
        """The firms, their amounts in this column, and what puts those on a yearly footing."""
        (rows, firms), frame = self._rows[table], getattr(self.snapshot, table)
        values = frame[column].to_numpy()[rows]
        amounts = self.special.get(table, SpecialCodes()).amounts(column, values)
        flows = table == "statements" and is_flow(column)
        return firms, amounts, yearly_factor(frame)[rows] if flows else 1.0

    @cached_property
    def _rows(self) -> dict[str, tuple[Positions, Positions]]:
        """For each table, its rows that count, and the firm of each."""
        statements, everybody = self.snapshot.statements, np.arange(len(self.snapshot.entities))
        filed = statements[["id", "date"]].assign(available=usable_from(statements))
        known = filed[~(filed["available"] > self.moments.reindex(filed["id"]).to_numpy())]
        newest = known.sort_values(["date", "available"]).drop_duplicates("id", keep="last")
        return {
            "statements": (newest.index.to_numpy(), self.snapshot.positions(newest["id"])),
            "entities": (everybody, everybody),
        }
