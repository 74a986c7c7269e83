"""Excel workbooks."""

import zipfile
import zlib
from pathlib import Path
from typing import Any
from xml.parsers.expat import ExpatError

import numpy as np
import pyarrow as pa
from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    CellError,
    SheetTypeEnum,
)

from knockon.portfolio.files import limits
from knockon.portfolio.files.problems import refusal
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
from knockon.portfolio.files.workbook_survey import check_workbook

# zipfile raises RuntimeError for a password or an unknown packing, and OSError for a bad offset.
_DAMAGE = (
    *(CalamineError, ExpatError, zipfile.BadZipFile, zlib.error),
    *(EOFError, LookupError, OSError, RuntimeError, ValueError),
)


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
    return titled(Sheet(origin, margin + columns, rows), top[:at])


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
