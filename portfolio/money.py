"""Money: a portfolio keeps all its amounts in one currency and one unit."""

import re
from dataclasses import dataclass
from typing import Any, Self

from knockon.portfolio.facilities.words import MONEY

SCALES = {1.0: "", 1e3: "thousands", 1e4: "ten thousands", 1e5: "lakhs", 1e6: "millions"}
SCALES |= {1e7: "crores", 1e8: "hundred millions", 1e9: "billions", 0.01: "cents"}

_SHARED_SIGNS = {
    "$": ("USD", "CAD", "AUD", "NZD", "HKD", "SGD", "TWD", "MXN", "ARS", "CLP", "COP"),
    "¥": ("JPY", "CNY"),
}

EQUITY = (
    *("equity", "total_equity", "book_equity", "shareholders_equity", "stockholders_equity"),
    *("net_worth", "shareholders_funds", "net_assets"),
)
"""What balance sheets call their equity, with the most certain name first."""

ALIASES = {
    "revenue": ("sales", "net_sales", "total_revenue", "turnover"),
    "net_income": ("net_profit",),
    "ebit": ("operating_income", "operating_profit"),
    "equity": ("total_equity", "book_equity", "shareholders_equity"),
    "cash": ("cash_and_equivalents",),
    "receivables": ("accounts_receivable",),
    "payables": ("accounts_payable",),
    "market_value": ("market_cap",),
}
"""Other names under which a statement item may be stored."""

_ITEMS = frozenset(
    {
        *EQUITY,
        *("total_assets", "current_assets", "fixed_assets", "liquid_assets", "quick_assets"),
        *("intangible_assets", "goodwill", "cash", "cash_and_equivalents", "inventory"),
        *("receivables", "accounts_receivable", "payables", "accounts_payable"),
        *("total_liabilities", "current_liabilities", "long_term_debt", "short_term_debt"),
        *("debt", "total_debt", "borrowings", "working_capital", "retained_earnings"),
        *("capital", "share_capital", "tier1_capital", "market_value", "market_cap"),
        *("revenue", "sales", "net_sales", "total_revenue", "turnover", "cost_of_goods_sold"),
        *("gross_profit", "operating_expenses", "operating_income", "operating_profit"),
        *("ebit", "ebitda", "depreciation", "interest_expense", "pretax_income"),
        *("net_income", "net_profit", "operating_cash_flow", "capex", "dividends"),
        *("exposure", "interbank_assets", "interbank_liabilities"),
    }
)
AMOUNTS = {
    "statements": _ITEMS,
    "entities": _ITEMS,
    "relations": frozenset({"amount", "receivable"}).union(*MONEY.values()),
    "transactions": frozenset({"amount"}),
}
"""The columns that are money by their names. The first table that states a unit sets it."""


@dataclass(frozen=True)
class Unit:
    """What an amount of 1 stands for: `scale` of the `currency`. None is not stated."""

    currency: str | None = None
    scale: float | None = None

    def __bool__(self) -> bool:
        return bool(self.currency or self.scale)

    def __str__(self) -> str:
        words = (self.currency, SCALES.get(self.scale or 1.0))
        return " ".join(filter(None, words)) or ("whole units" if self.scale else "no stated unit")

    @property
    def label(self) -> str | None:
        """What a result says of its amounts, if anything is known."""
        return str(self) if self else None

    @property
    def is_scaled(self) -> bool:
        """Whether it is said to be anything but whole units."""
        return self.scale not in (None, 1)

    def completed_by(self, other: "Unit") -> "Unit":
        """This unit, with what only the other says. "USD" says more than "$"."""
        vague = other.currency in _SHARED_SIGNS.get(self.currency or "", ())
        currency = other.currency if vague else self.currency or other.currency
        return Unit(currency, self.scale or other.scale)

    def same_currency(self, other: "Unit") -> bool:
        """Whether nothing that is stated tells the two currencies apart."""
        return self.completed_by(other).currency == other.completed_by(self).currency

    def agrees_with(self, other: "Unit") -> bool:
        return self.completed_by(other) == other.completed_by(self)


WHOLE = Unit(scale=1.0)


@dataclass(frozen=True)
class Money:
    """The `unit` of a portfolio's amounts, and the tables that were `converted` to it.

    An amount without a unit that is added to such a table may be in either of the two.
    """

    unit: Unit = Unit()
    converted: tuple[str, ...] = ()

    @classmethod
    def from_dict(cls, content: dict[str, Any]) -> Self:
        """The inverse of `dataclasses.asdict`. Raises ValueError for anything else."""
        unit = content.get("unit", {})
        currency, scale = unit.get("currency"), unit.get("scale")
        if not re.fullmatch(r".{1,20}|", currency or "") or (scale and scale not in SCALES):
            raise ValueError(f"{unit} is no unit of money.")
        converted = tuple(table for table in AMOUNTS if table in content.get("converted", ()))
        return cls(Unit(currency, scale), converted)


def rescaled(amounts: Any, scale: Any, wanted: float) -> Any:
    """Amounts of one scale, or of one for each row, in the `wanted` one.

    It divides by 1,000 instead of multiplying by 0.001, which has no exact binary form.
    """
    common = scale * (scale < wanted) + wanted * (scale >= wanted)
    return amounts * (scale / common) / (wanted / common)
