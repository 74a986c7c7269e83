"""What a column holds, where nobody has said."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from knockon.portfolio.files.cells import among, filled, is_numeric, is_whole_days, matches
from knockon.portfolio.files.conventions import Readings
from knockon.portfolio.files.dates import looks_like_dates
from knockon.portfolio.tables import Kind

_PROSE_BYTES = 30


def kind_of_typed(cells: pa.Array) -> Kind:
    if pa.types.is_timestamp(cells.type):
        return Kind.DATE if is_whole_days(cells) else Kind.TIMESTAMP
    if pa.types.is_date(cells.type):
        return Kind.DATE
    return Kind.NUMBER if is_numeric(cells) else Kind.CATEGORY


def kind_of_text(name: str, text: pa.Array, values: pa.Array, numbers: Readings) -> Kind:
    """`values` is `text` without the words for "no value", and `numbers` is what they read as.

    A column is numeric if half its cells are numbers, or most of its distinct values, so that
    the other cells are reported as errors.
    """
    count = len(values) - values.null_count
    if count == 0:
        return Kind.CATEGORY if "country" in name and among(text, ("na",)).any() else Kind.NUMBER
    readable = numbers.readable()
    if 2 * readable.sum() >= count or 2 * _distinct(values.filter(readable)) > _distinct(values):
        return Kind.CATEGORY if is_code(values, numbers) else Kind.NUMBER
    if looks_like_dates(values):
        return Kind.DATE
    varied = 2 * _distinct(values) > count
    long = pc.mean(pc.binary_length(values)).as_py() >= _PROSE_BYTES
    return Kind.TEXT if varied and long else Kind.CATEGORY


def kind_of_time(values: pa.Array, numbers: Readings) -> Kind:
    """A transaction's time counts seconds, unless its cells are dates, as 20231231 is."""
    present = filled(values)
    if matches(values, r"^(19|20)\d\d[01]\d[0-3]\d$")[present].all():
        return Kind.TIMESTAMP
    return Kind.NUMBER if 2 * numbers.readable().sum() > present.sum() else Kind.TIMESTAMP


def is_code(values: pa.Array, numbers: Readings) -> bool:
    """Whole numbers of which some have a leading zero are postcodes or the like."""
    point = numbers.by_convention["."]
    if (point > np.floor(point)).any():
        return False
    return bool(matches(values.filter(pc.starts_with(values, "0")), r"^0\d+$").any())


def may_be_meant_as_numbers(values: pa.Array, numbers: Readings) -> bool:
    """Whether any cell is a number, or most start like one, as "1.2m" does."""
    starts = matches(values, r"^[^\pL]?\d")
    return bool(numbers.readable().any() or 2 * starts.sum() > filled(values).sum())


def _distinct(values: pa.Array) -> int:
    return int(pc.count_distinct(values).as_py())
