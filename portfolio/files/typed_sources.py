"""DataFrames and Parquet files, whose columns come with types."""

from pathlib import Path
from typing import BinaryIO

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from knockon.portfolio.files import limits
from knockon.portfolio.files.problems import listing, quote, refusal
from knockon.portfolio.files.sheet import Column, Sheet


def read_frame(origin: str, frame: pd.DataFrame) -> Sheet:
    """A named index is a column. Any other that is not a plain range is an unnamed first one."""
    limits.check_shape(origin, *frame.shape)
    index = frame.index
    levels = [
        ("" if name is None else name, index.get_level_values(level).to_series())
        for level, name in enumerate(index.names)
        if (name not in frame.columns if name is not None else _is_labelled(index))
    ]
    columns = []
    for header, values in (*levels, *frame.items()):
        try:
            columns.append(_column(_header(header), values))
        except (UnicodeError, OverflowError) as error:
            message = f"has a value in {quote(header)} that cannot be stored ({error}). Correct it."
            raise refusal(origin, message) from None
    return Sheet(origin, columns, np.arange(len(frame)) + 1, typed=True)


def read_parquet(path: Path) -> Sheet:
    try:
        with path.open("rb") as file:
            table = _unpack(path.name, file, path.stat().st_size)
        frame = table.to_pandas(integer_object_nulls=True, date_as_object=False)
    except (pa.ArrowException, OSError, LookupError, ValueError) as error:
        raise refusal(path.name, f"cannot be read as Parquet ({error}). Save it again.") from None
    return read_frame(path.name, frame)


def _unpack(origin: str, file: BinaryIO, packed: int) -> pa.Table:
    """Parquet stores a repeated value once, so it is measured before it is written out."""
    metadata, schema = pq.read_metadata(file), pq.read_schema(file)
    limits.check_shape(origin, metadata.num_rows, metadata.num_columns)
    groups = map(metadata.row_group, range(metadata.num_row_groups))
    limits.check_unpacked(origin, packed, sum(group.total_byte_size for group in groups))
    least_row_bytes = sum(max(1, column.length) for column in metadata.schema)
    limits.check_unpacked(origin, packed, metadata.num_rows * least_row_bytes)
    if nested := [field.name for field in schema if pa.types.is_nested(field.type)]:
        raise refusal(origin, f"has lists or records in {listing(nested)}. Flatten them.")
    table = pq.ParquetFile(file, read_dictionary=range(metadata.num_columns)).read()
    text_bytes = sum(
        pc.sum(pc.binary_length(chunk.dictionary).take(chunk.indices), min_count=0).as_py()
        for column in table.columns
        for chunk in column.chunks
        if pa.types.is_dictionary(chunk.type)
    )
    limits.check_unpacked(origin, packed, text_bytes)
    table.validate(full=True)
    return table.cast(schema)


def _header(label: object) -> str:
    """The levels of a header of several rows are joined."""
    levels = map(str, label) if isinstance(label, tuple) else ()
    return " ".join(level for level in levels if not level.startswith("Unnamed: ")) or str(label)


def _is_labelled(index: pd.Index) -> bool:
    return index.nlevels == 1 and not isinstance(index, pd.RangeIndex)


def _column(header: str, values: pd.Series) -> Column:
    if isinstance(values.dtype, pd.PeriodDtype):
        values = values.dt.end_time.dt.normalize()
    elif isinstance(values.dtype, pd.CategoricalDtype) and not pd.api.types.is_string_dtype(
        values.cat.categories
    ):
        values = values.cat.rename_categories(lambda category: str(category).removesuffix(".0"))
    try:
        return Column(header, pa.array(values, from_pandas=True))
    except (pa.ArrowException, OverflowError):
        return Column.of_objects(header, values.tolist())
