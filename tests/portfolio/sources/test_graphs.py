"""networkx graphs, and the gathering of rows that all sources share."""

import datetime as dt
from contextlib import suppress
from decimal import Decimal

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from knockon.portfolio.errors import InputError
from knockon.portfolio.files import read_tables
from knockon.portfolio.sources import rows
from knockon.portfolio.sources.graphs import from_networkx


def test_a_multigraph_keeps_twin_loans_lone_firms_and_attributes(monkeypatch):
    monkeypatch.setattr(rows, "CHUNK_ROWS", 1)
    graph = nx.MultiDiGraph()
    graph.add_node(2**60 + 1)
    graph.add_node("bank", type="lender", id="B-1", staff=np.int64(40))
    graph.add_edge("bank", 7, amount=5)
    graph.add_edge("bank", 7, amount=5)
    graph.add_edge(7, "bank", type="owns", amount=Decimal("1.234"), start=dt.date(2020, 1, 2))
    tables = read_tables(from_networkx(graph, "lends_to")).tables
    assert tables.entities[["id", "type", "input_id", "staff"]].astype(object).fillna(
        0
    ).to_numpy().tolist() == [
        [str(2**60 + 1), "enterprise", 0, 0],
        ["bank", "lender", "B-1", 40],
        ["7", "enterprise", 0, 0],
    ]
    assert tables.relations[["source", "type", "amount"]].to_numpy().tolist() == [
        ["bank", "lends_to", 5],
        ["bank", "lends_to", 5],
        ["7", "owns", 1.234],
    ]
    assert tables.relations["start"].max() == pd.Timestamp("2020-01-02")


def test_an_undirected_edge_is_one_relation_of_a_type_without_direction():
    graph = nx.Graph([("a", "b")])
    assert len(read_tables(from_networkx(graph, "trades_with")).tables.relations) == 1
    with pytest.raises(InputError, match="which way 'Lends To' runs"):
        from_networkx(graph, "Lends To")


@pytest.mark.parametrize(
    ("edges", "message"),
    [
        ([("a", "b", {})], "1 edge without a `type`"),
        ([((0, 1), "b", {"type": "owns"})], "type tuple in 'id'"),
        ([("a", "b", {"type": "owns", "amount": [1]})], "type list in 'amount'"),
        ([(1, "1", {"type": "owns"})], "id of an earlier row"),
        ([(n, n + 1, {"type": "owns"}) for n in range(5)], "over the limit of 5"),
    ],
)
def test_bad_graphs_are_refused(monkeypatch, edges, message):
    monkeypatch.setattr("knockon.portfolio.files.limits.ROWS", 5)
    with pytest.raises(InputError, match=message):
        read_tables(from_networkx(nx.DiGraph(edges)))


VALUES = st.one_of(
    st.none(),
    st.booleans(),
    st.integers(-(2**70), 2**70),
    st.floats(),
    st.decimals(),
    st.fractions(),
    st.text(st.characters(), max_size=4),
    st.dates(),
    st.datetimes(timezones=st.sampled_from([None, dt.UTC])),
    st.uuids(),
    st.binary(max_size=1),
)
ATTRIBUTES = st.dictionaries(st.sampled_from(["amount", "start", "key", "x", "", 3]), VALUES)


@given(st.lists(ATTRIBUTES, min_size=1, max_size=4), st.sampled_from([1, 100]))
def test_any_attributes_are_read_or_refused(attributes, chunk):
    graph = nx.MultiDiGraph()
    graph.add_edges_from(("a", "b", key, each) for key, each in enumerate(attributes))
    with suppress(InputError), pytest.MonkeyPatch.context() as patch:
        patch.setattr(rows, "CHUNK_ROWS", chunk)
        assert len(read_tables(from_networkx(graph, "owns")).tables.relations) == len(attributes)


def test_the_weight_of_an_edge_without_a_type_is_its_amount():
    graph = nx.DiGraph([("a", "b", {"weight": 3})])
    assert read_tables(from_networkx(graph, "supplies")).tables.relations["amount"].tolist() == [3]
    assert "amount" not in from_networkx(graph, "owns")["relations"]
