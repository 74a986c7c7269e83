from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from knockon.gnn.temporal import search
from knockon.gnn.temporal.similarity import (
    BALANCE,
    BANDWIDTH,
    PEERS,
    edge_weights,
    fingerprints,
    similarity_edges,
)
from knockon.portfolio.timeline.asof import as_of, usable_from
from tests.gnn.temporal.portfolios import CUTS, mixed_calendars, other_future
from tests.tabular.portfolios import changed, history, planted, reordered, snapshot_of

SNAPSHOTS = {"restated": history(), "mixed": mixed_calendars()}
each_snapshot = pytest.mark.parametrize("snapshot", SNAPSHOTS.values(), ids=SNAPSHOTS)


@pytest.mark.parametrize("spread", [0.01, 1, 10])
def test_the_search_is_exact_with_ties_and_lifetimes(spread, monkeypatch):
    monkeypatch.setattr(search, "QUERIES_AT_ONCE", 300)
    random = np.random.default_rng(0)
    points = search.on_grid(spread * random.normal(size=(700, 32)).astype(np.float32))
    start = random.integers(0, 100, 700)
    stop, queries = start + random.integers(0, 90, 700), random.permutation(700)[:650]
    found = search.nearest(points, start, stop, queries, 6)
    for query, peers in zip(queries, found, strict=True):
        live = (start <= start[query]) & (start[query] < stop) & (np.arange(700) != query)
        distances = np.square(points[live] - points[query], dtype=float).sum(axis=1)
        expected = np.flatnonzero(live)[distances.argsort(kind="stable")[:6]]
        assert peers.tolist() == [*expected, *[-1] * (6 - len(expected))]


def test_the_closed_forms_agree_with_sampling():
    random = np.random.default_rng(0)
    difference, noise = random.normal(0, 0.6, (4, 5)), random.uniform(0, 1, (4, 5))
    noise[0] = 0
    draws = difference + np.sqrt(noise) * random.normal(size=(200_000, 4, 5))
    sampled = np.exp(-np.square(draws).sum(axis=2) / (2 * BANDWIDTH * 5))
    kernel, weight, uncertainty = edge_weights(difference, noise)
    assert kernel[0] == weight[0] == pytest.approx(sampled[0, 0], abs=1e-6)
    expected = BALANCE * kernel + (1 - BALANCE) * sampled.mean(axis=0)
    np.testing.assert_allclose(weight, expected, atol=2e-3)
    np.testing.assert_allclose(uncertainty, sampled.std(axis=0), atol=2e-3)


@each_snapshot
@pytest.mark.parametrize("cut", CUTS)
def test_nothing_after_a_day_changes_its_edges_or_fingerprint(snapshot, cut):
    edges, marks = similarity_edges(snapshot), fingerprints(snapshot)
    early = edges[edges["as_of"] <= cut]
    assert 0 < len(early) < len(edges)
    assert_frame_equal(similarity_edges(as_of(snapshot, cut)), early, check_exact=True)
    other = other_future(snapshot, cut)
    assert_frame_equal(similarity_edges(other).query("as_of <= @cut"), early, check_exact=True)
    for version in (as_of(snapshot, cut), other):
        assert fingerprints(version)[:cut].equals(marks[:cut])


@each_snapshot
@pytest.mark.parametrize("cut", CUTS)
def test_later_days_can_be_built_alone(snapshot, cut):
    late = similarity_edges(snapshot).query("as_of > @cut").reset_index(drop=True)
    assert_frame_equal(similarity_edges(snapshot, after=cut), late, check_exact=True)


@each_snapshot
def test_row_order_does_not_matter_but_any_number_does(snapshot):
    assert similarity_edges(reordered(snapshot)).equals(similarity_edges(snapshot))
    assert fingerprints(reordered(snapshot)).equals(fingerprints(snapshot))
    statements = snapshot.statements.copy()
    statements.loc[50, "ebit"] = 123.0
    differs = fingerprints(changed(snapshot, statements=statements)) != fingerprints(snapshot)
    assert (differs == (differs.index >= usable_from(statements)[50])).all()


def test_peers_are_of_a_firms_own_kind_whatever_their_calendar_and_never_stale():
    snapshot = SNAPSHOTS["mixed"]
    edges = similarity_edges(snapshot).query("as_of >= '2017-01-01'")
    number = edges[["source", "target"]].map(lambda firm: int(firm[1:]))
    assert (number["source"] % 2 == number["target"] % 2).mean() > 0.95
    assert (number["source"] % 3 != number["target"] % 3).mean() > 0.5
    assert (edges.groupby(["source", "as_of"])["target"].nunique() == PEERS).all()
    assert (edges["source"] != edges["target"]).all()
    assert edges["weight"].between(0, 1).all()
    known = edges.merge(snapshot.statements[["id", "date"]], left_on="target", right_on="id")
    known = known[known["date_y"] + pd.Timedelta(days=90) <= known["as_of"]]
    newest = known.groupby(["source", "target", "as_of"], as_index=False)["date_y"].max()
    assert len(newest) == len(edges)
    assert (newest["date_y"] + pd.DateOffset(months=24) > newest["as_of"]).all()


def test_a_subgraph_compares_only_the_selected_firms():
    snapshot = SNAPSHOTS["mixed"]
    focus = pd.Index(snapshot.entities["id"][:20])
    alone = changed(snapshot, statements=snapshot.statements.query("id in @focus"))
    assert similarity_edges(replace(snapshot, focus=focus)).equals(similarity_edges(alone))


@pytest.mark.parametrize(
    "snapshot",
    [
        planted(20),
        snapshot_of(statements="id,date,ebit\na,2020-12-31,1\na,2021-12-31,2"),
        snapshot_of(statements="id,date,opinion\na,2020-12-31,clean\nb,2020-12-31,poor"),
        snapshot_of(statements="id,date,ebit\na,2020-12-31,1\nb,2020-12-31,1"),
    ],
    ids=["no statements", "one firm", "no numbers", "nothing varies"],
)
def test_there_are_no_edges_without_something_to_compare(snapshot):
    edges = similarity_edges(snapshot)
    assert edges.empty
    assert edges.dtypes.equals(similarity_edges(SNAPSHOTS["restated"]).dtypes)


def test_firms_are_compared_on_yearly_flows():
    snapshot = SNAPSHOTS["mixed"]
    filed = snapshot.statements
    months = np.where(filed["id"] < "F030", 24, 12)
    longer = changed(
        snapshot, statements=filed.assign(months=months, ebit=filed["ebit"] * months / 12)
    )
    assert_frame_equal(similarity_edges(longer), similarity_edges(snapshot))
    restated = changed(snapshot, statements=filed.assign(months=months))
    assert fingerprints(restated).iloc[-1] != fingerprints(snapshot).iloc[-1]
    assert fingerprints(changed(snapshot, statements=filed.assign(months=12))).equals(
        fingerprints(snapshot)
    )


def test_the_correction_passes_over_erratic_firms_that_are_near_by_chance():
    """Steady firms are of two kinds. Erratic ones jump between them, and resemble neither."""
    random, count, years = np.random.default_rng(0), 240, range(2014, 2021)
    erratic = np.arange(count) % 2 == 1
    kind = np.where(erratic[:, None], random.integers(2, size=(count, len(years))), 0)
    kind += (np.arange(count) % 4 == 0)[:, None]
    figures = 4 * kind[..., None] + random.normal(size=(count, 1, 6))
    index = pd.MultiIndex.from_product(
        [[f"F{firm:03}" for firm in range(count)], [f"{year}-12-31" for year in years]],
        names=["id", "date"],
    )
    statements = pd.DataFrame(figures.reshape(-1, 6), index, list("abcdef")).reset_index()
    edges = similarity_edges(
        snapshot_of(statements=statements.to_csv(index=False)), nearest_too=True
    )
    last = edges[(edges["date"] == "2020-12-31") & ~erratic[edges["source"].str[1:].astype(int)]]
    is_erratic = erratic[last["target"].str[1:].astype(int)]
    assert is_erratic[last["chosen"]].mean() < is_erratic[last["nearest"]].mean() / 2
    passed_over = last[~last["chosen"]].groupby("source")["weight"].max()
    assert (last[last["chosen"]].groupby("source")["weight"].min() - passed_over).min() >= 0


@each_snapshot
def test_listing_the_nearest_too_changes_no_chosen_edge(snapshot):
    both = similarity_edges(snapshot, nearest_too=True)
    chosen = both[both["chosen"]].drop(columns=["chosen", "nearest"]).reset_index(drop=True)
    assert_frame_equal(chosen, similarity_edges(snapshot), check_exact=True)
    assert both["nearest"].sum() == len(chosen) < len(both)


def test_firms_without_statements_are_compared_on_their_own_numbers():
    sizes = [*range(10, 40), *range(1000, 1030)]
    lines = [f"F{size},{size},{size // 1000 * 10 + size % 3}" for size in sizes]
    snapshot = snapshot_of(entities="\n".join(["id,staff,margin", *lines, "blank,,"]))
    edges = similarity_edges(snapshot, table="entities")
    assert len(edges) == len(sizes) * PEERS
    assert edges[["date", "as_of"]].isna().all(axis=None)
    assert (edges["source"].str.len() == edges["target"].str.len()).mean() > 0.9
    assert similarity_edges(reordered(snapshot), table="entities").equals(edges)
