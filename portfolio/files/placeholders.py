"""Dates that databases and spreadsheets write where there is none."""

import pandas as pd

from knockon.portfolio.files.problems import counted, listing, quote
from knockon.portfolio.files.table import Table
from knockon.portfolio.tables import LAYOUTS, Kind

NO_DATE = r"^(0+|9{8}|0+[-/.]0+[-/.]0+|00?[-/.]0?1[-/.]1900|0?1/0?0/1900|1900-01-00)([ T]?[0:.]*)$"
"""Zeros, as MySQL and SAP write them and as Excel shows a day number of 0, or eight nines."""

_SURE = pd.DatetimeIndex(
    [
        *("0001-01-01", "0100-01-01", "1000-01-01", "1600-12-31", "1601-01-01", "1753-01-01"),
        *("1899-12-30", "1899-12-31"),
    ],
    dtype="datetime64[s]",
)
_ZEROS = pd.DatetimeIndex(
    ["1800-01-01", "1900-01-01", "1901-01-01", "1904-01-01", "1969-12-31", "1970-01-01"],
    dtype="datetime64[s]",
)
"""The first day of some calendar, but also a day on which a firm may have been founded."""
_NEAR_YEARS = 5
_FAR = pd.DatetimeIndex(
    ["2079-06-06", "2099-12-31", "2999-12-31", "3000-01-01", "4712-12-31"], dtype="datetime64[s]"
)
_FAR_YEAR = 9000
OUTCOMES = ("default", "cure", "exit")


def without_placeholders(name: str, table: Table) -> Table:
    """The table with these dates missing. An `end` far in the future already means no end."""
    for column, kind in table.kinds.items():
        if kind not in (Kind.DATE, Kind.TIMESTAMP) or (name, column) == ("transactions", "time"):
            continue
        days = table[column].dt.floor("D")
        stands_in = _stands_in(days, is_end=(name, column) == ("relations", "end"))
        if not stands_in.any():
            continue
        if column == "date" and column in LAYOUTS[name].columns:
            needed = stands_in & (table["type"].isin(OUTCOMES) if name == "events" else True)
            table.reject(needed, column, "stands for no date. Give the day, or remove the row.")

        table.notes.append(
            f"Column {quote(table.headers[column])}: read {listing(list(days[stands_in].unique()))}"
            f" as no date, in {counted(stands_in.sum(), 'cell')}."
        )
        table = table.with_values(column, table[column].mask(stands_in))
    return table


def _stands_in(days: pd.Series, is_end: bool) -> pd.Series:
    found = days.isin(_SURE)
    if not is_end:
        found |= days.isin(_FAR) | (days.dt.year >= _FAR_YEAR)
    if (zeros := days.isin(_ZEROS)).any():
        years = days[~found & ~zeros].dt.year
        lonely = [day for day in _ZEROS if not ((years - day.year).abs() <= _NEAR_YEARS).any()]
        found |= days.isin(lonely)
    return found
