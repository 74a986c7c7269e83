"""Writes that stop half way: by an error at every possible point, and by real kills."""

import itertools
import multiprocessing
import os
import random
import signal
import time
from contextlib import contextmanager

import pandas as pd
import pytest

from knockon.graphstore import columns, portfolios, writer
from knockon.graphstore.connection import Store
from knockon.graphstore.facts.loading import Mode, load
from knockon.graphstore.facts.pull import pull
from knockon.graphstore.query import read_only
from knockon.graphstore.results import scores
from knockon.graphstore.results.audit import Decision
from knockon.graphstore.writer import Writer, writing
from knockon.portfolio.economy import generate
from knockon.portfolio.errors import NotFound, Unavailable
from tests.books import assert_same, book, same
from tests.integration.results import publish_scores, record_of
from tests.integration.test_store import later_book

KILLS = 20
KILLS_OF_NEO4J = {7, 15}
FIRMS = 100


class Interrupted(Exception):
    pass


@contextmanager
def interrupted_after(commits):
    """Commit after every batch, as a large write does, and stop after that many commits."""
    commit, count = Writer.commit, itertools.count(1)

    def commit_then_stop(self):
        commit(self)
        if next(count) == commits:
            raise Interrupted

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(writer, "COMMIT_CELLS", 1)
        patch.setattr(Writer, "commit", commit_then_stop)
        yield


@pytest.fixture
def store(lone_store):
    return lone_store


def census(store, name):
    """What plain Cypher sees."""
    nodes = "MATCH (n {portfolio: $p}) RETURN labels(n) AS labels, COUNT { (n)--() } AS links"
    return sorted(
        (sorted(row["labels"]), row["links"])
        for row in read_only(store, nodes, {"p": name}).records()
    )


def test_a_load_stopped_at_any_commit_is_undone_even_if_the_undoing_is_stopped(store, name):
    load(store, name, later_book())
    load(store, name, book())
    before = census(store, name)
    for commits in itertools.count(1):
        with pytest.raises(Interrupted), interrupted_after(commits):
            load(store, name, later_book())
        if portfolios.head(store, name).revision == 3:
            break
        with pytest.raises(Interrupted), interrupted_after(commits // 2 + 1):
            pull(store, name)
        assert census(store, name) == before
        assert_same(pull(store, name), book())
    assert commits > 8
    assert_same(pull(store, name), later_book())
    assert_same(pull(store, name, revision=1), later_book())


def test_a_first_load_that_is_stopped_leaves_nothing(store, name):
    with pytest.raises(Interrupted), interrupted_after(5):
        load(store, name, book())
    with pytest.raises(NotFound):
        pull(store, name)
    assert census(store, name) == []


def test_a_writer_that_lost_its_lock_can_write_no_more(store, name):
    load(store, name, book())

    def write_without_the_lock():
        with writing(store, portfolios.find(store, name), "facts") as writer:
            load(store, name, later_book())
            writer.run("CREATE (:Statement {portfolio: $portfolio})")

    with pytest.raises(Unavailable, match="took"):
        write_without_the_lock()
    assert_same(pull(store, name), later_book())


def test_scores_that_were_not_published_leave_the_old_ones(store, name):
    def publish(model, risk):
        rows = pd.DataFrame({"id": ["007", "7"], "pd": risk, "grade": "A"})
        publish_scores(store, name, record_of(model), rows, Decision(by="kim"))

    load(store, name, book())
    publish("old", 0.1)
    before = census(store, name)
    with pytest.raises(Interrupted), interrupted_after(1):
        publish("new", 0.9)
    assert scores.stored_pds(store, name).tolist() == [0.1, 0.1]
    assert census(store, name) == before
    publish("old", 0.1)
    assert census(store, name) == before
    publish("old", 0.2)
    risks = "MATCH (e:Entity {portfolio: $p})-[:SCORED]->(s) RETURN e.pd, s.pd"
    assert [tuple(row) for row in store.run(risks, p=name)] == [(0.2, 0.2)] * 2


def load_in_small_steps(address, name, seed, started):
    writer.COMMIT_CELLS, columns.BATCH_ROWS = 1_500, 100
    tables = generate(FIRMS, years=2, seed=seed)
    with Store(address) as store:
        try:
            load(store, name, tables, Mode.REPLACE, progress=lambda stage: started.set())
        except Unavailable:
            os._exit(2)


def test_killing_the_loader_or_neo4j_leaves_the_old_or_the_new_portfolio(lone, store, name):
    address = store.address
    processes = multiprocessing.get_context("forkserver")
    processes.set_forkserver_preload([__name__])
    chance = random.Random(0)

    def start_loader(seed):
        started = processes.Event()
        loader = processes.Process(target=load_in_small_steps, args=(address, name, seed, started))
        loader.start()
        assert started.wait(120)
        return loader, time.monotonic()

    for seed in (0, 1):
        loader, began = start_loader(seed)
        loader.join()
        duration = time.monotonic() - began
    old, caught_half_way = pull(store, name), 0
    for kill in range(KILLS):
        victim = lone.json("status")["neo4j"]["pid"] if kill in KILLS_OF_NEO4J else None
        loader, _ = start_loader(kill + 2)
        time.sleep(chance.uniform(0, duration))
        os.kill(victim, signal.SIGKILL) if victim else loader.kill()
        loader.join()
        if victim:
            lone("portfolios")
        with Store(address) as fresh:
            caught_half_way += portfolios.head(fresh, name).writer is not None
            now = pull(fresh, name)
            statements = "MATCH (s:Statement {portfolio: $p}) RETURN count(s) AS n"
            assert read_only(fresh, statements, {"p": name}).rows == [[len(now.statements)]]
        if now.revision == old.revision:
            assert same(now, old)
        else:
            assert_same(now, generate(FIRMS, years=2, seed=kill + 2))
        old = now
    assert caught_half_way >= 3
