"""What a scenario does to PDs and losses, on a book that is small enough to follow by hand."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from knockon.contagion.network import Network
from knockon.contagion.rules import RULES, rule_named
from knockon.modelling.outside.reference import StandIn
from knockon.modelling.scenarios.running import Run
from knockon.modelling.scenarios.scenario import Change, Scenario
from knockon.modelling.scenarios.summary import in_brief, result_of
from knockon.modelling.scenarios.vasicek import conditional_pd
from knockon.modelling.scoring import Scoring
from knockon.modelling.study import Policy, Study
from knockon.portfolio.errors import InputError, NotFound
from knockon.portfolio.snapshot import Snapshot
from tests.books import tables

ENTITIES = """\
id,type,industry,total_assets,total_liabilities,current_assets,current_liabilities,revenue,\
cost_of_goods_sold,ebit,net_income
bank,lender,,2000,1800,,,,,,
shop,enterprise,Retail,1000,900,500,300,2000,1500,60,30
mill,enterprise,Mills,1000,700,500,300,1000,700,80,50
thin,enterprise,Mills,500,490,200,150,600,400,30,10
hollow,enterprise,Mills,400,450,200,150,500,300,40,20
gone,enterprise,Retail,100,120,50,60,100,90,-20,-30
blank,enterprise,Retail,,,,,,,,"""
RELATIONS = """\
source,target,type,amount,receivable,lgd
bank,shop,lends_to,100,,
bank,mill,lends_to,200,,0.3
bank,thin,lends_to,50,,
bank,hollow,lends_to,80,,
bank,gone,lends_to,10,,
bank,blank,lends_to,7,,
mill,shop,supplies,500,200,
thin,shop,supplies,100,40,"""
SLUMP = Change(industry="retail", item="revenue", change=-0.3)


@pytest.fixture(scope="module")
def snapshot():
    events = "id,type\ngone,default"
    return Snapshot.from_tables(tables(entities=ENTITIES, relations=RELATIONS, events=events))


@pytest.fixture(scope="module")
def trained(snapshot):
    return StandIn.of(snapshot, Study(), Policy(), "No labels.").trained()


@pytest.fixture(scope="module")
def run(snapshot, trained):
    reference, plain = Scoring.of(trained.scorer, snapshot), Network.of(snapshot)

    def run(*changes, rule="eisenberg-noe", ratio=0.0, book=None, scorer=trained.scorer, **more):
        network = Network.of(book) if book else replace(plain, capital_ratio=ratio)
        scoring = replace(reference, scorer=scorer, snapshot=network.snapshot)
        scenario = Scenario(name="s", changes=changes, **more)
        result = result_of(Run.of(scenario, scoring, network, rule and rule_named(rule)))
        return result.main.set_index("id"), result.summary

    run.scorer = trained.scorer
    return run


@pytest.mark.parametrize("rule", [*RULES, None])
def test_an_empty_scenario_changes_nothing(run, trained, rule):
    firms, summary = run(rule=rule, ratio=0.05)
    scored = trained.table.set_index("id").drop(index=["gone", "bank"], errors="ignore")
    assert firms["pd"][scored.index].equals(scored["pd"])
    assert firms["grade"].equals(firms["grade_before"])
    assert firms["fails"].isna().all()
    assert (summary["direct"], summary["network"]) == (0, 0)
    assert summary["loss"] == pytest.approx(trained.table["expected_loss"].sum())
    assert summary["exposure_without_pd"] == 7


def test_a_slump_fells_one_firm_and_its_creditors_take_the_loss(run, snapshot):
    firms, summary = run(SLUMP)
    assert firms["fails"].dropna().to_dict() == {"shop": "direct", "thin": "network"}
    shop, mill, thin = (firms.loc[firm] for firm in ("shop", "mill", "thin"))
    assert (shop["equity"], shop["loss"], shop["network"]) == pytest.approx((-50, 0.45 * 340, 0))
    assert (thin["direct"], thin["loss"]) == pytest.approx((0, 0.45 * 50))
    assert (mill["direct"], mill["caused_by"]) == (0, "shop")
    assert mill["network_equity_change"] == pytest.approx(-90)
    assert mill["pd"] > mill["pd_before"]
    assert mill["loss"] == pytest.approx(mill["pd"] * 60)
    assert firms.loc["bank", "equity"] == pytest.approx(200 - 45 - 22.5)
    assert firms.loc["gone", ["direct", "network", "loss"]].tolist() == [0, 0, 4.5]
    assert summary["loss"] == summary["loss_before"] + summary["direct"] + summary["network"]
    assert summary["loss"] == pytest.approx(firms["loss"].sum())
    assert sum(cell["exposure"] for cell in summary["migration"]) == summary["exposure"] == 687

    by_hand = snapshot.entities.set_index("id")
    by_hand.loc["mill", ["total_assets", "current_assets", "net_income"]] = [910, 455, -40]
    restated, _ = run(book=replace(snapshot, entities=by_hand.reset_index()))
    assert mill["pd"] == pytest.approx(restated.loc["mill", "pd"])


def test_debtrank_does_not_count_a_survivors_write_down_beside_its_expected_loss(run):
    firms, _ = run(Change(id="shop", item="revenue", change=-0.02), rule="debtrank")
    assert firms.loc["mill", "network_equity_change"] == pytest.approx(-20)
    assert firms.loc["shop", "loss"] == pytest.approx(firms.loc["shop", "pd"] * 0.45 * 340)


def test_lost_orders_reach_a_suppliers_revenue(run):
    firms, _ = run(Change(id="shop", item="revenue", change=-0.1), rule="supply")
    assert firms.loc["mill", "network_equity_change"] == pytest.approx(-0.1 * 500 * 0.3)
    assert firms.loc["mill", "network"] > 0 == firms.loc["mill", "direct"]


@pytest.mark.parametrize("rule", ["eisenberg-noe", None])
def test_failure_at_a_capital_ratio_and_without_equity(run, rule):
    def failing(ratio, **losses):
        rows = [Change(id=firm, item="equity", amount=-loss) for firm, loss in losses.items()]
        firms, _ = run(*rows, ratio=ratio, rule=rule)
        return set(firms.index[firms["fails"] == "direct"])

    assert failing(0, shop=60, hollow=40) == {"hollow"}
    assert failing(0.05, shop=60, thin=9, hollow=39) == {"shop"}
    assert failing(0.05, shop=50, thin=10) == {"thin"}


def test_the_narrowest_row_holds_and_the_network_values_its_own_claims(run):
    rows = [Change(id="mill", item="total_assets", change=-0.01)]
    firms, _ = run(*rows, Change(item="total_assets", change=-0.02), rule=None)
    changes = firms["direct_equity_change"]
    assert changes[["mill", "shop", "gone"]].tolist() == pytest.approx([-8, -20, 0])


def test_a_factor_conditions_each_pd_once(run):
    firms, summary = run(factors={1: -2, 2: -3})
    assert np.allclose(firms["pd"], conditional_pd(firms["pd_before"], -2), equal_nan=True)
    assert summary["direct"] > 0 == summary["network"]


def test_a_firm_that_leaves_what_the_model_can_rate_stays_in_the_totals(run):
    class Narrow(type(run.scorer.domain)):
        def causes(self, panel):
            names = [feature.name for feature in panel.features]
            returns = panel.values[panel.rows, names.index("entities.net_income/total_assets")]
            return super().causes(panel).mask(returns < -0.1, "it is unlike the others")

    scorer = replace(run.scorer)
    vars(scorer)["domain"] = Narrow()
    firms, summary = run(Change(id="mill", item="total_assets", change=-0.3), scorer=scorer)
    assert summary["beyond_model"] == 1
    assert "beyond what the model" in summary["notices"][0]
    assert firms.loc["mill", "loss"] > firms.loc["mill", "loss_before"]


def test_moves_against_the_known_sign_are_counted(run):
    class Contrary(type(run.scorer)):
        def log_odds(self, panel):
            return -8 - super().log_odds(panel)

    slight = Change(industry="Mills", item="revenue", change=-0.01)
    assert run(slight)[1]["against_sign"] == 0
    contrary = Contrary(run.scorer.saved, run.scorer.encoder, run.scorer.members)
    _, summary = run(slight, scorer=replace(contrary, folder=run.scorer.folder))
    assert summary["against_sign"] == 3
    assert "for 3 firms" in summary["notices"][0]


def test_without_debts_the_spend_is_at_stake(run, snapshot):
    trade = snapshot.relations.query("type == 'supplies'").assign(receivable=np.nan)
    book = replace(snapshot, relations=trade.reset_index(drop=True))
    firms, summary = run(rule="supply", book=book, failing=("mill",))
    assert (summary["measure"], firms.loc["mill", "loss"]) == ("spend at risk", 500)
    assert pd.isna(firms.loc["mill", "caused_by"])


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        (Change(id="Shop", item="revenue", change=-0.1), NotFound, "'Shop'"),
        (Change(industry="Mines", item="revenue", change=-0.1), NotFound, "'Mills', 'Retail'"),
        (Change(item="revenu", change=-0.1), InputError, "Did you mean revenue"),
        (Change(id="shop", item="revenue", amount=-1e6), InputError, "Check the unit"),
    ],
)
def test_what_the_portfolio_lacks_is_refused(run, change, error, message):
    with pytest.raises(error, match=message):
        run(change)


def test_other_results_are_told_what_a_run_assumed(snapshot, trained):
    scenario, scoring = Scenario(name="s", changes=(SLUMP,)), Scoring.of(trained.scorer, snapshot)
    run = Run.of(scenario, scoring, Network.of(snapshot), rule_named("eisenberg-noe"))
    said = " ".join(in_brief(replace(run, against_sign=run.network.ids == "mill")))
    for expected in ("eisenberg-noe", "PD of 1: 2.", "no revenue (1)", "known sign (1)"):
        assert expected in said
