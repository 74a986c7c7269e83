"""What the command line and Python take for a database, before any service is needed."""

import sqlite3
from contextlib import closing

import networkx as nx
import pandas as pd
import pytest
import sqlalchemy as sa

from knockon.cli.inputs import Database, read_input
from knockon.portfolio.errors import InputError
from knockon.sources import read_for
from knockon.workers.operations.data.options import LoadOptions

PLAIN = LoadOptions()


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("KNOCKON_HOME", str(tmp_path / "home"))
    monkeypatch.delenv("KNOCKON_NEO4J_URI", raising=False)
    yield
    assert not (tmp_path / "home").exists()


@pytest.fixture
def url(tmp_path):
    with closing(sqlite3.connect(tmp_path / "bank.db")) as database:
        firms = pd.DataFrame({"id": ["007", "b"], "staff": [12, 3]})
        firms.to_sql("entities", database, index=False)
        firms.head(1).to_sql("kunden", database, index=False)
    return f"sqlite:///{tmp_path / 'bank.db'}"


def test_python_takes_a_url_an_engine_and_a_graph(url):
    graph = nx.DiGraph()
    graph.add_nodes_from([("007", {"staff": 12}), ("b", {"staff": 3})])
    graph.add_edge("007", "b", type="supplies")
    for source in (url, sa.make_url(url), sa.create_engine(url, poolclass=sa.NullPool), graph):
        entities = read_for("book", source, PLAIN).tables.entities
        assert entities.set_index("id")["staff"].to_dict() == {"007": 12, "b": 3}


@pytest.mark.parametrize(
    "database",
    [
        Database(tables=("entities=kunden",)),
        Database(tables=("kunden",)),
        Database(queries=("entities=SELECT * FROM entities WHERE staff=12",)),
        Database(queries=("SELECT * FROM entities WHERE staff=12",)),
    ],
)
def test_a_command_names_tables_or_gives_queries(url, database):
    assert read_input(url, "book", PLAIN, database).tables.entities["id"].tolist() == ["007"]


@pytest.mark.parametrize(
    ("path", "portfolio", "database", "message"),
    [
        ("postgresql://me:s3cret@127.0.0.1:0/bank", None, Database(), "--portfolio"),
        ("postgresql:/me:s3cret@127.0.0.1:0/bank", "book", Database(), "address"),
        ("jdbc:postgresql://me:s3cret@127.0.0.1:0/bank", "book", Database(), "address"),
        ("host=db password=s3cret", "book", Database(), "address"),
        ("neo4j://me:s3cret@127.0.0.1:0", "book", Database(), "a query for each table"),
        (
            "neo4j://me:s3cret@127.0.0.1:0",
            "book",
            Database(tables=("entities=a",)),
            "no tables to name",
        ),
        ("sqlite://", "book", Database(queries=("entities=a", "entities=b")), "once for each"),
        ("book.csv", "book", Database(queries=("SELECT 1",)), "need a database's URL"),
    ],
)
def test_a_mistake_is_refused_without_the_password(path, portfolio, database, message):
    with pytest.raises(InputError, match=message) as refused:
        read_input(path, portfolio, PLAIN, database)
    assert "s3cret" not in str(refused.value)
