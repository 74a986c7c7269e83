"""Reverse stress, support and mitigation, against worked cases and brute force."""

from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd
import pytest

from knockon.contagion.remedies.mitigation import Mitigation, mitigate
from knockon.contagion.remedies.reverse import Direction, reverse_stress
from knockon.contagion.remedies.support import support
from knockon.contagion.rules import RULES, DebtRank, EisenbergNoe, Furfine, RogersVeraart
from knockon.contagion.stress import stress
from knockon.portfolio.errors import InputError
from tests.contagion.networks import by_id, firm, link, network_of, random_frames, shock

OWES = np.array([[0, 80, 0, 0], [0, 0, 60, 0], [10, 0, 0, 0], [0, 0, 0, 0]], float)
OWED_OUTSIDE = np.array([20.0, 40, 70, 100])
SHOCK = shock(A=60, B=20, D=100)
"""It leaves the worked case's external assets: 50, 10, 22 and 20."""


def circle(owes=OWES, outside=OWED_OUTSIDE, external=(110, 30, 22, 120), unit=1.0):
    ids = "ABCD"
    sheets = zip(ids, external + owes.sum(axis=0), outside + owes.sum(axis=1), strict=True)
    return network_of(
        [firm(id, unit * assets, unit * debts) for id, assets, debts in sheets],
        [link(ids[j], "lends_to", ids[i], unit * owes[i, j]) for i, j in np.argwhere(owes)],
    )


def total(result, measure):
    (found,) = (row for row in result.summary["totals"] if row["measure"] == measure)
    return found["before"], found["after"]


def fails(network, table, rule, target):
    return by_id(stress(network, table, rule))["defaulted"][target]


@pytest.fixture(scope="module")
def worked():
    return circle()


@pytest.mark.parametrize(("struck", "loss"), [(("A",), 110 / 3), (("B",), 40 / 3), ((), 282 / 11)])
def test_reverse_stress_matches_the_worked_case(worked, struck, loss):
    summary = reverse_stress(worked, "C", Direction(struck), EisenbergNoe()).summary
    assert (summary["verdict"], summary["direct_loss"]) == ("found", pytest.approx(loss, 1e-6))
    assert summary["route"][-1]["id"] == "C"


def test_a_target_out_of_reach_gets_no_shock(worked):
    result = reverse_stress(worked, "C", Direction(("D",)), EisenbergNoe())
    assert (result.summary["verdict"], result.summary["target_equity"]) == ("unreachable", 2)
    assert result.main.empty


@pytest.mark.parametrize("rule", [kind() for kind in RULES.values()], ids=lambda rule: rule.name)
def test_the_shock_found_fells_the_target_and_a_smaller_one_does_not(rule):
    network = network_of(
        [
            firm("maker", 100, 95, region="north", revenue=80, cost_of_goods_sold=50),
            firm("mill", 100, 90, region="south", revenue=60),
            firm("mine", 100, 80, region="south", revenue=40),
        ],
        [
            link("maker", "lends_to", "mill", 40),
            link("mill", "lends_to", "mine", 30),
            link("mill", "supplies", "maker", 20),
        ],
    )
    network = replace(network, capital_ratio=0.02)
    result = reverse_stress(network, "maker", Direction(region="south"), rule)
    smaller = result.main.assign(share=result.summary["survives_share"])
    assert result.summary["survives_share"] == pytest.approx(result.summary["share"], 2e-6)
    assert fails(network, result.main, rule, "maker")
    assert not fails(network, smaller, rule, "maker")


def test_a_borrower_without_a_balance_sheet_can_still_fail_outright():
    network = network_of([firm("bank", 100, 90), firm("x")], [link("bank", "lends_to", "x", 50)])
    result = reverse_stress(network, "bank", Direction(("x",)), EisenbergNoe())
    assert result.summary["verdict"] == "outright failure"
    assert fails(network, result.main, EisenbergNoe(), "bank")
    with pytest.raises(InputError, match="no balance sheet"):
        reverse_stress(network, "x", Direction(), EisenbergNoe())


def test_a_target_that_had_failed_is_refused():
    network = network_of(
        [firm("bank", 100, 90), firm("x", 50, 60)], [link("bank", "lends_to", "x", 5)]
    )
    with pytest.raises(InputError, match="already insolvent"):
        reverse_stress(network, "x", Direction(("bank",)), EisenbergNoe())


@pytest.mark.parametrize(
    ("budget", "unpaid", "unit"), [(10, 167.9787234, 1e-4), (50, 80, 1e12), (130, 0, 1)]
)
def test_support_matches_the_worked_case_in_any_unit(budget, unpaid, unit):
    struck = SHOCK.assign(loss=SHOCK["loss"] * unit)
    result = support(circle(unit=unit), struck, EisenbergNoe(), budget * unit)
    assert np.divide(total(result, "all_creditors_loss"), unit) == pytest.approx(
        [192.23404255, unpaid], abs=1e-5
    )
    assert (result.summary["method"], result.summary["optimal"]) == ("linear program", True)
    assert result.summary["spent"] <= budget * unit


def test_support_stops_when_everybody_stands_and_keeps_the_rest(worked):
    result = support(worked, SHOCK, EisenbergNoe(), 1000)
    assert by_id(result)["support"].to_dict() == pytest.approx({"D": 80, "A": 40, "B": 10})
    assert total(result, "failures") == (4, 0)
    inside = support(worked, SHOCK, EisenbergNoe(), 1000, "network")
    assert by_id(inside)["support"].to_dict() == pytest.approx({"A": 40, "B": 10})


@pytest.mark.parametrize("seed", range(3))
def test_the_linear_program_matches_brute_force(seed):
    rng, budget, steps = np.random.default_rng(seed), 30, 30
    owes = rng.uniform(0, 60, (4, 4)) * (rng.random((4, 4)) < 0.7) * (1 - np.eye(4))
    outside = rng.uniform(5, 40, 4)
    debts = outside + owes.sum(axis=1)
    external = np.maximum(debts - owes.sum(axis=0), 0) + 5
    left = external * rng.uniform(0, 0.7, 4)
    plans = np.array([p for p in product(range(steps + 1), repeat=3) if sum(p) <= steps])
    plans = np.column_stack([plans, steps - plans.sum(axis=1)]) * (budget / steps)
    paid = np.tile(debts, (len(plans), 1))
    for _ in range(300):
        paid = np.minimum(debts, left + plans + (paid / debts) @ owes)
    unpaid = 1 - paid / debts
    struck = pd.DataFrame({"id": list("ABCD"), "loss": external - left})
    for protect, weights in {"creditors": debts, "network": owes.sum(axis=1)}.items():
        result = support(circle(owes, outside, external), struck, EisenbergNoe(), budget, protect)
        best, found = (unpaid @ weights).min(), result.summary["totals"][0]["after"]
        assert result.summary["optimal"]
        assert best - 0.5 <= found <= best + 1e-6


@pytest.fixture(scope="module")
def stated_lgds():
    """Rescuing `small` saves more for each unit, but `large` saves more with a budget of 10."""
    return network_of(
        [firm("bank", 500, 300), firm("large", 101, 100), firm("small", 11, 10)],
        [
            link("bank", "lends_to", "large", 100, lgd=0.6),
            link("bank", "lends_to", "small", 10, lgd=0.9),
        ],
    )


@pytest.mark.parametrize("rule", [EisenbergNoe(), Furfine(), RogersVeraart()])
def test_with_stated_lgds_only_a_whole_rescue_helps_and_no_optimum_is_claimed(stated_lgds, rule):
    result = support(stated_lgds, shock(large=10.5, small=2), rule, 10)
    assert (result.summary["method"], result.summary["optimal"]) == ("heuristic", False)
    assert total(result, "knock_on_loss") == pytest.approx((69, 9))
    assert "heuristic" in result.summary["conclusion"][1]


def test_a_rescue_reaches_the_capital_ratio(stated_lgds):
    network = replace(stated_lgds, capital_ratio=0.005)
    result = support(network, shock(large=10.5), EisenbergNoe(), 20)
    assert result.summary["spent"] == pytest.approx(100 / 0.995 - 90.5)
    assert total(result, "failures") == (1, 0)


@pytest.mark.parametrize(
    ("seed", "rule"), list(enumerate([EisenbergNoe(), Furfine(), RogersVeraart(), DebtRank()]))
)
def test_what_a_plan_saves_is_what_stress_gives_on_the_edited_accounts(seed, rule):
    entities, relations = random_frames(seed)
    struck = pd.DataFrame({"id": entities["id"][:6], "loss": 30.0})
    result = support(network_of(entities, relations), struck, rule, 40, "network")
    given = entities["id"].map(by_id(result)["support"]).fillna(0)
    edited = entities.assign(total_assets=entities["total_assets"] + given)
    again = stress(network_of(edited, relations), struck, rule).summary
    before, after = total(result, "knock_on_loss")
    assert before > after == pytest.approx(again["knock_on_loss"])
    assert given.sum() <= 40


def test_the_heuristic_rescues_the_cheapest_of_many():
    count = 120
    ids = [f"F{number:03}" for number in range(count)]
    network = network_of(
        [firm("bank", 1e6, 1e5), *(firm(id, 201, 200) for id in ids)],
        [link("bank", "lends_to", id, 200) for id in ids],
    )
    struck = pd.DataFrame({"id": ids, "loss": np.arange(count) + 2.0})
    result = support(network, struck, Furfine(), sum(range(101)) + 0.5)
    assert sorted(result.main["id"]) == ids[:100]


@pytest.fixture(scope="module")
def chain():
    return network_of(
        [firm("top", 200, 150), firm("bank", 200, 180), firm("x", 150, 120), firm("g", 90, 70)],
        [link("top", "lends_to", "bank", 90), link("bank", "lends_to", "x", 100)],
    )


def test_a_cut_spares_the_lender_and_its_own_creditors(chain):
    result = mitigate(chain, Mitigation("bank", "x", share=0.6), EisenbergNoe())
    assert total(result, "own_knock_on_loss") == pytest.approx((45, 18))
    assert total(result, "knock_on_loss") == pytest.approx((45 + 12.5, 18))
    assert total(result, "failures") == (2, 1)


def test_a_guarantee_is_worth_what_its_guarantor_can_pay(chain):
    after = by_id(mitigate(chain, Mitigation("bank", "x", guarantor="g"), EisenbergNoe()))
    assert after["knock_on_after"][["g", "bank"]].tolist() == pytest.approx([45, 45 * 25 / 115])
    assert after["fails_after"][["g", "bank"]].tolist() == [True, False]


def test_the_cash_from_a_cut_does_not_enlarge_the_shock(chain):
    struck = pd.DataFrame({"id": ["bank"], "share": [0.1]})
    after = by_id(mitigate(chain, Mitigation("bank", "x"), EisenbergNoe(), struck))
    assert after["equity_after"]["bank"] == after["equity_before"]["bank"] == 10


def test_an_exposure_that_does_not_exist_is_refused(chain):
    with pytest.raises(InputError, match="lender first"):
        mitigate(chain, Mitigation("x", "bank"), EisenbergNoe())


@pytest.mark.parametrize("sheet", [(), (100, 90)])
def test_a_region_without_balance_sheets_is_not_called_harmless(sheet):
    network = network_of(
        [firm("bank", 900, 850), firm("x", region="south"), firm("y", *sheet, region="south")],
        [link("bank", "lends_to", "x", 200), link("bank", "lends_to", "y", 20)],
    )
    result = reverse_stress(network, "bank", Direction(region="south"), EisenbergNoe())
    assert result.summary["verdict"] == "outright failure"
    assert fails(network, result.main, EisenbergNoe(), "bank")
    said = reverse_stress(network, "bank", Direction(("bank", "x")), EisenbergNoe())
    assert "leaves out 1 firm" in said.summary["conclusion"][1]
    assert "but bank defaults" in said.summary["conclusion"][2]


@pytest.fixture(scope="module")
def one_insolvent():
    """`e` pays 90% of its debts before any shock."""
    return network_of(
        [firm("bank", 200, 180), firm("x", 150, 120), firm("e", 90, 100), firm("g", 90, 70)],
        [link("bank", "lends_to", "x", 100), link("bank", "lends_to", "e", 40)],
    )


def test_sparing_an_earlier_loss_makes_no_loss_negative(one_insolvent):
    result = mitigate(one_insolvent, Mitigation("bank", "e"), EisenbergNoe(), shock(x=36))
    assert total(result, "own_knock_on_loss") == pytest.approx((5 + 4, 5))
    assert "includes 4 that earlier" in result.summary["conclusion"][-1]
    assert by_id(result)["defaulted_before"]["e"]


def test_a_firm_that_had_failed_neither_guarantees_nor_gets_support(one_insolvent):
    with pytest.raises(InputError, match="has failed"):
        mitigate(one_insolvent, Mitigation("bank", "x", guarantor="e"), EisenbergNoe())
    said = support(one_insolvent, shock(x=36), EisenbergNoe(), 3).summary["conclusion"]
    assert "No plan may help the 1 firm" in said[2]


def test_a_mitigation_says_whom_it_brings_down(chain):
    said = mitigate(chain, Mitigation("bank", "x", guarantor="g"), EisenbergNoe()).summary
    assert said["conclusion"][2:] == ["It rescues bank.", "It brings down g."]


def test_an_answer_from_a_few_of_the_banks_loans_says_so():
    totals = {"interbank_assets": 50, "interbank_liabilities": 50}
    network = network_of(
        [firm(id, 200, 180, **totals) for id in "abc"], [link("a", "lends_to", "b", 5)]
    )
    for result in (
        reverse_stress(network, "a", Direction(("b",)), EisenbergNoe()),
        support(network, shock(b=50), EisenbergNoe(), 10),
        mitigate(network, Mitigation("a", "b"), EisenbergNoe()),
    ):
        assert "only the loans on record" in result.summary["conclusion"][-1]


def test_a_cut_leaves_a_borrower_owing_as_much_even_beyond_its_statement():
    network = network_of(
        [firm("a", 900, 500), firm("b", 900, 500), firm("x", 110, 100)],
        [link(bank, "lends_to", "x", 100) for bank in "ab"],
    )
    after = by_id(mitigate(network, Mitigation("a", "x"), EisenbergNoe(), shock(x=60)))
    assert after["knock_on_after"][["a", "b"]].tolist() == pytest.approx([0, 25])


def test_a_loan_that_is_cut_is_not_missed_from_the_totals():
    network = network_of(
        [firm("a", 200, 180, interbank_assets=50), firm("b", 200, 180, interbank_liabilities=50)],
        [link("a", "lends_to", "b", 50)],
    )
    assert not mitigate(network, Mitigation("a", "b", 0.5), EisenbergNoe()).summary["gaps"]
