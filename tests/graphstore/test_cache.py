import os
import resource
import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import networkx as nx
import numpy as np
import pandas as pd
import pytest

from knockon.graphstore.cache import folder
from knockon.graphstore.cache.folder import Cache
from knockon.graphstore.facts.adjacency import Adjacency
from knockon.graphstore.facts.ordering import in_order
from knockon.portfolio.errors import InputError
from tests.books import book

NUMBERS = {"x": np.arange(10_000.0)}


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setattr(folder, "LEFT_FREE", 0)
    return Cache(tmp_path / "cache", 300_000, "database", "owner")


def files(cache):
    return sorted(path for path in cache.root.rglob("*") if path.is_file())


def test_every_kind_of_column_comes_back_without_a_copy(cache):
    frame = book().relations.assign(flag=True, time=pd.Timestamp("2020-01-01 01:02:03.000004"))
    for key, rows in {"some": frame, "none": frame.iloc[:0]}.items():
        cache.save(key, dict(rows.items()))
        pd.testing.assert_frame_equal(cache.load(key).frame(), rows)
    entry = cache.load("some")
    for name in ("amount", "end", "flag"):
        assert not entry.arrays[name].flags.writeable
        assert np.shares_memory(entry.frame()[name].to_numpy(), entry.arrays[name])
    changed = entry.frame()
    changed.loc[0, ["amount", "source"]] = -1, "other"
    pd.testing.assert_frame_equal(cache.load("some").frame(), frame)


def test_arrays_keep_their_shapes(cache):
    arrays = {"turned": np.arange(6, dtype="f4").reshape(2, 3).T, "one": np.array(True)}
    cache.save("key", arrays | {"none": np.zeros((0, 4))})
    for name, array in (arrays | {"none": np.zeros((0, 4))}).items():
        np.testing.assert_array_equal(cache.load("key").arrays[name], array, strict=True)


@pytest.mark.parametrize(
    "harm",
    [
        lambda whole, other: whole[:40_000] + b"\x01" + whole[40_001:],
        lambda whole, other: whole[:-1],
        lambda whole, other: whole[:5],
        lambda whole, other: b"",
        lambda whole, other: other,
    ],
    ids=["changed", "truncated", "stub", "empty", "foreign"],
)
def test_a_harmed_file_is_built_again_even_by_a_process_that_has_checked_it(cache, harm):
    cache.save("other", {"x": -NUMBERS["x"]})
    [other] = files(cache)
    first = cache.get("key", lambda: NUMBERS, 1)
    assert cache.load("key") is first
    [path] = set(files(cache)) - {other}
    path.chmod(0o600)
    path.write_bytes(harm(path.read_bytes(), other.read_bytes()))
    os.utime(path, ns=(0, path.stat().st_mtime_ns + 10**9))  # a clock's tick may not have passed
    assert not cache.holds("key", first)
    np.testing.assert_array_equal(cache.get("key", lambda: NUMBERS, 1).arrays["x"], NUMBERS["x"])


def test_what_was_loaded_outlives_the_folder(cache):
    entry = cache.get("key", lambda: NUMBERS, 1)
    shutil.rmtree(cache.root)
    assert cache.load("key") is None
    np.testing.assert_array_equal(entry.arrays["x"], NUMBERS["x"])


def test_the_file_used_longest_ago_makes_room_and_only_the_caches_own_do(cache):
    for key in "abc":
        cache.save(key, NUMBERS)
    (mine := cache.folder / "mine.arrows").write_bytes(bytes(400_000))
    for key in "bca":
        cache.load(key)
    cache.save("d", NUMBERS)
    cache.save("too large", {"x": np.zeros(40_000)})
    assert [key for key in [*"abcd", "too large"] if cache.load(key)] == list("acd")
    assert mine.exists()


def test_only_its_user_can_look(cache):
    cache.get("key", lambda: NUMBERS, 1)
    assert {path.stat().st_mode & 0o077 for path in [cache.root, *cache.root.rglob("*")]} == {0}


@pytest.mark.parametrize("trouble", ["off", "nearly full", "fills up", "no folder"])
def test_without_a_place_for_files_the_work_is_still_done(cache, trouble, monkeypatch):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    if trouble == "off":
        cache = replace(cache, limit=0)
    elif trouble == "nearly full":
        monkeypatch.setattr(folder, "LEFT_FREE", 2**62)
    elif trouble == "no folder":
        cache.root.touch()
    else:
        resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, limits[1]))
    try:
        entry = cache.get("key", lambda: NUMBERS, 1)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert (entry.arrays, files(cache)) == (NUMBERS, [])


def test_those_who_ask_at_once_build_once(cache):
    built = []

    def build():
        built.append(1)
        return NUMBERS

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: cache.get("key", build, 600), range(4)))
    assert built == [1]


@pytest.mark.parametrize(
    ("variable", "value"),
    [("KNOCKON_DATA_CACHE_GB", size) for size in ("5g", "-1", "nan")]
    + [("KNOCKON_DATA_CACHE", "c")],
)
def test_a_faulty_setting_is_named(variable, value, monkeypatch):
    monkeypatch.setenv(variable, value)
    with pytest.raises(InputError, match=variable):
        folder.root(), folder.limit()


def test_the_order_of_rows_follows_from_their_content_alone():
    for table, rows in book().frames():
        turned = rows.iloc[::-1, ::-1]
        ordered = in_order(table, [turned.iloc[:1], turned.iloc[1:]])
        pd.testing.assert_frame_equal(ordered[rows.columns], in_order(table, [rows]))


def test_a_neighbourhood_reaches_hubs_but_does_not_go_through_them():
    rng = np.random.default_rng(0)
    source, target = np.sort(rng.integers(0, 60, 80)), rng.zipf(1.5, 80) % 60
    adjacency = Adjacency.of(source, target, 60)
    graph = nx.MultiGraph(zip(source, target, strict=True))
    assert adjacency.degrees(np.array(graph)).tolist() == [degree for _, degree in graph.degree]
    closed = nx.DiGraph(edge for edge in graph.to_directed().edges() if graph.degree[edge[0]] < 9)
    for centre in closed:
        start = np.array([centre])
        assert set(adjacency.around(start, 3)) == set(nx.ego_graph(graph, centre, 3))
        near = adjacency.around(start, 3, lambda entities: adjacency.degrees(entities) >= 9)
        assert set(near) == set(nx.ego_graph(closed, centre, 3))
