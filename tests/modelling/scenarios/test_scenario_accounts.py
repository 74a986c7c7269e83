"""A change in one item reaches the others, and the accounts still add up."""

import numpy as np
import pandas as pd
import pytest

from knockon.modelling.scenarios.accounts import BALANCES, TRADING, completed, follow, written_off
from knockon.modelling.scenarios.sheets import Sheets
from knockon.portfolio.snapshot import Snapshot
from knockon.tabular.features.numbers import SpecialCodes
from tests.books import tables

FIRM = {
    "revenue": 1000,
    "cost_of_goods_sold": 600,
    "operating_expenses": 250,
    "ebitda": 150,
    "depreciation": 50,
    "interest_expense": 20,
    "net_income": 60,
    "market_value": 800,
    "total_assets": 1000,
    "current_assets": 400,
    "cash": 50,
    "receivables": 150,
    "inventory": 200,
    "total_liabilities": 600,
    "current_liabilities": 250,
}


def moved_by(stated, **other):
    old = completed(pd.DataFrame([FIRM | other], dtype=float))
    return follow(old, pd.DataFrame([stated], dtype=float)).iloc[0]


def assert_moves(moved, **expected):
    assert moved[list(expected)].to_dict() == pytest.approx(expected)


def test_lost_revenue_costs_its_margin_in_cash_and_then_in_debt():
    assert_moves(
        moved_by({"revenue": -200}),
        cost_of_goods_sold=-120,
        operating_expenses=0,
        ebit=-80,
        net_income=-80,
        equity=-80,
        retained_earnings=-80,
        cash=-50,
        total_assets=-50,
        current_liabilities=30,
        total_liabilities=30,
        market_value=-160,
    )


def test_expenses_that_include_the_cost_of_sales_move_with_it():
    assert_moves(
        moved_by({"revenue": -200}, operating_expenses=850), operating_expenses=-120, ebit=-80
    )


def test_unknown_costs_are_partly_variable_and_lost_sales_are_never_a_gain():
    assert_moves(moved_by({"revenue": -100}, cost_of_goods_sold=np.nan), ebit=-100 + 0.7 * 90)
    assert_moves(moved_by({"revenue": -100}, cost_of_goods_sold=1500), ebit=0)


def test_a_stated_line_holds():
    assert_moves(moved_by({"revenue": -200, "ebit": -30}), ebit=-30, ebitda=-30, equity=-30)


def test_a_write_down_reaches_profit_and_parts_but_not_ebit():
    assert_moves(
        moved_by({"total_assets": -100, "inventory": -100}),
        inventory=-100,
        cash=-5,
        current_assets=-120,
        total_assets=-180,
        ebit=0,
        net_income=-180,
        equity=-180,
        total_liabilities=0,
    )


def test_a_credit_loss_takes_receivables_first():
    old = completed(pd.DataFrame([FIRM], dtype=float))
    moved = follow(old, written_off(old, pd.Series([235.0]))).iloc[0]
    assert_moves(moved, receivables=-150, inventory=-20, total_assets=-235, equity=-235)


def test_whatever_is_stated_the_balance_sheet_balances():
    random, items = np.random.default_rng(0), [*TRADING, *BALANCES, "equity"]
    reported = pd.DataFrame([FIRM] * 500, dtype=float)
    old = completed(reported.mask(random.random(reported.shape) < 0.2))
    shares = random.uniform(-1, 1, (500, len(items)))
    moved = follow(old, (old[items].abs() * shares).mask(random.random(shares.shape) < 0.7))
    assert np.allclose(moved["total_assets"] - moved["total_liabilities"], moved["equity"])
    assert np.allclose(moved["revenue"] - moved["cost_of_goods_sold"], moved["gross_profit"])
    assert not follow(old, pd.DataFrame()).any(axis=None)


def test_only_the_newest_known_statement_changes_in_its_own_names_and_period():
    snapshot = Snapshot.from_tables(
        tables(
            entities="id,type\na,enterprise\nb,enterprise",
            statements="id,date,months,sales,net_worth\n"
            "a,2022-12-31,12,400,70\na,2023-03-31,3,100,80\na,2024-12-31,12,1,1\n"
            "b,2023-03-31,12,-9999,",
        )
    )
    moments = pd.Series(pd.to_datetime(["2023-12-31"]), ["a"])
    sheets = Sheets(snapshot, moments, {"statements": SpecialCodes(codes={"sales": [-9999]})})
    assert sheets.read([])["revenue"].fillna(0).tolist() == [400, 0]
    changed = sheets.adding(pd.DataFrame({"revenue": [-40.0, -1], "equity": [-8.0, -1]}))
    assert changed.statements["sales"].tolist() == [400, 90, 1, -9999]
    assert changed.statements["net_worth"].fillna(0).tolist() == [70, 72, 1, 0]
