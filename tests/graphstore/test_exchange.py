import networkx as nx
import pandas as pd

from knockon.graphstore.exchange import from_py2neo, to_networkx, to_py2neo, write_graphml
from knockon.portfolio.files import read_tables
from tests.books import ENTITIES, book, in_order


def test_networkx_keeps_isolated_firms_and_twin_loans():
    graph = to_networkx(book())
    assert set(graph) == {"007", "7", "bank", "lonely"}
    assert [edge["amount"] for edge in graph["bank"]["007"].values()] == [50, 50]
    assert list(graph["bank"]["7"].values()) == [
        {"type": "lends_to", "key": "L1", "amount": 80, "start": "2021-01-01"}
    ]


def test_graphml_reads_back(tmp_path):
    write_graphml(book(entities=ENTITIES + "bell,person,ring\x07,,,\n"), tmp_path / "book.graphml")
    graph = nx.read_graphml(tmp_path / "book.graphml")
    assert graph.number_of_edges() == 5
    assert graph.nodes["lonely"]["name"] == "<script>alert(1)</script>"
    assert graph.nodes["bell"] == {"type": "person", "name": "ring\ufffd"}


def test_a_py2neo_subgraph_loads_back_equal():
    subgraph = to_py2neo(book())
    assert len(subgraph.relationships) == 5
    back = read_tables(from_py2neo(subgraph)).tables
    pd.testing.assert_frame_equal(in_order(back.entities), in_order(book().entities))
    pd.testing.assert_frame_equal(in_order(back.relations), in_order(book().relations))
