"""How a change in some items of a firm's accounts reaches the others. `RULES` says it in words.

Frames have a row for each firm and a column for each item, with flows on a yearly footing.
"""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from knockon.tabular.features.ratios import DIFFERENCES

VARIABLE_COSTS = 0.7
"""The share of operating costs that moves with revenue, where the cost of goods sold is unknown."""

TRADING = (
    *("revenue", "cost_of_goods_sold", "gross_profit", "operating_expenses"),
    *("ebitda", "depreciation", "ebit", "interest_expense", "net_income"),
)
PARTS = {
    "total_assets": ("current_assets", "fixed_assets", "intangible_assets", "goodwill"),
    "current_assets": ("cash", "receivables", "inventory"),
    "total_liabilities": ("current_liabilities", "long_term_debt"),
    "current_liabilities": ("payables", "short_term_debt"),
}
BALANCES = tuple(dict.fromkeys([*PARTS, *(part for parts in PARTS.values() for part in parts)]))
DERIVED = {
    "working_capital": "current_assets or current_liabilities",
    "quick_assets": "cash or receivables",
    "liquid_assets": "cash",
    "total_debt": "long_term_debt, short_term_debt or total_liabilities",
    "retained_earnings": "net_income or equity",
    "pretax_income": "ebit or net_income",
    "operating_cash_flow": "ebitda or net_income",
    "total_operating_costs": "operating_expenses or ebit",
}
"""Items that only follow, each with what to change in its place."""
ITEMS = (*TRADING, *BALANCES, "equity", "market_value", *DERIVED)

RULES = (
    "The changes are made in each firm's newest accounts, and last for one year. Where several"
    " rows change one item of a firm, the narrowest holds: its id, then its industry within its"
    " region, its industry, its region, and all firms.",
    "The cost of goods sold moves in proportion to revenue, and by no more than revenue does."
    f" Where it is unknown, {VARIABLE_COSTS:.0%} of operating costs do. Other costs are fixed.",
    "A line of the income statement that the scenario states holds, and those below it follow,"
    " down to net income. No tax is saved or added.",
    "A change in assets or liabilities is a revaluation, and goes to net income too. A total"
    " passes its change to those of its parts that have none of their own. A change in equity"
    " is a further gain or loss on all assets.",
    "A share of total assets leaves out claims on other firms of the portfolio, since the network"
    " values those.",
    "Equity and retained earnings move with net income. Market value falls in proportion to"
    " equity, and rises by as much as equity does.",
    "Lost earnings are paid from cash while there is any, and then by short-term borrowing.",
    "What a survivor loses on other firms is written off its receivables, and then off all its"
    " assets. Under the supply rule it loses revenue instead.",
)


def completed(reported: pd.DataFrame) -> pd.DataFrame:
    """With every one of the `ITEMS`, and with those worked out that others imply."""
    items = reported.reindex(columns=list(dict.fromkeys([*ITEMS, *reported])))
    for item, (whole, part) in DIFFERENCES.items():
        items[item] = items[item].fillna(items[whole] - items[part])
    costs = items["cost_of_goods_sold"].fillna(items["revenue"] - items["gross_profit"])
    return items.assign(cost_of_goods_sold=costs)


def follow(old: pd.DataFrame, stated: pd.DataFrame) -> pd.DataFrame:
    """What is added to each item of the `completed` accounts, given the additions `stated`.

    Those are missing where nothing is stated. Assets less liabilities always move as equity does.
    """
    stated = stated.reindex(index=old.index, columns=old.columns)
    moved = _income_statement(old, stated)
    earned = moved["net_income"] + moved["depreciation"]
    for total in ("total_assets", "total_liabilities"):
        _revalue(total, old, stated, moved)
    _revalue_further(stated["equity"], old, moved)
    net = moved["net_income"] + moved["total_assets"] - moved["total_liabilities"]

    cash = (old["cash"] + moved["cash"]).fillna(0).clip(lower=0)
    borrowed = (-earned - cash).clip(lower=0)
    _add(moved, earned + borrowed, ("cash", "current_assets", "total_assets"))
    _add(moved, borrowed, ("short_term_debt", "current_liabilities", "total_liabilities"))
    _add(moved, -moved["depreciation"], ("fixed_assets", "total_assets"))

    in_proportion = old["market_value"] * (net / old["equity"].where(old["equity"] > 0))
    moved |= dict.fromkeys(("net_income", "pretax_income", "retained_earnings", "equity"), net)
    moved |= {
        "market_value": stated["market_value"].fillna(net.where(net > 0, in_proportion)),
        "working_capital": moved["current_assets"] - moved["current_liabilities"],
        "quick_assets": moved["current_assets"] - moved["inventory"],
        "liquid_assets": moved["cash"],
        "total_debt": moved["long_term_debt"] + moved["short_term_debt"],
        "operating_cash_flow": earned,
        "total_operating_costs": moved["revenue"] - moved["ebit"],
    }
    return stated.assign(**moved).fillna(0)


def written_off(old: pd.DataFrame, losses: pd.Series) -> pd.DataFrame:
    """Losses on other firms, as additions that are stated."""
    on_receivables = losses.clip(upper=old["receivables"].fillna(0).clip(lower=0))
    stated = pd.DataFrame({"receivables": -on_receivables, "equity": on_receivables - losses})
    return stated.where(stated < 0)


def _income_statement(old: pd.DataFrame, stated: pd.DataFrame) -> dict[str, pd.Series]:
    revenue, depreciation, interest = (
        stated[item].fillna(0) for item in ("revenue", "depreciation", "interest_expense")
    )
    operating = old["revenue"] - old["ebit"].fillna(old["net_income"]).fillna(0)
    variable = old["cost_of_goods_sold"].fillna(VARIABLE_COSTS * operating)
    per_sale = (variable / old["revenue"].where(old["revenue"] > 0)).clip(0, 1).fillna(0)
    costs = stated["cost_of_goods_sold"].fillna(per_sale * revenue)
    gross = stated["gross_profit"].fillna(revenue - costs)
    included = (revenue - gross) * _expenses_include_costs(old)
    ebitda = stated["ebitda"].fillna(
        gross + included - stated["operating_expenses"].fillna(included)
    )
    ebit = stated["ebit"].fillna(ebitda - depreciation)
    return {
        "revenue": revenue,
        "cost_of_goods_sold": revenue - gross,
        "gross_profit": gross,
        "operating_expenses": gross + included - (ebit + depreciation),
        "ebitda": ebit + depreciation,
        "depreciation": depreciation,
        "ebit": ebit,
        "interest_expense": interest,
        "net_income": stated["net_income"].fillna(ebit - interest),
    }


def _expenses_include_costs(old: pd.DataFrame) -> pd.Series:
    """Some accounts count the cost of goods sold in operating expenses. Their profit shows it."""
    profit = old["ebitda"].fillna(old["ebit"]).fillna(old["net_income"]).fillna(0)
    unexplained = old["revenue"] - old["operating_expenses"] - profit
    return ~(unexplained > old["cost_of_goods_sold"] / 2)


def _revalue(
    item: str,
    old: pd.DataFrame,
    stated: pd.DataFrame,
    moved: dict[str, pd.Series],
    inherited: pd.Series | float = 0.0,
) -> pd.Series:
    """Put the change of the item and of its parts in `moved`. Gives as much of it as is known."""
    has_size = old[item] > 0
    share = (stated[item] / old[item]).where(has_size).fillna(inherited)
    parts, none = PARTS.get(item, ()), pd.Series(0.0, old.index)
    in_parts = sum((_revalue(part, old, stated, moved, share) for part in parts), none)
    size = old[item].fillna(in_parts)
    own = share * (size - in_parts) + stated[item].mask(has_size).fillna(0)
    moved[item] = sum((moved[part] for part in parts), own)
    return size


def _revalue_further(gain: pd.Series, old: pd.DataFrame, moved: dict[str, pd.Series]) -> None:
    """Spread a gain or loss over all assets, as they stand after what has `moved`."""
    assets = old["total_assets"] + moved["total_assets"]
    share = (gain / assets.where(assets > 0)).clip(-1, np.inf)
    for part in (*PARTS["total_assets"], *PARTS["current_assets"]):
        moved[part] = moved[part] + (share * (old[part] + moved[part])).fillna(0)
    moved["total_assets"] = moved["total_assets"] + gain.fillna(0)


def _add(moved: dict[str, pd.Series], amounts: pd.Series, items: Iterable[str]) -> None:
    for item in items:
        moved[item] = moved[item] + amounts
