import itertools
import json
from functools import reduce

import networkx as nx
import numpy as np
import pandas as pd
import pytest

from knockon.contagion.rules import Supply
from knockon.contagion.simulation.copula import Correlations
from knockon.contagion.simulation.output import (
    OutputPlan,
    OutputTally,
    simulate_buyer,
    simulate_output,
)
from knockon.contagion.simulation.simulate import Simulation
from knockon.contagion.stress import stress
from knockon.contagion.suppliers import stoppage
from knockon.contagion.suppliers.buyer import suppliers_of
from knockon.contagion.suppliers.ranking import rank_suppliers
from knockon.portfolio.errors import InputError
from tests.contagion.networks import by_id, firm, link, network_of

INDEPENDENT = Simulation(scenarios=20_000, correlations=Correlations(0, 0, 0))


def supplies(seller, buyer, amount, **more):
    return link(seller, "supplies", buyer, amount, **more)


def stopped(network, *ids):
    return stress(network, pd.DataFrame({"id": ids, "fails": "yes"}), Supply())


def tangle(seed, size=7, links=18):
    """Circles, parallel links and loops, with every column blank somewhere."""
    rng = np.random.default_rng(seed)

    def some(values):
        return pd.Series(values).where(rng.random(len(values)) < 0.6)

    ids = np.array([f"F{n}" for n in range(size)])
    entities = {
        "id": ids,
        "industry": some(rng.choice(["steel", "food"], size)),
        "revenue": some(rng.uniform(20, 160, size)),
        "cost_of_goods_sold": some(rng.uniform(10, 80, size)),
        "total_assets": 50,
        "total_liabilities": some(rng.uniform(30, 55, size)),
        "recovery_weeks": some(rng.uniform(20, 60, size)),
    }
    relations = {
        "source": rng.choice(ids, links),
        "target": np.resize(ids, links),
        "type": "supplies",
        "amount": rng.uniform(2, 30, links),
        "essential": some(rng.choice(["yes", "no"], links)),
        "stock_days": some(rng.uniform(0, 40, links)),
        "recovery_days": some(rng.uniform(0, 400, links)),
    }
    return network_of(entities, relations)


def circle(**buffers):
    """So nearly closed that a loss goes round it millions of times."""
    relations = [supplies("a", "b", 1e6), supplies("b", "a", 1e6), supplies("c", "a", 1, **buffers)]
    return network_of([firm(id) for id in "abc"], relations)


def odd():
    entities = [firm("a", revenue=0), firm("b"), firm("c", revenue=9), firm("alone", revenue=5)]
    relations = [supplies("b", "a", 4), supplies("c", "a", 0), supplies("b", "c", 3)]
    events = [{"id": "b", "type": "default"}]
    return network_of(entities, [*relations, supplies("c", "c", 2)], events=events)


NETWORKS = {
    **{f"tangle {seed}": (lambda seed=seed: tangle(seed)) for seed in range(3)},
    "slow circle": lambda: circle(stock_days=73, recovery_days=146),
    "odd": odd,
}


@pytest.mark.parametrize("name", NETWORKS)
def test_each_loss_is_that_of_one_stress_test(name):
    network = NETWORKS[name]()
    buyer = network.ids[0]
    ranked, seen = rank_suppliers(network, Supply()), suppliers_of(network, Supply(), buyer)
    for id, row in by_id(ranked).iterrows():
        alone = stopped(network, id)
        assert row["loss"] == pytest.approx(alone.summary["knock_on_loss"], rel=1e-7, abs=1e-9)
        assert row["failures"] == alone.summary["knock_on_failures"]
        assert row["loss_error"] == 0
        if id in by_id(seen).index:
            lost = by_id(alone).loc[buyer, "output_lost"]
            assert by_id(seen).loc[id, "share_at_risk"] == pytest.approx(lost, rel=1e-7, abs=1e-9)
    json.dumps([ranked.summary, seen.summary], allow_nan=False)


def test_where_the_effort_runs_out_a_loss_is_too_high_by_at_most_its_error(monkeypatch):
    network = tangle(0, size=300, links=700)
    exact = by_id(rank_suppliers(network, Supply()))
    monkeypatch.setattr(stoppage, "VISITS", 0)
    result = rank_suppliers(network, Supply())
    rough = by_id(result).loc[exact.index]
    excess = (rough["loss"] - exact["loss"]).dropna()
    assert excess.between(-1e-7, rough["loss_error"].dropna() + 1e-7).all()
    assert 1e-3 < result.summary["largest_error"] <= 0.01
    assert rough.loc[result.summary["most_systemic"][0]["id"], "loss_error"] == 0


def radios(revenue=1000, **others):
    """We buy 400: boards from two makers, who both need one maker of chips, and all our cases."""
    industries = {"north": "boards", "south": "boards", "cases": "cases", "chips": "chips"}
    entities = [
        firm("we", revenue=revenue),
        *(firm(id, industry=industry) for id, industry in industries.items()),
        *(firm(id) for id in ("sand", "glue")),
    ]
    relations = [
        supplies("north", "we", 240, stock_days=36.5),
        supplies("south", "we", 80),
        supplies("cases", "we", 80, recovery_days=73),
        supplies("chips", "north", 50, recovery_days=182.5),
        supplies("chips", "south", 20, stock_days=73, recovery_days=182.5),
        supplies("sand", "chips", 5),
        supplies("glue", "cases", None),
    ]
    return network_of(entities, relations, **others)


def test_a_buyers_suppliers_worked_out_by_hand():
    network = radios(events=[{"id": "cases", "type": "default"}])
    result = suppliers_of(network, Supply(), "we", pd.Series({"north": 0.02, "chips": 0.1}))
    table = by_id(result)
    at_risk = {
        "cases": 1000 * 80 / 400 * 0.2,
        "chips": 1000 * (0.75 * (0.5 - 0.1) + 0.25 * (0.5 - 0.2)),
        "north": 1000 * 0.75 * (1 - 0.1),
        "sand": 1000 * (0.75 * (1 - 0.1) + 0.25 * (1 - 0.2)),
        "south": 1000 * 0.25,
        "glue": np.nan,
    }
    assert table.index.tolist() == list(at_risk)
    np.testing.assert_allclose(table["revenue_at_risk"], list(at_risk.values()))
    np.testing.assert_allclose(table["expected_loss"], [40, 37.5, 13.5, *[np.nan] * 3])
    assert table["tier"].tolist() == [1, 2, 1, 3, 1, 2]
    assert table["sole_source"].tolist() == [True, True, False, pd.NA, False, pd.NA]
    assert table["through"].dropna().to_dict() == {
        "chips": "north; south",
        "sand": "north; south",
        "glue": "cases",
    }
    assert table["status"].dropna().tolist() == ["already in default", *["unrated"] * 3]
    counts = [result.summary[key] for key in ("sole_sources", "shared", "unrated", "in_default")]
    assert counts == [2, 2, 3, 1]
    assert {gap["gap"] for gap in result.summary["gaps"]} >= {
        *("no PD", "no industry", "no costs", "no stock given", "no time to recover"),
        *("not marked essential or not", "supply without an amount"),
    }


def test_without_revenue_the_buyer_gets_shares_and_no_money():
    result = suppliers_of(radios(np.nan), Supply(), "we")
    assert by_id(result).loc["chips", "share_at_risk"] == pytest.approx(0.375)
    assert result.main["revenue_at_risk"].isna().all()
    with pytest.raises(InputError, match="Nobody supplies 'sand'"):
        suppliers_of(radios(), Supply(), "sand")


def test_sharing_is_counted_over_any_number_of_direct_suppliers():
    rng, ids = np.random.default_rng(0), [f"F{n}" for n in range(150)]
    pairs = rng.choice(ids, (170, 2)).tolist()
    relations = [*(supplies(id, "we", 1) for id in ids[:70]), supplies("we", ids[0], 1)]
    relations += [supplies(*pair, 1) for pair in pairs]
    network = network_of([firm(id, cost_of_goods_sold=9) for id in ["we", *ids]], relations)
    graph = nx.DiGraph(pairs)
    graph.add_nodes_from(ids)
    for id, count in by_id(suppliers_of(network, Supply(), "we"))["shared_by"].items():
        assert count == len(nx.descendants(graph, id) & set(ids[:70]))


def lost_to_one_supplier(**columns):
    entities = [firm("a"), firm("we", revenue=365, cost_of_goods_sold=100)]
    return stopped(network_of(entities, [supplies("a", "we", 1, **columns)]), "a").summary[
        "knock_on_loss"
    ]


@pytest.mark.parametrize(
    ("columns", "days"),
    [
        ({"days_of_stock": 10, "time_to_recover_weeks": 6}, 32),
        ({"stock_on_hand": "2 Weeks", "ttr": "30 days"}, 16),
        ({"inventory_months": 6, "recovery": 0.4}, 182.5),
        ({"weeks_of_cover": 9, "days_to_recover": 60}, 0),
    ],
)
def test_the_buyer_loses_the_days_between_its_stock_and_the_recovery(columns, days):
    assert lost_to_one_supplier(single_source="yes", **columns) == pytest.approx(days)


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"stock_on_hand": 30}, "call it `stock_days`"),
        ({"recovery_days": -1}, "no length of time"),
        ({"stock_days": 7, "stock_weeks": 1}, "Keep one"),
    ],
)
def test_a_time_that_cannot_be_read_is_refused(columns, message):
    with pytest.raises(InputError, match=message):
        lost_to_one_supplier(**columns)


@pytest.mark.parametrize(
    ("name", "ids"), [("tangle 1", ["F1", "F4", "F5"]), ("slow circle", ["c"])]
)
def test_a_scenario_is_one_stress_test_of_all_its_failures(name, ids):
    network, certain = NETWORKS[name](), Simulation(scenarios=20, confidence=0.5)
    result = simulate_output(network, pd.Series(1.0, ids), Supply(), certain)
    expected = by_id(stopped(network, *ids))
    assert result.tables["scenarios"]["loss"].tolist() == pytest.approx(
        [expected["loss"].sum()] * 20
    )
    assert by_id(result)["expected_loss"].to_dict() == pytest.approx(expected["loss"].to_dict())
    json.dumps(result.summary, allow_nan=False)


def test_suppliers_that_fail_together_cost_the_buyer_its_revenue_only_once():
    network, pds = radios(), pd.Series({"north": 0.5, "chips": 0.5, "cases": 0.5, "we": 0.9})
    result = simulate_buyer(network, pds, Supply(), INDEPENDENT, "we")
    sets = [ids for n in (1, 2, 3) for ids in itertools.combinations(pds.index[:3], n)]
    losses = [0, *(by_id(stopped(network, *ids)).loc["we", "loss"] for ids in sets)]
    (found,) = result.main.to_dict("records")
    assert set(result.tables["scenarios"]["loss"].round(6)) == set(np.round(losses, 6))
    assert found["expected_loss"] == pytest.approx(np.mean(losses), rel=0.02)
    assert found["expected_loss_without_contagion"] == pytest.approx(675 / 2 + 40 / 4, rel=0.02)
    assert found["var"] == pytest.approx(675 + 250 * 0.3)


def test_workers_that_share_the_scenarios_get_the_same_result():
    def in_shards(plan):
        tallies = (OutputPlan.load(plan.save()).play(n, 3).save() for n in range(3))
        return reduce(OutputTally.then, map(OutputTally.load, tallies))

    network = tangle(2)
    given = (network, pd.Series(0.1, network.ids), Supply(), Simulation(scenarios=1000))
    for name, table in simulate_output(*given).tables.items():
        assert table.equals(simulate_output(*given, in_shards).tables[name])


def test_a_second_source_that_has_ended_or_is_not_listed_is_named():
    ends = {"seats a": None, "seats b": "2021-06-30", "wire": "2199-01-01"}
    entities = [firm("car", revenue=100), *(firm(id, industry=id[:4]) for id in ends)]
    terms = {"essential": "yes", "sole_source": "no", "start": "2020-01-01"}
    relations = [supplies(id, "car", 10, end=end, **terms) for id, end in ends.items()]

    def named(moment):
        result = suppliers_of(network_of(entities, relations, moment), Supply(), "car")
        gaps = {gap["gap"]: gap["examples"] for gap in result.summary["gaps"]}
        return gaps.get("contract has ended"), gaps["other sources not listed"]

    assert named(None) == (["seats b"], ["wire"])
    assert named("2022-01-01") == (None, ["seats a", "wire"])
