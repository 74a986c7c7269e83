import socket

import pytest

from knockon.graphstore.connection import Store
from knockon.graphstore.facts.loading import load
from knockon.graphstore.query import Limits, check_names, read_only
from knockon.portfolio.errors import InputError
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
    assert read_only(store, "RETURN 'LOAD CSV; CREATE' AS text").rows == [["LOAD CSV; CREATE"]]
    assert ["Entity"] in read_only(store, "CALL db.labels()").rows


def test_graph_values_come_back_as_json(knockon, store, name):
    load(store, name, book())
    cypher = "MATCH (e:Entity {portfolio: $portfolio, id: $id})<-[r:LENDS_TO]-() RETURN r, e.name"
    assert knockon.json("cypher", cypher, "-p", name, "--param", 'id="7"') == [
        {"r": {"key": "L1", "amount": 80, "start": "2021-01-01"}, "e.name": "钢铁有限公司"}
    ]


def test_a_syntax_error_points_into_the_users_query(store):
    with pytest.raises(InputError, match=r"line 1, column 11\)"):
        read_only(store, "MATCH (n) RETRUN n")


@pytest.mark.parametrize(
    ("cypher", "message"),
    [
        ("UNWIND range(1, 1000000000) AS n RETURN n", "over 10 rows"),
        ("UNWIND range(1, 5) AS n RETURN range(1, 100)", "over 1,000 bytes"),
        ("UNWIND range(1, 100000) AS a UNWIND range(1, 1000000) AS b RETURN max(a * b)", "stopped"),
    ],
)
def test_limits_on_rows_bytes_and_time(store, cypher, message):
    with pytest.raises(InputError, match=message):
        read_only(store, cypher, limits=Limits(rows=10, bytes=1_000, seconds=0.5))


def test_a_parameter_that_neo4j_cannot_hold_is_refused(store):
    with pytest.raises(InputError, match="cannot pass"):
        read_only(store, "RETURN $n", {"n": 2**70})


@pytest.mark.parametrize(
    "call", ["apoc.cypher.run", "`APOC` . cypher/**/.run", r"\u0061poc.cypher.run"]
)
def test_a_plugins_function_is_refused_however_it_is_written(call):
    check_names("MATCH (run) RETURN run.cypher", ["apoc.cypher.run"])
    with pytest.raises(InputError, match="plugin"):
        check_names(f"RETURN {call}('x')", ["apoc.cypher.run"])


def test_a_read_only_session_starts_from_the_latest_write_of_any_client(lone_store):
    def bookmarks():
        with lone_store.session(read_only=True) as session:
            return session.last_bookmarks().raw_values

    before = bookmarks()
    with Store(lone_store.address) as other, other.session() as session:
        session.run("CREATE (:Bookmarked)").consume()
        assert bookmarks() == session.last_bookmarks().raw_values != before
