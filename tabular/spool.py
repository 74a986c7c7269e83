"""Arrays that are made in chunks, and that may be too large to keep in memory."""

from collections.abc import Iterable
from tempfile import SpooledTemporaryFile, TemporaryFile
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import DTypeLike

MOST_BYTES_IN_MEMORY = 32_000_000


class Spool:
    """Rows of one `shape`. Many of them go to a nameless temporary file, which is memory-mapped."""

    def __init__(self, dtype: DTypeLike, *shape: int) -> None:
        self._dtype, self._shape, self._rows = dtype, shape, 0
        self._file = SpooledTemporaryFile(MOST_BYTES_IN_MEMORY)  # noqa: SIM115

    def add(self, rows: np.ndarray) -> None:
        self._file.write(np.ascontiguousarray(rows, self._dtype).ravel().data)
        self._rows += len(rows)

    def finished(self) -> np.ndarray:
        shape = (self._rows, *self._shape)
        with self._file as file:
            if file.tell() > MOST_BYTES_IN_MEMORY:
                file.flush()
                return np.asarray(np.memmap(file, self._dtype, "c", shape=shape))
            file.seek(0)
            return np.frombuffer(bytearray(file.read()), self._dtype).reshape(shape)


def spooled(chunks: Iterable[np.ndarray], dtype: DTypeLike, *shape: int) -> np.ndarray:
    """The chunks, one below the other."""
    spool = Spool(dtype, *shape)
    for chunk in chunks:
        spool.add(chunk)
    return spool.finished()


def mapped(column: Any) -> Any:
    """A pandas array. If it holds much text, that too is moved to a mapped file."""
    if column.dtype != "str" or column.nbytes <= MOST_BYTES_IN_MEMORY:
        return column
    text = pa.table({"text": column})
    with TemporaryFile() as file:
        with pa.ipc.new_stream(file, text.schema) as stream:
            stream.write_table(text)
        file.flush()
        content = pa.py_buffer(np.memmap(file, mode="r"))
    return pd.arrays.ArrowStringArray(pa.ipc.open_stream(content).read_all()[0], dtype=column.dtype)
