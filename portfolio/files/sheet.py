"""A table as its source holds it: headers and cells, not yet named or typed."""

import datetime as dt
from collections.abc import Callable, Container, Mapping, Sequence
from dataclasses import dataclass, field, replace
from decimal import Decimal
from functools import cached_property
from statistics import median_low
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from knockon.portfolio.files.cells import STRING as STRING
from knockon.portfolio.files.cells import compose, is_numeric, is_usable, to_text, trim
from knockon.portfolio.files.names import squash
from knockon.portfolio.files.options import map_option
from knockon.portfolio.files.problems import Mask, Rows, counted, quote

HEADER_SEARCH_ROWS = 60
NO_HEADER = "has no header row. A table starts with the names of its columns."
_FLOATS = (float, np.floating)
_NUMBERS = (float, int, np.number, Decimal)

HeaderTest = Callable[[Sequence[str]], bool]
"""Whether a row of cells has the headers that the table needs."""


@dataclass(frozen=True, eq=False)
class Column:
    """`numbers` holds, where a column mixes types, the cells that were stored as numbers.

    `unit` is its cell in a row of units, and `aliases` are its cells in further rows of headers.
    A column that reshaping made may come with its `role`.
    """

    header: str
    cells: pa.Array | pa.ChunkedArray
    numbers: NDArray[np.float64] | None = None
    unit: str = ""
    aliases: tuple[str, ...] = ()
    role: str | None = None

    @classmethod
    def of_objects(cls, header: str, values: Sequence[object]) -> "Column":
        if set(map(type, values)) <= {str}:
            return cls(header, pa.array([value or None for value in values], STRING))
        numbers = [float(v) if _is_number(v) else np.nan for v in values]  # type: ignore[arg-type]
        return cls(header, pa.array(map(spell, values), STRING), np.array(numbers, dtype=float))

    @classmethod
    def repeating(cls, header: str, word: str, count: int) -> "Column":
        return cls(header, pa.repeat(pa.scalar(word, STRING), count))

    @classmethod
    def joined(cls, header: str, columns: Sequence["Column"]) -> "Column":
        """One column below the other."""
        cells = pa.concat_arrays([column.text() for column in columns])
        numbers = np.concatenate([column._stored_numbers() for column in columns])
        return cls(header, cells, None if np.isnan(numbers).all() else numbers)

    def _stored_numbers(self) -> NDArray[np.float64]:
        if is_numeric(self.cells):
            return np.asarray(self.array().cast(pa.float64(), safe=False), dtype=float)
        return np.full(len(self.cells), np.nan) if self.numbers is None else self.numbers

    @cached_property
    def spellings(self) -> list[str]:
        """The header and its aliases, squashed."""
        return [squash(header) for header in (self.header, *self.aliases)]

    def is_called(self, words: Container[str]) -> bool:
        return "%" not in self.header and any(spelling in words for spelling in self.spellings)

    def text(self) -> pa.Array:
        """The cells as trimmed text. Those of a type that cannot be read are missing."""
        usable = is_usable(self.cells)
        return compose(trim(to_text(self.array()))) if usable else pa.nulls(len(self.cells), STRING)

    def first(self, count: int) -> "Column":
        numbers = None if self.numbers is None else self.numbers[:count]
        return replace(self, cells=self.cells[:count], numbers=numbers)

    def take(self, positions: Rows) -> "Column":
        """The cells at these positions. That at -1 is missing."""
        cells = self.array().take(pa.array(positions, mask=positions < 0))
        numbers = None if self.numbers is None else np.append(self.numbers, np.nan)[positions]
        return replace(self, cells=cells, numbers=numbers)

    def array(self) -> pa.Array:
        cells = self.cells
        return cells.combine_chunks() if isinstance(cells, pa.ChunkedArray) else cells

    def filter(self, keep: Mask) -> "Column":
        numbers = None if self.numbers is None else self.numbers[keep]
        return replace(self, cells=self.cells.filter(keep), numbers=numbers)


@dataclass(frozen=True)
class Suggestion:
    """A column that may be our `name`, and the `option` that would make it so."""

    header: str
    name: str
    option: str

    def __str__(self) -> str:
        return f"If {quote(self.header)} is the {self.name}, give {self.option}."


@dataclass(frozen=True, eq=False)
class Sheet:
    """`rows` numbers each row as the user sees it; `ragged` lists those of the wrong length.

    A `typed` source names its columns itself, so no header row had to be found. `captions` are
    the titles and notes around the table, and `above` is the row above the header.

    A reshaped sheet counts its rows from 0, and `places` has the user's rows for the cells under
    each header, or under None for the rest. `recalled` holds the answers with which a sheet of
    this form was last read, and `answers` gathers those with which this one is. The
    `reused` ones are in both.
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
    above: Sequence[str] = ()
    places: Mapping[str | None, Rows] = field(default_factory=dict)
    recalled: Mapping[str, Any] = field(default_factory=dict)
    answers: dict[str, Any] = field(default_factory=dict)
    reused: dict[str, Any] = field(default_factory=dict)
    suggestions: list[Suggestion] = field(default_factory=list)

    @property
    def headers(self) -> list[str]:
        return [column.header for column in self.columns]

    @property
    def has_guessed_encoding(self) -> bool:
        return self.encoding is not None and not self.encoding.startswith(("ascii", "utf"))

    def answer(self, name: str, given: Any) -> Any:
        """The option that was given, else the recalled one. Either is remembered."""
        value = self.recalled.get(name) if given is None else given
        if value is not None:
            self.answers[name] = value
            self.reused.update({name: value} if given is None else {})
        return value

    def suggest(self, table: str, name: str, column: Column) -> None:
        option = map_option(table, name, column.header)
        self.suggestions.append(Suggestion(column.header, name, option))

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
    return replace(sheet, notes=[note, *sheet.notes], captions=titles, above=above_header[-1])


def caption(cells: Sequence[str]) -> str:
    return ", ".join(filter(None, map(str.strip, cells)))
