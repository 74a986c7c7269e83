"""Dates and times as people write them. A year, half, quarter or month means its last day."""

import calendar
import datetime as dt
import re

import numpy as np
import pandas as pd
import pyarrow as pa

from knockon.portfolio.files.cells import Distinct, matches, to_series
from knockon.portfolio.files.conventions import Readings
from knockon.portfolio.files.problems import counted, listing, quote
from knockon.portfolio.files.table import Table
from knockon.portfolio.tables import LAYOUTS, Kind

_MONTHS = (
    *("january", "february", "march", "april", "may", "june"),
    *("july", "august", "september", "october", "november", "december"),
)
_YEAR = r"(?P<year>\d{4})"
_ANY_YEAR = r"'?(?P<year>\d{4}|\d\d)"
_NEAR_YEAR = r"(?P<year>(?:1[89]|2[01])\d\d)"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th)?"
_NAME = r"(?P<name>[a-z]{3,9})"
_GAP = r"[-/., ]*"
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"

_FORMS = [
    re.compile(form)
    for form in (
        rf"{_YEAR} ?[-/.年] ?(?P<month>\d\d?) ?[-/.月] ?(?P<day>\d\d?) ?[日.]?",
        rf"(?P<first>\d\d?)[-/.] ?(?P<second>\d\d?)[-/.] ?{_ANY_YEAR}\.?",
        rf"{_YEAR}(?P<month>\d\d)(?P<day>\d\d)(?:\.0)?",
        rf"(?:[fc]y ?)?{_NEAR_YEAR}(?:\.0|年度?)?",
        r"[fc]y ?'?(?P<year>\d\d)",
        rf"(?:fy ?)?{_YEAR}{_GAP}(?:q(?P<quarter>[1-4])|h(?P<half>[12]))",
        rf"(?:q(?P<quarter>[1-4])|h(?P<half>[12])){_GAP}(?:fy ?)?{_ANY_YEAR}",
        rf"(?P<quarter>[1-4])q{_GAP}{_ANY_YEAR}",
        rf"{_YEAR}年第?(?P<quarter>[1-4])季度",
        rf"{_YEAR}[-/m年](?P<month>\d\d?)月?",
        rf"{_NEAR_YEAR}(?P<month>\d\d)",
        rf"(?P<month>\d\d?)[-/.]{_NEAR_YEAR}",
        rf"{_NAME}{_GAP}{_ANY_YEAR}",
        rf"{_WEEKDAY}{_DAY}{_GAP}{_NAME}{_GAP}{_ANY_YEAR}",
        rf"{_WEEKDAY}{_NAME}{_GAP}{_DAY}[-/., ]+{_ANY_YEAR}",
        rf"{_YEAR}{_GAP}{_NAME}(?:{_GAP}{_DAY})?",
    )
]
_TIME = re.compile(
    r"(?:t|,? |(?<=\d{4}):)(?P<hour>[01]?\d|2[0-3]):(?P<minute>[0-5]\d)"
    r"(?::(?P<second>[0-5]\d(?:[.,]\d+)?))? ?(?P<half>[ap]m)?"
    r" ?(?:z|utc|gmt)?(?:(?P<sign>[+-])(?P<hours>\d\d):?(?P<minutes>\d\d)?)?$"
)
SERIAL = r"^[2-6]\d{4}(\.\d+)?$"
"""A day as Excel counts them, from 1954 to 2091."""

_SERIAL = re.compile(SERIAL)
_FULL_YEAR = r"(1[6-9]|2[01])\d\d|0001|2999|4712|9999"
"""With the years that databases write for no date."""
_THREE_PAIRS = r"^\d\d[-/.]\d\d[-/.]\d\d$"
_LAST_SERIAL = "2958465"
_EXCEL_EPOCH = dt.datetime(1899, 12, 30)
_LAST_SHORT_YEAR = 68
_PROBE = 200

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


def read_dates(text: pa.Array, kind: Kind) -> Readings:
    """Trimmed cells, read day first and month first.

    A date is the day as written, whatever its time and zone. A timestamp is moved to UTC.
    """
    for iso in (pa.timestamp("us"), pa.timestamp("us", "UTC"))[: 1 if kind is Kind.DATE else 2]:
        try:
            text[:_PROBE].cast(iso)
            values = text.cast(iso).to_numpy(zero_copy_only=False)
        except pa.ArrowInvalid:
            continue
        if kind is Kind.DATE:
            values = values.astype("datetime64[D]")
        return Readings(dict.fromkeys(("dmy", "mdy"), values.astype(kind.dtype)))
    distinct = Distinct.of(text)
    pairs = [_read(value, kind) for value in distinct.values]
    return Readings(
        {
            order: distinct.spread([pair[i] for pair in pairs], kind.dtype)
            for i, order in enumerate(("dmy", "mdy"))
        }
    )


def looks_like_dates(text: pa.Array) -> bool:
    """Whether most of the first cells are dates with a full year."""
    probe = text.drop_null()[:_PROBE]
    dated = matches(probe, _FULL_YEAR) & read_dates(probe, Kind.DATE).readable()
    return bool(2 * np.count_nonzero(dated) > len(probe))


def may_be_year_first(text: pa.Array) -> bool:
    """Whether all cells are like 23-12-31, or like 23/12/31 where that makes them month ends."""
    values = text.drop_null()
    if not len(values) or not all(matches(v, _THREE_PAIRS).all() for v in (values[:1], values)):
        return False
    written = to_series(values.unique())
    days = pd.to_datetime(
        written.str.replace("[/.]", "-", regex=True), format="%y-%m-%d", errors="coerce"
    )
    return bool(days.notna().all() and (written.str.contains("-") | days.dt.is_month_end).all())


def _read(value: str, kind: Kind) -> tuple[dt.datetime | None, dt.datetime | None]:
    text = " ".join(value.lower().split())
    if _SERIAL.match(text) or text == _LAST_SERIAL:
        days = float(text) if kind is Kind.TIMESTAMP else int(float(text))
        moment = _EXCEL_EPOCH + dt.timedelta(seconds=round(days * 86_400))
        return moment, moment
    clock = dt.timedelta()
    if time := _TIME.search(text):
        text = text[: time.start()]
        if kind is Kind.TIMESTAMP:
            clock = _since_utc_midnight(time)
    match = next(filter(None, (form.fullmatch(text) for form in _FORMS)), None)
    if match is None:
        return None, None
    parts = {name: part for name, part in match.groupdict().items() if part}
    year = int(parts["year"])
    if len(parts["year"]) == 2:
        year += 2000 if year <= _LAST_SHORT_YEAR else 1900
    if "first" in parts:
        first, second = int(parts["first"]), int(parts["second"])
        return _moment(year, second, first, clock), _moment(year, first, second, clock)
    day = int(parts["day"]) if "day" in parts else None
    only = _moment(year, _month(parts), day, clock)
    return only, only


def _month(parts: dict[str, str]) -> int:
    """The month, or the last one of a longer period; 0 for a name that no month has."""
    if "name" in parts:
        return next((i for i, m in enumerate(_MONTHS, 1) if m.startswith(parts["name"])), 0)
    for period, months in (("month", 1), ("quarter", 3), ("half", 6)):
        if period in parts:
            return months * int(parts[period])
    return 12


def _moment(year: int, month: int, day: int | None, clock: dt.timedelta) -> dt.datetime | None:
    try:
        last = calendar.monthrange(year, month)[1]
        return dt.datetime(year, month, last if day is None else day) + clock
    except (ValueError, OverflowError):
        return None


def _since_utc_midnight(time: re.Match[str]) -> dt.timedelta:
    hour = int(time["hour"])
    if time["half"]:
        hour = hour % 12 + 12 * (time["half"] == "pm")
    seconds = float((time["second"] or "0").replace(",", "."))
    offset = dt.timedelta(hours=int(time["hours"] or 0), minutes=int(time["minutes"] or 0))
    local = dt.timedelta(hours=hour, minutes=int(time["minute"]), seconds=seconds)
    return local + offset if time["sign"] == "-" else local - offset


def without_placeholders(name: str, table: Table) -> Table:
    """The table without the dates that databases and spreadsheets write where there is none.

    An `end` far in the future already means no end.
    """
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
