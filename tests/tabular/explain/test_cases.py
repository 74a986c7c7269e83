"""One firm's explanation, from a real model and without any service."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from benchmarks.explanations import Trained
from knockon.evaluation.drift import Baseline
from knockon.modelling.domain import Domain
from knockon.modelling.explain import counterparties, story
from knockon.modelling.explain.case import Case
from knockon.modelling.explain.findings import findings
from knockon.modelling.explain.what_if import number_typed, supposing
from knockon.portfolio.economy import generate, true_ties
from knockon.portfolio.errors import InputError
from knockon.portfolio.unrated import NO_EVIDENCE
from tests.tabular.portfolios import changed, history, snapshot_of

FIRMS = 600
MOMENT = pd.Timestamp("2020-06-30")


@pytest.fixture(scope="module")
def trained():
    """Firms fail by their own leverage and that of their main customer, the next firm."""
    random = np.random.default_rng(0)
    ids, leverage = np.array([f"F{i:03}" for i in range(FIRMS)]), random.uniform(10, 90, FIRMS)
    leverage[[0, 1, 2]] = 50, 89, 11
    entities = pd.DataFrame(
        {
            "id": ids,
            "region": random.choice(["North", "South"], FIRMS),
            "total_assets": 100.0,
            "total_liabilities": leverage,
            "equity": 100 - leverage,
        }
    )
    relations = pd.concat(
        pd.DataFrame({"source": ids, "target": np.roll(ids, -step), "amount": amount})
        for step, amount in ((1, 90.0), (2, 10.0))
    ).assign(type="supplies")
    fails = leverage + np.roll(leverage, -1) + random.normal(0, 8, FIRMS) > 120
    labels = pd.DataFrame({"id": ids, "label": fails})
    snapshot = snapshot_of(entities=entities, relations=relations, labels=labels)
    return Trained.of(snapshot, ["gbdt"], rounds=200)


@pytest.fixture(scope="module")
def case(trained):
    return trained.case("F000", pd.NaT)


def test_a_weak_customer_is_the_reason_the_network_risk_and_the_counterparty(trained, case):
    found = json.loads(json.dumps(findings(case, {}, []), allow_nan=False))
    assert found["pd"] == pytest.approx(1 / (1 + np.exp(-trained.log_odds[0])))
    reason, party = found["reasons"][0], found["counterparties"][0]
    assert reason["text"].startswith("Its customers look riskier than")
    assert reason["confirmed"]
    assert reason["pd_as_peers"] < found["pd"] / 2
    assert found["risk"]["network"] > found["risk"]["own"]
    assert sum(found["risk"].values()) == pytest.approx(found["pd"])
    assert (party["id"], party["roles"], party["amount"]) == ("F001", ["customer"], 90)
    assert found["search"] == {"counterparties": 4, "checked": 4, "cut": False}
    assert findings(case, {}, ["F001"])["what_if"]["pd"] == party["pd_without"]


def test_a_counterparty_has_its_standing_and_what_it_owes(case):
    relations = case.snapshot.relations.assign(receivable=7.0)
    events = pd.DataFrame({"id": ["F001"], "type": "bankruptcy", "date": "2020-02-01"})
    snapshot = changed(case.snapshot, relations=relations, events=events)
    (party,) = counterparties.with_positions([{"id": "F001"}], snapshot, "F000")
    assert (party["standing"], party["defaulted"], party["exposure"]) == (
        "default",
        "2020-02-01",
        7,
    )


def test_an_unrated_firm_has_a_cause_and_no_figure(trained):
    domain = Domain.fit(trained.dataset.panel, trained.dataset.examples("train").states)
    saved = trained.scorer.saved.model_copy(update={"domain": domain})
    entities = pd.concat([trained.snapshot.entities, pd.DataFrame({"id": ["new"]})])
    snapshot = changed(trained.snapshot, entities=entities.assign(type="enterprise"))
    case = Case(replace(trained.scorer, saved=saved), snapshot, "new", pd.NaT)
    found = json.loads(json.dumps(findings(case, {"region": "North"}, []), allow_nan=False))
    assert (found["pd"], found["grade"], found["reasons"]) == (None, "unrated", [])
    assert found["unrated"] == found["what_if"]["unrated"] == NO_EVIDENCE
    assert found["what_if"]["pd"] is None

    result = dict.fromkeys(("name", "as_of", "industry", "region", "override", "outdated"))
    result |= dict.fromkeys(("synthetic", "same_as_stored", "newer_statement"))
    result |= {"id": "new", "portfolio": "book", "revision": 1, "model_id": "gbdt-1"}
    result |= {"standing": "live", "final_grade": "unrated", "horizon_months": 12, **found}
    assert story.opening(result)[1:] == [
        "No PD from gbdt-1, on revision 1.",
        f"It is unrated because {NO_EVIDENCE}.",
    ]
    assert "%</b>" not in story.page(result)


def test_a_cut_search_says_so_and_begins_with_the_likeliest(case, monkeypatch):
    monkeypatch.setattr(counterparties, "WORK", 1)
    found = findings(case, {}, [])
    assert found["search"] == {"counterparties": 4, "checked": 3, "cut": True}
    assert found["counterparties"][0]["id"] == "F001"


def test_equity_and_the_pd_follow_liabilities(case):
    scenario = findings(case, {"Total Liabilities": "-80%", "region": "south"}, [])["what_if"]
    changes = {change["column"]: change["to"] for change in scenario["changes"]}
    assert changes == {"total_liabilities": 10, "region": "South", "equity": 90}
    assert scenario["pd"] < case.probability / 2
    assert case.snapshot.entities["total_liabilities"][0] == 50


@pytest.mark.parametrize(
    ("what_if", "without", "message"),
    [
        ({"total_liability": "1"}, [], "Did you mean total_liabilities"),
        ({"id": "F002"}, [], "There are: equity, "),
        ({"equity": "lots"}, [], "takes a number"),
        ({"total_liabilities": "20%"}, [], r"Write \+20% or -20%"),
        ({"total_liabilities": "-500"}, [], "make it -500, and it is never negative"),
        ({"total_liabilities": "(500)"}, [], "never negative"),
        ({"total_liabilities": -1.0}, [], "never negative"),
        ({"total_liabilities": "-150%"}, [], "make it -25, and it is never negative"),
        ({"total_liabilities": "+500"}, [], "a new value or a rise"),
        ({"total_liabilities": "20%m"}, [], "takes a number"),
        ({"total_liabilities": "1e300bn"}, [], "too large"),
        ({"equity": "20%"}, [], "does not hold shares"),
        ({"region": "Mars"}, [], "It knows: North, South"),
        ({}, ["F300"], "no relation with 'F300'"),
    ],
)
def test_a_mistaken_scenario_is_refused(case, what_if, without, message):
    with pytest.raises(InputError, match=message):
        findings(case, what_if, without)


def test_a_users_own_column_takes_what_its_training_values_allow(case):
    columns = {"staff": [3, 40, 900], "export_share": [0, 0.2, 0.9], "margin": [-4, 8, 30]}
    own = {name: np.resize(values, FIRMS).astype(float) for name, values in columns.items()}
    baseline = Baseline.of([0.1], [(f"entities.{name}", values) for name, values in own.items()])
    saved = case.scorer.saved.model_copy(update={"baseline": baseline})
    snapshot = changed(case.snapshot, entities=case.snapshot.entities.assign(**own))
    case = Case(replace(case.scorer, saved=saved), snapshot, "F001", pd.NaT)

    def value(column, text):
        return supposing(case, {column: text})[1][0]["to"]

    assert value("export_share", "12%") == pytest.approx(0.12)
    assert (value("margin", "-150%"), value("staff", "-100%")) == (-4, 0)
    assert value("equity", "-500") == -500
    for column, text in [("staff", "-5"), ("staff", "20%"), ("margin", "12%")]:
        with pytest.raises(InputError, match=column):
            value(column, text)


def test_ratios_and_changes_follow_in_the_statement_that_was_known_then():
    case = Trained.of(history(120), ["logistic"]).case("F010", MOMENT)
    doubled, (change,) = supposing(case, {"total_liabilities": "+100%"})
    names = [feature.name for feature in case.panel.features]
    old, new = (pd.Series(c.panel.values[c.panel.rows[0]], names) for c in (case, doubled))
    leverage = "total_liabilities/total_assets"
    assert change["from"] == pytest.approx(old["statements.total_liabilities"])
    assert new[f"ratio.{leverage}"] == pytest.approx(2 * old[f"ratio.{leverage}"])
    assert (new - old)[f"change.{leverage}"] == pytest.approx(old[f"ratio.{leverage}"], rel=1e-4)
    assert new["growth.total_liabilities"] > old["growth.total_liabilities"]


@pytest.mark.parametrize(
    ("text", "value"),
    [
        *[("1,200", 1200), ("1.200,5", 1200.5), ("1 200", 1200), ("1,5", 1.5), ("(300)", -300)],
        *[("€2.5m", 2.5e6), ("3 BN", 3e9), ("1e3", 1000), ("12%", 0.12), ("-5", -5)],
        *[("+20%", -40), ("-10%", -55), ("", None), ("m", None), ("nan", None), ("inf", None)],
    ],
)
def test_numbers_as_people_type_them(text, value):
    assert number_typed(text, old=-50) == pytest.approx(value)


def test_the_true_ties_are_between_parties_of_that_economy():
    ties, relations = true_ties(200, seed=3), generate(200, seed=3).relations
    supplies = relations.loc[relations["type"] == "supplies", ["source", "target"]]
    pairs = set(zip(ties["sender"], ties["receiver"], strict=True))
    assert all({(a, b), (b, a)} <= pairs for a, b in supplies.to_numpy())
    assert ties["strength"].between(0, 1).all()


@pytest.fixture(scope="module")
def perverse():
    """In this book, firms with more cash fail more often."""
    cash, debt = np.random.default_rng(0).uniform(1, 100, (2, 300))
    cash[0] = debt[0] = 50
    ids = [f"F{index:03}" for index in range(300)]
    snapshot = snapshot_of(
        entities=pd.DataFrame({"id": ids, "cash": cash, "total_debt": debt, "staff": cash % 7}),
        labels=pd.DataFrame({"id": ids, "label": cash + debt > 105}),
    )
    return Trained.of(snapshot, ["logistic"]).case("F000", pd.NaT)


@pytest.mark.parametrize(
    ("what_if", "words"),
    [
        ({"cash": "-50%"}, "a fall in cash should raise the risk, and the model lowers the PD"),
        ({"cash": "+50%"}, "a rise in cash should lower the risk, and the model raises the PD"),
        ({"cash": "-80%", "total_debt": "+5%"}, "a fall in cash and a rise in total debt should"),
        ({"cash": "-50%", "total_debt": "-50%"}, "a fall in cash alone should raise"),
        ({"cash": "0"}, "reads it as a gap"),
        ({"total_debt": "+50%"}, None),
        ({"staff": "+50%"}, None),
    ],
)
def test_a_what_if_against_the_known_sign_says_so(perverse, what_if, words):
    found = findings(perverse, what_if, [])
    warning = found["what_if"]["warning"]
    if words is None:
        assert warning is None
    else:
        assert words in warning
        assert "--monotone" in warning
        assert warning in story.sections(found)[0].text
