"""DataFrames and Parquet files, whose columns come with types."""

from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from graphstore.inputs import limits
from graphstore.inputs.problems import listing, refusal
from graphstore.inputs.sheet import Column, Sheet


def read_frame(origin: str, frame: pd.DataFrame) -> Sheet:
    """A named index is a column. Any other that is not a plain range is an unnamed first one."""
    limits.check_shape(origin, *frame.shape)
    index = frame.index
    columns = [
        _column("" if name is None else str(name), index.get_level_values(level).to_series())
        for level, name in enumerate(index.names)
        if (name not in frame.columns if name is not None else _is_labelled(index))
    ]
    columns += [_column(str(header), values) for header, values in frame.items()]
    return Sheet(origin, columns, np.arange(len(frame)) + 1)


def read_parquet(path: Path) -> Sheet:
    try:
        frame = _unpack(path).to_pandas(integer_object_nulls=True, date_as_object=False)
    except (pa.ArrowException, OSError) as error:
        raise refusal(path.name, f"cannot be read as Parquet ({error}). Save it again.") from None
    return read_frame(path.name, frame)


def _unpack(path: Path) -> pa.Table:
    """Parquet stores a repeated text once, so it is measured before it is written out."""
    metadata, schema = pq.read_metadata(path), pq.read_schema(path)
    limits.check_shape(path.name, metadata.num_rows, metadata.num_columns)
    groups = map(metadata.row_group, range(metadata.num_row_groups))
    limits.check_unpacked(path.name, path.stat().st_size, sum(g.total_byte_size for g in groups))
    if nested := [field.name for field in schema if pa.types.is_nested(field.type)]:
        raise refusal(path.name, f"has lists or records in {listing(nested)}. Flatten them.")
    with pq.ParquetFile(path, read_dictionary=range(metadata.num_columns)) as file:
        table = file.read()
    text_bytes = sum(
        pc.sum(pc.binary_length(chunk.dictionary).take(chunk.indices), min_count=0).as_py()
        for column in table.columns
        for chunk in column.chunks
        if pa.types.is_dictionary(chunk.type)
    )
    limits.check_stored(path.name, text_bytes)
    return table.cast(schema)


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
