"""Tests on a really full file system. `test_full_disk.py` runs them where they may mount one."""

import os
import re
import shutil
import subprocess
from contextlib import contextmanager
from dataclasses import replace

import pytest

from knockon.graphstore import disk
from knockon.graphstore.connection import Halted, Store
from knockon.graphstore.facts.loading import Mode, load
from knockon.graphstore.facts.pull import pull
from knockon.graphstore.jobs import records
from knockon.portfolio.economy import generate
from knockon.services.daemon import Daemon
from knockon.services.servers import neo4j_address
from tests.books import assert_same, book
from tests.faults.rig import until
from tests.integration.command import Command

KILOBYTE = 1024
TOO_FULL = r"The disk that holds .* is too full"


@pytest.fixture(scope="module")
def knockon(tmp_path_factory):
    small = tmp_path_factory.mktemp("small")
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=256m", "tmpfs", small], check=True)
    command = Command(small / "home", KNOCKON_NEO4J_MEMORY="512m")
    try:
        command("portfolios")
        with connected(command) as store:
            load(store, "kept", book())
        yield command
    finally:
        command("down")


def connected(knockon, **changes):
    return Store(replace(neo4j_address(Daemon("Neo4j", knockon.home / "neo4j")), **changes))


@contextmanager
def filling(knockon):
    """Gives a function that fills the disk until so many bytes are free."""
    path = knockon.home.parent / "filler"
    with path.open("wb") as filler:
        yield lambda free: os.posix_fallocate(
            filler.fileno(), 0, shutil.disk_usage(path).free - free
        )
    path.unlink()


def assert_all_is_kept(knockon):
    assert [each["name"] for each in knockon.json("portfolios")] == ["kept"]
    with connected(knockon) as store:
        assert_same(pull(store, "kept"), book())


def test_a_write_that_will_not_fit_is_refused(knockon, tmp_path):
    knockon("generate", "--firms", 100, "--out", tmp_path / "new")
    with filling(knockon) as fill:
        fill(600 * KILOBYTE)
        assert re.search(TOO_FULL, knockon.refused("load", tmp_path / "new"))
        assert_all_is_kept(knockon)
        knockon("backup", tmp_path / "elsewhere.zip")
        assert re.search(
            TOO_FULL, knockon.refused("restore", tmp_path / "elsewhere.zip", "--as", "copy")
        )


def test_a_write_that_outgrows_the_disk_stops_and_is_undone(knockon):
    with filling(knockon) as fill, connected(knockon) as store:
        fill(disk.RESERVE + 200 * KILOBYTE)
        with pytest.raises(disk.NoRoom):
            load(store, "kept", generate(1_000, seed=0), Mode.REPLACE)
        assert_same(pull(store, "kept"), book())


@pytest.mark.parametrize("stopped_in_order", [False, True])
def test_neo4j_recovers_from_a_disk_that_filled_during_a_write(knockon, stopped_in_order):
    """An orderly stop, as at a reboot, is what leaves garbage in its log."""
    with filling(knockon) as fill, connected(knockon, folder=None) as store:
        fill(300 * KILOBYTE)
        with pytest.raises(Halted, match="disk is full"):
            load(store, "kept", generate(300, seed=0), Mode.REPLACE)
        assert re.search(TOO_FULL, knockon.refused("portfolios"))
    if stopped_in_order:
        Daemon("Neo4j", knockon.home / "neo4j").stop()
    assert "Neo4j has recovered" in knockon("portfolios").stderr
    assert_all_is_kept(knockon)


def test_a_model_that_found_no_room_is_published_later_without_training_again(knockon, tmp_path):
    knockon("generate", "--firms", 300, "--out", tmp_path / "new")
    knockon("load", tmp_path / "new")
    with connected(knockon) as store, filling(knockon) as fill:

        def trained():
            parents, _ = records.recent(store, "new", 1, kind="train")
            parts = [part for job in parents for part in records.children(store, job.id).values()]
            return {part.id: part.attempt for part in parts if part.state == "done"}

        with knockon.start("train", "-p", "new", "--model", "gbdt", "--out", tmp_path) as training:
            before = until(trained, pause=0.01)
            fill(disk.LEAST)
            said = training.communicate()[1]
    assert re.search(TOO_FULL, said), said
    (job,) = re.findall(r"`knockon jobs resume (\w+)`", said)
    assert knockon.json("jobs", "resume", job)["state"] == "done"
    assert [model["active"] for model in knockon.json("models", "-p", "new")] == [True]
    assert knockon.json("models", "verify", "gbdt", "-p", "new")["reproduced"]
    with connected(knockon) as store:
        assert before.items() <= trained().items()
    assert "is done" in knockon.refused("jobs", "resume", job)
