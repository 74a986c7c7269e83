"""A frame as an Excel workbook of one sheet."""

import io
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from xlsxwriter import Workbook
from xlsxwriter.worksheet import Worksheet

from knockon.portfolio.errors import InputError
from knockon.portfolio.files import limits
from knockon.portfolio.files.cells import is_text
from knockon.portfolio.files.problems import quote
from knockon.portfolio.files.writing.delimited import to_cells

SHEET_ROWS = 1_048_575
"""Below the header."""
CELL_CHARACTERS = 32_767

_EPOCH = np.datetime64("1899-12-30")
_FIRST_DAY = np.datetime64("1900-03-01")
"""Excel takes 1900 for a leap year, so it counts earlier days wrongly or not at all."""
_LARGEST_WHOLE_NUMBER = 10**15
_BATCH_ROWS = 10_000
_WIDTHS = (12, 60)
_INSTEAD = "Use CSV instead."


class _EveryDigit(float):
    """XlsxWriter formats a number with 16 digits, and a float may need 17."""

    def __format__(self, spec: str) -> str:
        return repr(self)


def _write_number(sheet: Worksheet, row: int, column: int, number: float) -> None:
    sheet.write_number(row, column, _EveryDigit(number))


@dataclass(frozen=True, eq=False)
class _Column:
    cells: pa.Array | pa.ChunkedArray
    write: Callable[..., object]
    width: int = 0
    number_format: str | None = None


def xlsx_bytes(frame: pd.DataFrame) -> bytes:
    """A workbook without the index, under a frozen header row.

    Text stays text, even if it looks like a formula, a number or a link. Numbers keep every
    digit, dates are dates, and lists and dicts become JSON text. A column that Excel would alter,
    such as one with microseconds or with whole numbers of 16 digits, is written as text.
    """
    _check_shape(*frame.shape)
    headers = [str(name) for name in frame.columns]
    columns = [_column(str(name), to_cells(values)) for name, values in frame.items()]
    file = io.BytesIO()
    with Workbook(file, {"constant_memory": True}) as workbook:
        sheet, bold = workbook.add_worksheet(), workbook.add_format({"bold": True})
        sheet.freeze_panes(1, 0)
        for at, (header, column) in enumerate(zip(headers, columns, strict=True)):
            style = column.number_format and workbook.add_format(
                {"num_format": column.number_format}
            )
            width = np.clip(max(len(header), column.width) + 2, *_WIDTHS)
            sheet.set_column(at, at, width, style)
            sheet.write_string(0, at, header, bold)
        for start in range(0, len(frame), _BATCH_ROWS):
            _write_rows(sheet, columns, start)
    return file.getvalue()


def _check_shape(rows: int, columns: int) -> None:
    for count, limit, unit in (
        (rows, SHEET_ROWS, "rows"),
        (columns, limits.COLUMNS, "columns"),
        ((rows + 1) * columns, limits.WORKBOOK_CELLS, "cells"),
    ):
        if count > limit:
            raise InputError(
                f"The table has {count:,} {unit}, over a worksheet's limit of {limit:,}. {_INSTEAD}"
            )


def _column(header: str, cells: pa.Array | pa.ChunkedArray) -> _Column:
    if pa.types.is_boolean(cells.type):
        return _Column(cells, Worksheet.write_boolean)
    if pa.types.is_date(cells.type) or pa.types.is_timestamp(cells.type):
        moments = cells.to_numpy(zero_copy_only=False)
        known = moments[~np.isnat(moments)]
        if ((known >= _FIRST_DAY) & (known == known.astype("datetime64[s]"))).all():
            days = pa.array((moments - _EPOCH) / np.timedelta64(1, "D"), from_pandas=True)
            shown = "yyyy-mm-dd" if pa.types.is_date(cells.type) else "yyyy-mm-dd hh:mm:ss"
            return _Column(days, _write_number, len(shown), shown)
    elif _fits_number_cells(cells):
        return _Column(cells, _write_number)
    text = cells if is_text(cells) else cells.cast(pa.large_string())
    longest = pc.max(pc.utf8_length(text)).as_py() or 0
    if longest > CELL_CHARACTERS:
        raise InputError(
            f"Column {quote(header)} has a cell of {longest:,} characters, over a worksheet's "
            f"limit of {CELL_CHARACTERS:,}. {_INSTEAD}"
        )
    return _Column(text, Worksheet.write_string, longest)


def _fits_number_cells(cells: pa.Array | pa.ChunkedArray) -> bool:
    if pa.types.is_floating(cells.type):
        return not pc.any(pc.is_inf(cells)).as_py()
    return pa.types.is_integer(cells.type) and all(
        abs(end or 0) < _LARGEST_WHOLE_NUMBER for end in pc.min_max(cells).as_py().values()
    )


def _write_rows(sheet: Worksheet, columns: list[_Column], start: int) -> None:
    batch = (column.cells.slice(start, _BATCH_ROWS).to_pylist() for column in columns)
    for row, values in enumerate(zip(*batch, strict=True), start + 1):
        for at, value in enumerate(values):
            if value is not None:
                columns[at].write(sheet, row, at, value)
