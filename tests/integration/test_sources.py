"""A user's own Neo4j graph as a source, and enriching from public registers."""

import traceback
from urllib.parse import quote

import pandas as pd
import pytest

import knockon as library
from knockon.graphstore.foreign import from_neo4j
from knockon.portfolio.errors import InputError, Unavailable
from tests.registers import annual, consolidated, lei, record, write_filer, write_rows

QUERIES = {
    "entities": "MATCH (c:Vendor) RETURN c.number AS id, c {.name, .staff}",
    "relations": "MATCH (a:Vendor)-[r]->(b) RETURN a.number AS source, b.number AS target, "
    "type(r) AS type, r ORDER BY r.amount",
}


@pytest.fixture(autouse=True)
def home(knockon, monkeypatch):
    monkeypatch.setenv("KNOCKON_HOME", str(knockon.home))


@pytest.fixture
def vendors(store):
    store.update(
        """CREATE (a:Vendor {number: 9007199254740993, name: 'A', staff: 4}),
        (b:Vendor {number: 2}),
        (a)-[:SUPPLIES {amount: 1.234, start: date('2020-01-02')}]->(b),
        (a)-[:LENDS_TO {amount: 5, start: datetime('2021-06-30T23:30-05:00')}]->(b)"""
    )
    yield
    store.update("MATCH (c:Vendor) DETACH DELETE c")


def test_a_users_own_graph_is_only_read(knockon, address, store, vendors, name, monkeypatch):
    url = address.uri.replace("://", f"://{address.user}:{quote(address.password, safe='')}@")
    queries = [word for pair in QUERIES.items() for word in ("--query", "=".join(pair))]
    done = knockon("load", url + "/neo4j", "--portfolio", name, *queries)
    assert address.password not in done.stdout + done.stderr
    relations = library.tables(name)["relations"].sort_values("amount")
    assert relations[["source", "type", "amount", "start"]].to_numpy().tolist() == [
        ["9007199254740993", "supplies", 1.234, pd.Timestamp("2020-01-02")],
        ["9007199254740993", "lends_to", 5, pd.Timestamp("2021-06-30")],
    ]

    monkeypatch.setenv("KNOCKON_SOURCE_PASSWORD", address.password)
    for query, message in {
        "MATCH (c:Vendor) DETACH DELETE c": "would change the database",
        "CREATE INDEX FOR (c:Vendor) ON c.name": "would change the database",
        "MATCH (c:Vendor RETURN c": "refused by Neo4j: Invalid input",
        "RETURN 1 / 0 AS id": "refused by Neo4j: / by zero",
        "RETURN 1 AS id, [1, 2] AS embedding": "type list in 'embedding'",
        "RETURN 1 AS id, duration('P1D') AS term": "type Duration in 'term'",
        "RETURN 1 AS id, date({year: 99999}) AS founded": "cannot be read",
        "MATCH (a:Vendor)-->(b) RETURN a, b": "two properties called 'number'",
    }.items():
        with pytest.raises(InputError, match=message):
            from_neo4j(address.uri, query)
    assert len(from_neo4j(address.uri, "MATCH (c:Vendor) RETURN c")) == 2
    assert list(from_neo4j(address.uri, "UNWIND [] AS id RETURN id")) == ["id"]

    wrong = url.replace("@", "x@")
    with pytest.raises(Unavailable, match="refused the login") as raised:
        from_neo4j(wrong, QUERIES)
    assert address.password not in "".join(traceback.format_exception(raised.value))


def test_enriched_facts_outlast_the_next_load(knockon, name, tmp_path):
    files = tmp_path / "downloads"
    files.mkdir()
    write_filer(files, 7, "Acme, Inc.", annual(2021, 4e6) + annual(2022, 5e6))
    write_filer(files, 8, "Rio Verde Ltd", annual(2022, 2e6))
    write_rows(files / "lei2.csv", [record("a", "ACME INC", "US"), record("h", "Top Group AG")])
    write_rows(files / "rr.csv", [consolidated("a", "h")])
    book = {
        "entities": pd.DataFrame(
            {"id": ["a", "r", "z"], "name": ["Acme Inc", "Rio Verde plc", "Z"]}
        ),
        "statements": pd.DataFrame({"id": ["z"], "date": "2022-12-31", "Sales (USD k)": 80}),
        "relations": pd.DataFrame({"source": "z", "target": ["a"], "type": "owns", "share": 0.5}),
    }
    library.load(book, name)

    (files / "broken.json").write_text("{")
    assert knockon.run("enrich", files, "-p", name).returncode == 2
    (files / "broken.json").unlink()
    matches = tmp_path / "matches.csv"
    shown = knockon("enrich", files, "-p", name, "--out", matches).stdout
    assert "Close calls, not applied: 1" in shown
    assert "is at revision 2" in shown
    matches.write_text(matches.read_text().replace("review", "match"))
    assert knockon.json("enrich", files, "-p", name, "--decisions", matches)["revision"] == 3
    assert library.enrich(files, name).revision == library.load(book, name).revision == 3

    def sales(day):
        rows = library.tables(name, as_of=day)["statements"]
        return sorted(rows["sales" if "sales" in rows else "revenue"])

    assert (sales("2023-02-19"), sales("2023-06-30")) == ([3600], [80, 1800, 3600, 4500])
    members = library.groups(name).tables["members"].set_index("id")
    assert members.loc["a", "controller"] == lei("h")

    library.load(book, name, replace=True)
    assert library.tables(name)["entities"]["id"].tolist() == ["a", "r", "z"]


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_filers_alone_get_pds(knockon, name, tmp_path):
    weak = {"Liabilities": 1.2e9, "NetIncomeLoss": -3e8, "OperatingIncomeLoss": -2e8}
    write_filer(tmp_path, 1, "Sound Inc", annual(2022, 1e9))
    write_filer(tmp_path, 2, "Weak Inc", annual(2022, 1e9, **weak))
    library.enrich(tmp_path, name)
    library.train(name)
    query = "MATCH (e:Entity {portfolio: $name}) RETURN e.pd AS pd ORDER BY e.name"
    sound, weak = library.cypher(query, name=name)["pd"]
    assert 0 < sound < weak < 1
