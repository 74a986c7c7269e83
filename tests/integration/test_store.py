from concurrent.futures import ThreadPoolExecutor
from datetime import date

import pandas as pd
import pytest

from knockon.graphstore import portfolios, recovery, schema
from knockon.graphstore.facts.changes import Change
from knockon.graphstore.facts.loading import Mode, load
from knockon.graphstore.facts.pull import pull
from knockon.graphstore.facts.reader import Reader
from knockon.graphstore.portfolios import find
from knockon.graphstore.query import read_only
from knockon.graphstore.results.findings import add_analysis
from knockon.graphstore.results.publication import publishing
from knockon.portfolio.errors import InputError, KnockonError, NotFound, Unavailable
from knockon.portfolio.selection import Selection
from knockon.portfolio.tables import Kind, Tables
from tests.books import ENTITIES, RELATIONS, STATEMENTS, assert_same, book, same, tables

WITHOUT_LONELY = ENTITIES.rpartition("lonely")[0]


def later_book():
    """`book` with a firm gone, a firm changed, a column of another kind, and no twin loan."""
    return book(
        entities=WITHOUT_LONELY.replace("enterprise;supplier", "supplier").replace(",12", ",many"),
        statements=STATEMENTS.replace("100.5", "99") + "bank,2022-12-31,,7,\n",
        relations=RELATIONS.replace("bank,007,lends_to,,50,,\n", "", 1),
        transactions="id,time,amount\nt1,2022-01-02 03:04:05.678,9.99\n",
    )


def values(store, query, **parameters):
    return [tuple(record) for record in store.run(query, **parameters)]


def test_every_table_survives_the_round_trip(store, name):
    load(store, name, book())
    snapshot = pull(store, name)
    assert_same(snapshot, book())
    assert snapshot.entities["id"].tolist() == ["007", "7", "bank", "lonely"]


def test_the_graph_reads_in_plain_cypher(store, name):
    load(store, name, book())
    assert values(
        store,
        "MATCH (:Lender {portfolio: $p})-[loan:LENDS_TO]->(e:Enterprise:Supplier)-[:REPORTED]->(s) "
        "RETURN e.id, loan.amount, loan.start, s.date, s.total_assets",
        p=name,
    ) == [("7", 80, date(2021, 1, 1), date(2022, 12, 31), 1e15)]


def test_loading_again_changes_nothing(store, name):
    load(store, name, book())
    again = load(store, name, book())
    assert again.revision == 1
    assert again.changes["relations"] == Change(added=0, changed=0, retired=0, unchanged=5)


def test_each_revision_stays_readable_and_cypher_sees_only_the_last(store, name):
    history = [book(), later_book(), book(), later_book()]
    loaded = [load(store, name, version) for version in history]
    assert loaded[1].changes["entities"] == Change(added=0, changed=3, retired=1, unchanged=0)
    for number, version in enumerate(history, start=1):
        assert_same(pull(store, name, revision=number), version)
    firms = "MATCH (e:Enterprise {portfolio: $p}) RETURN e.id, COUNT { (e)<-[:LENDS_TO]-() }"
    assert values(store, firms, p=name) == [("007", 1)]


def test_append_keeps_what_it_does_not_name(store, name):
    load(store, name, book())
    loaded = load(
        store, name, tables(statements="id,date,total_assets,cash\n7,2023-12-31,5,1\n"), Mode.APPEND
    )
    snapshot = pull(store, name)
    assert loaded.changes["statements"] == Change(added=1, changed=0, retired=0, unchanged=3)
    assert (len(snapshot.relations), len(snapshot.transactions)) == (5, 2)
    assert snapshot.statements["cash"].count() == 1
    assert_same(pull(store, name, revision=1), book())


def test_an_append_finds_the_rows_that_it_corrects_in_the_graph(store, name):
    load(store, name, book())
    corrections = tables(
        entities="id,staff\n7,4\n",
        statements="id,date,total_assets\n007,2021-12-31,99\n",
        relations="source,target,type,amount,end\nbank,007,lends_to,50,2022-01-01\n",
        labels="id,date,label\n007,2021-12-31,1\n",
        transactions="id,time,amount\nt1,2022-01-02 03:04:05.678,8\n",
    )
    assert {c.changed for c in load(store, name, corrections, Mode.APPEND).changes.values()} == {1}
    load(store, name, tables(transactions="id,time,amount\nt2,2022-01-03,2\n"), Mode.APPEND)
    exposure = "MATCH (e:Entity {portfolio: $p, id: '007'}) RETURN e.exposure"
    assert values(store, exposure, p=name) == [(50,)]
    now = pull(store, name)
    assert sorted(now.transactions["amount"]) == [2, 8]
    assert load(store, name, now).revision == 3, "The graph holds what the cache does."
    store.run("MATCH (:Entity {portfolio: $p})-[:REPORTED]->(s) SET s.total_assets = 1", p=name)
    with pytest.raises(KnockonError, match="changed outside"):
        load(store, name, tables(statements="id,date,cash\n7,2022-12-31,3\n"), Mode.APPEND)


@pytest.mark.parametrize(
    ("rows", "mode", "message"),
    [
        (book(relations=None), Mode.MATCH, "retire 5 of 5 relations"),
        (tables(events="id,type\nnobody,default\n"), Mode.APPEND, "'nobody'"),
        (
            tables(statements="id,date,total_assets\n7,2023-12-31,lots\n"),
            Mode.APPEND,
            "stored as number",
        ),
    ],
)
def test_a_refused_load_changes_nothing(store, name, rows, mode, message):
    load(store, name, book())
    with pytest.raises(InputError, match=message):
        load(store, name, rows, mode)
    assert_same(pull(store, name), book())


def test_a_dry_run_counts_and_writes_nothing(store, name):
    assert load(store, name, book(), dry_run=True).changes["events"].added == 3
    assert portfolios.head(store, name) is None


def test_loads_at_once_take_turns_and_readers_see_whole_ones(store, name):
    versions = [book(), later_book()]
    load(store, name, versions[0])
    with ThreadPoolExecutor(4) as pool:
        loads = [pool.submit(load, store, name, versions[turn % 2]) for turn in range(1, 7)]
        seen = [pull(store, name) for _ in range(6)]
    for turn, loaded in enumerate(loads, start=1):
        assert_same(pull(store, name, revision=loaded.result().revision), versions[turn % 2])
    assert all(same(snapshot, versions[0]) or same(snapshot, versions[1]) for snapshot in seen)


def test_a_read_that_a_load_overlaps_is_done_again(store, name, monkeypatch):
    load(store, name, book())
    relations = Reader.relations

    def load_meanwhile(*arguments, **options):
        monkeypatch.undo()
        load(store, name, later_book())
        return relations(*arguments, **options)

    monkeypatch.setattr(Reader, "relations", load_meanwhile)
    assert_same(pull(store, name), book())
    assert_same(pull(store, name), later_book())


def test_a_graph_edited_from_outside_is_not_trained_on_until_it_is_loaded_again(store, name):
    load(store, name, book())
    store.run("MATCH (:Entity {portfolio: $p})-[r:SUPPLIES]->() DELETE r", p=name)
    with pytest.raises(KnockonError, match="had 5 relations, but the graph holds 4"):
        pull(store, name)
    load(store, name, book())
    assert_same(pull(store, name), book())


@pytest.mark.parametrize(
    ("selection", "focus", "members", "relations"),
    [
        (Selection(regions=("NA",)), {"007"}, {"007", "7", "bank"}, 4),
        (
            Selection(regions=("west", "east"), industries=("metals",)),
            {"7", "lonely"},
            {"007", "7", "bank", "lonely"},
            3,
        ),
        (Selection(around="bank", hops=1), {"007", "7", "bank"}, {"007", "7", "bank"}, 5),
        (Selection(around="lonely"), {"lonely"}, {"lonely"}, 0),
    ],
)
def test_a_subgraph_is_the_same_before_and_after_a_later_load(
    store, name, selection, focus, members, relations
):
    load(store, name, book())
    before = pull(store, name, selection=selection)
    assert (set(before.focus), set(before.entities["id"])) == (focus, members)
    assert len(before.relations) == relations
    assert set(before.statements["id"]) == members & {"007", "7"}
    load(store, name, later_book())
    assert_same(pull(store, name, selection=selection, revision=1), before)


def test_an_empty_selection_is_named(store, name):
    load(store, name, book())
    with pytest.raises(NotFound, match="in region north"):
        pull(store, name, selection=Selection(regions=("north",)))


def test_other_applications_nodes_are_left_alone(store, name):
    theirs = (
        "(:Entity {portfolio: $p, id: '007', theirs: true})-[:OWNS]->(:Statement {portfolio: $p})"
    )
    store.run(f"CREATE {theirs}", p=name)
    load(store, name, book())
    load(store, name, later_book())
    assert_same(pull(store, name), later_book())
    recovery.delete(store, portfolios.find(store, name))
    assert values(store, f"MATCH {theirs} RETURN count(*)", p=name) == [(1,)]
    assert values(store, "MATCH (n {portfolio: $p}) RETURN count(n)", p=name) == [(2,)]
    assert portfolios.head(store, name) is None


def test_a_newer_format_is_refused_untouched(store, address, knockon, name):
    load(store, name, book())
    store.run("MATCH (s:KnockonStore) SET s.format = s.format + 1")
    try:
        assert "Upgrade Knockon" in knockon.refused("portfolios", "delete", name, "--yes")
        with pytest.raises(Unavailable, match="Upgrade Knockon"):
            load(store, name, later_book())
    finally:
        store.run("MATCH (s:KnockonStore) SET s.format = s.format - 1")
    assert_same(pull(store, name), book())


def test_an_older_format_is_migrated_step_by_step_and_resumes(store, address, name, monkeypatch):
    load(store, name, book())
    store.run("MATCH (p:KnockonPortfolio {name: $p}) SET p.format = p.format - 2", p=name)
    steps = []

    def interrupted(store, portfolio):
        steps.append("second")
        if steps.count("second") == 1:
            raise Unavailable("Neo4j went away")

    migrations = {
        schema.FORMAT - 2: lambda *_: steps.append("first"),
        schema.FORMAT - 1: interrupted,
    }
    monkeypatch.setattr(recovery, "MIGRATIONS", migrations)
    with pytest.raises(Unavailable), recovery.opened(address):
        pass
    with recovery.opened(address):
        assert steps == ["first", "second", "second"]
    assert portfolios.find(store, name).format == schema.FORMAT


def test_a_portfolio_of_transactions_alone_loads(store, name):
    rows = pd.DataFrame({"id": ["t1", "t2"], "time": [0.0, 22.5], "v1": [-1.5, None]})
    cards = Tables.of({"transactions": rows}, {"transactions": {"time": Kind.NUMBER}})
    load(store, name, cards)
    assert_same(pull(store, name), cards)
    count = "MATCH (t:Transaction {portfolio: $p}) RETURN count(t) AS n"
    assert read_only(store, count, {"p": name}).rows == [[2]]


def test_an_analysis_that_replaces_another_leaves_none_of_its_findings(store, name):
    load(store, name, book())
    for value in (1.0, 2.0):
        findings = {"Imputed": pd.DataFrame({"id": ["007"], "value": value})}
        how = {"revision": 1, "as_of": None, "summary": {}, "keep_earlier": False}
        with publishing(store, find(store, name)) as publication:
            add_analysis(publication, "imputation", findings=findings, **how)
    left = store.run("MATCH (:Entity {portfolio: $p})-[:HAS]->(n) RETURN n.value", p=name)
    assert [value for (value,) in left] == [2.0]
