import json
import math

import numpy as np
import pandas as pd
import pytest

from knockon.modelling.provisions import losses
from knockon.modelling.provisions.curves import Curves, Outlook
from knockon.modelling.provisions.movement import Earlier, check_not_overtaken
from knockon.modelling.scenarios.scenario import Scenario
from knockon.portfolio.errors import InputError
from knockon.portfolio.exposure import expected_losses, positions
from knockon.workers.operations.provisions.options import ProvisionsOptions
from knockon.workers.operations.provisions.orders import read_curves
from tests.loans import by_facility, facilities_of, frame, run, snapshot_of

ANNUITIES = """key,target,amount,maturity,rate,lgd,repayment,dpd
current,A,1000000,2027-12-31,6%,0.4,annuity,0
late,A,1000000,2027-12-31,6%,0.4,annuity,31
"""
HAZARDS_OF_2_3_AND_4 = "id,pd,pd_2y,pd_3y\nA,0.02,0.0494,0.087424\n"


def weighted(name, weight, factor):
    return Outlook(Scenario(name=name, factors=dict.fromkeys((1, 2, 3), factor)), weight)


def assumed(result):
    return {
        row["name"]: (row["facilities"], row["exposure"]) for row in result.summary["assumptions"]
    }


def test_an_annuity_loses_on_its_opening_balances():
    """The figures are creditriskengine's."""
    result = run(ANNUITIES, HAZARDS_OF_2_3_AND_4)
    assert by_facility(result, "provision") == pytest.approx(
        {"current": 7547.169811, "late": 19233.003103}
    )
    assert result.tables["pds"]["pd"].tolist() == pytest.approx([0.02, 0.0494, 0.087424])
    assert by_facility(result, "lifetime_pd")["late"] == pytest.approx(0.087424)
    json.dumps(result.summary, allow_nan=False)


def test_scenarios_weight_losses_and_not_factors():
    outlooks = [weighted("up", 0.2, 1), weighted("flat", 0.5, 0), weighted("down", 0.3, -2)]
    result = run(
        ANNUITIES.replace("annuity,0", "annuity,60"), HAZARDS_OF_2_3_AND_4, outlooks=outlooks
    )
    assert by_facility(result, "provision")["late"] == pytest.approx(27410.019355)
    halves = [each["provision"] / 2 for each in result.summary["scenarios"]]
    assert halves == pytest.approx([5602.208339, 14344.365896, 63724.649133])


def test_a_scenarios_own_pds_move_the_stage_and_later_years():
    shocked = Outlook(Scenario(name="shock"), 0.5, pd.Series({"A": 0.5, "B": 1.0}))
    tape = "key,target,amount,maturity,lgd\na,A,100,2026-12-31,1\nb,B,100,2026-12-31,1\n"
    outlooks = [shocked, Outlook(Scenario(name="base"), 0.5)]
    result = run(tape, "id,pd\nA,0.1\nB,0.1\n", outlooks=outlooks)
    assert by_facility(result, "provision") == pytest.approx(
        {"a": (75 + 19) / 2, "b": (100 + 19) / 2}
    )


def test_the_engine_agrees_with_a_ledger_kept_payment_by_payment(monkeypatch):
    monkeypatch.setattr(losses, "BLOCK", 7)
    rng, count = np.random.default_rng(0), 120
    payments = rng.choice([1, 2, 4, 12], count)
    periods, way = rng.integers(1, 30, count), rng.choice(["bullet", "linear", "annuity"], count)
    loans = losses.Schedules(
        np.arange(count), periods / payments, payments, rng.choice([-0.005, 0.03, 0.2], count),
        way != "bullet", way == "annuity", *rng.uniform(0, 100, (2, count)),
        np.full(count, 0.5), rng.uniform(0, 150, count), np.full(count, 0.1),
    )  # fmt: skip
    hazards = rng.uniform(0, 0.3, (count, 3))
    found = losses.expected_losses(loans, [Curves(Outlook(Scenario(name="base")), hazards)])
    for n in range(count):
        interest = (1 + loans.rate[n]) ** (1 / payments[n]) - 1
        balance, surviving, flows = loans.drawn[n], 1, []
        instalment = balance * interest / (1 - (1 + interest) ** -periods[n])
        for period in range(periods[n]):
            chance = 1 - (1 - hazards[n, min(period // payments[n], 2)]) ** (1 / payments[n])
            exposure = balance + loans.to_be_drawn[n]
            covered = min(exposure, loans.cover[n])
            loss = 0.1 * covered + 0.5 * (exposure - covered)
            flows.append(surviving * chance * loss / (1 + interest) ** (period + 1))
            surviving *= 1 - chance
            repaid = {
                "linear": loans.drawn[n] / periods[n],
                "annuity": instalment - balance * interest,
            }
            balance -= repaid.get(way[n], 0)
        expected = [sum(flows[: payments[n]]), sum(flows), 1 - surviving]
        assert [each[0, n] for each in found] == pytest.approx(expected)


def test_part_years_undrawn_lines_and_collateral():
    tape = """key,target,amount,maturity,repayment,undrawn,collateral,lgd
half,A,100,2025-06-30,bullet,,,1
line,A,0,2025-06-30,overdraft,100,,1
secured,A,100,2025-12-31,,,100,
stated,A,100,2025-12-31,,,100,0.3
"""
    result = run(tape, "id,pd\nA,0.19\n", lgd=0.4, haircut=0.4, secured_lgd=0.2)
    assert by_facility(result, "provision") == pytest.approx(
        {"half": 10, "line": 75 * 0.19, "secured": 28 * 0.19, "stated": 30 * 0.19}
    )


def test_another_horizon_is_converted():
    result = run("key,target,amount,lgd\nL,A,100,1\n", "id,pd\nA,0.19\n", horizon=24)
    assert result.summary["provision"] == pytest.approx(10)
    assert "horizon" in assumed(result)


@pytest.mark.parametrize(("default_days", "on_day_90"), [(90, 3), (91, 2)])
def test_days_past_due(default_days, on_day_90):
    stages = {0: 1, 30: 1, 31: 2, 89: 2, 90: on_day_90, 91: 3}
    tape = "key,target,amount,dpd\n" + "".join(f"{days},F{days},1,{days}\n" for days in stages)
    pds = "id,pd\n" + "".join(f"F{days},0.01\n" for days in stages)
    found = by_facility(run(tape, pds, default_days=default_days), "stage")
    assert found == {str(days): stage for days, stage in stages.items()}


def test_each_stage_has_its_reason():
    tape = """key,source,target,amount,dpd,origination_pd,forborne,watch_list
overdue,K,A,1,120,,,
Another facility,K,A,1,0,,,
less than 3 times,J,A,1,0,0.0101,,
at least 3 times,K,B,1,0,0.01,,
Low risk,K,C,1,0,0.0001,,
Forborne,K,C,1,0,,1,
watch list,K,C,1,0,,,yes
20% or more,K,D,1,0,0.2,,
""".replace("overdue", "90 days or more")
    pds = "id,pd\nA,0.03\nB,0.03\nC,0.002\nD,0.2\n"
    rows = run(tape, pds, high_risk_pd=0.2).main
    assert all(row.facility in row.reason for row in rows.itertuples())
    assert rows["stage"].value_counts().to_dict() == {1: 2, 2: 4, 3: 2}
    assert by_facility(run(tape, pds, by_facility=True), "stage")["Another facility"] == 1


def test_the_origination_pd_comes_from_a_column_the_history_or_an_assumption():
    tape = """key,target,amount,start,maturity,origination_pd
column,A,1,2023-06-30,2025-12-31,0.05
score history,A,1,2023-06-30,2025-12-31,
earliest score,A,1,2015-06-30,2025-12-31,
first provision,A,1,,2025-12-31,
"""
    pds = """id,as_of,pd,pd_2y
A,2020-03-31,0.01,
A,2023-03-31,0.02,0.0494
A,2024-03-31,0.06,
A,2025-03-31,0.5,
"""
    result = run(tape, pds)
    assert result.main["facility"].equals(result.main["origination_pd_from"])
    assert by_facility(result, "pd_ratio") == pytest.approx(
        {"column": 1.2, "score history": 0.06 / 0.03, "earliest score": 6, "first provision": 1}
    )
    later = run(tape, pds, "2025-06-30", after=result)
    assert by_facility(later, "pd_ratio")["first provision"] == pytest.approx(0.5 / 0.06)


def test_cure_and_probation_count_from_the_first_run_that_finds_no_cause():
    result, stages = None, []
    for month, late in enumerate([100, 0, 0, 0, 0, 40, 0, 0, 0, 0], 1):
        tape = f"key,target,amount,dpd\nL,A,1,{late}\n"
        result = run(tape, "id,pd\nA,0.01\n", f"2024-{month:02}-28", after=result)
        stages += result.main["stage"].tolist()
    assert stages == [3, 3, 3, 3, 2, 2, 2, 2, 2, 1]


def test_a_bare_book_has_the_expected_loss_of_every_other_result():
    snapshot = snapshot_of(
        "key,target,amount,lgd,undrawn\nlive,A,100,,\nfailed,B,40,0.2,9\nunrated,C,7,,\ngone,D,5,,\n",
        events="id,type,date\nB,default,2024-03-31\nD,exit,2024-03-31\n",
    )
    result = run(snapshot, "id,pd\nA,0.02\nB,0.01\nD,0.01\n", None)
    firms = positions(snapshot).assign(pd=lambda rows: rows["id"].map({"A": 0.02}))
    assert result.summary["provision"] == pytest.approx(expected_losses(firms).sum())
    parts = {
        part["part"]: (part["exposure"], part["provision"]) for part in result.summary["parts"]
    }
    assert parts == {
        "stage 1": (100, pytest.approx(0.9)),
        "stage 2": (0, 0),
        "stage 3": (40, 8),
        "unrated": (7, None),
        "stale": (0, None),
        "exited": (5, None),
    }
    assert assumed(result)["lgd"] == (3, 112)
    assert assumed(result)["maturity"] == assumed(result)["days_past_due"] == (4, 152)
    assert "lgd" not in by_facility(result, "assumed")["failed"].split(", ")
    json.dumps(result.summary, allow_nan=False)


def test_the_movement_adds_up_in_every_stage():
    head = "key,target,amount,dpd,lgd,maturity\n"
    before = dict.fromkeys("ABCFHJ", (100, 0)) | {"D": (100, 40), "E": (100, 99), "G": (100, 99)}
    before["I"] = (100, 0)
    after = {"B": (100, 40), "C": (100, 99), "D": (100, 0), "E": (100, 0), "F": (50, 0)}
    after |= dict.fromkeys("HIN", (100, 0))

    def tape(loans):
        return head + "".join(f"{k},{k},{a},{d},0.5,2030-12-31\n" for k, (a, d) in loans.items())

    def pds(ids, **others):
        return "id,pd\n" + "".join(
            f"{k},{v}\n" for k, v in (dict.fromkeys(ids, 0.1) | others).items()
        )

    first = run(tape(before), pds("ABCDEFGHJ"))
    snapshot = snapshot_of(tape(after), events="id,type,date\nJ,default,2025-06-30\n")
    second = run(
        snapshot, pds("BCDEIN", F=0.2), "2025-12-31", after=first, cure_months=0, probation_months=0
    )
    assert second.tables["changes"].set_index("facility")["cause"].to_dict() == {
        "A": "repaid",
        "B": "migrated to stage 2",
        "C": "defaulted",
        "D": "migrated to stage 1",
        "E": "cured",
        "F": "same stage",
        "G": "ended in default",
        "H": "no longer rated",
        "I": "newly rated",
        "J": "ended in default",
        "N": "new",
    }
    lines = second.tables["movement"].set_index("cause").drop(columns="facilities")
    assert lines.loc[["balance changed", "risk changed"], "provision"].tolist() == pytest.approx(
        [-2.5, 2.5]
    )
    assert lines[:-1].apply(math.fsum).tolist() == pytest.approx(
        lines.loc["closing"].tolist(), abs=1e-9
    )
    for line, result in (("opening", first), ("closing", second)):
        totals = [*result.tables["stages"]["provision"][:3], result.summary["provision"]]
        assert lines.loc[line].tolist() == pytest.approx(totals)


@pytest.mark.parametrize(
    "pds", ["id,pd\nA,0.1\nA,0.2\n", "id,pd,pd_2y\nA,0.1,0.05\n", "id,pd,pd_3y\nA,0.1,0.3\n"]
)
def test_pds_that_make_no_curve_are_refused(pds):
    with pytest.raises(InputError, match="'A' has"):
        read_curves(frame(pds))


def test_weights_must_make_a_whole():
    assert ProvisionsOptions.of(scenarios={"a": 75, "b": 25}).weights() == {"a": 0.75, "b": 0.25}
    with pytest.raises(InputError, match=r"add up to 0\.9"):
        ProvisionsOptions.of(scenarios={"a": 0.5, "b": 0.4})


def test_a_scenario_adds_its_own_step_to_pds_that_are_older_than_the_data():
    fresh, after = pd.Series({"A": 0.01, "B": 0.2, "C": 0.01}), {"A": 0.01, "B": 0.5, "C": 1}
    shock = Outlook(Scenario(name="shock"), 1, pd.Series(after), fresh)
    tape = "key,target,amount\na,A,1\nb,B,1\nc,C,1\n"
    result = run(tape, "id,pd\nA,0.1\nB,0.5\nC,0.001\n", outlooks=[shock])
    assert by_facility(result, "pd") == pytest.approx({"a": 0.1, "b": 0.8, "c": 1})


def test_a_loan_that_is_granted_in_a_downturn_starts_in_stage_1():
    old = "key,target,amount,start\nold,A,100,2024-06-30\n"
    both = old + "new,A,100,2025-02-01\nundated,A,100,\n"
    pds, down = "id,as_of,pd\nA,2024-01-01,0.01\n", [weighted("down", 1, -2.5)]
    march = run(both, pds, "2025-03-31", outlooks=down, after=run(old, pds))
    june = run(both, pds, "2025-06-30", outlooks=down, after=march)
    for result in (march, june):
        assert by_facility(result, "stage") == {"new": 1, "old": 2, "undated": 1}
        assert by_facility(result, "pd_ratio")["new"] == pytest.approx(1)
    worse = run(both, pds + "A,2025-08-01,0.1\n", "2025-09-30", outlooks=down, after=june)
    assert set(by_facility(worse, "stage").values()) == {2}
    on_its_first_day = run(old, pds, "2024-06-30", outlooks=down)
    assert by_facility(on_its_first_day, "stage") == {"old": 1}


def test_a_closed_day_is_not_redone_with_a_later_tape():
    december, march, corrected = (
        f"key,target,amount,dpd\na,A,100,0\nb,B,50,{days}\n" for days in (45, 135, 20)
    )
    closed, later = (
        Earlier("provisions-1", result.summary, result.main)
        for result in (run(december, "id,pd\nA,0.1"), run(march, "id,pd\nA,0.1", "2025-03-31"))
    )
    for tape in (december, corrected):
        check_not_overtaken(facilities_of(tape).rows, closed, later)
    with pytest.raises(InputError, match=r"'b' would count with .* of 2025-03-31"):
        check_not_overtaken(facilities_of(march).rows, closed, later)


def test_stage_3_draws_nothing_more_and_says_so():
    tape = "key,target,amount,undrawn,dpd\na,A,100,40,0\nb,B,50,40,90\n"
    result = run(tape, "id,pd\nA,0.1\nB,0.1\n")
    assert by_facility(result, "ead") == {"a": 130, "b": 50}
    assert assumed(result)["conversion_factor"] == (1, 100)
    assert assumed(result)["frozen"] == (1, 50)


def test_a_total_over_several_creditors_says_so():
    result = run("source,target,amount\nK,A,100\nL,A,50\n", "id,pd\nA,0.1\n")
    assert any("2 creditors together" in note for note in result.summary["notes"])
