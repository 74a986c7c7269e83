"""A suspended process loses a portfolio's lock, and a slow one keeps it."""

import multiprocessing
import os
import signal
import sys
import threading
import time
from contextlib import contextmanager

import psutil
import pytest

from knockon.graphstore import backup, locks, recovery, writer
from knockon.graphstore.connection import Store
from knockon.graphstore.facts.loading import load
from knockon.graphstore.facts.pull import pull
from knockon.portfolio.errors import Transient
from tests.books import ENTITIES, assert_same, book
from tests.integration.test_store import later_book

LOST = 3

pytestmark = pytest.mark.timeout(120, func_only=True)


@pytest.fixture
def store(lone_store, name, monkeypatch):
    hurry(monkeypatch.setattr)
    load(lone_store, name, book())
    return lone_store


def hurry(change):
    change(locks, "SILENT_SECONDS", 0.5)
    change(locks, "RENEW_EVERY_SECONDS", 0.2)


def suspend():
    os.kill(os.getpid(), signal.SIGSTOP)


def load_until_suspended(store, name, path):
    writer.COMMIT_CELLS = 1
    load(store, name, later_book(), progress=lambda stage: "transactions" in stage and suspend())


def back_up_until_suspended(store, name, path):
    backup.write(store, [name], path, lambda portfolio: suspend() or {})


def attempt(work, address, name, path):
    hurry(setattr)
    with Store(address) as store:
        try:
            work(store, name, path)
        except Transient:
            sys.exit(LOST)


@contextmanager
def suspended(*arguments):
    """Runs `attempt` until it suspends itself, and wakes it afterwards."""
    process = multiprocessing.get_context("forkserver").Process(target=attempt, args=arguments)
    process.start()
    try:
        while psutil.Process(process.pid).status() != psutil.STATUS_STOPPED:
            time.sleep(0.05)
        yield process
    finally:
        os.kill(process.pid, signal.SIGCONT)
        process.join()


@pytest.mark.parametrize("work", [load_until_suspended, back_up_until_suspended])
def test_a_suspended_holder_gives_way_and_fails_when_it_wakes(store, name, tmp_path, work):
    newest = book(entities=ENTITIES + "new,lender,,,,\n")
    with suspended(work, store.address, name, tmp_path / "backup.zip") as process:
        assert load(store, name, newest).revision == 2
    assert process.exitcode == LOST
    assert_same(pull(store, name), newest)
    assert not any(tmp_path.iterdir())


def test_a_slow_holder_keeps_the_lock(store, name):
    with Store(store.address) as other:
        waiter = threading.Thread(target=load, args=(other, name, later_book()))
        with recovery.locked(store, name, confirm=True):
            waiter.start()
            waiter.join(2.5)
            assert waiter.is_alive()
        waiter.join()
    assert_same(pull(store, name), later_book())
