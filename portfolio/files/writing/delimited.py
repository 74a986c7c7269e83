"""A frame as CSV."""

import io
from typing import BinaryIO

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from knockon.portfolio.files.cells import is_text
from knockon.portfolio.files.writing.columns import to_cells

_NEEDS_APOSTROPHE = r"^(\s*[=+\-@]|[\t\r'])"
# A spreadsheet may split an unquoted cell at a semicolon or tab, and find a formula behind it.
_NEEDS_QUOTES = r'[",;\t\r\n]'


def csv_bytes(frame: pd.DataFrame) -> bytes:
    """UTF-8 CSV without the index. Numbers keep every digit, and days have no time.

    Text that a spreadsheet would run as a formula gets an apostrophe in front, as does text
    that starts with one. Lists and dicts become JSON text.
    """
    file = io.BytesIO()
    stream_csv(frame, file)
    return file.getvalue()


def stream_csv(frame: pd.DataFrame, file: BinaryIO) -> None:
    headers = _escaped(pa.array([str(name) for name in frame.columns], pa.string()))
    columns = [_escaped(to_cells(values)) for _, values in frame.items()]
    texts = [column for column in (headers, *columns) if is_text(column)]
    quoted = any(pc.any(pc.match_substring_regex(text, _NEEDS_QUOTES)).as_py() for text in texts)
    options = pyarrow.csv.WriteOptions(
        include_header=False, quoting_style="needed" if quoted else "none"
    )
    names = headers.to_pylist()
    pyarrow.csv.write_csv(pa.table([[name] for name in names], names), file, options)
    pyarrow.csv.write_csv(pa.table(columns, names), file, options)


def _escaped(cells: pa.Array | pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
    if not is_text(cells):
        return cells
    return pc.replace_substring_regex(cells, _NEEDS_APOSTROPHE, r"'\0", max_replacements=1)
