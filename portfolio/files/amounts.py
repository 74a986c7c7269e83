"""Which columns of a sheet are money, and what the sheet says of their currency and unit.

A column's own header or row of units counts first, then a column of currencies or units and the
signs in its cells, then the titles and notes around the table.
"""

from collections.abc import Container, Mapping
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np
import pandas as pd

from knockon.portfolio.files import cells as cell
from knockon.portfolio.files.names import squash, to_name
from knockon.portfolio.files.numbers import currencies
from knockon.portfolio.files.problems import listing, quote
from knockon.portfolio.files.sheet import Column, Sheet
from knockon.portfolio.files.table import Stated, Table
from knockon.portfolio.files.units import currency_of, header_unit, unit_of, units_in
from knockon.portfolio.money import WHOLE, Unit
from knockon.portfolio.tables import Kind

_CURRENCY_HEADERS = (
    *("currency", "ccy", "cur", "curr", "curcd", "currencycode", "isocurrency", "loancurrency"),
    *("reportingcurrency", "währung", "waehrung", "devise", "moneda", "waluta", "币种", "통화"),
)
_UNIT_HEADERS = ("unit", "units", "scale", "currencyunit", "multiplier", "einheit", "单位")
_DIVISIONS = ("B", "M")
"""In a column `Unit` or `Scale`, these more likely name a division or a size than billions."""


@dataclass(frozen=True, eq=False)
class _ByRow:
    """What columns of currencies and of units say of each row. `spent` ones gave a scale."""

    currencies: pd.Series
    scales: pd.Series
    header: str = ""
    spent: tuple[str, ...] = ()


def with_stated(
    table: Table, sheet: Sheet, columns: Mapping[str, Column], money: Container[str]
) -> Table:
    """The table with what is stated of each amount, and without a column that only gave units."""
    amounts = amounts_among(
        table, {n for n, column in columns.items() if n in money or _says_it_is_money(n, column)}
    )
    if not amounts:
        return table
    by_row = _by_row(table, columns, table.frame[amounts].notna().any(axis="columns"))
    titles = list(dict.fromkeys(unit for text in sheet.captions for unit in units_in(text)))
    stated = {name: _stated(table, name, columns[name], by_row, titles) for name in amounts}
    kept = table.select(name for name in table.kinds if name not in by_row.spent)
    return replace(kept, amounts=stated)


def amounts_among(table: Table, names: Container[str]) -> list[str]:
    """Those of these columns that hold any number."""
    numeric = (name for name, kind in table.kinds.items() if kind is Kind.NUMBER)
    return [name for name in numeric if name in names and table[name].notna().any()]


def gives_currencies(name: str) -> bool:
    return squash(name) in _CURRENCY_HEADERS


def gives_units(name: str) -> bool:
    return squash(name) in _UNIT_HEADERS


def currencies_listed(rows: pd.DataFrame) -> list[str]:
    """The currencies in a table's currency column."""
    names = [name for name in rows.columns if gives_currencies(name)]
    values = rows[names[0]].dropna().unique() if names else ()
    return sorted({currency_of(str(value)) for value in values})


def _says_it_is_money(name: str, column: Column) -> bool:
    """A feature such as `exports_usd` keeps its unit in its name, and is left as it is."""
    in_header = name != to_name(column.header) and header_unit(column.header).currency
    return bool(unit_of(column.unit).currency or in_header)


def _by_row(table: Table, columns: Mapping[str, Column], with_amounts: pd.Series) -> _ByRow:
    nothing = pd.Series(np.nan, table.frame.index)
    found = _ByRow(nothing, nothing)
    for name, column in columns.items():
        is_currency = gives_currencies(name)
        if not is_currency and not gives_units(name):
            continue
        text = cell.trim(cell.to_text(column.array()))
        text = cell.blank(text, cell.among(text, cell.NO_VALUE) | ~with_amounts.to_numpy())
        distinct = cell.Distinct.of(text)
        units = [_in_cell(value, is_currency) for value in distinct.values]
        # A column `Unit` may as well name a division, or count goods.
        if 2 * sum(map(bool, units)) < len(units) or not any(units):
            continue
        unknown = distinct.spread([not unit for unit in units], "bool")
        message = "is no unit of money. Write it like EUR or EUR thousands."
        rows, values = table.frame.index[unknown].to_numpy(), cell.to_series(text.filter(unknown))
        table.problems.add_rows(table.origin, rows, message, column.header, values)
        scales = distinct.spread([unit.scale for unit in units], "float64")
        signs = distinct.spread([unit.currency for unit in units], "object")
        found = _ByRow(
            found.currencies.combine_first(pd.Series(signs, nothing.index)),
            found.scales.fillna(pd.Series(scales, nothing.index)),
            found.header or column.header,
            (*found.spent, *([name] if any(unit.scale for unit in units) else [])),
        )
    return found


def _in_cell(value: str, is_currency: bool) -> Unit:
    if is_currency:
        return unit_of(value) or Unit(currency_of(value)[:20])
    if value in _DIVISIONS:
        return Unit()
    unit = WHOLE if value == "1" else unit_of(value)
    return unit and unit.completed_by(WHOLE)


def _stated(table: Table, name: str, column: Column, by_row: _ByRow, titles: list[Unit]) -> Stated:
    filled = table[name].notna()
    own = [unit for unit in (header_unit(column.header), unit_of(column.unit)) if unit]
    # Beside "Amount (EUR)", a column of currencies says what each amount was converted from.
    listed = [] if any(unit.currency for unit in own) else by_row.currencies[filled].dropna()
    in_rows = [Unit(currency) for currency in pd.Series(listed).unique()]
    if not _agree(in_rows):
        table.problems.add(
            table.origin,
            f"has amounts in {listing([str(unit) for unit in in_rows])}, by its column "
            f"{quote(by_row.header)}. A portfolio has one currency. Convert the amounts, and "
            f"name it in the header, as in '{column.header} ({in_rows[0]})'.",
            column.header,
        )
        return Stated(Unit())
    signs = currencies(cell.to_text(column.array())) if cell.is_text(column.cells) else []
    said = [*own, *in_rows, *map(Unit, signs[:1])]
    scales = by_row.scales if by_row.scales[filled].notna().any() else None
    if any(unit.scale for unit in own):
        scales = None
        said += [] if any(unit.currency for unit in own) else [Unit(t.currency) for t in titles]
    elif scales is not None:
        for header in by_row.spent[:1]:
            table.reject_empty(filled & scales.isna(), header, "has no unit. Give each row one.")
        said.append(Unit(scale=float(scales[filled].mode().iloc[0])))
    else:
        said += _from_titles(own, titles)
    if not _agree(said):
        table.problems.add(
            table.origin,
            f"is said to be in {listing([str(unit) for unit in said])}. Make them agree, or give "
            "both currency and unit in the header, as in 'Amount (EUR k)' or 'Amount (EUR units)'.",
            column.header,
        )
    unit = reduce(Unit.completed_by, said, Unit())
    if own:
        return Stated(unit.completed_by(WHOLE), scales, own=True)
    return Stated(unit, scales, otherwise=WHOLE if titles else Unit())


def _from_titles(own: list[Unit], titles: list[Unit]) -> list[Unit]:
    """A header with only a currency takes the scale of a title that has only a scale."""
    whole = [WHOLE] if own and any(unit.currency for unit in titles) else []
    return [*whole, *titles]


def _agree(units: list[Unit]) -> bool:
    return all(map(reduce(Unit.completed_by, units, Unit()).agrees_with, units))
