"""Which similarity edges a study builds, and a book of one flat table that is scored with them."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from knockon.contagion.network import Network
from knockon.modelling.explain.book import Book, alone
from knockon.modelling.explain.case import Case
from knockon.modelling.scenarios.running import Run
from knockon.modelling.scenarios.scenario import Change, Scenario
from knockon.modelling.scoring import Scoring, score
from knockon.modelling.study import Recipe, Study
from knockon.modelling.tasks import dataset_of
from knockon.modelling.tasks.firms import MOST_COMPARED
from knockon.modelling.training import train
from tests.modelling.runs import economy
from tests.tabular.portfolios import changed, history, planted

RELATED = planted(300)
FLAT = changed(RELATED, relations=RELATED.relations[:0])


def study_for(model, **settings):
    return Study().for_recipes([Recipe(model=model, settings=settings)])


def peers(snapshot, study):
    return getattr(dataset_of(snapshot, study).panel, "peers", None)


@pytest.mark.parametrize(
    ("snapshot", "model", "settings", "built"),
    [
        (FLAT, "gcn", {}, True),
        (FLAT, "hgnn-ebp", {"preset": "no-peers"}, False),
        (FLAT, "gbdt", {}, False),
        (FLAT, "auto", {}, False),
        (RELATED, "gcn", {}, False),
        (RELATED, "gcn", {"peers": "true"}, True),
    ],
)
def test_peers_stand_in_for_relations_unless_a_setting_says_otherwise(
    snapshot, model, settings, built
):
    assert (peers(snapshot, study_for(model, **settings)) is not None) == built


def test_a_very_large_book_gets_peers_only_on_request(monkeypatch):
    monkeypatch.setitem(MOST_COMPARED, "entities", 100)
    assert peers(FLAT, study_for("gcn")) is None
    assert len(peers(FLAT, study_for("gcn", peers=True)).source)


def test_only_the_ablation_has_the_nearest_peers_found_too():
    book = history(80)
    assert not peers(book, study_for("tgcn")).nearest.any()
    both = peers(book, study_for("tgcn", preset="no-correction"))
    assert both.nearest.sum() == both.chosen.sum() < len(both.source)


def test_an_excluded_column_chooses_no_peer():
    noise = np.random.default_rng(5).normal(size=len(FLAT.entities))
    noisy, study = changed(FLAT, entities=FLAT.entities.assign(extra=noise)), study_for("gcn")
    expected = peers(FLAT, study).source.tolist()
    assert peers(noisy, study).source.tolist() != expected
    assert (
        peers(noisy, study.model_copy(update={"exclude": ("extra",)})).source.tolist() == expected
    )


def test_a_flat_books_firm_has_one_pd_in_training_scoring_explaining_and_applying():
    recipe = Recipe(model="hgnn-ebp", settings={"epochs": 3, "members": 1})
    trained = train(FLAT, recipe, Study(accepted_leaks=("leverage",)))
    scorer, pds = trained.scorer, trained.table.set_index("id")["pd"]
    assert scorer.members["hgnn-ebp"]._layout.peers
    np.testing.assert_allclose(score(scorer, FLAT).table["pd"], pds, rtol=1e-4)
    sued = pd.DataFrame(
        {"id": pds.index[:3], "type": "lawsuit", "date": pd.Timestamp("2025-12-01")}
    )
    dated = score(scorer, changed(FLAT, events=sued)).table
    assert dated["as_of"].notna().all()
    np.testing.assert_allclose(dated["pd"], pds, rtol=1e-4)
    firm = pds.index[7]
    assert Case(scorer, FLAT, firm, pd.NaT).probability == pytest.approx(pds[firm], rel=1e-4)

    tables = {name: getattr(FLAT, name) for name in ("entities", "labels")}
    others = {
        name: rows[rows["id"] != firm].reset_index(drop=True) for name, rows in tables.items()
    }
    book = Book.of(scorer, replace(FLAT, **others)).for_newcomer(alone(FLAT, firm))
    applicant = Case(scorer, FLAT, firm, pd.NaT, book=book)
    assert len(applicant.panel.peers.source) == 8
    assert applicant.probability == pytest.approx(pds[firm], rel=0.01)


def test_a_network_that_reads_no_history_hears_only_todays_peers_in_an_explanation():
    book = history(80)
    book = changed(book, relations=book.relations[:0])
    trained = train(book, Recipe(model="gcn", settings={"epochs": 3, "members": 1}))
    row = trained.table.query("split == 'test'").iloc[-1]
    case = Case(trained.scorer, book, row["id"], row["as_of"])
    assert len(case.panel.peers.source) == 8
    assert case.probability == pytest.approx(row["pd"], rel=1e-4)


@pytest.mark.parametrize("table", ["entities", "statements"])
def test_a_later_column_or_a_respelled_flag_moves_no_pd(table):
    book = FLAT if table == "entities" else history(80)
    rows, random = getattr(book, table), np.random.default_rng(5)
    rows = rows.assign(audited=random.integers(2, size=len(rows)))
    recipe = Recipe(model="tgcn", settings={"epochs": 1, "members": 1})
    trained = train(changed(book, **{table: rows}), recipe, Study(accepted_leaks=("leverage",)))
    later = rows.assign(
        calls=random.normal(size=len(rows)), audited=rows["audited"].map({0: "no", 1: "yes"})
    )
    scored = score(trained.scorer, changed(book, **{table: later}))
    np.testing.assert_allclose(scored.table["pd"], trained.table["pd"], rtol=1e-5)


@pytest.mark.parametrize("model", ["gcn", "tgcn"])
def test_a_scenario_reaches_no_firm_through_one_that_merely_resembles_it(model):
    book = economy(150, 5)
    book = changed(book, relations=book.relations[:0])
    scorer = train(book, Recipe(model=model, settings={"epochs": 1, "members": 1})).scorer
    industry = book.entities["industry"].mode()[0]
    slump = Scenario(name="slump", changes=[Change(industry=industry, item="revenue", change=-0.3)])
    firms = Run.of(slump, Scoring.of(scorer, book), Network.of(book), None).firms.dropna(
        subset="pd"
    )
    moved = ~np.isclose(firms["pd"], firms["pd_before"], rtol=1e-5)
    assert set(firms["industry"][moved]) == {industry}
