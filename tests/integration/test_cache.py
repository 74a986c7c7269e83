"""The cache gives what Neo4j would, and reads no more of it than a change needs."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from knockon.graphstore import portfolios, recovery
from knockon.graphstore.cache.folder import Cache, tidy
from knockon.graphstore.facts import changes, lineage, reader
from knockon.graphstore.facts.cached import Facts
from knockon.graphstore.facts.loading import Mode, load
from knockon.graphstore.facts.memo import Memo
from knockon.graphstore.facts.pull import pull
from knockon.graphstore.facts.undoing import undo
from knockon.graphstore.results.audit import Decision
from knockon.portfolio.errors import KnockonError
from knockon.portfolio.selection import Selection
from knockon.portfolio.tables import Tables
from tests.books import RELATIONS, STATEMENTS, assert_same, book, tables

FIRMS = ["007", "7", "bank", "lonely"]


def drawn(rng):
    """A few rows of some tables: new ones, or corrections of earlier ones."""

    def rows(header, row):
        return "\n".join([header, *dict.fromkeys(row(n) for n in range(rng.integers(1, 3)))])

    def firm():
        return rng.choice(FIRMS)

    def amount():
        return rng.integers(10, 99)

    texts = {
        "entities": rows(
            "id,type,staff", lambda n: f"{['7', f'0{amount()}'][n]},enterprise,{amount()}"
        ),
        "statements": rows(
            f"id,date,{rng.choice(['total_assets', 'cash'])}",
            lambda n: f"{firm()},202{n + 1}-12-31,{amount()}",
        ),
        "relations": rows(
            "source,target,type,key,amount,start",
            lambda n: f"bank,{FIRMS[n]},lends_to,K{n}{rng.integers(2)},{amount()},2022-01-01",
        ),
        "events": rows("id,type,date", lambda n: f"{firm()},lawsuit,20{amount() % 23:02}-01-02"),
        "transactions": rows(
            "id,time,entity,amount",
            lambda n: f"t{n + 1},2022-01-03 00:00:00,{rng.choice(['', *FIRMS[:2]])},{amount()}",
        ),
    }
    return tables(**{table: text for table, text in texts.items() if rng.random() < 0.6})


def assert_identical(left, right):
    for table, rows in left.frames():
        pd.testing.assert_frame_equal(rows, getattr(right, table), check_exact=True)


def test_cached_and_uncached_pulls_are_equal_over_loads_appends_and_undos(store, name, monkeypatch):
    def uncached(**options):
        with monkeypatch.context() as patch:
            patch.setenv("KNOCKON_DATA_CACHE_GB", "0")
            return pull(store, name, **options)

    rng, truth = np.random.default_rng(17), {}
    whole = [book(), book(statements=STATEMENTS.replace("100.5", "101"), transactions="")]
    revision = load(store, name, whole[0]).revision
    for step in rng.permutation(["append"] * 6 + ["undo", "undo", "load", "load"]):
        truth[revision] = uncached()
        if rng.random() < 0.8:
            assert_identical(pull(store, name), truth[revision])
        monkeypatch.setattr(lineage, "MOST_TOUCHED", rng.choice([1, 100]))
        if step == "undo" and revision > 1:
            revision = undo(store, name, revision, Decision(by="kim")).revision
        elif step == "load":
            whole.reverse()
            revision = load(store, name, whole[0], Mode.REPLACE).revision
        else:
            revision = load(store, name, drawn(rng), Mode.APPEND, as_new=True).revision
    assert revision > 8
    latest, near = uncached(), Selection(around="7", hops=1)
    assert_identical(pull(store, name), latest)
    assert_identical(pull(store, name, selection=near), uncached(selection=near))
    for earlier in rng.choice(list(truth), 3, replace=False).tolist():
        assert_identical(pull(store, name, revision=earlier), truth[earlier])
        frames = dict(truth[earlier].frames())
        for table, (retired, added) in Facts.of(store, name).difference(earlier).items():
            kept = changes.difference(table, frames[table], retired)[0]
            frames[table] = pd.concat([kept, added]).filter(latest.kinds[table])
        assert_same(Tables.of(frames, latest.kinds), latest)


def test_after_an_append_only_its_rows_are_read(store, name, monkeypatch):
    load(store, name, book())
    pull(store, name)
    load(store, name, tables(statements="id,date,total_assets\n007,2022-12-31,5"), Mode.APPEND)
    read, to_frame = [], reader.to_frame
    monkeypatch.setattr(
        reader, "to_frame", lambda *lists: read.append(to_frame(*lists)) or read[-1]
    )
    assert sorted(pull(store, name).statements["total_assets"]) == [5, 100.5, 1e15]
    pull(store, name, selection=Selection(around="7"))
    assert [rows["total_assets"].tolist() for rows in read if len(rows)] == [[0.1], [5]]


def test_a_deleted_portfolio_leaves_nothing_for_the_next_of_its_name(
    store, name, tmp_path, monkeypatch
):
    load(store, name, book())
    head, caches = portfolios.find(store, name), []
    for machine in ("there", "here"):
        monkeypatch.setenv("KNOCKON_DATA_CACHE", str(tmp_path / machine))
        pull(store, name)
        caches.append(Cache.of(store, head.owner))
    there, here = caches
    (of_another_neo4j := replace(there, database="other")).save("key", {"x": np.ones(1)})
    recovery.delete(store, head)
    assert (there.folder.exists(), here.folder.exists()) == (True, False)

    monkeypatch.setenv("KNOCKON_DATA_CACHE", str(there.root))
    load(store, name, again := book(relations=RELATIONS.replace("80", "81")))
    assert_same(pull(store, name), again)
    tidy(store)
    assert not there.folder.exists()
    assert Cache.of(store, portfolios.find(store, name).owner).folder.exists()
    assert of_another_neo4j.load("key")


def test_a_warm_process_notices_a_lost_file_and_a_lost_row(store, name):
    def remembered():
        facts = Facts.of(store, name)
        return memo.get(facts, "name", facts.snapshot)

    load(store, name, book())
    recovery.settle_all(store)
    memo = Memo(1)
    first = remembered()
    assert remembered() is first
    Cache.of(store, portfolios.find(store, name).owner).clear()
    assert remembered() is not first
    store.run("MATCH (:Entity {portfolio: $p})-[r:SUPPLIES]->() DELETE r", p=name)
    for read in (remembered, lambda: pull(store, name, selection=Selection(around="7"))):
        with pytest.raises(KnockonError, match="had 5 relations, but the graph holds 4"):
            read()
    store.run("MATCH (s:Statement {portfolio: $p, id: '7'}) SET s.total_assets = 2.0", p=name)
    load(store, name, edited := book(statements=STATEMENTS.replace("1e15", "2")))
    assert_same(remembered(), edited)
