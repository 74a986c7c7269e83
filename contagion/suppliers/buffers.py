"""Stock on hand and time to recover, from the columns that people keep them in."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

from knockon.contagion.gaps import listed
from knockon.portfolio.errors import InputError

YEAR = 365
_DAYS_IN = {"day": 1, "week": 7, "month": YEAR / 12}
_UNIT = f"({'|'.join(_DAYS_IN)})s?"
_FILLERS = ("of", "in", "on", "to")


@dataclass(frozen=True)
class Duration:
    """A length of time, under a header made of one of its `words` and a unit, in any order.

    The `bare_words` need no unit in the header, but then each cell needs one: "6 weeks".
    """

    column: str
    meaning: str
    bare_words: str
    words: str

    def columns_of(self, table: pd.DataFrame) -> list[str]:
        """Those that hold it, whether or not they have values."""
        bare = self.bare_words.split()
        with_unit = [*bare, *self.words.split()]
        parts = {name: _split(name) for name in table}
        return [
            name for name, (word, unit) in parts.items() if word in (with_unit if unit else bare)
        ]

    def days(self, rows: pd.DataFrame, table: str) -> pd.Series:
        """Missing where none is given."""
        given = [name for name in self.columns_of(rows) if rows[name].notna().any()]
        if (rows[given].notna().sum(axis=1) > 1).any():
            raise InputError(
                f"The columns {listed(given)} of {table} each give the {self.meaning}. Keep one,"
                " and load again."
            )
        days = pd.Series(np.nan, rows.index)
        for name in given:
            days = days.fillna(self._read(rows[name].dropna(), table))
        return days

    def _read(self, cells: pd.Series, table: str) -> pd.Series:
        name = str(cells.name)
        numbers, unit = cells, pd.Series(_split(name)[1], cells.index)
        if not pd.api.types.is_numeric_dtype(cells):
            parts = cells.astype("str").str.lower().str.extract(rf"^([\d.]+)\s*(?:{_UNIT})?$")
            numbers, unit = pd.to_numeric(parts[0], errors="coerce"), parts[1].fillna(unit)
        days = numbers * unit.map(_DAYS_IN)
        if len(unreadable := cells[~(days >= 0)]):
            raise InputError(
                f"The column `{name}` of {table} holds {listed(unreadable)}, which is no length of"
                f" time. If it is the {self.meaning}, call it `{self.column}` (or weeks, or months)"
                " and give numbers from 0. If not, give it another name. Then load again."
            )
        return days


STOCK = Duration(
    "stock_days",
    "stock on hand",
    "stock inventory stockhand inventoryhand stockcover inventorycover safetystock bufferstock"
    " timesurvive tts",
    "cover coverage supply hand buffer",
)
RECOVERY = Duration(
    "recovery_days",
    "time to recover",
    "timerecover recoverytime ttr timereplace replacementtime",
    "recover recovery replace replacement",
)


def _split(name: str) -> tuple[str, str]:
    """A column's name without its unit, as one word, and that unit or nothing."""
    words, unit = [], ""
    for word in name.split("_"):
        if found := re.fullmatch(_UNIT, word):
            unit = found[1]
        elif word not in _FILLERS:
            words.append(word)
    return "".join(words), unit
