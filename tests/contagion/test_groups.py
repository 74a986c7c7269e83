import json
from itertools import permutations

import pandas as pd
import pytest

from contagion.groups.connected import Thresholds, groups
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
        (link("a", "supplies", "b", 50), []),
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
    plain = by_id(groups(network_of(*frames), Thresholds()))
    other = groups(network_of(*(relabelled(rescaled(f, 1e7)) for f in frames)), Thresholds())
    expected = plain["group"].map(new_id, "ignore").rename(new_id).sort_index()
    assert expected.notna().any()
    pd.testing.assert_series_equal(by_id(other)["group"].sort_index(), expected)
