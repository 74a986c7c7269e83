"""Similarity edges in the real store, and the `similar` command."""

import itertools
from types import SimpleNamespace

import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from knockon.gnn.temporal.similarity import PEERS, similarity_edges
from knockon.graphstore import backup, columns, portfolios, recovery
from knockon.graphstore.facts.loading import Mode, load
from knockon.graphstore.facts.pull import pull
from knockon.graphstore.results.similarity import ORDER
from knockon.portfolio.selection import Selection
from knockon.portfolio.timeline.asof import as_of, usable_from
from knockon.workers.operations.data.similar import peer_edges
from tests.books import assert_same
from tests.gnn.temporal.portfolios import CUTS, other_future
from tests.integration.test_interruptions import Interrupted, interrupted_after
from tests.tabular.portfolios import changed, history

WHOLE, CUT = history(24), CUTS[1]
EDGES = "MATCH (a {portfolio: $name})-[r:SIMILAR_TO]->(b)"


def edges_of(store, name, snapshot=None, **pulling):
    """What a job gets, which must be what the snapshot gives without a store, and its stages."""
    snapshot, stages = snapshot or pull(store, name, **pulling), set()
    job = SimpleNamespace(store=store, progress=lambda stage, *_: stages.add(stage.split()[0]))
    edges = peer_edges(job, snapshot)
    assert_frame_equal(edges, similarity_edges(snapshot), check_exact=True)
    return edges, stages


def in_graph(store, name):
    """What plain Cypher sees. An edge that is deleted and made again loses its `mark`."""
    query = f"{EDGES} RETURN a.id, b.id, toString(r.as_of), r.weight, r.mark"
    names = ["source", "target", "as_of", "weight", "mark"]
    rows = pd.DataFrame(map(tuple, store.run(query, name=name)), columns=names)
    return rows.astype({"as_of": "datetime64[s]"}).sort_values(ORDER, ignore_index=True)


def assert_stored(store, name, edges):
    shown = ["source", "target", "as_of", "weight"]
    assert in_graph(store, name)[shown].to_numpy().tolist() == edges[shown].to_numpy().tolist()


def test_a_new_period_adds_edges_and_a_correction_rebuilds_from_its_day(store, name):
    load(store, name, as_of(WHOLE, CUT))
    early, _ = edges_of(store, name)
    assert_stored(store, name, early)
    assert edges_of(store, name)[1] == {"Reading"}

    store.run(f"{EDGES} SET r.mark = true", name=name)
    load(store, name, WHOLE, Mode.REPLACE)
    whole, _ = edges_of(store, name)
    assert_stored(store, name, whole)
    assert (in_graph(store, name)["mark"].notna() == (whole["as_of"] <= CUT)).all()

    store.run(f"{EDGES} SET r.mark = true", name=name)
    statements = WHOLE.statements.copy()
    row = statements.index[usable_from(statements) == CUT][0]
    statements.loc[row, "ebit"] = -50.0
    load(store, name, changed(WHOLE, statements=statements))
    corrected, _ = edges_of(store, name)
    assert not corrected.equals(whole)
    assert_stored(store, name, corrected)
    assert (in_graph(store, name)["mark"].notna() == (corrected["as_of"] < CUT)).all()

    assert edges_of(store, name, revision=2)[0].equals(whole)
    assert edges_of(store, name, as_of(pull(store, name), CUTS[0]))[1] == {"Reading"}
    assert len(edges_of(store, name, selection=Selection(around="F003", hops=1))[0])
    assert_stored(store, name, corrected)

    load(store, name, as_of(WHOLE, CUTS[0]), Mode.REPLACE)
    assert_stored(store, name, edges_of(store, name)[0])


def test_edges_are_no_relations_survive_a_backup_and_go_with_the_portfolio(store, name, tmp_path):
    load(store, name, WHOLE)
    around = Selection(around="F003", hops=1)
    before = pull(store, name, selection=around)
    edges, _ = edges_of(store, name)
    assert_same(pull(store, name), WHOLE)
    assert_same(pull(store, name, selection=around), before)
    assert load(store, name, WHOLE).revision == 1

    backup.write(store, [name], tmp_path / "backup.zip", lambda portfolio: {})
    recovery.delete(store, portfolios.find(store, name))
    assert not store.run("MATCH (n {portfolio: $name}) RETURN n", name=name)
    backup.restore(store, tmp_path / "backup.zip", lambda portfolio, files: None)
    assert_stored(store, name, edges)
    assert edges_of(store, name)[1] == {"Reading"}


def test_a_write_stopped_at_any_commit_leaves_whole_days_only(store, name, monkeypatch):
    load(store, name, other_future(WHOLE, CUT))
    edges_of(store, name)
    load(store, name, WHOLE, Mode.REPLACE)
    snapshot = pull(store, name)
    whole = similarity_edges(snapshot)
    monkeypatch.setattr(columns, "BATCH_ROWS", 150)
    for commits in itertools.count(1):
        with pytest.raises(Interrupted), interrupted_after(commits):
            edges_of(store, name, snapshot)
        recovery.settle(store, name)
        if len(in_graph(store, name)) == len(whole):
            break
        assert_stored(store, name, whole[whole["as_of"] <= CUT])
    assert commits > 3
    assert_stored(store, name, whole)


def test_similar_lists_the_peers_of_a_day_and_only_the_fates_known_then(knockon, store, name):
    day = CUTS[2]
    edges = similarity_edges(WHOLE).query("source == 'F003' and as_of <= @day")[-PEERS:]
    failed, exited, later, *_ = edges["target"]
    events = pd.DataFrame(
        {
            "id": [failed, exited, later],
            "type": ["default", "exit", "default"],
            "date": [day, day - pd.Timedelta(days=3), day + pd.Timedelta(days=1)],
        }
    )
    load(store, name, changed(WHOLE, events=events))
    asked = ("similar", "F003", "-p", name, "--as-of", f"{day:%Y-%m-%d}")
    peers = pd.DataFrame(knockon.json(*asked)["peers"]).set_index("id")
    assert peers["weight"].to_dict() == edges.set_index("target")["weight"].to_dict()
    assert peers["weight"].is_monotonic_decreasing
    assert peers.loc[[failed, exited], "fate"].tolist() == ["defaulted", "exited"]
    assert set(peers["fate"].drop([failed, exited])) <= {"reporting", "silent"}
    assert in_graph(store, name)["as_of"].max() <= day

    again = knockon(*asked)
    assert "defaulted" in again.stdout
    assert "worker" not in again.stderr
    assert "no entity 'nobody'" in knockon.refused("similar", "nobody", "-p", name)
    assert "no statement by 2001-01-01" in knockon.refused(*asked[:-1], "2001-01-01")
