"""Cells as text: trimming them, and the ways in which people write "no value"."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from knockon.portfolio.files.problems import Mask

STRING = pa.large_string()
_PADDING = " \0\t\r\n\x0b\x0c\x1a\xa0\u2007\u2009\u200b\u202f\u3000\ufeff"
_NARROW = {wide: wide - 0xFEE0 for wide in range(ord("！"), ord("～") + 1)}

NOT_TEXT = (
    *("n/a", "null", "nan", "<na>", "\\n", "(null)", "(blank)", "#n/a"),
    *("#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!", "#spill!", "#calc!"),
    *("#nv", "#wert!", "#bezug!", "#zahl!"),
)
"""Missing in any column but an id. "NA" is not among them: it is Namibia, or North America."""

NO_VALUE = (
    *NOT_TEXT,
    *("na", "n.a.", "n.a", "n/m", "n.m.", "nm", "nat", "none", "missing", "#n/a n/a"),
    *("-", "--", "---", "–", "—", ".", "..", "...", "…", "?"),
)
"""Missing where a number, a date or one of a few known words belongs."""

TRUE = ("true", "wahr", "vrai", "verdadero")
FALSE = ("false", "falsch", "faux", "falso")
"""A flag, as spreadsheets in several languages save it."""


def is_text(cells: pa.Array | pa.ChunkedArray) -> bool:
    kind = cells.type
    return bool(kind in (pa.string(), pa.large_string(), pa.string_view(), pa.null()))


def to_text(cells: pa.Array) -> pa.Array:
    """Cells of any type as text. Whole numbers have no point, and days no time."""
    if pa.types.is_floating(cells.type):
        cells = cells.cast(pa.float64())
        whole = pc.and_(pc.equal(pc.floor(cells), cells), pc.less(pc.abs(cells), 2.0**53))
        digits = pc.if_else(whole, cells, None).cast(pa.int64()).cast(STRING)
        return pc.coalesce(digits, cells.cast(STRING))
    if pa.types.is_timestamp(cells.type) and is_whole_days(cells):
        cells = cells.cast(pa.date32())
    return cells.cast(STRING)


def is_usable(cells: pa.Array | pa.ChunkedArray) -> bool:
    tests = (pa.types.is_timestamp, pa.types.is_date, pa.types.is_dictionary)
    return is_text(cells) or is_numeric(cells) or any(test(cells.type) for test in tests)


def is_numeric(cells: pa.Array | pa.ChunkedArray) -> bool:
    tests = (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal, pa.types.is_boolean)
    return any(test(cells.type) for test in tests)


def is_whole_days(times: pa.Array | pa.ChunkedArray) -> bool:
    midnights = pc.equal(pc.floor_temporal(times, unit="day"), times)
    return bool(pc.all(midnights, min_count=0).as_py())


def trim(text: pa.Array) -> pa.Array:
    """Without padding. What is then empty is missing."""
    return drop_empty(pc.utf8_trim(text, _PADDING))


def drop_empty(text: pa.Array) -> pa.Array:
    return blank(text, flags(pc.equal(pc.binary_length(text), 0)))


def unwrap(text: pa.Array) -> pa.Array:
    """Without the guards that keep a spreadsheet from converting text: ="007" and '007."""
    if may_contain(text, "=") or may_contain(text, "'"):
        text = pc.replace_substring_regex(text, r'^="(.*)"$', r"\1")
        text = drop_empty(pc.replace_substring_regex(text, r"(?s)^'(\s*[=+\-@].*|'.*|\d+)$", r"\1"))
    return text


def unescape(text: pa.Array) -> pa.Array:
    """Without the one apostrophe that `portfolio.files.writing.write_csv` puts before some text."""
    escaped = pc.starts_with(text, "'")
    if flags(escaped).any():
        text = pc.if_else(escaped, pc.utf8_slice_codeunits(text, 1), text)
    return drop_empty(text)


def compose(text: pa.Array) -> pa.Array:
    """With plain spaces and one code point for each accented letter, so that equal ids match."""
    if _bytes(text).isascii():
        return text
    text = pc.replace_substring_regex(text, "[\xa0\u202f]", " ")
    return pa.array(to_series(text).str.normalize("NFC"), STRING)


def narrow(text: pa.Array) -> pa.Array:
    """With ASCII for the full-width digits and signs that a Chinese keyboard types."""
    if _bytes(text).isascii() or not matches(text, "[！-～]").any():
        return text
    return pa.array(to_series(text).str.translate(_NARROW), STRING)


def with_plain_flags(text: pa.Array) -> pa.Array:
    """With one spelling for a flag, however its file was saved."""
    for words, spelling in ((TRUE, "True"), (FALSE, "False")):
        if (found := among(text, words)).any():
            text = pc.if_else(found, pa.scalar(spelling, text.type), text)
    return text


def is_bare(text: pa.Array) -> bool:
    """True only if no cell has more than digits and their punctuation. Quick, as `may_contain`."""
    return not _bytes(text).translate(None, b"0123456789+-.,eE ")


def may_contain(text: pa.Array, part: str) -> bool:
    """False only if no cell contains `part`. Far quicker than asking each cell."""
    return part.encode() in _bytes(text)


def _bytes(text: pa.Array) -> bytes:
    """The buffer that holds all the cells, and for a slice those around it too."""
    return bytes(text.buffers()[2] or b"")


def among(text: pa.Array, words: tuple[str, ...]) -> Mask:
    """Which cells are one of these lower-case words, in any case."""
    return flags(pc.is_in(pc.ascii_lower(text), pa.array(words, STRING)))


def matches(text: pa.Array, pattern: str) -> Mask:
    return flags(pc.match_substring_regex(text, pattern))


def blank(cells: pa.Array, where: Mask) -> pa.Array:
    return pc.if_else(where, None, cells) if where.any() else cells


def filled(cells: pa.Array) -> Mask:
    return flags(cells.is_valid())


def flags(booleans: pa.Array | pa.ChunkedArray) -> Mask:
    """Arrow's booleans as NumPy's, with null as false."""
    return np.asarray(pc.fill_null(booleans, False).to_numpy(zero_copy_only=False), dtype=bool)


def to_series(text: pa.Array) -> pd.Series:
    return pd.Series(text, dtype="str")


@dataclass(frozen=True, eq=False)
class Distinct:
    """The distinct values of a column, so that each is interpreted once."""

    values: list[str]
    codes: NDArray[np.integer]

    @classmethod
    def of(cls, text: pa.Array) -> "Distinct":
        encoded = text.dictionary_encode()
        return cls(encoded.dictionary.to_pylist(), encoded.indices.fill_null(-1).to_numpy())

    def spread(self, results: list[Any], dtype: str) -> NDArray[Any]:
        """One result for each value as one for each cell. None and empty cells are missing."""
        return np.array([*results, None], dtype=dtype)[self.codes]

    def spread_text(self, results: list[str | None]) -> pa.Array:
        return pa.array(results, STRING).take(pa.array(self.codes, mask=self.codes < 0))
