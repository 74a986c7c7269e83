"""Writes that take several transactions."""

import itertools

import numpy as np
import pandas as pd
import pytest

from knockon.graphstore import backup, columns, portfolios, recovery, writer
from knockon.graphstore.facts.loading import load
from knockon.graphstore.facts.pull import pull
from knockon.graphstore.results.publication import publishing
from knockon.graphstore.results.scores import scores_of
from knockon.portfolio.files import read_tables
from tests.books import book
from tests.integration.results import publish_scores, record_of
from tests.integration.test_interruptions import Interrupted, interrupted_after

FIRMS, FIGURES = 1_000, 100


@pytest.fixture
def store(lone_store):
    return lone_store


def wide(seed):
    figures = pd.DataFrame(np.random.default_rng(seed).random((FIRMS, FIGURES))).add_prefix("x")
    statements = figures.assign(id=[f"F{n}" for n in range(FIRMS)], date="2020-12-31")
    return read_tables({"entities": statements[["id"]], "statements": statements}).tables


@pytest.fixture
def held(store, monkeypatch):
    """The memory of each transaction as it commits, with a twentieth of the usual sizes."""
    sizes, commit = [], writer.Writer.commit

    def measure_and_commit(writer):
        query = "SHOW TRANSACTIONS YIELD estimatedUsedHeapMemory AS bytes RETURN max(bytes)"
        sizes.append(store.run(query)[0][0])
        commit(writer)

    monkeypatch.setattr(writer.Writer, "commit", measure_and_commit)
    monkeypatch.setattr(writer, "COMMIT_CELLS", writer.COMMIT_CELLS // 20)
    monkeypatch.setattr(columns, "BATCH_CELLS", columns.BATCH_CELLS // 20)
    monkeypatch.setattr(writer, "_FIRST_BATCH_ROWS", writer._FIRST_BATCH_ROWS // 20)
    return sizes


def test_a_wide_table_is_written_in_transactions_of_bounded_memory(store, name, tmp_path, held):
    first = wide(0)
    load(store, name, first)
    backup.write(store, [name], tmp_path / "wide.zip", lambda portfolio: {})
    recovery.delete(store, portfolios.find(store, name))
    backup.restore(store, tmp_path / "wide.zip", lambda portfolio, files: None)
    assert load(store, name, wide(1)).changes["statements"].changed == FIRMS
    restored = pull(store, name, revision=1).statements
    assert sorted(restored["x99"]) == sorted(first.statements["x99"])
    assert 0 < max(held) <= 8 * 2**20


def test_entities_follow_their_scores_wherever_a_publication_stops(store, name):
    def publish(value):
        publish_scores(store, name, record_of("only"), pd.DataFrame({"id": firms, "pd": value}))

    def carried():
        query = "MATCH (e:Entity {portfolio: $p}) WHERE e.id IN $firms RETURN collect(e.pd)"
        return store.run(query, p=name, firms=firms)[0][0]

    firms = ["007", "7"]
    load(store, name, book())
    publish(0.1)
    for commits in itertools.count(1):
        with pytest.raises(Interrupted), interrupted_after(commits):
            publish(0.2)
        torn = portfolios.find(store, name).publications == 2 and carried() == [0.1, 0.1]
        recovery.settle(store, name)
        if portfolios.find(store, name).publications == 2:
            break
        assert carried() == [0.1, 0.1]
    assert torn
    assert carried() == [0.2, 0.2]


def test_superseded_scores_stay_or_go_with_their_publication_wherever_it_stops(store, name):
    def supersede_all(head):
        with publishing(store, head) as publication:
            publication.announce_scores()
            publication.supersede(scores_of(store, head, "only")["_ref"])

    def state():
        current = len(scores_of(store, portfolios.find(store, name), "only"))
        query = "MATCH (n:Score|PastScore {portfolio: $p}) RETURN n:History, n._until IS NOT NULL"
        return current, [tuple(row) for row in store.run(query, p=name)]

    load(store, name, book())
    publish_scores(store, name, record_of("only"), pd.DataFrame({"id": ["007", "7"], "pd": 0.1}))
    for commits in itertools.count(1):
        head = portfolios.find(store, name)
        with pytest.raises(Interrupted), interrupted_after(commits):
            supersede_all(head)
        recovery.settle(store, name)
        if portfolios.find(store, name).publications > head.publications:
            break
        assert state() == (2, [(False, False)] * 2)
    assert commits > 2
    assert state() == (0, [(True, True)] * 2)
