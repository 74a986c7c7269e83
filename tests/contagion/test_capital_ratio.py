from dataclasses import replace

import pandas as pd
import pytest

from knockon.contagion.rules import EisenbergNoe, Furfine
from knockon.contagion.simulation.simulate import Simulation, simulate
from knockon.contagion.stress import stress
from knockon.contagion.systemic import systemic
from tests.contagion.networks import by_id, firm, link, network_of, shock


def banks(capital_ratio):
    """At a ratio of 20%, the bank fails on a loss of 12.5: that leaves 17.5 of 87.5."""
    entities = [firm("debtor", 100, 40), firm("bank", 100, 70), firm("saver", 900, 0)]
    loans = [link("bank", "lends_to", "debtor", 40), link("saver", "lends_to", "bank", 60)]
    return replace(network_of(entities, loans), capital_ratio=capital_ratio)


@pytest.mark.parametrize(("loss", "passed_on"), [(12.49, 0), (12.5, 27)])
def test_a_firm_fails_once_its_equity_is_down_to_the_ratio(loss, passed_on):
    table = by_id(stress(banks(0.2), shock(bank=loss), Furfine()))
    assert table.loc["saver", "knock_on_loss"] == pytest.approx(passed_on)
    assert table.loc["bank", "equity"] == pytest.approx(30 - loss)


def test_under_clearing_a_firm_that_fails_with_equity_left_still_pays_in_full():
    table = by_id(stress(banks(0.2), shock(bank=20), EisenbergNoe()))
    assert table.loc["bank", "defaulted"]
    assert table.loc["saver", "knock_on_loss"] == 0


def test_a_firm_that_starts_below_the_ratio_is_named_and_stands_until_it_loses_more():
    table = by_id(stress(banks(0.4), shock(saver=1), Furfine()))
    assert table.loc["bank", ["defaulted", "note"]].tolist() == [False, "below the capital ratio"]
    assert by_id(stress(banks(0.4), shock(bank=0.01), Furfine())).loc["bank", "defaulted"]


@pytest.mark.parametrize(("ratio", "loss"), [(0, 18), (0.2, 18 + 27)])
def test_lone_failures_and_scenarios_use_the_ratio(ratio, loss):
    assert by_id(systemic(banks(ratio), Furfine())).loc["debtor", "loss"] == pytest.approx(loss)
    drawn = simulate(
        banks(ratio), pd.Series({"debtor": 1.0}), Furfine(), Simulation(scenarios=1000)
    )
    assert drawn.summary["network"]["with_contagion"]["expected_loss"] == pytest.approx(loss)
