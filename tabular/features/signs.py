"""What finance knows of a figure: whether more of it, all else the same, raises or lowers risk.

A monotone model keeps these signs. Its promise is that moving a signed item of the latest
statement the bad way, such as halving revenue or raising liabilities, never lowers the PD, through
any feature that is made from the item. A ratio has no value where its denominator is zero, so the
promise does not cover a move to or from zero.
"""

from collections.abc import Iterable
from enum import IntEnum

from knockon.tabular.features.ratios import ALIASES, ALTMAN_PRIVATE, ALTMAN_WEIGHTS, RATIOS


class Sign(IntEnum):
    """What a higher value does to risk. The numbers are the boosters' monotone constraints."""

    LOWERS = -1
    UNKNOWN = 0
    RAISES = 1


MAY_BE_NEGATIVE = (
    "net_income",
    "ebit",
    "ebitda",
    "gross_profit",
    "operating_cash_flow",
    "retained_earnings",
    "equity",
    "working_capital",
)
_MEANS = ("revenue", "cash", "liquid_assets", "quick_assets", "current_assets", "market_value")
_DEBTS = (
    "total_liabilities",
    "current_liabilities",
    "long_term_debt",
    "short_term_debt",
    "total_debt",
)
COSTS = ("interest_expense", "cost_of_goods_sold", "operating_expenses", "total_operating_costs")
_EITHER_WAY = ("total_assets", "inventory", "receivables", "payables", "depreciation")

ITEMS = {
    **dict.fromkeys((*MAY_BE_NEGATIVE, *_MEANS), Sign.LOWERS),
    **dict.fromkeys((*_DEBTS, *COSTS), Sign.RAISES),
    **dict.fromkeys(_EITHER_WAY, Sign.UNKNOWN),
}
"""The standard items. More assets are more cover, but also less earned on each: no sign."""

MEASURES = {
    **dict.fromkeys(
        ("current_ratio", "quick_ratio", "cash_ratio", "interest_cover", "interest_coverage"),
        Sign.LOWERS,
    ),
    **dict.fromkeys(("roa", "return_on_assets", "equity_ratio"), Sign.LOWERS),
    **dict.fromkeys(("net_margin", "gross_margin", "operating_margin"), Sign.LOWERS),
    **dict.fromkeys(("debt_ratio", "debt_to_assets"), Sign.RAISES),
    **dict.fromkeys(("days_past_due", "days_overdue", "days_late", "days_in_arrears"), Sign.RAISES),
}
"""Columns that users work out themselves, where the name leaves no doubt."""

_SCORES = {
    "altman_z": RATIOS[: len(ALTMAN_WEIGHTS)],
    "altman_z_private": tuple(ALTMAN_PRIVATE),
}
_STANDARD_NAME = {alias: name for name, aliases in ALIASES.items() for alias in aliases}
_FAMILIES = ("entities", "statements", "growth", "ratio", "change")


def standard_name(column: str) -> str:
    return _STANDARD_NAME.get(column, column)


def sign_of(feature: str) -> Sign:
    """The sign of a feature, by the encoder's name for it, such as "growth.revenue"."""
    return sign_of_figure(_figure(feature))


def sign_of_figure(name: str) -> Sign:
    """The sign of a column ("sales"), a ratio ("ebit/total_assets") or a score ("altman_z")."""
    if name in _SCORES:
        return Sign.LOWERS
    if pair := _ratio(name):
        top, bottom = (ITEMS[item] for item in pair)
        if top == bottom and pair[0] not in MAY_BE_NEGATIVE:
            return Sign.UNKNOWN  # a share of one debt in another, or of one asset in another
        return top or Sign(-bottom)
    return ITEMS.get(standard_name(name)) or MEASURES.get(name, Sign.UNKNOWN)


def item_of(feature: str) -> str | None:
    """The standard item whose plain amount a feature is, if any."""
    family, _, name = feature.partition(".")
    name = standard_name(name)
    return name if family in ("entities", "statements") and name in ITEMS else None


def breaks_monotony(feature: str) -> bool:
    """Whether a signed item can move this feature the wrong way, so that no constraint helps.

    Halving revenue raises net_income/revenue for a firm that makes a profit, and raising
    liabilities raises ebitda/total_liabilities for one that makes a loss.
    """
    name = _figure(feature)
    pair = _ratio(name)
    return any(
        ITEMS[bottom] and (top in MAY_BE_NEGATIVE or ITEMS[top] == ITEMS[bottom])
        for top, bottom in _SCORES.get(name, (pair,) if pair else ())
    )


def constraints(features: Iterable[str]) -> dict[int, Sign]:
    """The positions of the features that a monotone model may read, and the sign of each."""
    return {
        position: sign_of(name)
        for position, name in enumerate(features)
        if not breaks_monotony(name)
    }


def _figure(feature: str) -> str:
    family, _, name = feature.partition(".")
    return name if family in _FAMILIES else ""


def _ratio(name: str) -> tuple[str, str] | None:
    top, _, bottom = name.partition("/")
    return (top, bottom) if top in ITEMS and bottom in ITEMS else None
