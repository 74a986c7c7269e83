import numpy as np
import pytest

from knockon.tabular.features.ratios import DIFFERENCES, RATIOS, ratios
from knockon.tabular.features.signs import ITEMS, Sign, breaks_monotony, constraints, sign_of

PROFITS = ("net_income", "ebit", "ebitda", "gross_profit", "operating_cash_flow")


@pytest.mark.parametrize(
    ("feature", "sign"),
    [
        ("statements.revenue", Sign.LOWERS),
        ("entities.sales", Sign.LOWERS),
        ("growth.long_term_debt", Sign.RAISES),
        ("ratio.net_income/revenue", Sign.LOWERS),
        ("change.total_liabilities/total_assets", Sign.RAISES),
        ("ratio.receivables/revenue", Sign.RAISES),
        ("entities.altman_z_private", Sign.LOWERS),
        ("entities.days_past_due", Sign.RAISES),
        ("ratio.current_liabilities/total_liabilities", Sign.UNKNOWN),
        ("statements.total_assets", Sign.UNKNOWN),
        ("statements.revenue=-9999", Sign.UNKNOWN),
        ("entities.margin/revenue", Sign.UNKNOWN),
        ("amount.revenue", Sign.UNKNOWN),
    ],
)
def test_signs_by_feature_name(feature, sign):
    assert sign_of(feature) is sign


def test_every_item_of_a_standard_ratio_has_been_considered():
    assert {item for pair in (*RATIOS, *DIFFERENCES.values()) for item in pair} <= set(ITEMS)


@pytest.mark.parametrize(
    "derived", [(), ("total_liabilities",), ("equity", "gross_profit", "ebit")]
)
def test_a_ratio_is_left_out_just_where_an_item_can_move_it_the_wrong_way(derived):
    rng = np.random.default_rng(0)
    book = {name: rng.uniform(1, 100, 300) for name in ITEMS}
    book |= {name: rng.normal(0, 30, 300) for name in (*PROFITS, "equity", "retained_earnings")}
    book["current_assets"] += book["inventory"]
    for name in (*derived, "working_capital", "quick_assets"):
        del book[name]
    before, wrong = dict(ratios(book)), set()
    for item in (item for item in book if ITEMS[item]):
        worse = book[item] + ITEMS[item] * np.abs(book[item]) * 0.005
        for name, after in ratios(book | {item: worse}):
            moved, sign = after - before[name], sign_of(f"ratio.{name}")
            if ((sign * moved < 0) if sign else (np.abs(moved) > 0)).any():
                wrong.add(name)
    left_out = {name for name in before if breaks_monotony(f"ratio.{name}")}
    assert wrong <= left_out
    assert derived or wrong == left_out


def test_constraints_give_positions_and_signs():
    names = ["growth.revenue", "change.ebit/revenue", "degree.supplies.in", "entities.total_debt"]
    assert constraints(names) == {0: Sign.LOWERS, 2: Sign.UNKNOWN, 3: Sign.RAISES}
