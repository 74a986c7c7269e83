"""A frame's columns in the few types that a file has cells for."""

import json
from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa
from pandas.api.types import infer_dtype

from knockon.portfolio.files.cells import is_text, is_whole_days

_json = partial(
    json.dumps,
    ensure_ascii=False,
    default=lambda value: value.tolist() if hasattr(value, "tolist") else str(value),
)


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
