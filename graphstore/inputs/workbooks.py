"""Excel and OpenDocument workbooks."""

import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import reduce
from pathlib import Path
from typing import IO

import numpy as np
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetTypeEnum

from graphstore.inputs import limits
from graphstore.inputs.problems import refusal
from graphstore.inputs.sheet import (
    HEADER_SEARCH_ROWS,
    Column,
    HeaderTest,
    Sheet,
    find_header,
    spell,
    title_notes,
)

_FILLED_CELL = re.compile(rb'<(?:\w+:)?c r="([A-Z]+)(\d+)"[^>]*(?<!/)>')
_UNSAVED_RESULT = re.compile(
    rb'<c r="(\w+)"(?![^>]*t="str")[^>]*><f>[^<]*</f>(?:<v ?/>|<v></v>)?</c>'
)
_CHUNK_BYTES = 1 << 22
_OVERLAP_BYTES = 1 << 14


def open_worksheets(path: Path) -> dict[str, CalamineSheet]:
    """The sheets of a workbook, by title."""
    with _as_workbook(path.name):
        if zipfile.is_zipfile(path):
            _check_archive(path)
        with CalamineWorkbook.from_path(path) as workbook:
            return {
                sheet.name: workbook.get_sheet_by_name(sheet.name, load_merged_cells=False)
                for sheet in workbook.sheets_metadata
                if sheet.typ == SheetTypeEnum.WorkSheet
            }


def read_worksheet(origin: str, worksheet: CalamineSheet, is_header: HeaderTest) -> Sheet:
    limits.check_worksheet(origin, worksheet.height, worksheet.width)
    limits.check_shape(origin, worksheet.height, worksheet.width)
    grid = worksheet.to_python()
    top = [[spell(value) or "" for value in row] for row in grid[:HEADER_SEARCH_ROWS]]
    at = find_header(top, is_header)
    if at is None or worksheet.start is None:
        raise refusal(origin, "has no header row. A table starts with the names of its columns.")
    body = grid[at + 1 :]
    columns = [
        Column.of_objects(header, [row[i] for row in body]) for i, header in enumerate(top[at])
    ]
    rows = np.arange(len(body)) + worksheet.start[0] + at + 2
    return Sheet(origin, columns, rows, title_notes(top[:at]))


def _check_archive(path: Path) -> None:
    with zipfile.ZipFile(path) as archive:
        members = archive.infolist()
        limits.check_unpacked(path.name, path.stat().st_size, sum(m.file_size for m in members))
        for member in members:
            if "worksheets/" in member.filename and member.filename.endswith(".xml"):
                with archive.open(member) as file:
                    _check_cells(path.name, file)


def _check_cells(origin: str, xml: IO[bytes]) -> None:
    """Refuse what calamine would mishandle.

    It holds every cell that a sheet spans, so one stray cell can exhaust the memory. And it reads
    a formula without a saved result as an empty cell.
    """
    rows = columns = 0
    window = b""
    while chunk := xml.read(_CHUNK_BYTES):
        window = window[-_OVERLAP_BYTES:] + chunk
        if cells := _FILLED_CELL.findall(window):
            rows = max(rows, int(cells[-1][1]))
            columns = max(columns, *map(_column_number, {letters for letters, _ in cells}))
            limits.check_worksheet(origin, rows, columns)
        if b"<f>" in window and (formula := _UNSAVED_RESULT.search(window)):
            raise refusal(
                origin,
                f"has a formula without a saved result, in cell {formula[1].decode()}. Open the "
                "workbook in a spreadsheet program, and save it again.",
            )


def _column_number(letters: bytes) -> int:
    return reduce(lambda number, letter: number * 26 + letter - ord("A") + 1, letters, 0)


@contextmanager
def _as_workbook(origin: str) -> Iterator[None]:
    try:
        yield
    except (CalamineError, zipfile.BadZipFile, zlib.error) as error:
        raise refusal(
            origin, f"cannot be opened as a workbook ({error}). Save it again, with no password."
        ) from None
