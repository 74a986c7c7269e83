"""Seeded rounds of one fault each: KNOCKON_FAULT_ROUNDS of them, or else one of each kind."""

import os
import random
import shutil
import signal
import time
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from itertools import cycle, islice
from pathlib import Path

import pandas as pd
import psutil
import pytest

from knockon.graphstore.cache.folder import Cache
from knockon.graphstore.cache.folder import root as cache_root
from knockon.portfolio.tables import LAYOUTS
from knockon.workers.operations.caller import Caller
from knockon.workers.operations.contagion import orders as contagion
from knockon.workers.operations.contagion.options import PathsOptions
from knockon.workers.operations.score.options import ScoreOptions
from knockon.workers.operations.table import SCORE
from knockon.workers.runtime.cluster import Once
from tests.faults.book import Book
from tests.faults.rig import LEASE_SECONDS, until

PHASES = ("publishing", "loading", "training")


def kill_the_worker(rig, job, chance):
    for worker, _ in rig.running():
        rig.kill(worker)


def kill_the_jobs_process(rig, job, chance):
    for _, process in rig.running():
        with suppress(psutil.NoSuchProcess):
            process.kill()


def kill_the_broker(rig, job, chance):
    """Its messages go with it. The job loses its process too, so that it needs a new one."""
    rig.kill_server(rig.stack.valkey)
    kill_the_jobs_process(rig, job, chance)
    time.sleep(chance.uniform(0, LEASE_SECONDS))


def kill_neo4j(rig, job, chance):
    rig.kill_server(rig.stack.neo4j)


def pause_the_worker(rig, job, chance):
    """It wakes while another worker has the job, or after that one has finished."""
    paused = {worker for worker, _ in rig.running()}
    for worker in paused:
        rig.send(worker, signal.SIGSTOP)
    try:
        until(lambda: (now := rig.job(job)).ended or now.attempt > 1)
        rig.ended(job) if chance.random() < 0.5 else time.sleep(chance.uniform(0, 3))
    finally:
        for worker in paused:
            rig.send(worker, signal.SIGCONT)


def interrupted(fault, phase):
    def play(rig, book, chance):
        order = book.loading() if phase == "loading" else book.training()
        once = Once(f"{chance.random()}")
        job = rig.cluster.submit(order, once)
        assert rig.cluster.submit(order, once).id == job.id
        rig.cluster.send(job)  # a message that is delivered twice

        def has_begun():
            if phase == "training":
                return rig.job(job).stage.startswith("Training")
            return book.head.writing or rig.job(job).ended

        def strike():
            until(has_begun, pause=0.01)
            time.sleep(chance.uniform(0, 0.5))
            fault(rig, job, chance)
            rig.restore()
            return rig.ended(job)

        if phase == "loading":
            ended = strike()
        else:
            with book.read_meanwhile():
                ended = strike()
        assert ended.state == "done", ended.error
        (book.loaded if phase == "loading" else book.trained)(rig.cluster.outcome(ended))
        return ended.attempt

    return f"{fault.__name__}_during_{phase}", play


def fill_the_model_store(rig, book, chance):
    before = book.pds()
    rig.limit_files(chance.randrange(2_000, 60_000))
    try:
        job = rig.ended(rig.cluster.submit(book.training()))
    finally:
        rig.limit_files(psutil.RLIM_INFINITY)
    assert job.state == "failed"
    assert "The model store failed" in job.error
    assert book.pds() == before
    book.check()


def corrupt_a_model_file(rig, book, chance):
    folder, before = book.folder / book.head.active_model, book.pds()
    needed = sorted(set(folder.names()) - {"report.html"})
    path = Path(folder.url, chance.choice(needed))
    whole = path.read_bytes()
    place = chance.randrange(len(whole))
    flipped = whole[:place] + bytes([whole[place] ^ 1]) + whole[place + 1 :]
    path.write_bytes(chance.choice([whole[:place], flipped]))
    try:
        job = rig.ended(rig.cluster.submit(SCORE.order(rig.cluster, book.name, ScoreOptions())))
    finally:
        path.write_bytes(whole)
    assert job.state == "failed"
    assert path.name in job.error
    assert "damaged" in job.error
    assert book.pds() == before
    book.check()


def answers(rig, book):
    """Of a job that begins from what it has kept, and of a quick one, whose process stays warm."""
    scoring = rig.done(SCORE.order(rig.cluster, book.name, ScoreOptions()))
    firm = PathsOptions(id=max(pds := book.pds(), key=pds.get))
    paths = rig.done(contagion.trace(Caller(rig.cluster, book.name), firm))
    return paths.result["summary"], scoring.table("scores").set_index(["id", "date"])["pd"]


def assert_same_answers(rig, book, before):
    paths, pds = answers(rig, book)
    assert paths == before[0]
    pd.testing.assert_series_equal(pds, before[1], rtol=1e-6)
    book.check()


def damage_the_cache(rig, book, chance):
    """In place, so that the processes which have the files mapped see it too."""
    before = answers(rig, book)
    files = sorted(Cache.of(rig.store, book.head.owner).folder.glob("*.arrows"))
    contents = [path.read_bytes() for path in files]
    assert len(files) > len(LAYOUTS)
    for path, whole, other in zip(files, contents, contents[1:] + contents[:1], strict=True):
        half = len(whole) // 2
        path.chmod(0o600)
        path.write_bytes(chance.choice([whole[:half], whole[:half] + bytes(half), other]))
    assert_same_answers(rig, book, before)


def delete_the_cache(rig, book, chance):
    """Again and again, while the jobs read it and fill it."""
    before = answers(rig, book)
    with ThreadPoolExecutor(1) as pool:
        shutil.rmtree(cache_root(), ignore_errors=True)
        asking = pool.submit(assert_same_answers, rig, book, before)
        while wait([asking], chance.uniform(0, 0.2)).not_done:
            shutil.rmtree(cache_root(), ignore_errors=True)
        asking.result()


FAULTS = (pause_the_worker, kill_the_worker, kill_the_broker, kill_neo4j, kill_the_jobs_process)
OF_FILES = [
    (play.__name__, play)
    for play in (fill_the_model_store, corrupt_a_model_file, damage_the_cache, delete_the_cache)
]
SCENARIOS = [
    scenario
    for shift in range(len(PHASES))
    for scenario in [
        *(interrupted(fault, PHASES[(n + shift) % len(PHASES)]) for n, fault in enumerate(FAULTS)),
        *OF_FILES,
    ]
]
ROUNDS = int(os.environ.get("KNOCKON_FAULT_ROUNDS") or len(FAULTS) + len(OF_FILES))


@pytest.fixture(scope="module")
def book(_rig):
    _rig.restore()
    book = Book(_rig, "rounds")
    book.trained(_rig.done(book.training()))
    return book


@pytest.fixture(scope="module")
def attempts():
    """A fault that comes after its job has ended proves nothing, so most must have hit."""
    each = []
    yield each
    assert sum(count > 1 for count in each) >= len(each) / 2, each


@pytest.mark.parametrize(
    ("seed", "play"),
    [
        pytest.param(seed, play, id=f"{seed}-{name}")
        for seed, (name, play) in enumerate(islice(cycle(SCENARIOS), ROUNDS))
    ],
)
def test_round(rig, book, attempts, seed, play, record_property):
    if count := play(rig, book, random.Random(seed)):
        attempts.append(count)
        record_property("attempts", count)
