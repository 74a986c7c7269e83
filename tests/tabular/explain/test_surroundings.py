"""A case is patched together from the book's index. It must score as the changed book would."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from benchmarks.explanations import Trained
from knockon.modelling.explain.book import Book, alone
from knockon.modelling.explain.case import Case
from knockon.modelling.explain.what_if import supposing
from knockon.portfolio.economy import generate
from knockon.portfolio.snapshot import Snapshot
from knockon.portfolio.timeline.days import days_of, result_day
from knockon.tabular.features import keys, links, surroundings

MOST_HEARD = 4


@pytest.fixture(scope="module")
def trained():
    """Two networks, three hops, history and peers, in a book where many a firm is a hub."""
    snapshot = Snapshot.from_tables(generate(250, years=6))
    snapshot = replace(snapshot, days=days_of(snapshot))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(links, "MOST_HEARD", MOST_HEARD)
        patch.setattr(surroundings, "HUB_RELATIONS", 2 * MOST_HEARD)
        found = Trained.of(snapshot, ["hgnn-ebp", "tgcn"], epochs=1, members=1, width=8)
        yield replace(found, scorer=found.scorer.among(snapshot))


@pytest.fixture(scope="module", params=[0, 60], ids=["a hub", "a small firm"])
def case(trained, request):
    snapshot, day = trained.snapshot, result_day(trained.snapshot)
    current = snapshot.relations[snapshot.relations["end"].isna()]
    degrees = pd.concat([current["source"], current["target"]]).value_counts()
    firms = degrees.index[degrees.index.isin(snapshot.statements["id"])]
    firms = firms[firms.isin(trained.dataset.rows["id"])]
    return trained.case(firms[request.param], day)


def whole_panel(case, snapshot):
    return case.scorer.panel(snapshot, pd.DataFrame({"id": [case.firm], "moment": [case.moment]}))


def pd_of(case, panel):
    return pytest.approx(case.scorer.saved.rating.pds(case.scorer.log_odds(panel))[0], rel=2e-5)


def states_of(panel, ids):
    return pd.MultiIndex.from_arrays([ids[panel.entity], keys.days(panel.moment, keys.UNDATED)])


def assert_is_part_of(case, whole, snapshot):
    """The same features for each state, and the same edges into each that has any."""
    panel = case.panel
    own = states_of(panel, np.append(case.book.snapshot.entities["id"].to_numpy(), case.firm))
    place = states_of(whole, snapshot.entities["id"].to_numpy()).get_indexer(own)
    assert (place >= 0).all()
    np.testing.assert_allclose(panel.values, whole.values[place], rtol=1e-6)
    edges, expected = pd.DataFrame(vars(panel.edges)), pd.DataFrame(vars(whole.edges))
    edges[["source", "target"]] = place[edges[["source", "target"]]].astype(np.int32)
    expected = expected[expected["target"].isin(edges["target"])]
    pd.testing.assert_frame_equal(
        *(e.sort_values(list(e), ignore_index=True) for e in (edges, expected))
    )


def test_a_case_has_the_score_of_the_whole_book(trained, case):
    whole = whole_panel(case, trained.snapshot)
    assert_is_part_of(case, whole, trained.snapshot)
    assert case.probability == pd_of(case, whole)
    assert len(case.panel.entity) < len(whole.entity)


def test_removals_score_as_a_book_without_those_relations(trained, case):
    ties, relations = case.ties, trained.snapshot.relations
    parties = ties["target"].where(ties["source"] == case.firm, ties["source"])
    current = ties[ties["end"].isna()].sort_values("amount").drop_duplicates("type", keep="last")
    removals = [(parties == parties[row]).to_numpy() for row in current.index]
    removals += [(ties["type"] == "supplies").to_numpy(), np.arange(len(ties)) % 2 == 0]
    for dropped, together in zip(removals, case.pds_without(removals), strict=True):
        snapshot = replace(trained.snapshot, relations=relations.drop(ties.index[dropped]))
        whole = whole_panel(case, snapshot)
        assert_is_part_of(case.without(dropped), whole, snapshot)
        assert together == pd_of(case, whole)


def test_a_what_if_scores_as_a_book_with_those_values(case):
    changed, _ = supposing(case, {"total_liabilities": "+80%"})
    whole = whole_panel(case, changed.snapshot)
    assert_is_part_of(changed, whole, changed.snapshot)
    assert changed.probability == pd_of(case, whole) != case.probability


def test_a_newcomer_scores_as_it_does_in_the_book(trained, case):
    whole = trained.snapshot
    others = {
        table: rows[~(rows.filter(["id", "source", "target"]) == case.firm).any(axis="columns")]
        for table, rows in whole.frames()
    }
    book = replace(whole, **{table: rows.reset_index(drop=True) for table, rows in others.items()})
    book = Book.of(case.scorer, book).for_newcomer(alone(whole, case.firm))
    new = Case(case.scorer, whole, case.firm, case.moment, book=book)
    unlike_any = replace(new, book=replace(book, peers=None))
    assert_is_part_of(unlike_any, whole_panel(case, whole), whole)
    found, expected = (set(each.ids(each.panel.peers.source)) for each in (new, case))
    assert len(found & expected) > 0.9 * len(expected)
    assert new.probability == pytest.approx(case.probability, rel=0.01)

    dropped = np.arange(len(case.ties)) % 3 == 0
    snapshot = replace(whole, relations=whole.relations.drop(case.ties.index[dropped]))
    fewer = unlike_any.without(dropped)
    assert_is_part_of(fewer, whole_panel(case, snapshot), snapshot)
