import networkx as nx
import pandas as pd

from knockon.graphstore.exchange import (
    from_py2neo,
    node_table,
    to_networkx,
    to_py2neo,
    write_graphml,
)
from knockon.portfolio.files import read_tables
from knockon.portfolio.snapshot import Snapshot
from tests.books import ENTITIES, book, in_order


def test_networkx_keeps_isolated_firms_and_twin_loans():
    graph = to_networkx(book())
    assert set(graph) == {"007", "7", "bank", "lonely"}
    assert [edge["amount"] for edge in graph["bank"]["007"].values()] == [50, 50]
    assert list(graph["bank"]["7"].values()) == [
        {"type": "lends_to", "key": "L1", "amount": 80, "start": "2021-01-01"}
    ]


def nodes_of(tables):
    snapshot = Snapshot.from_tables(tables)
    return to_networkx(snapshot, node_table(snapshot, pd.Series({"007": 0.02, "7": 0.3})))


def test_nodes_carry_the_newest_statement_and_label_and_the_pd_in_use(tmp_path):
    graph = nodes_of(book(events="id,type,date\n7,default,2023-01-10\n"))
    expected = {"standing": "live", "pd": 0.02, "label": 0, "label_date": "2021-12-31"}
    expected |= {"total_assets": 0.1, "statement_date": "2022-12-31"}
    assert expected.items() <= graph.nodes["007"].items()
    assert "auditor" not in graph.nodes["007"]
    assert (graph.nodes["7"]["standing"], graph.nodes["7"]["pd"]) == ("default", 1)
    assert graph.nodes["bank"].keys().isdisjoint({"pd", "label", "statement_date"})
    nx.write_graphml(graph, tmp_path / "flat.graphml")


def test_without_a_table_of_labels_nodes_are_labelled_by_default_events():
    filed = "".join(f"{firm},{year}-12-31,1\n" for firm in ("007", "7") for year in (2020, 2021))
    events = "id,type,date\n7,default,2022-08-01\n007,audit,2023-06-01\n7,audit,2023-06-01\n"
    graph = nodes_of(book(labels="", statements=f"id,date,cash\n{filed}", events=events))
    assert [graph.nodes[firm]["label"] for firm in ("007", "7")] == [0, 1]
    assert graph.nodes["7"]["label_date"] == "2021-12-31"


def test_columns_of_the_same_name_all_reach_the_nodes():
    entities = "id,type,standing,total_assets\n007,enterprise,good,5\n7,enterprise,,\n"
    node = nodes_of(book(entities=entities, relations="")).nodes["007"]
    assert (node["standing"], node["input_standing"]) == ("live", "good")
    assert (node["total_assets"], node["statement_total_assets"]) == (5, 0.1)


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
