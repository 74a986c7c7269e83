"""Excel workbooks, after a walk through their XML to refuse what calamine would mishandle.

A walk through a workbook's XML, to refuse what calamine would mishandle.

Calamine holds every cell that a sheet spans, and a copy of a shared text for each cell that shows
it, so a small file can exhaust the memory. And it reads a formula without a saved result as an
empty cell.
"""

import zipfile
import zlib
from functools import lru_cache, reduce
from pathlib import Path
from typing import IO, Any
from xml.parsers import expat
from xml.parsers.expat import ExpatError

import numpy as np
import pyarrow as pa
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, CellError, SheetTypeEnum

from knockon.portfolio.files import limits
from knockon.portfolio.files.problems import quote, refusal
from knockon.portfolio.files.sheet import (
    HEADER_SEARCH_ROWS,
    NO_HEADER,
    STRING,
    Column,
    HeaderTest,
    Sheet,
    find_header,
    spell,
    titled,
)

# zipfile raises RuntimeError for a password or an unknown packing, and OSError for a bad offset.
_DAMAGE = (
    *(CalamineError, ExpatError, zipfile.BadZipFile, zlib.error),
    *(EOFError, LookupError, OSError, RuntimeError, ValueError),
)

_DIGITS = "0123456789"


def open_worksheets(path: Path) -> dict[str, CalamineSheet]:
    """The sheets of a workbook, by title."""
    try:
        check_workbook(path)
        with CalamineWorkbook.from_path(path) as workbook:
            return {
                sheet.name: workbook.get_sheet_by_name(sheet.name, load_merged_cells=True)
                for sheet in workbook.sheets_metadata
                if sheet.typ == SheetTypeEnum.WorkSheet
            }
    except _DAMAGE as error:
        raise refusal(
            path.name,
            f"cannot be opened as a workbook ({error}). Save it as .xlsx, with no password.",
        ) from None


def read_worksheet(origin: str, worksheet: CalamineSheet, is_header: HeaderTest) -> Sheet:
    limits.check_shape(origin, worksheet.height, worksheet.width)
    first_row, first_column = worksheet.start or (0, 0)
    grid = [
        [cell.value if type(cell) is CellError else cell for cell in row]
        for row in worksheet.to_python(preserve_errors=True)
    ]
    top = [[spell(value) or "" for value in row] for row in grid[:HEADER_SEARCH_ROWS]]
    if (at := find_header(top, is_header)) is None:
        raise refusal(origin, NO_HEADER)
    body = grid[at + 1 :]
    rows = np.arange(len(body)) + first_row + at + 2
    for (start, column), (end, _) in worksheet.merged_cell_ranges:
        merged = range(start - first_row - at - 1, min(end - first_row - at, len(body)))
        if len(merged) > 1 and merged.start >= 0 and 0 <= column - first_column < worksheet.width:
            _fill_down(origin, body, merged, column - first_column, start + 1)
    margin = [Column("", pa.nulls(len(body), STRING))] * first_column
    columns = [
        Column.of_objects(header, [row[i] for row in body]) for i, header in enumerate(top[at])
    ]
    return titled(
        Sheet(origin, margin + columns, rows), [[""] * first_column + r for r in top[:at]]
    )


def _fill_down(origin: str, body: list[list[Any]], merged: range, column: int, row: int) -> None:
    """Words and dates hold for each row that their cell covers. An amount may be their sum."""
    value = body[merged.start][column]
    if type(value) in (int, float):
        raise refusal(
            origin,
            f"has the number {spell(value)} in a cell that is merged across rows, so it may hold "
            "for each or for all together. Unmerge it, and fill each row.",
            row,
        )
    for at in merged[1:]:
        if value == "" or body[at][column] != "":
            break
        body[at][column] = value


def check_workbook(path: Path) -> None:
    """Raises `ValueError`, or an error of zipfile or expat, for what is no sound XLSX file."""
    packed = path.stat().st_size
    with zipfile.ZipFile(path) as archive:
        parts = archive.infolist()
        limits.check_unpacked(path.name, packed, sum(part.file_size for part in parts))
        if not any(part.filename.lower().endswith("workbook.xml") for part in parts):
            raise ValueError("it is in another format")
        survey = _Survey(path.name)
        for part in sorted(parts, key=lambda part: "sharedstrings" not in part.filename.lower()):
            if part.filename.lower().endswith((".xml", ".rels")) and part.file_size:
                with archive.open(part) as xml:
                    survey.read(xml)
    limits.check_unpacked(path.name, packed, survey.shown_characters)
    limits.check_span(path.name, survey.spanned_cells, survey.filled_cells)


class _Survey:
    """Totals over all sheets, since calamine holds them all at once."""

    def __init__(self, origin: str) -> None:
        self.spanned_cells = self.filled_cells = self.shown_characters = 0
        self._origin = origin
        self._shared_lengths: list[int] = []
        self._text: list[str] = []
        self._cell: dict[str, str] = {}
        self._has_formula = self._has_value = False
        self._row = self._column = self._last_row = self._last_column = 0

    def read(self, xml: IO[bytes]) -> None:
        self._row = self._last_row = self._last_column = 0
        parser = expat.ParserCreate()
        parser.buffer_text = True
        parser.StartElementHandler, parser.EndElementHandler = self._start, self._end
        parser.CharacterDataHandler = self._text.append
        parser.ParseFile(xml)
        self.spanned_cells += self._last_row * self._last_column

    def _start(self, tag: str, attributes: dict[str, str]) -> None:
        match _local_name(tag):
            case "c":
                self._cell, self._has_formula, self._has_value = attributes, False, False
                self._column += 1
            case "v" | "si":
                self._text.clear()
            case "is":
                self._has_value = True
            case "f":
                self._has_formula = True
            case "row":
                self._row, self._column = int(attributes.get("r", self._row + 1)), 0
            case "Relationship" if attributes.get("Type", "").endswith("/worksheet"):
                if not attributes.get("Target", "").lower().endswith(".xml"):
                    raise ValueError("a sheet is not XML")

    def _end(self, tag: str) -> None:
        match _local_name(tag):
            case "v" if self._text:
                self._has_value = True
                if self._cell.get("t") == "s":
                    self.shown_characters += self._shared_lengths[int("".join(self._text))]
            case "c":
                self._end_cell()
            case "si":
                self._shared_lengths.append(sum(map(len, self._text)))

    def _end_cell(self) -> None:
        row, address = self._row, self._cell.get("r", "")
        letters = address.rstrip(_DIGITS)
        if letters and letters != address:
            row, self._column = int(address[len(letters) :]), _column_number(letters)
        if self._has_value:
            self.filled_cells += 1
            if row > self._last_row:
                self._last_row = row
            if self._column > self._last_column:
                self._last_column = self._column
        elif self._has_formula and self._cell.get("t") != "str":
            raise refusal(
                self._origin,
                f"has a formula without a saved result, in cell {address[:12]}. Open the "
                "workbook in a spreadsheet program, and save it again.",
            )
        if self.filled_cells > limits.WORKBOOK_CELLS:
            limits.check_span(self._origin, self.filled_cells, self.filled_cells)
        self._cell = {}
        self._text.clear()


@lru_cache(maxsize=256)
def _local_name(tag: str) -> str:
    return tag.rpartition(":")[2]


@lru_cache(maxsize=limits.COLUMNS)
def _column_number(letters: str) -> int:
    if len(letters) > 3:
        raise ValueError(f"no column is called {quote(letters)}")
    return reduce(lambda number, letter: number * 26 + int(letter, 36) - 9, letters, 0)
