"""One class for the ways in which people and spreadsheets write one value."""

import re
import unicodedata
from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

_FLAGS = {
    **dict.fromkeys(("1", "true", "t", "yes", "y", "ja", "wahr", "oui", "vrai", "sí", "si"), 1.0),
    **dict.fromkeys(("0", "false", "f", "no", "n", "nein", "falsch", "non", "faux"), 0.0),
    "是": 1.0,
    "否": 0.0,
}
_WHOLE = re.compile(r"0*(\d+)(?:\.0*)?")


def folded(value: str) -> str:
    """Without case and spacing. Signs stay, since the grades A+ and A- differ."""
    return "".join(unicodedata.normalize("NFKC", value).casefold().split())


def _plain(value: str) -> str:
    """A spreadsheet saves the code 01 as 1, and pandas saves 1 as 1.0."""
    whole = _WHOLE.fullmatch(word := folded(value))
    return whole[1] if whole else word


def _flag(value: str) -> float | None:
    return _FLAGS.get(_plain(value))


def as_flags(column: pd.Series) -> pd.Series | None:
    """1 and 0, if every value of a text column is a word for yes or no."""
    flags = {value: _flag(value) for value in column.dropna().unique()}
    return None if None in flags.values() else column.map(flags).astype(float)


def unified(column: pd.Series) -> pd.Series:
    """Each value in its commonest spelling."""
    counts = column.value_counts().sort_index().sort_values(ascending=False, kind="stable")
    words = set(map(folded, counts.index))
    # A letter without its opposite, as in Y, N and T, stands for something else.
    unpaired = any(len(words & pair) == 1 for pair in ({"t", "f"}, {"y", "n"}))
    key = folded if unpaired or None in map(_flag, words) else _flag
    first: dict[object, str] = {}
    spelling = {value: first.setdefault(key(value), value) for value in counts.index}
    return column if len(first) == len(spelling) else column.map(spelling)


def codes_of(column: pd.Series, values: Sequence[str], literal: bool = False) -> NDArray[np.int64]:
    """Each cell's position in `values`, or -1. Unless `literal`, in any spelling."""
    cells, distinct = column.factorize()
    words = [str(value) for value in distinct]
    found = pd.Index(values, dtype="str").get_indexer(words)
    keys: list[Callable[[str], object]] = [] if literal else [folded, _plain]
    if keys and None not in map(_flag, values):
        keys.append(_flag)
    for key in keys:
        position = {key(value): index for index, value in enumerate(values)}
        for word in np.flatnonzero(found < 0):
            found[word] = position.get(key(words[word]), -1)
    return np.append(found, -1)[cells]
