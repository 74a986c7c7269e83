"""What the user, and the store, can tell the reader about the input."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import pandas as pd

from knockon.portfolio.errors import InputError
from knockon.portfolio.files.names import to_name
from knockon.portfolio.files.units import unit_of
from knockon.portfolio.money import AMOUNTS, WHOLE, Money, Unit
from knockon.portfolio.tables import LAYOUTS, Kind, Kinds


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
