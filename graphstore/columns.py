"""Frames to Neo4j and back as whole columns, since Bolt's cost is per record, not per value."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from datetime import date, timedelta
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from knockon.graphstore.schema import quote
from knockon.portfolio.tables import Kind

BATCH_ROWS = 10_000
BATCH_CELLS = 50_000
"""A cell is a number's worth of a write. Neo4j holds about 250 bytes for each until the commit."""
CELLS_OF_AN_EMPTY_ROW = 8
_CHARACTERS_IN_A_CELL = 40
_ROWS_SAMPLED = 100

MOST_NAMED = 64
"""Neo4j's time to plan a query grows with the square of the columns that it names."""

EACH_ROW = "UNWIND range(0, $size - 1) AS row"
_CALENDAR = {"epoch": date(1970, 1, 1), "one_day": timedelta(days=1)}
"""A date travels as a count of days, which neither side has to spell or parse."""


def cells_of(row: Iterable[Any]) -> int:
    """The size of a node or relationship with these values."""
    lengths = (len(str(value)) if isinstance(value, str | list) else 0 for value in row)
    return CELLS_OF_AN_EMPTY_ROW + sum(1 + length // _CHARACTERS_IN_A_CELL for length in lengths)


def rows_at_once(cells_per_row: float) -> int:
    return max(1, min(BATCH_ROWS, int(BATCH_CELLS / cells_per_row)))


class Columns:
    """A frame as query parameters. After `EACH_ROW`, `columns[name]` is that row's value.

    A datetime column in seconds becomes dates, and any finer one local date-times. Columns that
    are `packed` travel as one map for each row, which the query must `unpack`.
    """

    def __init__(self, frame: pd.DataFrame, packed: Collection[str] = ()) -> None:
        self._frame = frame.dropna(axis="columns", how="all")
        self._packed = [name for name in self._frame.columns if name in packed]
        named = (name for name in self._frame.columns if name not in packed)
        self._parameters = {name: f"c{index}" for index, name in enumerate(named)}

    def __len__(self) -> int:
        return len(self._frame)

    def __getitem__(self, name: str) -> str:
        if name not in self._parameters:
            return "null"
        value = f"${self._parameters[name]}[row]"
        dtype = self._frame[name].dtype
        if dtype == Kind.DATE.dtype:
            return f"($epoch + $one_day * {value})"
        return f"localdatetime({value})" if dtype.kind == "M" else value

    def properties(self, *, without: Sequence[str] = ()) -> list[str]:
        """The entries of a Cypher map that holds the row."""
        return [f"{quote(name)}: {self[name]}" for name in self._parameters if name not in without]

    def unpack(self, variable: str) -> str:
        """The clause that gives a node or relationship the packed columns."""
        return f"SET {variable} += $packed[row]" if self._packed else ""

    def cells_per_row(self) -> float:
        sample = self._frame.iloc[:: len(self) // _ROWS_SAMPLED + 1].to_numpy(dtype=object)
        return float(np.mean([cells_of(row) for row in sample]))

    def batch(self, start: int, size: int) -> dict[str, Any]:
        """The parameters that hold these rows."""
        rows = self._frame.iloc[start : start + size]
        lists = {key: _to_list(rows[name]) for name, key in self._parameters.items()}
        if self._packed:
            values = zip(*(_to_list(rows[name]) for name in self._packed), strict=True)
            lists["packed"] = [dict(zip(self._packed, row, strict=True)) for row in values]
        return {"size": len(rows), **_CALENDAR, **lists}


def _to_list(column: pd.Series) -> list[Any]:
    if column.dtype == Kind.DATE.dtype:
        values = column.to_numpy().astype("datetime64[D]").astype(np.int64).astype(object)
    elif column.dtype.kind == "M":
        values = np.datetime_as_string(column.to_numpy(), unit="us").astype(object)
    else:
        values = column.to_numpy(dtype=object, copy=True)
    values[column.isna().to_numpy()] = None
    return values.tolist()


def collect(variable: str, name: str, kind: Kind) -> str:
    """Cypher that gathers one property into a list.

    `collect` drops nulls, which would shift one column against the next, so a marker stands in.
    """
    value = f"{variable}.{quote(name)}"
    if kind in (Kind.DATE, Kind.TIMESTAMP):
        value = f"toString({value})"
    missing = "NaN" if kind is Kind.NUMBER else "''"
    return f"collect(coalesce({value}, {missing}))"


def to_frame(lists: Mapping[str, list[Any]], kinds: Mapping[str, Kind]) -> pd.DataFrame:
    """Collected lists as a frame. A list whose name is not in `kinds` holds integers."""
    return pd.DataFrame(
        {name: _to_column(values, kinds.get(name)) for name, values in lists.items()}, copy=False
    )


def _to_column(values: list[Any], kind: Kind | None) -> Any:
    if kind is None:
        return np.array(values, dtype=np.int64)
    if kind in (Kind.CATEGORY, Kind.TEXT):
        text = pd.Series(pa.array(values, pa.large_string()), dtype="str")
        return text.mask(text == "").array
    return np.array(values, dtype=kind.dtype)
