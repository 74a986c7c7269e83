"""A table as its source holds it: headers and cells, not yet named or typed."""

import datetime as dt
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from decimal import Decimal
from statistics import median_low

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from knockon.portfolio.files.problems import Mask, Rows, counted, quote

STRING = pa.large_string()
HEADER_SEARCH_ROWS = 60
NO_HEADER = "has no header row. A table starts with the names of its columns."
_FLOATS = (float, np.floating)
_NUMBERS = (float, int, np.number, Decimal)

HeaderTest = Callable[[Sequence[str]], bool]
"""Whether a row of cells has the headers that the table needs."""


@dataclass(frozen=True, eq=False)
class Column:
    """`numbers` holds, where a column mixes types, the cells that were stored as numbers.

    `unit` is its cell in a row of units.
    """

    header: str
    cells: pa.Array | pa.ChunkedArray
    numbers: NDArray[np.float64] | None = None
    unit: str = ""

    @classmethod
    def of_objects(cls, header: str, values: Sequence[object]) -> "Column":
        if set(map(type, values)) <= {str}:
            return cls(header, pa.array([value or None for value in values], STRING))
        numbers = [float(v) if _is_number(v) else np.nan for v in values]  # type: ignore[arg-type]
        return cls(header, pa.array(map(spell, values), STRING), np.array(numbers, dtype=float))

    def array(self) -> pa.Array:
        cells = self.cells
        return cells.combine_chunks() if isinstance(cells, pa.ChunkedArray) else cells

    def filter(self, keep: Mask) -> "Column":
        numbers = None if self.numbers is None else self.numbers[keep]
        return replace(self, cells=self.cells.filter(keep), numbers=numbers)


@dataclass(frozen=True, eq=False)
class Sheet:
    """`rows` numbers each row as the user sees it; `ragged` lists those of the wrong length.

    A `typed` source names its columns itself, so no header row had to be found. `captions` are
    the titles and notes around the table.
    """

    origin: str
    columns: list[Column]
    rows: Rows
    notes: list[str] = field(default_factory=list)
    encoding: str | None = None
    delimiter: str | None = None
    ragged: Sequence[int] = ()
    typed: bool = False
    captions: Sequence[str] = ()

    @property
    def headers(self) -> list[str]:
        return [column.header for column in self.columns]

    def without(self, drop: Mask, note: str) -> "Sheet":
        if not drop.any():
            return self
        columns = [column.filter(~drop) for column in self.columns]
        return replace(self, columns=columns, rows=self.rows[~drop], notes=[*self.notes, note])


def spell(value: object) -> str | None:
    """A cell as a spreadsheet shows it: 7.0 is "7"."""
    if value is None or value is pd.NaT or value is pd.NA:
        return None
    if isinstance(value, _FLOATS):
        return None if np.isnan(value) else f"{value:.15g}"
    if isinstance(value, dt.date):
        return value.isoformat()
    return str(value) or None


def _is_number(value: object) -> bool:
    return isinstance(value, _NUMBERS) and not isinstance(value, bool)


def extent(cells: Sequence[str]) -> int:
    """The length of a row without its trailing empty cells."""
    return next((i for i in range(len(cells), 0, -1) if cells[i - 1].strip()), 0)


def ragged_message(width: int, delimiter: str | None) -> str:
    return (
        f"does not have the header's {counted(width, 'cell')}. Add the cell or header that is "
        f"missing, or put quotes around a cell that contains {delimiter!r}."
    )


def find_header(rows: Sequence[Sequence[str]], is_header: HeaderTest) -> int | None:
    """Which of a table's first rows is its header, or None if all are empty.

    That is the first row with the needed headers, else the first as wide as a typical row.
    """
    filled = [i for i, cells in enumerate(rows) if extent(cells)]
    if not filled:
        return None
    typical = median_low(extent(rows[i]) for i in filled[len(filled) // 2 :])
    named = (i for i in filled if is_header(rows[i]) and 2 * extent(rows[i]) > typical)
    return next(named, next(i for i in filled if extent(rows[i]) >= typical))


def titled(sheet: Sheet, above_header: Sequence[Sequence[str]]) -> Sheet:
    """The sheet with the rows above its header as captions."""
    titles = [caption(cells) for cells in above_header if extent(cells)]
    if not titles:
        return sheet
    note = f"Skipped {counted(len(titles), 'row')} above the header, from {quote(titles[0])}."
    return replace(sheet, notes=[note, *sheet.notes], captions=titles)


def caption(cells: Sequence[str]) -> str:
    return ", ".join(filter(None, map(str.strip, cells)))
