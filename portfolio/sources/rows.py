"""Rows of Python values, gathered a chunk at a time into typed columns."""

import datetime as dt
from collections.abc import Iterable, Iterator, Mapping, Sequence
from decimal import Decimal
from itertools import islice
from numbers import Real
from typing import Any, TypeAlias, TypeVar
from uuid import UUID

import numpy as np
import pandas as pd
import pyarrow as pa

from knockon.portfolio.errors import InputError
from knockon.portfolio.files import limits
from knockon.portfolio.files.problems import listing, quote, refusal
from knockon.portfolio.tables import LAYOUTS

CHUNK_ROWS = 20_000

Frames: TypeAlias = dict[str, pd.DataFrame]

_SCALARS = (str, Real, Decimal, dt.date, UUID, np.bool_, np.datetime64, type(None), type(pd.NA))
_Row = TypeVar("_Row")
_Part: TypeAlias = pa.Array | list[Any]
"""A chunk of a column. It stays a list if its values have no one type."""


def from_rows(origin: str, headers: Sequence[str], rows: Iterable[Sequence[Any]]) -> pd.DataFrame:
    if repeated := [header for header in dict.fromkeys(headers) if headers.count(header) > 1]:
        raise refusal(origin, f"has two columns called {listing(repeated)}. Rename one, with AS.")
    chunks = (dict(zip(headers, zip(*c, strict=True), strict=True)) for c in _chunked(rows))
    return _frame(origin, headers, chunks)


def from_records(
    origin: str, headers: Sequence[str], records: Iterable[Mapping[Any, Any]]
) -> pd.DataFrame:
    """A column for each of `headers`, and for each other key that any record has."""

    def columns(chunk: list[Mapping[Any, Any]]) -> dict[Any, list[Any]]:
        keys = dict.fromkeys(key for record in chunk for key in record) or {"": None}
        limits.check_shape(origin, len(chunk), len(keys))
        return {key: [record.get(key) for record in chunk] for key in keys}

    return _frame(origin, headers, map(columns, _chunked(records)))


def check_table_names(names: Iterable[str]) -> None:
    if unknown := [name for name in names if name not in LAYOUTS]:
        raise InputError(f"No table is called {listing(unknown)}. Use {', '.join(LAYOUTS)}.")


def _chunked(rows: Iterable[_Row]) -> Iterator[list[_Row]]:
    remaining = iter(rows)
    while chunk := list(islice(remaining, CHUNK_ROWS)):
        yield chunk


def _frame(
    origin: str, headers: Sequence[str], chunks: Iterable[Mapping[Any, Sequence[Any]]]
) -> pd.DataFrame:
    parts: dict[Any, list[_Part]] = {header: [] for header in headers}
    height = size = 0
    for chunk in chunks:
        length = len(next(iter(chunk.values())))
        parts |= {header: [pa.nulls(height)] for header in chunk if header not in parts}
        height += length
        limits.check_shape(origin, height, len(parts))
        for header, column in parts.items():
            part = _part(origin, header, chunk[header]) if header in chunk else pa.nulls(length)
            size += part.nbytes if isinstance(part, pa.Array) else sum(len(str(v)) for v in part)
            column.append(part)
        limits.check_stored(origin, size)
    frame = pd.DataFrame({header: _joined(column) for header, column in parts.items()}, copy=False)
    frame.attrs["origin"] = origin
    return frame


def _part(origin: str, header: object, values: Sequence[Any]) -> _Part:
    types = set(map(type, values)) - {type(None)}
    if unusable := sorted(kind.__name__ for kind in types if not issubclass(kind, _SCALARS)):
        raise refusal(
            origin,
            f"has values of type {unusable[0]} in {quote(header)}. Leave that column out, or "
            "turn them into numbers, text or dates.",
        )
    if not types <= {str, int, float, bool, dt.date}:
        values = [_plain(value) for value in values]
        types = set(map(type, values)) - {type(None)}
    if len(types) > 1 and types != {int, float}:
        return list(values)
    try:
        return pa.array(values, pa.large_string() if types == {str} else None, from_pandas=True)
    except (pa.ArrowException, OverflowError, UnicodeError):
        return list(values)


def _plain(value: Any) -> Any:
    """A whole decimal keeps all its digits, since it may be an id.

    A time with a zone becomes text, so that its day is the one written, as in a file.
    """
    if value is pd.NA or value is pd.NaT:
        return None
    match value:
        case Decimal() if value.is_finite() and value == value.to_integral_value():
            return int(value) if value.adjusted() < 300 else float(value)
        case Decimal():
            return None if value.is_nan() else float(value)
        case dt.datetime() if value.tzinfo:
            return value.isoformat()
        case np.datetime64():
            return value.astype("datetime64[us]").item()
        case np.generic():
            return value.item()
        case UUID():
            return str(value)
    return value


def _joined(parts: list[_Part]) -> pd.Series:
    if all(isinstance(part, pa.Array) for part in parts):
        arrays: list[pa.Array] = parts
        types = {array.type for array in arrays} - {pa.null()}
        if types == {pa.int64(), pa.float64()}:
            types = {pa.float64()}
        if len(types) <= 1:
            kind = types.pop() if types else pa.large_string()
            try:
                whole = pa.chunked_array([array.cast(kind) for array in arrays], kind)
                return pd.Series(pd.arrays.ArrowExtensionArray(whole))
            except pa.ArrowInvalid:  # a whole number with more digits than a float holds
                pass
    lists = (part if isinstance(part, list) else part.to_pylist() for part in parts)
    return pd.Series([value for values in lists for value in values], dtype=object)
