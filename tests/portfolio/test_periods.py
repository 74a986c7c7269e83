import numpy as np
import pandas as pd
import pytest

from knockon.portfolio.errors import InputError
from knockon.portfolio.periods import check_periods, is_flow, yearly


def filed(date: str, share: float = 1, firms: int = 30, **more: object) -> pd.DataFrame:
    """Statements whose flows are about `share` of a year's."""
    size = 100.0 * np.arange(1, firms + 1)
    noise = np.random.default_rng(pd.Timestamp(date).toordinal()).lognormal(0, 0.05, firms)
    return pd.DataFrame(
        {
            "id": [f"F{n}" for n in range(firms)],
            "date": pd.Timestamp(date),
            "total_assets": size,
            "revenue": 2 * size * share * noise,
            **more,
        }
    )


def check(*statements: pd.DataFrame) -> None:
    check_periods(pd.concat(statements, ignore_index=True))


def test_flows_are_scaled_to_a_year_once_and_nothing_else_is() -> None:
    statements = pd.DataFrame(
        {
            "months": [3, 6, 9, 18, None],
            "revenue": [25.0, 50, 75, 150, 100],
            "staff_payments": [1.0, 2, 3, 6, 4],
            "retained_earnings": 7.0,
            "net_margin": 0.1,
        }
    )
    scaled = yearly(yearly(statements))
    assert scaled.drop(columns="months").to_numpy() == pytest.approx(
        np.tile([100, 4, 7, 0.1], (5, 1))
    )


def test_a_name_says_whether_a_column_is_a_flow() -> None:
    flows = "cost_of_goods_sold profit_before_tax interest_expense cash_flow_from_operations x_flow"
    others = "deferred_revenue asset_turnover sales_staff revenue_growth tax_payable sales_ttm cash"
    assert all(map(is_flow, flows.split()))
    assert not any(map(is_flow, others.split()))


@pytest.mark.parametrize("months", [0, -3, 0.25, 90, "Q1"])
def test_months_that_are_no_period_are_refused(months: object) -> None:
    with pytest.raises(InputError, match=r"'F0' of 2020-03-31 has `months`"):
        check(filed("2020-03-31", months=months))


@pytest.mark.parametrize(
    ("date", "months", "firms"),
    [
        ("2020-03-31", 3, 1),
        ("2020-06-30", 6, 4),
        ("2020-06-30", 3, 4),
        ("2020-09-30", 9, 30),
        ("2020-12-31", 3, 30),
        ("2021-03-31", 3, 4),
        ("2019-09-30", 3, 4),
    ],
)
def test_part_of_a_year_needs_its_months(date: str, months: int, firms: int) -> None:
    year, part = filed("2019-12-31"), filed(date, months / 12, firms)
    with pytest.raises(InputError, match=f"of {date}, seem to cover part of a year"):
        check(year, part)
    check(year, part.assign(months=months))
    check(year, part.assign(months=12))


def test_trailing_years_a_collapse_and_a_recession_are_not_refused() -> None:
    year = filed("2019-12-31")
    check(year, filed("2020-03-31"), filed("2020-06-30"))
    check(year, filed("2020-12-31", 0.1, firms=2))
    check(year, filed("2020-12-31", 0.7))
    check(year.drop(columns="revenue"), filed("2020-03-31").drop(columns="revenue"))
    check(year[:0])


def test_a_flow_with_an_unknown_name_is_refused_until_its_name_says_so() -> None:
    both = pd.concat([filed("2019-12-31"), filed("2020-03-31", 0.25, months=3)])
    with pytest.raises(InputError, match="umsatz_flow"):
        check(both.rename(columns={"revenue": "umsatz"}))
    check(both.rename(columns={"revenue": "umsatz_flow"}))


def test_a_years_flows_stated_as_a_quarters_are_refused() -> None:
    with pytest.raises(InputError, match="revenue stay as large"):
        check(filed("2019-12-31"), filed("2020-03-31", months=3))
