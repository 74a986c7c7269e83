import socket

import pytest

from graphstore import query
from graphstore.errors import InputError
from graphstore.loading import load
from graphstore.query import read_only
from tests.books import book


@pytest.mark.parametrize(
    "cypher",
    [
        "CREATE (:Intruder)",
        "MATCH (n) CALL (n) { DETACH DELETE n }",
        "CREATE INDEX intruder FOR (n:Intruder) ON (n.x)",
        "SHOW TRANSACTIONS",
        "SHOW SETTINGS",
        "SHOW USERS",
        "TERMINATE TRANSACTIONS 'neo4j-transaction-0'",
        "USE system RETURN 1",
        "CALL dbms.listConfig()",
        "CALL db.labels() YIELD label CALL db.clearQueryCaches() YIELD value RETURN value",
        "RETURN COUNT { CALL dbms.listConfig() YIELD name RETURN name }",
        "load /* hidden */ csv FROM 'file:///nothing.csv' AS row RETURN row",
    ],
)
def test_only_the_graph_can_be_read(store, cypher):
    with pytest.raises(InputError, match=r"read-only|only be executed in a user database"):
        read_only(store, cypher)


def test_load_csv_reaches_no_server(store):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/"
        with pytest.raises(InputError, match="read-only"):
            read_only(store, "LOAD CSV FROM $url AS row RETURN row", {"url": url})
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()


def test_words_in_text_and_schema_procedures_are_allowed(store, name):
    load(store, name, book())
    assert read_only(store, "RETURN 'LOAD CSV; CREATE' AS text") == [{"text": "LOAD CSV; CREATE"}]
    assert {"label": "Entity"} in read_only(store, "CALL db.labels()")


def test_graph_values_come_back_as_json(knockon, store, name):
    load(store, name, book())
    cypher = "MATCH (e:Entity {portfolio: $portfolio, id: $id})<-[r:LENDS_TO]-() RETURN r, e.name"
    assert knockon.json("cypher", cypher, "-p", name, "--param", 'id="7"') == [
        {"r": {"key": "L1", "amount": 80, "start": "2021-01-01"}, "e.name": "钢铁有限公司"}
    ]


def test_a_syntax_error_points_into_the_users_query(store):
    with pytest.raises(InputError, match=r"line 1, column 11\)"):
        read_only(store, "MATCH (n) RETRUN n")


def test_limits_on_rows_and_time(store, monkeypatch):
    monkeypatch.setattr(query, "MOST_ROWS", 10)
    monkeypatch.setattr(query, "TIMEOUT_SECONDS", 0.5)
    with pytest.raises(InputError, match="over 10 rows"):
        read_only(store, "UNWIND range(1, 1000000000) AS n RETURN n")
    with pytest.raises(InputError, match="was stopped"):
        read_only(
            store, "UNWIND range(1, 100000) AS a UNWIND range(1, 1000000) AS b RETURN max(a * b)"
        )
