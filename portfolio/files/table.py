"""A table between reading and validation, still aware of where it is from, and its summary."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from knockon.portfolio.files.problems import Mask, Problems, counted
from knockon.portfolio.files.sheet import Suggestion
from knockon.portfolio.money import Unit
from knockon.portfolio.tables import Kind


@dataclass(frozen=True)
class ColumnSummary:
    header: str
    name: str
    kind: Kind


@dataclass(frozen=True)
class TableSummary:
    """`notes` tell of everything skipped or reinterpreted. Only text files have an `encoding`."""

    origin: str
    rows: int
    encoding: str | None
    columns: list[ColumnSummary]
    notes: list[str]
    suggestions: list[Suggestion] = field(default_factory=list)


@dataclass(frozen=True)
class Summary:
    """The tables that were read or derived. `notes` name the files and sheets that were not."""

    tables: dict[str, TableSummary]
    notes: list[str] = field(default_factory=list)

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    def __str__(self) -> str:
        lines = []
        for name, table in self.tables.items():
            encoding = f" ({table.encoding})" if table.encoding else ""
            lines.append(f"{name}: {counted(table.rows, 'row')} from {table.origin}{encoding}")
            for kind in Kind:
                columns = [
                    c.name
                    if c.header.casefold() in (c.name, "")
                    else f"{c.name} (from {c.header!r})"
                    for c in table.columns
                    if c.kind is kind
                ]
                if columns:
                    lines.append(f"  {kind}: {', '.join(columns)}")
            lines += [f"  note: {note}" for note in table.notes]
        return "\n".join(lines + [f"note: {note}" for note in self.notes])


@dataclass(frozen=True, eq=False)
class Stated:
    """What a table says of a column of money. `own` is said of this column alone.

    Where each row has its scale, `scales` holds them, and `unit` the most common. `otherwise`
    completes the unit where nothing else does, as "Amounts in EUR" means whole ones.
    """

    unit: Unit
    scales: pd.Series | None = None
    own: bool = False
    otherwise: Unit = field(default_factory=Unit)


@dataclass(frozen=True, eq=False)
class Table:
    """`frame` is indexed by row number, and `headers` has the user's word for each column.

    One that was `reshaped` came with a figure in each row or cell.
    """

    origin: str
    frame: pd.DataFrame
    kinds: dict[str, Kind]
    problems: Problems
    headers: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    encoding: str | None = None
    amounts: dict[str, Stated] = field(default_factory=dict)
    suggestions: list[Suggestion] = field(default_factory=list)
    reshaped: bool = False

    def __contains__(self, name: str) -> bool:
        return name in self.kinds

    def __getitem__(self, name: str) -> pd.Series:
        """A column, all missing if the table lacks it."""
        return self.frame[name] if name in self else pd.Series(np.nan, self.frame.index)

    def select(self, names: Iterable[str]) -> "Table":
        kinds = {name: self.kinds[name] for name in names if name in self}
        amounts = {name: stated for name, stated in self.amounts.items() if name in kinds}
        return replace(self, frame=self.frame[list(kinds)], kinds=kinds, amounts=amounts)

    def with_values(self, name: str, values: pd.Series) -> "Table":
        """Unlike `DataFrame.assign`, this does not warn about a frame of many columns."""
        return replace(self, frame=pd.DataFrame({**self.frame, name: values}, copy=False))

    def reject(self, where: pd.Series | Mask, name: str, message: str) -> None:
        """Report these cells of a column. The message follows each one's value."""
        if where.any():
            values = self.frame.loc[np.asarray(where), name]
            header = self.headers.get(name) or name
            self.problems.add_rows(self.origin, values.index.to_numpy(), message, header, values)

    def reject_empty(self, where: pd.Series | Mask, name: str, message: str) -> None:
        rows = self.frame.index.to_numpy()[np.asarray(where)]
        self.problems.add_rows(self.origin, rows, message, self.headers.get(name) or name)

    def summary(self) -> TableSummary:
        columns = [
            ColumnSummary(self.headers.get(name, ""), name, kind)
            for name, kind in self.kinds.items()
        ]
        notes = [*self.notes, *map(str, self.suggestions)]
        rows = len(self.frame)
        return TableSummary(self.origin, rows, self.encoding, columns, notes, self.suggestions)
