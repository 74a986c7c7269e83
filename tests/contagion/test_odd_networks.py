"""Every analysis, on networks that are legitimate but odd: a result or one clear refusal."""

import json

import pandas as pd
import pytest

from knockon.contagion.groups.connected import Thresholds, groups
from knockon.contagion.paths import Query, paths
from knockon.contagion.rules import RULES, EisenbergNoe
from knockon.contagion.simulation.simulate import Simulation, simulate
from knockon.contagion.stress import stress
from knockon.contagion.systemic import systemic
from knockon.portfolio.errors import InputError
from tests.contagion.networks import by_id, firm, link, network_of, shock

TYPES = ("lends_to", "supplies", "owns", "guarantees")
SOUND = [firm(id, 100, 90, revenue=50) for id in "ab"]
PDS = pd.Series({"a": 0.5})


def joined(source, target, amount):
    return [link(source, type, target, amount) for type in TYPES]


NO_DEBT = "No debt with an amount|No `supplies` relation"
NETWORKS = {
    "one firm": (SOUND[:1], [], NO_DEBT),
    "no relations": (SOUND, [], NO_DEBT),
    "no amounts": (SOUND, joined("b", "a", None), NO_DEBT),
    "amounts of zero": (SOUND, joined("b", "a", 0), NO_DEBT),
    "only loops": (SOUND, joined("a", "a", 5), NO_DEBT),
    "only other types": (SOUND, [link("a", "knows", "b", 5)], NO_DEBT),
    "no balance sheets": ([firm("a"), firm("b")], joined("b", "a", 5), "Load a balance sheet"),
    "empty balance sheets": ([firm(id, 0, 0) for id in "ab"], joined("b", "a", 5), None),
    "duplicates both ways": (SOUND, 2 * (joined("b", "a", 5) + joined("a", "b", 5)), None),
    "a hub": (
        [*SOUND, *(firm(f"F{n}", 10, 9) for n in range(300))],
        [relation for n in range(300) for relation in joined(f"F{n}", "a", 5)],
        None,
    ),
}


@pytest.fixture(scope="module", params=NETWORKS)
def case(request):
    entities, relations, refusal = NETWORKS[request.param]
    return network_of(entities, relations), refusal


def test_paths_and_groups_always_answer(case):
    network, _ = case
    for query in (Query(source="a"), Query(target="a")):
        result = paths(network, query, PDS)
        assert len(result.summary["paths"]) == result.main["rank"].nunique()
        json.dumps(result.summary, allow_nan=False)
    result = groups(network, Thresholds())
    assert result.summary["groups"] == result.main["group"].nunique()
    json.dumps(result.summary, allow_nan=False)


@pytest.mark.parametrize("name", RULES)
def test_a_stress_test_answers_or_says_what_it_lacks(case, name):
    (network, refusal), rule = case, RULES[name]()
    if refusal and not (network.owed.any() and rule.exposed(network)[0] >= 0):
        with pytest.raises(InputError, match=refusal):
            stress(network, shock(a=20), rule)
        return
    result = stress(network, shock(a=20), rule)
    assert result.tables["timeline"]["loss"].sum() == pytest.approx(result.main["loss"].sum())
    json.dumps(result.summary, allow_nan=False)


@pytest.mark.parametrize(
    "analyse",
    [
        lambda network: systemic(network, EisenbergNoe(), PDS),
        lambda network: simulate(network, PDS, EisenbergNoe(), Simulation(scenarios=1000)),
    ],
    ids=["systemic", "simulate"],
)
def test_forced_defaults_need_only_a_debt(case, analyse):
    network, refusal = case
    if refusal == NO_DEBT:
        with pytest.raises(InputError, match=refusal):
            analyse(network)
        return
    result = analyse(network)
    assert result.main["expected_loss"].max() > 0
    json.dumps(result.summary, allow_nan=False)


def test_a_relation_of_a_firm_with_itself_is_left_out_and_named():
    network = network_of(SOUND, [link("b", "lends_to", "a", 50), link("a", "lends_to", "a", 30)])
    result = stress(network, shock(a=19), EisenbergNoe())
    assert result.main["knock_on_loss"].tolist() == pytest.approx([0, 5])
    assert by_id(result)["note"].dropna().to_dict() == {"a": "relation with itself"}
    assert [gap["examples"] for gap in result.summary["gaps"]] == [["a"]]
