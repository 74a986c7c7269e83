"""How a feature's name and value are put in a sentence."""

from collections.abc import Callable
from dataclasses import dataclass
from math import isnan

from knockon.modelling.explain.digits import number
from knockon.tabular.features.links import OTHER
from knockon.tabular.features.signs import standard_name

_TOPICS = {
    "leverage": ("total_liabilities", "equity", "long_term_debt", "interest_expense"),
    "liquidity": (
        "working_capital",
        "current_assets",
        "current_liabilities",
        "quick_assets",
        "cash",
    ),
    "earnings": ("net_income", "ebit", "ebitda", "gross_profit"),
    "trading": ("revenue", "cost_of_goods_sold", "operating_expenses"),
    "altman_z": ("altman_z", "altman_z_private"),
}
_TOPIC_OF = {item: topic for topic, items in _TOPICS.items() for item in items}
_LABELS = {
    "ebit": "EBIT",
    "ebitda": "EBITDA",
    "altman_z": "Altman's Z",
    "altman_z_private": "Altman's Z''",
    "long_term_debt": "long-term debt",
}
_IN_RATIOS = {"total_assets": "assets", "total_liabilities": "liabilities"}

_PARTIES = {
    "supplies.in": ("supplier", "suppliers", "Purchases from suppliers"),
    "supplies.out": ("customer", "customers", "Sales to customers"),
    "lends_to.in": ("lender", "lenders", "Borrowing from lenders"),
    "lends_to.out": ("borrower", "borrowers", "Lending to borrowers"),
    "owns.in": ("owner", "owners", "Stakes held by its owners"),
    "owns.out": ("holding", "holdings", "Stakes held in other firms"),
    "guarantees.in": ("guarantor", "guarantors", "Guarantees received"),
    "guarantees.out": ("guaranteed firm", "guaranteed firms", "Guarantees given"),
}


def topic_of(column: str) -> str:
    """Columns of one topic say much the same, so together they give one reason."""
    item = standard_name(column)
    return _TOPIC_OF.get(item, item)


def label(column: str) -> str:
    return _LABELS.get(column, column.replace("_", " "))


def ratio_label(item: str) -> str:
    return _IN_RATIOS.get(item, label(item))


def plural(noun: str) -> str:
    if noun.endswith("y") and noun[-2:-1] not in "aeiou":
        return f"{noun[:-1]}ies"
    if noun.endswith(("ss", "x", "ch", "sh")):
        return f"{noun}es"
    return noun if noun.endswith("s") else f"{noun}s"


def parties(channel: str) -> tuple[str, str, str]:
    """What a firm calls one neighbour on this channel, several, and the total of their amounts."""
    if channel in _PARTIES:
        return _PARTIES[channel]
    kind, _, way = channel.rpartition(".")
    kind = "other" if kind == OTHER else f"“{label(kind)}”"
    link = f"{'incoming' if way == 'in' else 'outgoing'} {kind} link"
    return link, f"{link}s", f"Total of {link}s"


def neighbours_on(channel: str) -> str:
    return f"{'its' if channel in _PARTIES else 'the parties to its'} {parties(channel)[1]}"


def span(years: float) -> str:
    count, unit = (round(years * 12), "month") if abs(years) < 2 else (round(years), "year")
    return f"{count} {unit}{'' if count == 1 else 's'}" if count else "less than a month"


def percent(value: float) -> str:
    digits = 0 if abs(value) >= 0.0995 else 1
    return f"{round(100 * value, digits) + 0:,.{digits}f}".removesuffix(".0") + "%"


@dataclass(frozen=True)
class Wording:
    topic: str
    says: Callable[[float], str]
    """What a value says of the firm."""
    missing: str
    brief: Callable[[float], str] = number
    """A value on its own, for comparison."""
    usual: Callable[[float], str] | None = None
    """What the peers' median says, where their bare figure would read badly."""
    indicator: bool = False
    word: str | None = None
    """The word whose weight in a text the feature is."""
    peers: str = "peers"
    companion: str | None = None
    """Another feature, which can make for a better sentence."""
    together: Callable[[float, float], str | None] = lambda value, companion: None
    """That sentence, if there is one."""
    movement: bool = False
    """The feature is a change over a year."""

    def against_peers(self, value: float, companion: float, typical: float) -> str:
        said = self._said(value, companion)
        if isnan(value) or isnan(typical) or self.indicator or self.word:
            return said
        usual = self.usual(typical) if self.usual else f"{self.peers} {self.brief(typical)}"
        return f"{said}; {usual}"

    def against_before(self, value: float, companion: float, before: float) -> str:
        said = self._said(value, companion)
        if isnan(value) or isnan(before) or self.indicator or self.word or self.movement:
            return said
        return f"{said} (was {self.brief(before)})"

    def _said(self, value: float, companion: float) -> str:
        said = self.together(value, companion) or (
            self.missing if isnan(value) else self.says(value)
        )
        return said[0].upper() + said[1:]
