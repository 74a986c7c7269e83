"""Statements with a row for each item, or a column for each year, as one row for each statement.

Cells are moved as they are written, by their positions, and are typed afterwards like any others.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pyarrow as pa

from knockon.portfolio.files import limits
from knockon.portfolio.files.amounts import gives_currencies, gives_units
from knockon.portfolio.files.cells import filled, to_series
from knockon.portfolio.files.dates import read_dates
from knockon.portfolio.files.filters import telling_apart
from knockon.portfolio.files.problems import (
    Fault,
    InvalidInput,
    Mask,
    Rows,
    counted,
    listing,
    pair,
    quote,
    refusal,
)
from knockon.portfolio.files.sheet import STRING, Column, Sheet
from knockon.portfolio.files.table import Table
from knockon.portfolio.files.units import header_unit, unit_of
from knockon.portfolio.periods import MONTHS
from knockon.portfolio.tables import Kind

_YEAR = r"(?:19|20)\d\d"
_MONTH = r"(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)[a-z]*"
_PERIOD = re.compile(
    rf"(?<![^\W_])(?:{_YEAR}-\d\d-\d\d(?:T00:00:00)?|\d\d?[./]\d\d?[./]{_YEAR}"
    rf"|(?:FY ?)?{_YEAR}(?:[ -]?[QH][1-4]|-\d\d|年度?)?|[QH][1-4][ -]?{_YEAR}|FY ?\d\d"
    rf"|(?:\d\d?[ -])?{_MONTH}[ -](?:{_YEAR}|\d\d))"
    r"(?![^\W_])",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Long:
    """A sheet with one figure in each row. Its `keys` tell the statements apart."""

    sheet: Sheet
    keys: Mapping[str, Column]
    item: Column
    value: Column


def is_period(text: str) -> bool:
    return bool(_PERIOD.fullmatch(text))


def periods_across(sheet: Sheet) -> dict[Column, tuple[str, str]]:
    """The period, and the rest of the header, of each column such as "2023" or "Sales 2023"."""
    found = {}
    for column in sheet.columns:
        periods = _PERIOD.findall(column.header)
        if len(periods) == 1 and read_dates(pa.array(periods, STRING), Kind.DATE).readable().all():
            rest = _PERIOD.sub(" ", column.header).replace("()", " ").replace("( )", " ")
            found[column] = periods[0], " ".join(rest.split()).strip("_-, ")
    return found


def melted(
    sheet: Sheet, across: Mapping[Column, tuple[str, str]], id: Column, item: Column | None
) -> Long:
    """With a row for each period of each row. Without an `item` column, the headers name them."""
    limits.check_shape(
        sheet.origin, len(sheet.rows) * len(across), len(sheet.columns) - len(across)
    )
    rows = np.tile(np.arange(len(sheet.rows)), len(across))
    periods, rests = (
        np.repeat(part, len(sheet.rows)) for part in zip(*across.values(), strict=True)
    )
    items = pd.Series(rests, dtype="str")
    if item is not None:
        items = to_series(item.take(rows).text()) + " " + items
    others = {c: c.take(rows) for c in sheet.columns if c not in across and c is not item}
    date = Column("date", pa.array(periods, STRING))
    names = Column(item.header if item else "item", pa.array(items.str.strip(), STRING))
    value = Column.joined("value", list(across))
    note = f"Read {listing([column.header for column in across], most=6)} as the statements' dates."
    columns = [*others.values(), date, names, value]
    long = replace(sheet, columns=columns, rows=sheet.rows[rows], notes=[*sheet.notes, note])
    return Long(long, {"id": others[id], "date": date}, names, value)


def pivoted(long: Long) -> Sheet:
    """With a row for each statement and a column for each item. Empty values make neither."""
    sheet = long.sheet
    at = np.flatnonzero(filled(long.value.text()))
    cells = pd.DataFrame({c: to_series(c.text()) for c in sheet.columns}).iloc[at]
    for column in (long.keys["id"], long.item):
        _refuse(sheet, at, cells[column].isna().to_numpy(), column, "has no value. Fill each row.")
    statement = cells.groupby(list(long.keys.values()), sort=False, dropna=False).ngroup()
    item = cells[long.item].str.casefold().str.replace(r"\s+", " ", regex=True)
    count, items = statement.nunique(), item.nunique()
    limits.check_shape(sheet.origin, count, items + len(long.keys))
    others = [c for c in sheet.columns if c not in (*long.keys.values(), long.item, long.value)]
    _check_repeats(long, cells, statement.groupby([statement, item]).ngroup(), others)

    first = statement.drop_duplicates().index.to_numpy()
    varying = [c for c in others if (cells[c].groupby(statement).nunique() > 1).any()]
    for column in (column for column in varying if column.is_called([MONTHS])):
        option = pair("--where", column.header, cells[column].mode().iloc[0])
        message = f"gives one statement several {quote(column.header)}. Keep one, as with {option}."
        raise refusal(sheet.origin, message)
    units = [c for c in varying if gives_units(c.header) or gives_currencies(c.header)]
    columns = [replace(column.take(first), role=role) for role, column in long.keys.items()]
    for column in (column for column in others if column not in varying):
        stated = cells.index.to_series().where(cells[column].notna()).groupby(statement).first()
        columns.append(column.take(stated.fillna(-1).to_numpy(np.int64)))
    places: dict[str | None, Rows] = {None: sheet.rows[first]}
    for rows in cells.groupby(item, sort=False).indices.values():
        positions = np.full(count, -1)
        positions[statement.to_numpy()[rows]] = at[rows]
        header = cells[long.item].iloc[rows[0]]
        unit = " ".join(_only(sheet, cells[column].iloc[rows], column) for column in units)
        columns.append(
            replace(long.value.take(positions), header=header, unit=unit.strip(), aliases=())
        )
        places[header] = sheet.rows[np.where(positions < 0, first, positions)]
    notes = [
        *sheet.notes,
        f"Made {counted(count, 'row')} of {counted(len(at), 'figure')}, with a column for each "
        f"{quote(long.item.header)}.",
    ]
    if left := [column.header for column in varying if column not in units and column.header]:
        notes.append(f"Left out {listing(left, most=6)}, which describe single figures.")
    # The unit of "Value (EUR k)" holds for the items that are money, as a title's would.
    of_values = unit_of(long.value.unit) or header_unit(long.value.header)
    captions = [*sheet.captions, *([f"in {of_values}"] if of_values else [])]
    return replace(
        sheet, columns=columns, rows=np.arange(count), notes=notes, places=places, captions=captions
    )


def with_earlier_items(statements: Table) -> Table:
    """A long table restates single figures, so each version of a statement keeps the others."""
    if not statements.reshaped or not {"id", "date", "available"} <= {*statements.kinds}:
        return statements
    frame = statements.frame
    versions = frame[frame.duplicated(["id", "date"], keep=False)]
    versions = versions.sort_values("available", na_position="first")
    return replace(statements, frame=frame.fillna(versions.groupby(["id", "date"]).ffill()))


def _only(sheet: Sheet, stated: pd.Series, column: Column) -> str:
    """The one unit or currency of an item."""
    values = stated.dropna().unique().tolist()
    if len({unit_of(value) or value for value in values}) > 1:
        raise refusal(
            sheet.origin,
            f"gives one item in {listing(values)}, by its column {quote(column.header)}. Convert "
            "the figures to one.",
            int(sheet.rows[stated.index[0]]),
        )
    return str(values[0]) if values else ""


def _check_repeats(
    long: Long, cells: pd.DataFrame, figure: pd.Series, others: list[Column]
) -> None:
    """A figure may be given twice, as a profit is in two statements, but not as two values."""
    differs = (cells[long.value].groupby(figure).transform("nunique") > 1).to_numpy()
    if not differs.any():
        return
    advice = telling_apart(figure, {column.header: cells[column] for column in others})
    if advice is None and "date" not in long.keys:
        advice = "If a column tells such rows apart, name it with --date HEADER. Or keep one."
    message = f"has another value in an earlier row of its statement. {advice or 'Keep one.'}"
    later = differs & figure.duplicated().to_numpy()
    _refuse(long.sheet, cells.index.to_numpy(), later, long.item, message, cells[long.item])


def _refuse(
    sheet: Sheet,
    at: Rows,
    where: Mask,
    column: Column,
    message: str,
    values: pd.Series | None = None,
) -> None:
    if where.any():
        rows, first = np.unique(sheet.rows[at[where]], return_index=True)
        shown = None if values is None else values[where].iloc[first]
        raise InvalidInput([Fault(sheet.origin, message, column.header, rows, shown)])
