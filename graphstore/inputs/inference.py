"""What a column holds, where nobody has said."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from graphstore.inputs.cells import among, filled, is_text, is_whole_days, matches
from graphstore.inputs.conventions import Readings
from graphstore.inputs.dates import looks_like_dates
from graphstore.tables import Kind

_PROSE_BYTES = 30


def kind_of_typed(cells: pa.Array) -> Kind:
    if pa.types.is_timestamp(cells.type):
        return Kind.DATE if is_whole_days(cells) else Kind.TIMESTAMP
    if pa.types.is_date(cells.type):
        return Kind.DATE
    return Kind.NUMBER if is_numeric(cells) else Kind.CATEGORY


def is_usable(cells: pa.Array) -> bool:
    tests = (pa.types.is_timestamp, pa.types.is_date, pa.types.is_dictionary)
    return is_text(cells) or is_numeric(cells) or any(test(cells.type) for test in tests)


def is_numeric(cells: pa.Array) -> bool:
    tests = (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal, pa.types.is_boolean)
    return any(test(cells.type) for test in tests)


def kind_of_text(name: str, text: pa.Array, values: pa.Array, numbers: Readings) -> Kind:
    """`values` is `text` without the words for "no value", and `numbers` is what they read as.

    Half a column of numbers makes it numeric, so that the other cells are reported as errors.
    """
    count = len(values) - values.null_count
    if count == 0:
        return Kind.CATEGORY if "country" in name and among(text, ("na",)).any() else Kind.NUMBER
    if 2 * np.count_nonzero(numbers.readable()) >= count:
        return Kind.CATEGORY if is_code(values, numbers) else Kind.NUMBER
    if looks_like_dates(values):
        return Kind.DATE
    varied = 2 * pc.count_distinct(values).as_py() > count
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
    return not (point > np.floor(point)).any() and bool(matches(values, r"^0\d+$").any())


def starts_with_digits(values: pa.Array) -> bool:
    """Whether a column that is not numeric may have been meant to be, as "1.2m" or "007" may."""
    return bool(2 * matches(values, r"^[^\pL]?\d").sum() > filled(values).sum())
