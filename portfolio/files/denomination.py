"""Bringing all amounts to one currency and one unit, or refusing where that takes a guess."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import reduce

import pandas as pd

from knockon.portfolio.files.amounts import currencies_listed
from knockon.portfolio.files.options import Stored
from knockon.portfolio.files.problems import listing, quote
from knockon.portfolio.files.table import Table
from knockon.portfolio.money import AMOUNTS, Money, Unit, rescaled
from knockon.portfolio.periods import MONTHS
from knockon.portfolio.tables import LAYOUTS, TRUSTED, Kind

IMPLAUSIBLE = 30
"""No typical loan is this many times its borrower's assets."""

_SAY_IT = (
    "Add the unit to the header, as in 'Amount (EUR)' or 'Amount (EUR k)', or give it, as with "
    "--unit units or --unit thousands."
)


@dataclass(frozen=True, eq=False)
class _Amount:
    """A column of money, with its unit as far as its table and `--unit` give it."""

    table: str
    name: str
    unit: Unit
    where: str


def denominate(tables: dict[str, Table], given: Unit, stored: Stored | None) -> Money:
    """Convert the amounts of `tables` to the portfolio's unit, which is returned.

    `given` is the unit of the tables that state none, which may be the stored ones.
    """
    before = stored.money if stored else Money()
    has_amounts = stored is not None and any(map(stored.has_amounts, AMOUNTS))
    held = before.unit.completed_by(given) if has_amounts else before.unit
    amounts = [
        amount for name in AMOUNTS if name in tables for amount in _amounts(name, tables, given)
    ]
    unit = reduce(Unit.completed_by, (amount.unit for amount in amounts), held)
    _check_currencies(tables, amounts, unit, held)
    scaled = [amount for amount in amounts if amount.unit.is_scaled]
    if has_amounts and not held.scale:
        for amount in scaled[:1]:
            tables[amount.table].problems.add(
                "",
                f"{amount.where} is in {amount.unit}, but the stored amounts have no known unit. "
                f"Say what they are in, as with --unit '{amount.unit}', or load all the "
                "portfolio's tables again without --append.",
            )
        return Money(Unit(unit.currency))
    for amount in _first_of_each_table([a for a in amounts if not a.unit.scale]):
        if why := _doubt(amount, scaled, stored, held):
            message = f"{amount.where} states no unit, but {why}. {_SAY_IT}"
            tables[amount.table].problems.add("", message)
        elif unit:
            tables[amount.table].notes.append(f"Took amounts without a unit to be in {unit}.")
    converted = {name for name in AMOUNTS if _convert(tables, name, amounts, unit)}
    if unit.scale and len({bool(amount.unit.scale) for amount in amounts}) > 1:
        _check_loans_fit(tables)
    if stored:
        _check_other_numbers(tables, converted - {*before.converted}, stored, unit)
    return Money(unit, tuple(name for name in AMOUNTS if name in {*converted, *before.converted}))


def denominate_side(table: Table, given: Unit, held: Unit) -> Table:
    """A side table, such as a shock, with its amounts in the unit that the portfolio has."""
    tables = {"": table}
    amounts = list(_amounts("", tables, given))
    _check_currencies(tables, amounts, held, held)
    for amount in amounts:
        if amount.unit.is_scaled and not held.scale:
            table.problems.add(
                "",
                f"{amount.where} is in {amount.unit}, but the portfolio's unit is not known. Give "
                "amounts as the portfolio has them, without a unit, or load it with --unit.",
            )
        elif amount.unit.currency and not amount.unit.scale and held.is_scaled:
            message = f"{amount.where} states only a currency, but the portfolio is in {held}."
            table.problems.add("", f"{message} Add the unit to its header, as in 'Loss ({held})'.")
    _convert(tables, "", amounts, held)
    return tables[""]


def _amounts(name: str, tables: Mapping[str, Table], given: Unit) -> Iterator[_Amount]:
    """A column that states no unit has that of the others in its table, if they have just one.

    The first column sets the portfolio's unit, so their order is not the file's.
    """
    table = tables[name]
    stated = [each.unit for each in table.amounts.values()]
    scales = {unit.scale for unit in stated if unit.scale}
    shared = Unit(scale=scales.pop()) if len(scales) == 1 else Unit()
    for column in sorted(table.amounts, key=lambda column: (column != "total_assets", column)):
        each = table.amounts[column]
        where = f"Column {quote(table.headers[column])} of {table.origin}"
        unit = each.unit.completed_by(shared).completed_by(given).completed_by(each.otherwise)
        if not unit.scale and scales:
            table.problems.add("", f"{where} states no unit, and the others differ. {_SAY_IT}")
        else:
            yield _Amount(name, column, unit, where)


def _doubt(amount: _Amount, scaled: list[_Amount], stored: Stored | None, held: Unit) -> str | None:
    """Why a column without a unit cannot be taken to be in the portfolio's."""
    if stored is None or not held.scale:
        return f"{_lower(scaled[0].where)} is in {scaled[0].unit}" if scaled else None
    if amount.table in stored.money.converted:
        return f"the portfolio is in {held}, and earlier {amount.table} were not"
    # "€400" reads as 400 euros, and a table's first rows follow no example.
    if held.is_scaled and (amount.unit.currency or not stored.has_amounts(amount.table)):
        return f"the portfolio is in {held}"
    return None


def _lower(where: str) -> str:
    return where[:1].lower() + where[1:]


def _first_of_each_table(amounts: list[_Amount]) -> list[_Amount]:
    return list({amount.table: amount for amount in reversed(amounts)}.values())


def _check_currencies(
    tables: Mapping[str, Table], amounts: list[_Amount], unit: Unit, held: Unit
) -> None:
    first = next((amount.where for amount in amounts if amount.unit.currency), "")
    for amount in _first_of_each_table([a for a in amounts if not a.unit.same_currency(unit)]):
        other = "the portfolio" if held.currency else _lower(first)
        tables[amount.table].problems.add(
            "",
            f"{amount.where} is in {amount.unit.currency}, but {other} is in {unit.currency}. "
            "A portfolio has one currency. Convert the amounts to it.",
        )
    unnamed = [a for a in amounts if a.table == "statements" and not a.unit.currency]
    if unnamed and "entities" in tables and not held.currency:
        entities = tables["entities"]
        if len(listed := currencies_listed(entities.frame)) > 1:
            entities.problems.add(
                entities.origin,
                f"gives its firms the currencies {listing(listed)}, and their statements state "
                "none. Convert the statements to one, and name it in their headers, as in "
                "'Total assets (EUR)', or with --unit.",
            )


def _convert(tables: dict[str, Table], name: str, amounts: list[_Amount], unit: Unit) -> bool:
    """Whether any column of the table was in another unit."""
    changed: dict[str, list[str]] = {}
    for amount in (amount for amount in amounts if amount.table == name):
        table = tables[name]
        by_row = table.amounts[amount.name].scales
        scale = amount.unit.scale if by_row is None else by_row.fillna(amount.unit.scale or 1)
        if unit.scale and scale is not None and pd.Series(scale != unit.scale).any():
            values = rescaled(table[amount.name], scale, unit.scale)
            tables[name] = table.with_values(amount.name, values)
            written = str(amount.unit) if by_row is None else "the unit of each row"
            changed.setdefault(written, []).append(table.headers[amount.name])
    for written, headers in changed.items():
        tables[name].notes.append(f"Converted {listing(headers, 6)} from {written} to {unit}.")
    if changed and (others := _other_numbers(name, tables[name])):
        headers = [tables[name].headers[column] for column in others]
        tables[name].notes.append(f"Left {listing(headers, 6)} as written: not known to be money.")
    return bool(changed)


def _other_numbers(name: str, table: Table) -> list[str]:
    """The numeric features that a unit given for the whole table may or may not hold for."""
    if name not in LAYOUTS or all(stated.own for stated in table.amounts.values()):
        return []
    known = {*table.amounts, *LAYOUTS[name].columns, MONTHS, TRUSTED}
    return [
        column
        for column, kind in table.kinds.items()
        if kind is Kind.NUMBER and column not in known and table[column].notna().any()
    ]


def _check_other_numbers(
    tables: Mapping[str, Table], newly_converted: set[str], stored: Stored, unit: Unit
) -> None:
    """Half of a statement in thousands and half in millions would pass for a firm that shrank."""
    for name in newly_converted:
        table = tables[name]
        others = [c for c in _other_numbers(name, table) if c in stored.filled.get(name, ())]
        if others:
            table.problems.add(
                table.origin,
                f"is in another unit than the stored {name}, and it is not known which of "
                f"{listing([table.headers[column] for column in others], 6)} are money. Give the "
                f"table in {unit}, or put the unit in the header of each column of money.",
            )


def _check_loans_fit(tables: Mapping[str, Table]) -> None:
    """Where one table's unit was taken for another's, the figures must not speak against it."""
    sheets = [
        tables[name].frame[["id", "total_assets"]]
        for name in ("statements", "entities")
        if name in tables and "total_assets" in tables[name].amounts
    ]
    if not sheets or "relations" not in tables:
        return
    relations = tables["relations"]
    loans = relations["type"] == "lends_to"
    assets = pd.concat(sheets).groupby("id")["total_assets"].max()
    typical = (relations["amount"] / relations["target"].map(assets))[loans].dropna().median()
    if typical > IMPLAUSIBLE:
        relations.problems.add(
            relations.origin,
            f"has loans that are typically {typical:,.0f} times their borrowers' assets, so the "
            f"table that states no unit seems to be in another one. {_SAY_IT}",
        )
