"""The standard financial ratios, from statement items with standard names."""

from collections.abc import Iterator, Mapping

import numpy as np

from knockon.portfolio.money import ALIASES

DIFFERENCES = {
    "equity": ("total_assets", "total_liabilities"),
    "total_liabilities": ("total_assets", "equity"),
    "working_capital": ("current_assets", "current_liabilities"),
    "quick_assets": ("current_assets", "inventory"),
    "gross_profit": ("revenue", "cost_of_goods_sold"),
    "ebit": ("ebitda", "depreciation"),
}
"""Items that are one reported item less another, where they are not reported themselves."""

RATIOS = (
    ("working_capital", "total_assets"),
    ("retained_earnings", "total_assets"),
    ("ebit", "total_assets"),
    ("market_value", "total_liabilities"),
    ("revenue", "total_assets"),
    ("equity", "total_liabilities"),
    ("total_liabilities", "total_assets"),
    ("current_liabilities", "total_assets"),
    ("long_term_debt", "total_assets"),
    ("current_liabilities", "total_liabilities"),
    ("current_assets", "current_liabilities"),
    ("quick_assets", "current_liabilities"),
    ("cash", "total_assets"),
    ("cash", "current_liabilities"),
    ("net_income", "total_assets"),
    ("net_income", "revenue"),
    ("net_income", "market_value"),
    ("gross_profit", "revenue"),
    ("ebit", "revenue"),
    ("ebit", "interest_expense"),
    ("ebitda", "total_liabilities"),
    ("operating_cash_flow", "total_liabilities"),
    ("market_value", "total_assets"),
    ("receivables", "revenue"),
    ("payables", "revenue"),
    ("inventory", "revenue"),
    ("depreciation", "total_assets"),
    ("ebitda", "total_assets"),
)
"""Numerator and denominator. The first five are Altman's."""

NEARLY_ZERO = 1e-30

ALTMAN_WEIGHTS = (1.2, 1.4, 3.3, 0.6, 1.0)
"""Z for listed manufacturers (Altman 1968), over the first five of `RATIOS`."""
ALTMAN_PRIVATE = {RATIOS[0]: 6.56, RATIOS[1]: 3.26, RATIOS[2]: 6.72, RATIOS[5]: 1.05}
"""Z'', which needs no market value."""


def ratios(reported: Mapping[str, np.ndarray]) -> Iterator[tuple[str, np.ndarray]]:
    """Each ratio that these columns allow. It is NaN where its denominator is not positive."""
    items = _items(reported)

    def ratio(top: str, bottom: str) -> np.ndarray:
        return items[top] / np.where(items[bottom] > NEARLY_ZERO, items[bottom], np.nan)

    possible = [pair for pair in RATIOS if set(pair) <= set(items)]
    for top, bottom in possible:
        yield f"{top}/{bottom}", ratio(top, bottom)
    listed = dict(zip(RATIOS, ALTMAN_WEIGHTS, strict=False))
    for name, weights in (("altman_z", listed), ("altman_z_private", ALTMAN_PRIVATE)):
        if set(weights) <= set(possible):
            yield name, np.sum([weight * ratio(*pair) for pair, weight in weights.items()], axis=0)


def _items(reported: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    items = dict(reported)

    def fill(name: str, values: np.ndarray) -> None:
        items[name] = (
            np.where(np.isnan(items[name]), values, items[name]) if name in items else values
        )

    for name, aliases in ALIASES.items():
        for alias in aliases:
            if alias in reported:
                fill(name, reported[alias])
    for name, (whole, part) in DIFFERENCES.items():
        if whole in items and part in items:
            fill(name, items[whole] - items[part])
    return items
