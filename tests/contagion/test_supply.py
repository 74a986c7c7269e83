import pandas as pd
import pytest

from knockon.contagion.rules import Supply
from knockon.contagion.stress import stress
from knockon.portfolio.errors import InputError
from tests.contagion.networks import by_id, firm, link, network_of


def halved(network, id, rule=None):
    return by_id(stress(network, pd.DataFrame({"id": [id], "share": [0.5]}), rule or Supply()))


def mill(**flag):
    """A car maker with costs of 100 buys 30 of steel from two mills, and sells 50 to a dealer."""
    entities = [
        firm("ore", revenue=40, industry="mining"),
        firm("mill", revenue=20, cost_of_goods_sold=10, industry="steel"),
        firm("rival", revenue=10, industry="steel"),
        firm("cars", 100, 80, revenue=200, cost_of_goods_sold=100, industry="cars"),
        firm("dealer", revenue=600, cost_of_goods_sold=500),
    ]
    relations = [
        link("ore", "supplies", "mill", 10),
        link("mill", "supplies", "cars", 20, **flag),
        link("rival", "supplies", "cars", 10, **flag),
        link("cars", "supplies", "dealer", 50),
    ]
    return network_of(entities, relations)


def test_output_is_lost_downstream_through_essential_inputs_and_upstream_through_orders():
    result = halved(mill(), "mill")
    lost = (result["direct_loss"] + result["knock_on_loss"]) / result["output"]
    expected = {"mill": 1 / 2, "cars": 1 / 3, "dealer": 1 / 30, "ore": 1 / 8, "rival": 0}
    assert lost.to_dict() == pytest.approx(expected)
    assert result.loc["ore", ["cause", "caused_by"]].tolist() == ["customer", "mill"]


def test_the_margin_on_lost_output_comes_out_of_equity():
    cars = halved(mill(), "mill").loc["cars"]
    assert cars["equity"] == pytest.approx(20 - 100 / 3)
    assert cars[["round", "cause", "caused_by"]].tolist() == [1, "supplier", "mill"]


@pytest.mark.parametrize(
    ("flag", "essential_share", "lost"),
    [({}, 0.31, 0.1), ({"essential": "No"}, 0.25, 0.1), ({"essential": 1.0}, 0.9, 1 / 3)],
)
def test_the_relation_says_what_is_essential_before_its_size_does(flag, essential_share, lost):
    result = halved(mill(**flag), "mill", Supply(essential_share))
    assert result.loc["cars", "inputs_lost"] == pytest.approx(lost)


def test_firms_whose_costs_are_assumed_are_named():
    notes = halved(mill(), "mill")["note"]
    assert notes.index[notes.str.contains("no costs")].tolist() == ["ore", "rival"]


def test_an_unreadable_flag_is_refused():
    with pytest.raises(InputError, match="'perhaps'"):
        halved(mill(essential="perhaps"), "mill")


def test_a_nearly_closed_circle_converges():
    relations = [link("a", "supplies", "b", 1e6), link("b", "supplies", "a", 1e6)]
    network = network_of(
        [firm(name) for name in "abc"], [*relations, link("c", "supplies", "a", 1)]
    )
    assert halved(network, "c")["inputs_lost"].tolist() == pytest.approx([0.5] * 3, abs=1e-8)


def test_revenue_and_equity_count_under_their_other_names():
    entities = [
        firm("mill", turnover=200, revenue=None),
        firm("shop", 100, total_equity=30, revenue=500, turnover=9),
    ]
    result = halved(network_of(entities, [link("mill", "supplies", "shop", 20)]), "mill")
    assert result["output"].tolist() == [200, 500]
    assert result.loc["mill", "direct_loss"] == 100
    assert result.loc["shop", "initial_equity"] == 30
