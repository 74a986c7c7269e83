import json
from itertools import permutations

import networkx as nx
import numpy as np
import pandas as pd
import pytest

from knockon.contagion.groups.connected import Thresholds, groups, memberships
from tests.contagion.networks import (
    by_id,
    firm,
    link,
    network_of,
    new_id,
    random_frames,
    relabelled,
    rescaled,
)


def analysed(relations, *described, **thresholds):
    named = {relation[end] for relation in relations for end in ("source", "target")}
    others = map(firm, named - {entity["id"] for entity in described})
    result = groups(network_of([*described, *others], relations), Thresholds(**thresholds))
    json.dumps(result.summary, allow_nan=False)
    return result


def partition(result):
    return sorted("".join(sorted(ids)) for _, ids in result.main.groupby("group")["id"])


def stakes(**shares):
    return [link(pair[0], "owns", pair[1], share=share) for pair, share in shares.items()]


@pytest.mark.parametrize(
    ("shares", "expected"),
    [
        ({"ab": 0.5}, []),
        ({"ab": 0.51, "bc": 0.51, "cd": 0.51}, ["abcd"]),
        ({"ab": 0.6, "ac": 0.3, "bc": 0.3}, ["abc"]),
        ({"ab": 0.4, "ac": 0.3, "bc": 0.3}, []),
        ({"ab": 0.6, "ba": 0.6, "ca": 0.3}, ["ab"]),
        ({"ab": 0.4, "bc": 1.0, "cb": 0.3}, ["abc"]),
        ({"ab": 0.4, "bb": 0.3}, ["ab"]),
        ({"ab": 0.3, "bb": 0.3}, []),
        ({"ab": None}, ["ab"]),
        ({"ab": None, "cb": 0.7}, ["bc"]),
    ],
)
def test_control_adds_up_the_votes_of_controlled_firms(shares, expected):
    assert partition(analysed(stakes(**shares))) == expected


def test_the_ultimate_controller_heads_the_group():
    members = by_id(analysed(stakes(zb=0.6, zc=0.3, bc=0.3, cd=0.4, de=0.9), control=0.35))
    assert set(members["group"]) == set(members["controller"].dropna()) == {"z"}
    assert len(members) == 5


@pytest.mark.parametrize(("capital", "expected"), [(100, ["ab"]), (1000, []), (None, ["ab"])])
def test_a_stake_given_as_an_amount_counts_against_registered_capital(capital, expected):
    described = firm("b", registered_capital=capital or float("nan"))
    assert partition(analysed([link("a", "owns", "b", 60)], described)) == expected


@pytest.mark.parametrize(
    ("relation", "expected"),
    [
        (link("a", "supplies", "b", 60), ["ab"]),
        (link("a", "supplies", "b", 50), ["ab"]),
        (link("a", "supplies", "b", 49), []),
        (link("b", "supplies", "a", 45), ["ab"]),
        (link("a", "supplies", "b", 40, receivable=25), ["ab"]),
        (link("a", "guarantees", "b", 25), ["ab"]),
        (link("a", "guarantees", "b", 15), []),
        (link("a", "lends_to", "b", 90), []),
    ],
)
def test_economic_dependence(relation, expected):
    dependent = firm("a", 100, 80, revenue=100, cost_of_goods_sold=80)
    assert partition(analysed([relation], dependent)) == expected


def test_a_limit_that_each_client_keeps_is_broken_by_their_group():
    loans = [
        *(link("x", "lends_to", client, 15) for client in "abc"),
        link("y", "lends_to", "a", 15),
        link("z", "lends_to", "a", 1),
        link("z", "lends_to", "b"),
    ]
    result = analysed([*stakes(ab=0.9), *loans], firm("x", 900, 800), firm("z", 900, 800))
    exposures = result.tables["exposures"].set_index(["lender", "group"])
    assert exposures.loc["x", "share_of_capital"].to_dict() == {"a": 0.3, "c": 0.15}
    assert exposures["breach"].dropna().to_dict() == {("x", "a"): True, ("x", "c"): False}
    assert result.summary["breaches"] == 1


@pytest.mark.parametrize("liabilities", [100, 130])
@pytest.mark.parametrize(
    ("relation", "expected"),
    [
        (link("a", "guarantees", "b", 1), ["ab"]),
        (link("a", "supplies", "b", receivable=10), ["ab"]),
        (link("a", "supplies", "b", receivable=1), []),
    ],
)
def test_dependence_without_equity(liabilities, relation, expected):
    assert partition(analysed([relation], firm("a", 100, liabilities))) == expected


def exposures_in(result):
    return result.tables["exposures"].set_index(["lender", "group"])["exposure"].to_dict()


@pytest.mark.parametrize("bank_type", ["lender", "enterprise"])
def test_a_loan_to_a_customer_or_a_subsidiary_makes_no_lender(bank_type):
    relations = [
        *stakes(hs=0.6),
        link("v", "supplies", "s", 600),
        *(link("k", "lends_to", client, 100) for client in "hsv"),
        link("v", "lends_to", "z", 1),
        link("h", "lends_to", "s", 300),
    ]
    bank, supplier = firm("k", 9000, 8000, type=bank_type), firm("v", 800, 500, revenue=1000)
    result = analysed(relations, bank, supplier, firm("h", 3000, 2000))
    assert exposures_in(result) == {("k", "h"): 300}
    assert result.summary["breaches"] == 1
    assert "v" in result.summary["gaps"][-1]["examples"]


@pytest.mark.parametrize("stake", [{"amount": 10}, {"share": 0.2}])
def test_a_lenders_stake_in_its_client_is_an_exposure(stake):
    relations = [link("k", "lends_to", "a", 20), link("k", "owns", "a", **stake)]
    client = firm("a", 90, 40, registered_capital=50)
    result = analysed(relations, firm("k", 900, 800, type="lender"), client)
    assert (exposures_in(result), result.summary["breaches"]) == ({("k", "a"): 30}, 1)


def test_a_firm_that_depends_on_two_clients_is_in_both_groups_and_joins_neither():
    relations = [
        link("t", "supplies", "a", 6),
        link("b", "supplies", "t", 6),
        *stakes(tu=1),
        *(
            link("k", "lends_to", id, lent)
            for id, lent in {"a": 20, "b": 21, "t": 1, "u": 2}.items()
        ),
    ]
    tiny = firm("t", 9, 5, revenue=10, cost_of_goods_sold=8)
    result = analysed(relations, tiny, firm("k", 900, 800, type="lender"))
    assert partition(result) == ["atu", "btu"]
    assert exposures_in(result) == {("k", "a"): 23, ("k", "b"): 24}
    assert result.tables["links"]["group"].tolist() == list("aabb")
    assert (result.summary["breaches"], result.summary["grouped_entities"]) == (0, 4)


@pytest.mark.parametrize("seed", range(5))
def test_a_group_is_all_that_reach_its_head(seed):
    graph = nx.gnm_random_graph(40, 50, seed, directed=True)
    found = memberships(pd.DataFrame(graph.edges, columns=["firm", "counterparty"]), np.zeros(40))
    heads = [min(circle) for circle in nx.attracting_components(graph)]
    expected = sorted(sorted({head, *nx.ancestors(graph, head)}) for head in heads)
    assert sorted(sorted(rows) for _, rows in found.groupby("group")["member"]) == expected


def test_mutual_guarantees_and_longer_circles():
    pairs = ["ab", "ba", "bc", "cd", "da", "de", "xy", "yx"]
    result = analysed([link(one, "guarantees", other, 10) for one, other in pairs])
    circles = result.tables["circles"]
    assert circles["firms"].map("".join).tolist() == ["ab", "abcd", "xy"]
    assert circles["amount"].tolist() == [20, 40, 20]
    assert "".join(result.main["id"]) == "abcdxy"


def test_a_dense_web_is_cut_but_keeps_every_mutual_pair():
    web = [link(one, "guarantees", other) for one, other in permutations("abcdefghijklmnop", 2)]
    result = analysed(web)
    assert (result.summary["circles_cut"], result.summary["mutual_guarantees"]) == (True, 120)
    assert result.tables["circles"]["amount"].isna().all()


def test_the_one_short_circle_of_a_large_web_is_found():
    size = 600
    pairs = [(n, (n + step) % size) for n in range(size) for step in (1, 7)] + [(3, 0)]
    result = analysed([link(f"F{one:04}", "guarantees", f"F{other:04}") for one, other in pairs])
    assert (result.summary["circles_cut"], len(result.main)) == (True, size)
    assert sorted(result.tables["circles"]["firms"][0]) == ["F0000", "F0001", "F0002", "F0003"]


def test_names_and_currency_change_no_group():
    frames = random_frames(7)
    plain = groups(network_of(*frames), Thresholds()).main.dropna(subset="group")
    other = groups(network_of(*(relabelled(rescaled(f, 1e7)) for f in frames)), Thresholds()).main
    expected, found = (
        sorted(rows[["id", "group"]].dropna().to_numpy().tolist())
        for rows in (plain[["id", "group"]].map(new_id), other)
    )
    assert found == expected != []


@pytest.mark.parametrize(
    ("shares", "controller", "share"), [({"xf": 0.3, "yf": 0.3}, "p", -1), ({"xf": 0.6}, "x", 0.6)]
)
def test_a_registers_parent_controls_unless_another_holds_a_majority(shares, controller, share):
    result = analysed([*stakes(**shares), link("p", "owns", "f", from_register="gleif")])
    links = result.tables["links"].fillna({"share": -1})
    assert links[["id", "counterparty", "share"]].to_numpy().tolist() == [["f", controller, share]]
