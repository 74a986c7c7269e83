"""A frame's columns in the few types that a file has cells for, and a frame as CSV."""

import codecs
import io
import json
from functools import partial
from typing import BinaryIO

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from pandas.api.types import infer_dtype

from knockon.portfolio.files.cells import is_text, is_whole_days

_json = partial(
    json.dumps,
    ensure_ascii=False,
    default=lambda value: value.tolist() if hasattr(value, "tolist") else str(value),
)

_NEEDS_APOSTROPHE = r"^(\s*[=+\-@]|[\t\r'])"
# A spreadsheet may split an unquoted cell at a semicolon or tab, and find a formula behind it.
_NEEDS_QUOTES = r'[",;\t\r\n]'


def to_cells(values: pd.Series) -> pa.Array | pa.ChunkedArray:
    """Categories as their values, times at midnight as days, and lists and dicts as JSON text.

    A column that mixes types becomes text.
    """
    if values.dtype == object and any(
        isinstance(value, list | tuple | dict | np.ndarray) for value in values
    ):
        values = values.map(_json, na_action="ignore")
    elif values.dtype == object and infer_dtype(values).startswith("mixed"):
        values = values.map(str, na_action="ignore")
    cells = pa.array(values, from_pandas=True)
    if pa.types.is_dictionary(cells.type):
        cells = cells.cast(cells.type.value_type)
    if pa.types.is_timestamp(cells.type) and is_whole_days(cells):
        return cells.cast(pa.date32())
    return cells.cast(pa.large_string()) if is_text(cells) else cells


def csv_bytes(frame: pd.DataFrame) -> bytes:
    """UTF-8 CSV without the index. Numbers keep every digit, and days have no time.

    Text that a spreadsheet would run as a formula gets an apostrophe in front, as does text
    that starts with one. Lists and dicts become JSON text. Unless all is ASCII, a byte order mark
    comes first, without which Excel garbles accents.
    """
    file = io.BytesIO()
    stream_csv(frame, file)
    content = file.getvalue()
    return content if content.isascii() else codecs.BOM_UTF8 + content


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
