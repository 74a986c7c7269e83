"""What the analyses see on a date, and how a shock table becomes losses."""

import numpy as np
import pandas as pd
import pytest

from knockon.contagion.rules import EisenbergNoe
from knockon.contagion.stress import stress
from knockon.portfolio.errors import InputError
from tests.contagion.networks import by_id, firm, link, network_of, shock


def statement(id, date, assets, liabilities=None, **more):
    return {
        "id": id,
        "date": date,
        "total_assets": assets,
        "total_liabilities": liabilities,
        **more,
    }


def test_only_what_was_known_on_the_date_counts():
    statements = [statement("a", "2020-12-31", 100, 60), statement("a", "2021-12-31", 100, 90)]
    loans = [
        link("b", "lends_to", "a", 1, end="2022-02-01"),
        link("b", "lends_to", "a", 20, start="2021-01-01", end="2030-01-01"),
        link("b", "lends_to", "a", 30, start="2022-03-01"),
    ]
    events = [{"id": "a", "type": "default", "date": "2022-03-15"}]
    entities = [firm("a", 5, 5), firm("b", 70, 10)]
    then, now = (
        network_of(entities, loans, moment, statements=statements, events=events)
        for moment in ("2022-02-01", None)
    )
    assert (then.column("equity").tolist(), then.owed[0]) == ([40, 60], 20)
    assert (now.column("equity").tolist(), now.owed[0]) == ([10, 60], 50)
    assert (then.column("in_default")[0], now.column("in_default")[0]) == (False, True)


def test_a_balance_sheet_comes_whole_from_one_statement():
    statements = [
        statement("a", "2020-12-31", 100, 60),
        statement("a", "2021-12-31", 900),
        statement("b", "2021-12-31", 50, equity=20),
        statement("c", "2021-12-31", 50),
    ]
    network = network_of([firm(name) for name in "abc"], [], statements=statements)
    np.testing.assert_array_equal(network.column("liabilities"), [60, 30, np.nan])


def test_a_default_is_cured_by_a_balance_sheet_a_year_on():
    events = [{"id": name, "type": "default", "date": "2020-06-30"} for name in "ab"]
    statements = [statement("a", "2020-12-31", 9, 5), statement("b", "2021-12-31", 9, 5)]
    network = network_of([firm("a"), firm("b")], [], statements=statements, events=events)
    assert network.column("in_default").tolist() == [True, False]


def test_a_matured_label_is_a_default_here_too():
    labels = [{"id": "a", "label": 1}, {"id": "b", "label": 0}]
    network = network_of([firm("a", 9, 5), firm("b", 5, 9)], [], labels=labels)
    assert network.column("in_default").tolist() == [True, False]


def test_a_loan_that_starts_later_does_not_move_the_day():
    statements = [statement(id, "2021-12-31", 100, 60) for id in "ab"]
    loans = [
        link("b", "lends_to", "a", 20, start="2021-01-01", end="2023-06-30"),
        link("b", "lends_to", "a", 1, start="2024-07-01"),
    ]
    network = network_of([firm("a"), firm("b")], loans, statements=statements)
    summary = network.summary([])
    assert (network.owed[0], summary["debts_starting_later"]) == (20, 1)
    assert (summary["as_of"], summary["relations_as_of"]) == ("2022-03-31", None)


def test_a_later_loan_tape_has_a_day_of_its_own():
    statements = [statement(id, "2021-12-31", 100, 60) for id in "ab"]
    loans = [link("c", "lends_to", id, 20, start="2024-07-01") for id in "ab"]
    summary = network_of(list(map(firm, "abc")), loans, statements=statements).summary([])
    assert (summary["as_of"], summary["relations_as_of"]) == ("2022-03-31", "2024-07-01")


def test_a_quarters_trade_is_put_on_a_yearly_footing():
    quarter = statement("a", "2021-03-31", 9, 5, months=3, revenue=25, cost_of_goods_sold=20)
    network = network_of([firm("a")], [], statements=[quarter])
    assert network.entities.loc[0, ["revenue", "costs", "assets"]].tolist() == [100, 80, 9]


def test_turnover_is_no_debt_but_a_receivable_is():
    network = network_of([firm("a"), firm("b")], [link("a", "supplies", "b", 900, receivable=70)])
    assert (network.claims.tolist(), network.owed.tolist()) == ([70, 0], [0, 70])


def test_debts_beyond_the_statement_keep_equity_and_are_named():
    network = network_of(
        [firm("a", 30, 20), firm("b", 500, 100)],
        [link("b", "lends_to", "a", 100), link("b", "lends_to", "a")],
    )
    result = by_id(stress(network, shock(a=60), EisenbergNoe()))
    assert result["equity"].tolist() == [-50, 350]
    assert result["note"].tolist() == ["network exceeds balance sheet", "loan without an amount"]


@pytest.mark.parametrize(
    ("entities", "relation", "message"),
    [
        ([firm("a"), firm("b")], link("a", "lends_to", "b", -5), "negative amount"),
        ([firm("a", "lots", 3), firm("b")], link("a", "lends_to", "b", 5), "holds text"),
    ],
)
def test_unusable_data_is_refused(entities, relation, message):
    with pytest.raises(InputError, match=message):
        network_of(entities, [relation])


@pytest.fixture(scope="module")
def regional():
    entities = [
        firm("a", 100, 50, region="north", industry="steel"),
        firm("b", 340, 50, region="north", industry="food"),
        firm("c", 100, 50, region="south", industry="steel"),
        firm("gone", 100, 50, region="north"),
        firm("unknown", region="north"),
    ]
    events = [{"id": "gone", "type": "exit"}]
    return network_of(entities, [link("b", "lends_to", "a", 40)], events=events)


@pytest.mark.parametrize(
    ("rows", "losses"),
    [
        ([{"region": "north", "share": 0.1}], [10, 30, 0, 0, 0]),
        ([{"region": "north", "loss": 8}], [2, 6, 0, 0, 0]),
        ([{"region": "north", "industry": "steel", "share": 0.1}], [10, 0, 0, 0, 0]),
        ([{"industry": "steel", "share": 0.6}, {"id": "a", "share": 0.6}], [100, 0, 60, 0, 0]),
        ([{"id": "a", "loss": 3}, {"id": "a", "loss": 4}], [7, 0, 0, 0, 0]),
    ],
)
def test_a_shock_names_firms_or_sectors(regional, rows, losses):
    result = stress(regional, pd.DataFrame(rows), EisenbergNoe()).main
    assert result["direct_loss"].tolist() == pytest.approx(losses)


def test_a_firm_that_a_sector_shock_cannot_reach_is_named(regional):
    result = stress(regional, pd.DataFrame([{"region": "north", "share": 0.1}]), EisenbergNoe())
    assert by_id(result)["note"].dropna().to_dict() == {"unknown": "no balance sheet; not shocked"}


@pytest.mark.parametrize(
    ("row", "named"),
    [
        ({"region": "north", "share": 0.1}, ["steel", "food", "blank"]),
        ({"region": "north", "industry": "steel", "share": 0.1}, ["north", "steel", "blank"]),
        ({"id": "a", "share": 0.1}, []),
    ],
)
def test_a_firm_that_may_be_in_a_shocked_sector_is_named(row, named):
    entities = [
        firm("a", 100, 50, region="north", industry="steel"),
        firm("north", 100, 50, region="north"),
        firm("south", 100, 50, region="south"),
        firm("steel", 100, 50, industry="steel"),
        firm("food", 100, 50, industry="food"),
        firm("blank", 100, 50),
    ]
    network = network_of(entities, [link("south", "lends_to", "a", 40)])
    notes = by_id(stress(network, pd.DataFrame([row]), EisenbergNoe()))["note"]
    assert notes.dropna().to_dict() == dict.fromkeys(named, "sector unknown")


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([], "no rows"),
        ([{"id": "z", "loss": 1}], "names 'z', which the portfolio does not have"),
        ([{"id": "unknown", "loss": 1}], "'unknown'.*balance sheet"),
        ([{"id": "gone", "loss": 1}], "had exited"),
        ([{"region": "North", "share": 0.1}], "has 'north', 'south'"),
        ([{"region": "south", "industry": "food", "share": 0.1}], "No firm in"),
        ([{"id": "gone", "fails": "yes"}], "had exited"),
        ([{"region": "north", "fails": "yes"}], "firm that `fails`"),
        ([{"id": "a", "fails": "maybe"}], "yes or no"),
        ([{"id": "a", "fails": "no"}], "either"),
        ([{"loss": 1}], "must name"),
        ([{"id": "a", "loss": 1}, {"id": "b"}], "Row 2 .* either"),
        ([{"id": "a", "loss": 1, "share": 0.1}], "either"),
        ([{"id": "a", "loss": -1}], "negative"),
        ([{"id": "a", "share": 30}], "0.3"),
    ],
)
def test_a_faulty_shock_is_refused(regional, rows, message):
    with pytest.raises(InputError, match=message):
        stress(regional, pd.DataFrame(rows), EisenbergNoe())
