"""Arrays that are made in chunks, and that may be too large to keep in memory."""

from collections.abc import Iterable
from itertools import chain
from tempfile import SpooledTemporaryFile
from typing import IO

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
        with self._file as file:
            return _content(file).view(self._dtype).reshape(self._rows, *self._shape)


def spooled(chunks: Iterable[np.ndarray], dtype: DTypeLike, *shape: int) -> np.ndarray:
    """The chunks, one below the other."""
    spool = Spool(dtype, *shape)
    for chunk in chunks:
        spool.add(chunk)
    return spool.finished()


def spooled_text(frames: Iterable[pd.DataFrame]) -> pd.DataFrame:
    """Frames of text, one below the other. There must be at least one."""
    tables = (pa.Table.from_pandas(frame, preserve_index=False) for frame in frames)
    first = next(tables)
    with SpooledTemporaryFile(MOST_BYTES_IN_MEMORY) as file:
        with pa.ipc.new_stream(file, first.schema) as stream:
            for table in chain([first], tables):
                stream.write_table(table)
        return pa.ipc.open_stream(pa.py_buffer(_content(file))).read_pandas()


def _content(file: IO[bytes]) -> np.ndarray:
    """The bytes written so far. They outlive the file, and changes to them do not reach it."""
    if file.tell() > MOST_BYTES_IN_MEMORY:
        file.flush()
        return np.asarray(np.memmap(file, mode="c"))
    file.seek(0)
    return np.frombuffer(bytearray(file.read()), np.uint8)
