import json
import math
from itertools import pairwise, permutations

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from knockon.contagion.hops import hops_of
from knockon.contagion.paths import Finder, Query, paths
from knockon.contagion.routes import Routes
from knockon.contagion.search import Edges, Search
from knockon.portfolio.errors import InputError
from tests.contagion.networks import (
    firm,
    link,
    network_of,
    new_id,
    random_frames,
    relabelled,
    rescaled,
)


def brute_force(network, query, pds):
    graph = nx.DiGraph()
    graph.add_nodes_from(network.ids)
    for hop in hops_of(network).sort_values("strength").itertuples():
        graph.add_edge(network.ids[hop.sender], network.ids[hop.receiver], weight=hop.strength)
    return {
        tuple(route): pds[source] * math.prod(graph.edges[hop]["weight"] for hop in pairwise(route))
        for source in ([query.source] if query.source else set(graph) - {query.target})
        for route in nx.all_simple_paths(
            graph, source, query.target or set(graph) - {source}, query.max_hops
        )
    }


@settings(max_examples=12)
@given(
    seed=st.integers(0, 10**6),
    ends=st.sampled_from([("F00", None), (None, "F00"), ("F00", "F01")]),
    k=st.integers(1, 40),
    max_hops=st.integers(1, 4),
)
def test_matches_a_brute_force(seed, ends, k, max_hops):
    network = network_of(*random_frames(seed, size=9))
    pds = pd.Series(np.random.default_rng(seed).uniform(0, 0.2, 9), network.ids)
    query = Query(source=ends[0], target=ends[1], k=k, max_hops=max_hops)
    summary, everything = paths(network, query, pds).summary, brute_force(network, query, pds)
    found = {tuple(path["firms"]): path["score"] for path in summary["paths"]}
    assert list(found.values()) == pytest.approx(sorted(everything.values(), reverse=True)[:k])
    assert found == pytest.approx({route: everything[route] for route in found})
    assert not summary["cut"]
    json.dumps(summary, allow_nan=False)


def test_names_and_currency_change_no_score():
    frames = random_frames(2)
    plain = paths(network_of(*frames), Query(target="F03")).summary["paths"]
    network = network_of(*(relabelled(rescaled(frame, 1e-6)) for frame in frames))
    other = paths(network, Query(target=new_id("F03"))).summary["paths"]
    assert [path["score"] for path in other] == pytest.approx([path["score"] for path in plain])


@pytest.mark.parametrize(
    ("relation", "hops"),
    [
        (link("a", "lends_to", "b", 10), {("b", "a", "equity"): 0.2}),
        (link("a", "lends_to", "b", 99), {("b", "a", "equity"): 1}),
        (link("a", "lends_to", "b", 10, lgd=0.5), {("b", "a", "equity"): 0.1}),
        (link("a", "lends_to", "b", 10, lgd=0), {}),
        (link("a", "lends_to", "b"), {("b", "a", "assumed"): 0.1}),
        (link("a", "owns", "b", share=0.5), {("b", "a", "equity"): 0.4}),
        (link("a", "guarantees", "b", 15), {("b", "a", "equity"): 0.3}),
        (
            link("a", "supplies", "b", 20),
            {("b", "a", "revenue"): 0.05, ("a", "b", "known purchases"): 1},
        ),
        (link("a", "executive_of", "b", 20), {}),
    ],
)
def test_direction_and_strength_follow_economics(relation, hops):
    network = network_of([firm("a", 100, 50, revenue=400), firm("b", 100, 60)], [relation])
    found = pd.concat(paths(network, Query(source=id)).main for id in "ab")
    strengths = found.set_index(["sender", "receiver", "basis"])["strength"]
    assert strengths.to_dict() == pytest.approx(hops)


def test_loans_between_the_same_parties_add_up_and_an_assumption_shows():
    loans = [link("a", "lends_to", "b", amount) for amount in (10, 5, None)]
    result = paths(network_of([firm("a", 100, 50), firm("b")], loans), Query(target="a"))
    [hop] = result.summary["paths"][0]["hops"]
    assert (hop["amount"], hop["strength"], hop["assumed"]) == (15, pytest.approx(0.4), True)
    assert result.summary["gaps"][0]["gap"] == "relation without an amount"


def test_a_source_in_default_counts_fully_and_one_without_a_pd_is_not_safe():
    network = network_of(
        [firm("bank", 100, 0), *map(firm, "abc")],
        [link("bank", "lends_to", id, 10) for id in "abc"],
        events=[{"id": "a", "type": "default"}],
    )
    result = paths(network, Query(target="bank"), pd.Series({"b": 0.3, "bank": 0.1}))
    assert result.main["sender"].tolist() == ["a", "b", "c"]
    assert result.main["source_pd"].tolist() == pytest.approx([1, 0.3, 0.2])
    named = {gap["gap"]: gap["examples"] for gap in result.summary["gaps"]}
    assert named == {"already in default": ["a"], "no PD": ["c"]}


@pytest.mark.parametrize("equity", [10, 0, -10])
def test_among_hops_of_full_strength_the_largest_comes_first(equity):
    lent = {"a": 11, "b": 30, "c": 970, "d": 969, "e": 12}
    network = network_of(
        [firm("bank", 5000, 5000 - equity), *map(firm, lent)],
        [link("bank", "lends_to", id, amount) for id, amount in lent.items()],
    )
    assert paths(network, Query(target="bank", k=3)).main["sender"].tolist() == ["c", "d", "b"]


@pytest.mark.parametrize(("textbook", "at_risk"), [(False, [10, 10]), (True, [40, 30])])
def test_a_stated_lgd_weakens_a_loan_and_the_guarantee_of_it(textbook, at_risk):
    network = network_of(
        [firm("a"), firm("bank", 100, 0), firm("g", 200, 0)],
        [
            link("bank", "lends_to", "a", 40, lgd=0.25),
            link("g", "guarantees", "a", 30, beneficiary="bank"),
        ],
        textbook=textbook,
    )
    assert paths(network, Query(source="a")).main["at_risk"].tolist() == pytest.approx(at_risk)


def test_a_hub_costs_few_steps():
    spokes = np.arange(2, 100_002)
    tails = np.concatenate([[0], np.ones_like(spokes), spokes])
    heads = np.concatenate([[1], spokes, np.ones_like(spokes)])
    search = Search(Edges(tails, heads, np.ones(len(tails))), np.ones(100_002))
    found = search.best_paths(0, k=10, max_hops=10, most_steps=30)
    assert ([len(path) for path in found.paths], found.cut) == ([1] + [2] * 9, False)


def test_walks_back_to_a_risky_start_do_not_cut_the_search():
    tails, heads = np.array(list(permutations(range(14), 2))).T
    search = Search(Edges(tails, heads, np.ones(len(tails))), np.r_[1, np.full(13, 0.01)])
    found = search.best_paths(0, k=13, max_hops=10, most_steps=5_000)
    assert ([heads[path].tolist() for path in found.paths], found.cut) == (
        [[node] for node in range(1, 14)],
        False,
    )


def test_kept_routes_answer_each_query_as_a_fresh_network_does(monkeypatch):
    monkeypatch.setattr("knockon.contagion.search.HUB_EDGES", 3)
    network = network_of(*random_frames(5, size=9))
    pds = pd.Series(np.linspace(0.01, 0.2, 9), network.ids)
    finder = Finder(Routes.from_arrays(Routes.of(network, 0.1).arrays()), pds)
    for hops, (source, target) in enumerate([(None, "F00"), (None, "F03"), ("F03", None)], 2):
        query = Query(source=source, target=target, max_hops=hops)
        kept, fresh = finder.paths(query), paths(network, query, pds)
        assert kept.summary == fresh.summary
        pd.testing.assert_frame_equal(kept.main, fresh.main)


def test_a_search_that_runs_out_of_steps_says_so():
    """Walks round the clique promise a second route, but all would revisit its only gate."""
    edges = sorted([(0, 1), (1, 13), *permutations(range(1, 13), 2)])
    tails, heads = np.array(edges).T
    search = Search(Edges(tails, heads, np.full(len(edges), 0.9)), np.eye(14)[13])
    found = search.best_paths(0, k=2, max_hops=10, most_steps=1000)
    assert (len(found.paths), found.cut) == (1, True)


@pytest.mark.parametrize(
    ("settings", "message"),
    [({"source": "nobody"}, "'nobody'"), ({"source": "F00"}, "different"), ({"k": 0}, "--top")],
)
def test_a_faulty_query_is_refused(settings, message):
    with pytest.raises(InputError, match=message):
        paths(network_of(*random_frames(0)), Query(target="F00", **settings))
