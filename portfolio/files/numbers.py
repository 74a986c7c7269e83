"""Numbers as people write them: 1,200.50  1.200,50  1 200  1'200  (1,200)  −5  12%  €40."""

from functools import reduce

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from knockon.portfolio.files.cells import (
    FALSE,
    TRUE,
    among,
    blank,
    filled,
    flags,
    is_bare,
    matches,
    may_contain,
)
from knockon.portfolio.files.conventions import OnlyWith, Readings
from knockon.portfolio.files.sheet import STRING
from knockon.portfolio.files.units import CODES, currency_of
from knockon.portfolio.money import Unit

CURRENCY = rf"(?:US|HK|[RAC])\$|\p{{Sc}}|{CODES}|zł|Kč|元"
_SPACES = r" \x{a0}\x{202f}\x{2009}"
_GROUPERS = rf"{_SPACES}'’"
_COULD_BE_GROUPED = r"^[+-]?[1-9]\d{0,2}[.,]\d{3}$"
_PROBE = 500


def _pattern(mark: str, grouper: str) -> str:
    western = rf"[1-9]\d{{0,2}}(?:[{grouper}{_GROUPERS}]\d{{3}})+"
    indian = r"|[1-9]\d?(?:,\d\d)+,\d{3}" if grouper == "," else ""
    digits = rf"(?:\d+|{western}{indian})(?:[{mark}]\d*)?|[{mark}]\d+"
    return rf"^[+-]?(?:{digits})(?:[eE][+-]?\d+|%)?$"


_PATTERNS = {".": _pattern(".", ","), ",": _pattern(",", ".")}


def read_plain(text: pa.Array) -> Readings | None:
    """The numbers of a column in which they are bare, such as -1234.5 or -1234,5, else None."""
    marks = [mark for mark in ".," if may_contain(text, mark)]
    if len(marks) > 1:
        return None
    mark, other = (",", ".") if marks == [","] else (".", ",")
    # A cast that fails is slow, and most that do fail on the first cells.
    if _cast(text[:_PROBE], mark) is None or (values := _cast(text, mark)) is None:
        return None
    if not marks or not (marked := flags(pc.match_substring(text, mark))).any():
        return Readings({mark: values, other: values})
    if matches(text.take(np.flatnonzero(marked)[:_PROBE]), _COULD_BE_GROUPED).mean() < 0.5:
        return Readings(OnlyWith(mark, values, marked))
    as_thousands, grouped = np.where(marked, np.nan, values), matches(text, _COULD_BE_GROUPED)
    as_thousands[grouped] = np.round(values[grouped] * 1000)
    return Readings({mark: values, other: as_thousands})


def read_numbers(text: pa.Array) -> Readings:
    """Trimmed cells, read with a decimal point and with a decimal comma."""
    if (plain := read_plain(text)) is not None:
        return plain
    if np.array_equal(among(text, (*TRUE, *FALSE)), filled(text)):
        truth = np.where(filled(text), among(text, TRUE), np.nan)
        return Readings({".": truth, ",": truth})
    encoded = text.dictionary_encode()
    bare = _undecorate(encoded.dictionary)
    readings = {}
    for mark, other in (".,", ",."):
        digits = blank(bare, ~matches(bare, _PATTERNS[mark]))
        digits = pc.replace_substring_regex(digits, f"[{other}{_GROUPERS}]", "")
        digits = pc.replace_substring(pc.replace_substring(digits, ",", "."), "%", "e-2")
        values = digits.cast(pa.float64()).take(encoded.indices)
        readings[mark] = values.to_numpy(zero_copy_only=False)
    return Readings(readings)


def currencies(text: pa.Array) -> list[str]:
    """The distinct currencies that the cells name."""
    if is_bare(text):
        return []
    found = pc.extract_regex(text, f"(?P<sign>{CURRENCY})").drop_null().field("sign")
    units = [Unit(currency_of(sign)) for sign in pc.unique(found).to_pylist()]
    return sorted({str(reduce(Unit.completed_by, units, unit)) for unit in units})


def _cast(text: pa.Array, mark: str) -> NDArray[np.float64] | None:
    if mark == ",":
        text = pc.replace_substring(text, ",", ".")
    try:
        numbers = text.cast(pa.float64())
    except pa.ArrowInvalid:
        return None
    # Arrow reads "nan" as a number, and then nobody would be told that the cell is missing.
    return None if flags(pc.is_nan(numbers)).any() else numbers.to_numpy(zero_copy_only=False)


def _undecorate(text: pa.Array) -> pa.Array:
    """Without currency, and with a plain minus in front of what is negative."""
    space = f"[{_SPACES}]*"
    for pattern, replacement in (
        ("[−–‒]", "-"),
        (rf"^([(+-]*){space}(?:{CURRENCY}){space}", r"\1"),
        (rf"{space}(?:{CURRENCY})([)-]?)$", r"\1"),
        (rf"{space}%", "%"),
        (r"([.,])-+$", r"\1"),
        (rf"^\({space}(.*?){space}\)(%?)$", r"-\1\2"),
        (r"^(.*\d)-$", r"-\1"),
        (rf"^([+-]){space}", r"\1"),
    ):
        if matches(text, pattern).any():
            text = pc.replace_substring_regex(text, pattern, replacement)
    return text.cast(STRING)
