"""Named arrays as one file that is read by mapping it, without a copy.

The file is an Arrow stream of one row, with a list for each array, and then a checksum. That
covers the file's key too, so a whole file in the wrong place is as little believed as a broken one.
"""

import json
import mmap
from collections.abc import Mapping
from typing import Any, BinaryIO

import numpy as np
import pandas as pd
import pyarrow as pa
import xxhash

Arrays = Mapping[str, Any]
"""NumPy arrays of any shape, of numbers, booleans or times; and pandas arrays of `str`."""

_CHECKSUM_BYTES = 16
_TEXT = pd.StringDtype("pyarrow", np.nan)


class Damaged(ValueError):
    """A file is not what was written under its key."""


def packed(arrays: Arrays) -> pa.RecordBatch:
    fields, lists = [], []
    for name, array in arrays.items():
        values, about = _flat(array)
        lists.append(pa.LargeListArray.from_arrays([0, len(values)], values))
        fields.append(pa.field(name, lists[-1].type, metadata=about))
    return pa.record_batch(lists, pa.schema(fields))


def _flat(array: Any) -> tuple[pa.Array, dict[str, str]]:
    """Arrow's nulls and packed booleans would need a copy to read, so NumPy's bytes are kept."""
    if isinstance(array.dtype, pd.StringDtype):
        text = pa.array(array, pa.large_string())
        return text.combine_chunks() if isinstance(text, pa.ChunkedArray) else text, {}
    array = np.asarray(array)
    about = {"dtype": array.dtype.str, "shape": json.dumps(array.shape)}
    if array.dtype.kind in "bmM":
        array = array.view(f"i{array.itemsize}")
    elif array.dtype.kind not in "fiu":
        raise TypeError(f"An array of {array.dtype} cannot be cached.")
    return pa.array(array.ravel()), about


def write(file: BinaryIO, key: str, batch: pa.RecordBatch) -> None:
    """`file` is empty, and open for reading too."""
    with pa.ipc.new_stream(file, batch.schema) as stream:
        stream.write_batch(batch)
    file.flush()
    with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        file.write(_checksum(key, content))
    file.flush()


def read(file: BinaryIO, key: str) -> Arrays:
    """The arrays are read-only, and outlive the file's closing and its deletion."""
    try:
        whole = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
    except ValueError:
        raise Damaged("it is empty") from None
    content = whole[:-_CHECKSUM_BYTES]
    if whole[-_CHECKSUM_BYTES:] != _checksum(key, content):
        raise Damaged("its checksum is wrong")
    batch = pa.ipc.open_stream(pa.py_buffer(content)).read_next_batch()
    return {
        field.name: _shaped(column.values, field.metadata)
        for field, column in zip(batch.schema, batch.columns, strict=True)
    }


def _shaped(values: pa.Array, about: dict[bytes, bytes] | None) -> Any:
    if not about:
        return pd.arrays.ArrowStringArray(values, dtype=_TEXT)
    return values.to_numpy().view(about[b"dtype"].decode()).reshape(json.loads(about[b"shape"]))


def _checksum(key: str, content: Any) -> bytes:
    checksum = xxhash.xxh3_128(key.encode())
    checksum.update(content)
    return checksum.digest()
