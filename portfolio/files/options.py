"""What the user, and the store, can tell the reader about the input."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from knockon.portfolio.errors import InputError
from knockon.portfolio.files.names import table_named, to_name
from knockon.portfolio.files.problems import flag
from knockon.portfolio.files.units import unit_of
from knockon.portfolio.money import AMOUNTS, WHOLE, Money, Unit
from knockon.portfolio.tables import LAYOUTS, Kind, Kinds

NO_TABLE = "none"
MATRIX_ROWS = {
    "lenders": ("lends_to", True),
    "borrowers": ("lends_to", False),
    "suppliers": ("supplies", True),
    "customers": ("supplies", False),
    "owners": ("owns", True),
    "subsidiaries": ("owns", False),
}
"""The type of a matrix's relations, and whether its rows are their sources."""


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """The answers to whatever the input itself leaves open.

    id, date, label: the headers of those columns, as for a flat table.
    columns: our name, or "table.name", to the user's header.
    kinds: a column's name or header, or "table.name", to what it holds.
    encoding: of text files.
    decimal: "." or ",".
    date_order: "dmy" or "mdy".
    positive: the label that means a firm fails.
    unit: the currency and unit of amounts that state none, such as "EUR thousands".
    read_as: a file or sheet to the table that it is, or to "none".
    relation_type: of every row of the relations.
    where: a header to the value that rows must have there.
    skip: the headers of columns to leave out.
    item, value: the headers of a long table's item names and figures.
    matrix_rows: what the rows of a matrix are, from `MATRIX_ROWS`.
    remembered: an earlier `Reading.remembered`, whose answers count where they fit.
    features: the columns of a portfolio that the input replaces, which keep their names.
    """

    id: str | None = None
    date: str | None = None
    label: str | None = None
    columns: Mapping[str, str] = field(default_factory=dict)
    kinds: Mapping[str, Kind] = field(default_factory=dict)
    encoding: str | None = None
    decimal: str | None = None
    date_order: str | None = None
    positive: str | None = None
    unit: str | None = None
    read_as: Mapping[str, str] = field(default_factory=dict)
    relation_type: str | None = None
    where: Mapping[str, str] = field(default_factory=dict)
    skip: Sequence[str] = ()
    item: str | None = None
    value: str | None = None
    matrix_rows: str | None = None
    remembered: Sequence[dict[str, Any]] = ()
    features: Kinds = field(default_factory=dict)

    @property
    def default_unit(self) -> Unit:
        """A currency alone means whole units of it."""
        return unit_of(self.unit).completed_by(WHOLE) if self.unit else Unit()

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise InputError(f"--decimal takes '.' or ',', not {self.decimal!r}.")
        if self.date_order not in (None, "dmy", "mdy"):
            raise InputError(f"--date-order takes dmy or mdy, not {self.date_order!r}.")
        if self.unit and not unit_of(self.unit):
            raise InputError(
                f"--unit takes a currency, a unit or both, such as EUR, thousands or "
                f"'USD millions', not {self.unit!r}."
            )
        for column, kind in self.kinds.items():
            if kind not in list(Kind):
                raise InputError(
                    f"--kind {column} takes number, category, text or date, not {kind!r}."
                )
        for key, header in self.columns.items():
            if not to_name(scoped(key)[1]):
                raise InputError(f"--map {key}={header} needs a column name before the '='.")
        for file, table in self.read_as.items():
            if table != NO_TABLE and not table_named(table):
                raise InputError(
                    f"--read {file} takes {', '.join(LAYOUTS)} or {NO_TABLE}, not {table!r}."
                )
        if self.relation_type is not None and not to_name(self.relation_type):
            raise InputError("--relation-type takes words, such as lends_to or supplies.")
        if self.matrix_rows not in (None, *MATRIX_ROWS):
            raise InputError(
                f"--matrix-rows takes {', '.join(MATRIX_ROWS)}, not {self.matrix_rows!r}."
            )
        if self.encoding is not None:
            try:
                "a".encode(self.encoding)
            except LookupError:
                raise InputError(
                    f"--encoding {self.encoding} is unknown. Try utf-8, cp1252, cp1250 or gbk."
                ) from None


@dataclass(frozen=True, eq=False)
class Stored:
    """What a portfolio already holds, when input is appended to it.

    `filled` names the columns of each table that hold any value.
    """

    ids: pd.Index
    kinds: Kinds
    money: Money = field(default_factory=Money)
    filled: Mapping[str, Sequence[str]] = field(default_factory=dict)

    def has_amounts(self, table: str) -> bool:
        """A feature such as `total_assets_eur_k` is no amount: it keeps its unit in its name."""
        return not AMOUNTS[table].isdisjoint(self.filled.get(table, ()))


def scoped(key: str) -> tuple[str | None, str]:
    """The table, if any, and the column that an option's key such as "relations.source" names."""
    table, dot, column = key.partition(".")
    return (to_name(table), column) if dot and to_name(table) in LAYOUTS else (None, key)


def map_option(table: str, name: str, header: str) -> str:
    """The `--map` for a column of one table, which leaves the same header alone in the others."""
    scope = table if table in LAYOUTS else "entities" if name == "lgd" else None
    return flag("--map", f"{scope}.{name}={header}" if scope else f"{name}={header}")
