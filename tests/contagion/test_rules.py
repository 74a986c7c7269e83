"""One contract, checked on every rule."""

import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from knockon.contagion.rules import RULES, credit_rule_named, rule_named
from knockon.contagion.stress import stress
from knockon.portfolio.errors import InputError
from tests.contagion.networks import (
    by_id,
    firm,
    link,
    network_of,
    new_id,
    random_frames,
    random_shock,
    relabelled,
    rescaled,
)

every_rule = pytest.mark.parametrize("rule", [kind() for kind in RULES.values()], ids=list(RULES))
few = settings(max_examples=4)
seeds = st.integers(0, 10**6)
AMOUNTS = ["equity", "direct_loss", "knock_on_loss", "baseline_loss"]
VERDICTS = ["defaulted", "defaulted_before", "round", "cause"]


def run(entities, relations, shock, rule):
    return by_id(stress(network_of(entities, relations), shock, rule))


@every_rule
@few
@given(seed=seeds, extra=st.floats(0.001, 0.4))
def test_a_larger_shock_never_lowers_a_loss(rule, seed, extra):
    entities, relations = random_frames(seed)
    network, shock = network_of(entities, relations), random_shock(seed, entities)
    more = pd.concat([shock, pd.DataFrame({"id": entities["id"][2:6], "share": extra})])
    small, large = (by_id(stress(network, rows, rule)) for rows in (shock, more))
    lost = [result["direct_loss"] + result["knock_on_loss"] for result in (small, large)]
    assert (lost[1] >= lost[0] - 1e-9).all()
    assert not (large["equity"] > small["equity"] + 1e-9).any()
    assert not (small["defaulted"] & ~large["defaulted"]).any()


@every_rule
@few
@given(seed=seeds, unit=st.sampled_from([1e-9, 1 / 7.3, 1e12]))
def test_names_row_order_and_currency_change_nothing(rule, seed, unit):
    entities, relations = random_frames(seed)
    frames = (entities, relations, random_shock(seed, entities))
    plain = run(*frames, rule).rename(index=new_id)
    other = run(*(relabelled(rescaled(frame, unit)) for frame in frames), rule).loc[plain.index]
    np.testing.assert_allclose(other[AMOUNTS] / unit, plain[AMOUNTS], atol=1e-9)
    pd.testing.assert_frame_equal(other[VERDICTS], plain[VERDICTS])


@every_rule
@few
@given(seed=seeds)
def test_the_playback_adds_up_to_the_result(rule, seed):
    entities, relations = random_frames(seed)
    result = stress(network_of(entities, relations), random_shock(seed, entities), rule)
    firms, timeline, transfers = by_id(result), *map(result.tables.get, ("timeline", "transfers"))
    received = transfers.groupby("receiver")["loss"].sum().reindex(firms.index, fill_value=0)
    np.testing.assert_allclose(received, firms["knock_on_loss"], atol=1e-9)
    assert (transfers["round"] >= transfers["receiver"].map(firms["hit_round"])).all(skipna=False)
    assert transfers["round"].isin(timeline["round"][1:]).all()
    assert firms["hit_round"][firms["loss"] > 0].notna().all()
    assert (firms["hit_round"] <= firms["round"]).all()
    for column, rounds in (("hit", "hit_round"), ("failures", "round")):
        assert timeline[column].tolist() == [(firms[rounds] == n).sum() for n in timeline["round"]]
    assert timeline["loss"][0] == pytest.approx(firms["direct_loss"].sum())
    assert timeline["total_loss"].iloc[-1] == pytest.approx(firms["loss"].sum())


@every_rule
def test_a_failure_is_blamed_on_what_came_before_it(rule):
    """`a` fells `b`, which fells `c`, which then costs `b` far more than `a` did."""
    entities = [firm(id, 100, 99.9, revenue=200, cost_of_goods_sold=100) for id in "abc"]
    entities[2] |= {"cost_of_goods_sold": 10}
    relations = [
        link("b", "lends_to", "a", 6),
        link("c", "lends_to", "b", 6),
        link("b", "lends_to", "c", 90),
        link("a", "supplies", "b", 6),
        link("b", "supplies", "c", 9),
        link("c", "supplies", "b", 90),
    ]
    firms = run(entities, relations, pd.DataFrame({"id": ["a"], "share": [1]}), rule)
    assert firms["hit_round"].tolist() == firms["round"].tolist() == [0, 1, 2]
    assert firms["caused_by"].tolist()[1:] == ["a", "b"]


@every_rule
def test_no_shock_causes_nothing(rule):
    entities, relations = random_frames(3)
    entities.loc[0, "total_liabilities"] = 1.5 * entities.loc[0, "total_assets"]
    result = run(entities, relations, pd.DataFrame({"id": ["F01"], "loss": [0]}), rule)
    assert not result[["direct_loss", "knock_on_loss"]].any(axis=None)
    assert result["round"].isna().all()
    assert not result["defaulted_before"].any()
    assert "no equity" in result.loc["F00", "note"]


@every_rule
def test_a_firm_that_is_made_to_fail_does_so_at_once_and_costs_others(rule):
    entities = [firm(id, 100, 10, revenue=200, cost_of_goods_sold=100) for id in "ab"]
    relations = [link("b", "supplies", "a", 20, receivable=20)]
    firms = run(entities, relations, pd.DataFrame({"id": ["a"], "fails": [True]}), rule)
    assert firms["defaulted"].tolist() == [True, False]
    assert firms.loc["a", "round"] == 0
    assert firms.loc["b", "loss"] == pytest.approx(20 if rule.name == "supply" else 9)


@every_rule
def test_a_result_explains_every_failure_and_names_what_is_missing(rule):
    entities, relations = random_frames(5)
    entities.loc[:12, "total_liabilities"] = 0.97 * entities["total_assets"]
    shock = pd.DataFrame({"id": entities["id"][:4], "share": 0.9})
    result = stress(network_of(entities, relations), shock, rule)
    table = by_id(result)
    knocked = table[table["round"] > 0]
    assert len(knocked) == result.summary["knock_on_failures"] > 0
    assert knocked["caused_by"].isin(table.index).all()
    assert (table["defaulted"] == (table["equity"] <= 0)).all()
    assert table.loc["F13", ["equity", "defaulted"]].isna().all()
    assert "no balance sheet" in table.loc["F13", "note"]
    assert result.summary["gaps"][0]["examples"] == ["F13"]
    json.dumps(result.summary, allow_nan=False)


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("gravity", {}, "no rule 'gravity'"),
        ("debtrank", {"recovery": 0.4}, "--recovery has no meaning"),
        ("furfine", {"recovery": 40}, "between 0 and 1"),
        ("rogers-veraart", {"beta": float("nan")}, "--beta must be"),
    ],
)
def test_wrong_settings_are_refused(name, options, message):
    with pytest.raises(InputError, match=message):
        rule_named(name, **options)


def test_forced_defaults_need_a_rule_that_values_debts():
    with pytest.raises(InputError, match="values no debts"):
        credit_rule_named("supply")
