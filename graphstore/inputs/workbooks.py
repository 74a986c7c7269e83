"""Excel and OpenDocument workbooks."""

import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import reduce
from pathlib import Path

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

_LAST_CELL = re.compile(rb'<dimension ref="[A-Z]+\d+:([A-Z]+)(\d+)"')


def open_worksheets(path: Path) -> dict[str, CalamineSheet]:
    """The sheets of a workbook, by title."""
    with _as_workbook(path.name):
        if zipfile.is_zipfile(path):
            _check_archive(path)
        with CalamineWorkbook.from_path(path) as workbook:
            return {
                sheet.name: workbook.get_sheet_by_name(sheet.name)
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
    """Refuse what would fill the memory once opened: every cell that a sheet spans is held."""
    with zipfile.ZipFile(path) as archive:
        members = archive.infolist()
        limits.check_unpacked(path.name, path.stat().st_size, sum(m.file_size for m in members))
        for member in members:
            if "worksheets/" in member.filename:
                with archive.open(member) as file:
                    last = _LAST_CELL.search(file.read(4096))
                if last:
                    columns = reduce(lambda total, letter: total * 26 + letter - 64, last[1], 0)
                    limits.check_worksheet(path.name, int(last[2]), columns)


@contextmanager
def _as_workbook(origin: str) -> Iterator[None]:
    try:
        yield
    except (CalamineError, zipfile.BadZipFile, zlib.error) as error:
        raise refusal(
            origin, f"cannot be opened as a workbook ({error}). Save it again, with no password."
        ) from None
