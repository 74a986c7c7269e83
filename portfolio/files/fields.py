"""A column that is being converted, and the means to speak about its cells."""

from dataclasses import dataclass

import pyarrow as pa

from knockon.portfolio.files.cells import to_series, to_text
from knockon.portfolio.files.problems import Mask, Problems, quote
from knockon.portfolio.files.sheet import Column, Sheet


@dataclass(frozen=True, eq=False)
class Field:
    """`role` is the column's name if its table's layout has it, and None for a feature.

    `as_category` is the option that makes it a category, if one can.
    """

    name: str
    role: str | None
    column: Column
    sheet: Sheet
    problems: Problems
    as_category: str | None = None

    @property
    def header(self) -> str:
        return self.column.header or self.name

    def reject(self, where: Mask, message: str, cells: pa.Array | None = None) -> None:
        """Report these rows. With `cells`, the message follows each one's value."""
        if where.any():
            values = None if cells is None else to_series(to_text(cells.filter(where)))
            rows = self.sheet.rows[where]
            self.problems.add_rows(self.sheet.origin, rows, message, self.header, values)

    def refuse(self, message: str) -> None:
        self.problems.add(self.sheet.origin, message, self.header)

    def note(self, message: str) -> None:
        self.sheet.notes.append(f"Column {quote(self.header)}: {message}")
