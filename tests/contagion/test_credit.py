"""The four credit rules: reference values, guarantees, the baseline and slow circles."""

from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.contagion_baseline import PlainIteration
from knockon.contagion import cascade
from knockon.contagion.rules import DebtRank, EisenbergNoe, Furfine, RogersVeraart
from knockon.contagion.stress import stress
from knockon.portfolio.errors import NotConverged
from tests.contagion.networks import (
    NEVA_CASES,
    by_id,
    firm,
    link,
    network_of,
    neva_frames,
    neva_rules,
    random_frames,
    random_shock,
    shock,
)

CREDIT_RULES = [EisenbergNoe(), Furfine(0.3), RogersVeraart(0.6, 0.8), DebtRank()]


@pytest.mark.parametrize("textbook", [True, False])
@pytest.mark.parametrize("case", NEVA_CASES, ids=lambda case: case["name"])
def test_matches_neva(case, textbook):
    """Any loss brings down a firm without equity, and in these cases each such firm has one."""
    entities, relations, losses = neva_frames(case)
    network = network_of(
        entities, relations.assign(lgd=0.1 if textbook else None), textbook=textbook
    )
    for name, rule in neva_rules(case).items():
        result, expected = stress(network, losses, rule).main, case["expected"][name]
        for column in ("equity", "claim_value"):
            np.testing.assert_allclose(result[column], expected[column], atol=1e-8, rtol=0)
        assert np.flatnonzero(result["defaulted"]).tolist() == expected["defaulted"]


@settings(max_examples=10)
@given(seed=st.integers(0, 10**6), textbook=st.booleans())
def test_matches_a_plain_iteration_with_guarantees_and_earlier_defaults(seed, textbook):
    events = [{"id": "F07", "type": "default"}]
    entities, relations = random_frames(seed)
    network = network_of(entities, relations, events=events, textbook=textbook)
    # The plain iteration knows no firm that is written down before the shock.
    thin = entities.query("total_liabilities >= total_assets")[["id"]].assign(share=0.01)
    struck = pd.concat([random_shock(seed, entities), thin]).drop_duplicates("id")
    for rule in CREDIT_RULES:
        result = stress(network, struck, rule).main
        direct = result["direct_loss"].to_numpy()
        expected = PlainIteration(network, rule).losses(direct, network.column("in_default"))
        found = direct + result["knock_on_loss"] + result["baseline_loss"]
        np.testing.assert_allclose(found, expected, atol=1e-9)


@pytest.mark.parametrize("unit", [1, 0.1, 1 / 3, 1e9 / 7])
def test_equity_of_exactly_zero_is_a_default_in_any_currency(unit):
    network = network_of(
        [firm("a", 0.8 * unit, 0.7 * unit), firm("b", 9 * unit, unit)],
        [link("b", "lends_to", "a", 0.5 * unit)],
    )
    result = by_id(stress(network, shock(a=0.1 * unit), Furfine(0)))
    assert result.loc["a", ["equity", "defaulted"]].tolist() == [0, True]
    assert result.loc["b", "knock_on_loss"] == pytest.approx(0.5 * unit)


def test_a_cascade_is_played_back_round_by_round():
    """`a` pays 90%. That fells `b`, which then pays 99%, and `g` makes up part of the rest."""
    network = network_of(
        [firm("a", 110, 100), firm("b", 104, 100), firm("c", 900, 0), firm("g", 900, 0)],
        [
            link("b", "lends_to", "a", 20),
            link("b", "lends_to", "a", 30),
            link("c", "lends_to", "b", 80),
            link("g", "guarantees", "b", 0.3, beneficiary="c"),
        ],
    )
    result = stress(network, shock(a=20), EisenbergNoe())
    assert result.main["hit_round"].tolist() == [0, 1, 2, 2]
    assert result.main["cause"].tolist() == ["shock", "debt", "debt", "guarantee"]
    assert result.tables["transfers"].round(9).to_numpy().tolist() == [
        ["a", "b", "debt", 1, 5],
        ["b", "c", "debt", 2, 0.5],
        ["b", "g", "guarantee", 2, 0.3],
    ]
    assert result.tables["timeline"].round(9).to_dict("list") == {
        "round": [0, 1, 2],
        "hit": [1, 1, 2],
        "failures": [1, 1, 0],
        "loss": [20, 5, 0.8],
        "total_hit": [1, 2, 4],
        "total_failures": [1, 2, 2],
        "total_loss": [20, 25, 25.8],
    }


@pytest.mark.parametrize(
    ("textbook", "loss", "expected"),
    [(False, 0, [10, 0, 90]), (False, 10, [0, 15, 85]), (True, 10, [10, 5, 85])],
)
def test_a_firm_without_equity_is_brought_down_by_its_shock_unless_in_the_textbook(
    textbook, loss, expected
):
    entities = [firm("thin", 80, 100), firm("bank", 200, 100)]
    network = network_of(entities, [link("bank", "lends_to", "thin", 50)], textbook=textbook)
    firms = by_id(stress(network, shock(thin=loss), EisenbergNoe()))
    columns = ["baseline_loss", "knock_on_loss", "equity"]
    assert firms.loc["bank", columns].tolist() == pytest.approx(expected)
    assert firms.loc["thin", "defaulted_before"] == (textbook or not loss)
    assert firms.loc["thin", "defaulted"]


@pytest.mark.parametrize("rule", CREDIT_RULES, ids=lambda rule: rule.name)
@pytest.mark.parametrize("loss", [50, 140])
def test_a_stated_lgd_is_what_a_claim_loses_under_every_rule(rule, loss):
    """At a loss of 50 the debtor fails with no shortfall at all."""
    lgds = {"secured": 0, "junior": 0.9, "plain": None}
    frames = (
        [firm("debtor", 200, 150), *(firm(id, 900, 0) for id in lgds)],
        [link(id, "lends_to", "debtor", 40, lgd=lgd) for id, lgd in lgds.items()],
    )
    stated, textbook = (
        by_id(stress(network_of(*frames, textbook=textbook), shock(debtor=loss), rule))
        for textbook in (False, True)
    )
    by_rule = textbook.loc["plain", "loss"]
    assert stated["loss"][list(lgds)].tolist() == pytest.approx([0, 36, by_rule])
    assert textbook["loss"][list(lgds)].tolist() == pytest.approx([by_rule] * 3)


def test_a_default_on_record_fells_nobody_who_is_still_live():
    network = network_of(
        [firm("dead"), firm("lessor", 200, 190), firm("bank", 900, 0)],
        [link("lessor", "lends_to", "dead", 100), link("bank", "lends_to", "lessor", 100)],
        events=[{"id": "dead", "type": "default"}],
    )
    firms = by_id(stress(network, shock(bank=1), Furfine()))
    assert firms["baseline_loss"].to_dict() == {"bank": 0, "dead": 0, "lessor": 45}
    assert firms.loc["lessor", ["defaulted", "note"]].tolist() == [False, "no equity"]


@pytest.mark.parametrize("sheet", [(1000, 880), ()])
def test_a_firm_can_be_made_to_fail_whatever_its_assets(sheet):
    network = network_of(
        [firm("lessor", *sheet), firm("client"), firm("bank", 9000, 8000)],
        [link("lessor", "lends_to", "client", 900), link("bank", "lends_to", "lessor", 800)],
    )
    result = stress(network, pd.DataFrame({"id": ["lessor"], "fails": ["yes"]}), EisenbergNoe())
    firms = by_id(result)
    assert firms.loc["lessor", ["defaulted", "round", "cause"]].tolist() == [True, 0, "shock"]
    assert firms.loc["bank", ["loss", "hit_round", "caused_by"]].tolist() == [360, 1, "lessor"]
    assert (result.summary["shocked"], result.summary["direct_failures"]) == (1, 1)


def guaranteed(*guarantees, backer=None):
    """The debtor owes 100 and is left with 60. Of that debt 50 is to one bank and 25 to another."""
    backer = backer or firm("g", 500, 100)
    entities = [
        firm("d", 110, 100),
        firm("b1", 99, 9),
        firm("b2", 99, 9),
        firm("h", 500, 9),
        backer,
    ]
    loans = [link("b1", "lends_to", "d", 20), link("b1", "lends_to", "d", 30)]
    network = network_of(entities, [*loans, link("b2", "lends_to", "d", 25), *guarantees])
    return by_id(stress(network, shock(d=50), EisenbergNoe()))


@pytest.mark.parametrize(
    ("guarantees", "losses"),
    [
        ([("g", 999, "b1")], [0, 10, 20, 0]),
        ([("g", None, "b1")], [0, 10, 20, 0]),
        ([("g", 8, "b1")], [12, 10, 8, 0]),
        ([("g", 20, None)], [10, 5, 20, 0]),
        ([("g", 999, None)], [0, 0, 40, 0]),
        ([("g", 30, "b1"), ("h", 10, "b1")], [0, 10, 15, 5]),
        ([("g", 999, None), ("h", 15, "b1")], [0, 0, 25, 15]),
        ([("g", 999, "a bank elsewhere")], [20, 10, 10, 0]),
        ([("g", 999, "h")], [20, 10, 0, 0]),
    ],
)
def test_guarantees_pay_at_most_the_shortfall(guarantees, losses):
    result = guaranteed(
        *(link(by, "guarantees", "d", limit, beneficiary=to) for by, limit, to in guarantees)
    )
    assert result.loc[["b1", "b2", "g", "h"], "knock_on_loss"].tolist() == pytest.approx(losses)


def test_a_guarantor_that_the_call_brings_down_pays_its_share():
    result = guaranteed(
        link("g", "guarantees", "d", 50, beneficiary="b1"), backer=firm("g", 90, 80)
    )
    assert result.loc["g", ["round", "cause", "caused_by"]].tolist() == [1, "guarantee", "d"]
    assert result.loc["b1", "knock_on_loss"] == pytest.approx(20 * (1 - 90 / 100))


def test_a_person_who_guarantees_is_not_taken_to_own_nothing():
    result = guaranteed(
        link("g", "guarantees", "d", 50, beneficiary="b1"), backer=firm("g", type="person")
    )
    assert result.loc["g", ["guarantees_called", "note"]].tolist() == [20, "no balance sheet"]
    assert pd.isna(result.loc["g", "defaulted"])
    assert result.loc["b1", "knock_on_loss"] == 0
    assert result.loc["b1", "note"] == "unverified guarantor"


def circle(mutual, outside, equity):
    total = mutual + outside
    return network_of(
        [firm(name, total + equity, total) for name in "ab"],
        [link("a", "lends_to", "b", mutual), link("b", "lends_to", "a", mutual)],
    )


@pytest.mark.parametrize("mutual", [100, 10**4, 10**6])
def test_a_nearly_closed_circle_still_clears_exactly(mutual):
    result = stress(circle(mutual, 1, 0.125), shock(a=0.75, b=0.25), EisenbergNoe()).main
    total, short_a, short_b = Fraction(mutual + 1), Fraction(5, 8), Fraction(1, 8)
    unpaid = total * (total * short_a + mutual * short_b) / (total**2 - mutual**2)
    assert result["equity"][0] == pytest.approx(-float(unpaid), abs=1e-8, rel=1e-13)


@pytest.mark.parametrize("equity", [1000, 1000 - 1e-3])
def test_a_circle_that_never_damps_loses_everything(equity):
    result = stress(circle(1000, 1, equity), shock(a=1e-4), DebtRank()).main
    assert result["claim_value"].tolist() == [0, 0]


def test_an_unfinished_solve_is_an_error(monkeypatch):
    monkeypatch.setattr(cascade, "MOST_LEAPS", 1)
    with pytest.raises(NotConverged, match="no result"):
        stress(circle(10**6, 1, 0.125), shock(a=0.75, b=0.25), EisenbergNoe())


@pytest.mark.parametrize(
    ("rule", "lgd", "equity"),
    [(EisenbergNoe(), None, 50), (EisenbergNoe(), 0.45, 100), (Furfine(0.3), None, 100)],
)
def test_only_clearing_writes_down_a_firm_without_equity_that_no_loss_reaches(rule, lgd, equity):
    network = network_of(
        [firm("bank", 1000, 900), firm("thin", 100, 200), firm("other", 50, 10)],
        [link("bank", "lends_to", "thin", 100, lgd=lgd)],
    )
    bank = by_id(stress(network, shock(other=1), rule)).loc["bank"]
    assert (bank["equity"], bank["knock_on_loss"]) == (equity, 0)
