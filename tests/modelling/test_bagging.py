"""`auto` learns from every label, and no PD remembers its own."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.metrics import roc_auc_score

from knockon.modelling import catalogue
from knockon.modelling.blending import blend_weights, calibration
from knockon.modelling.explain.case import Case
from knockon.modelling.scoring import reproduce, score
from knockon.modelling.training import refit, train
from knockon.portfolio.timeline.folds import NO_LOT, deal, lot_of
from tests.tabular.portfolios import reordered, snapshot_of


@pytest.fixture(scope="module", autouse=True)
def quick_candidates():
    quick = {name: catalogue.MODELS[name] for name in ("gbdt", "logistic")}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("knockon.modelling.candidates.specs", lambda: quick)
        yield


def flat(defaults, firms=400, signal=2.0, **columns):
    random = np.random.default_rng(0)
    ids, failed = [f"F{n}" for n in range(firms)], np.arange(firms) < defaults
    values = pd.DataFrame(random.normal(size=(firms, 6)), columns=list("abcdef"))
    return snapshot_of(
        entities=values.assign(id=ids, a=values["a"] + signal * failed),
        labels=pd.DataFrame({"id": ids, "label": failed, **columns}),
    )


def dated(years=8, firms=150, fail_a_year=6):
    random, rows = np.random.default_rng(0), []
    for year in range(years):
        for firm in range(year * fail_a_year, firms):
            fails = firm < (year + 1) * fail_a_year
            rows.append((f"F{firm}", f"{2010 + year}-12-31", fails, random.normal(2.0 * fails)))
    rows = pd.DataFrame(rows, columns=["id", "date", "label", "a"])
    today = rows[rows["date"] == rows["date"].max()].query("~label").assign(date="2018-12-31")
    statements = pd.concat([rows, today]).drop(columns="label")
    return snapshot_of(statements=statements, labels=rows.drop(columns="a"))


@pytest.fixture(scope="module")
def forty():
    return (book := flat(40)), train(book)


def test_forty_defaults_are_all_learned_and_all_judge(forty):
    record, table = forty[1].record.as_json(), forty[1].table
    assert table["trained_on"].all()
    assert record["judged_on"] == "cross_validation"
    assert record["cross_validation"]["defaults"] == 40
    assert record["cross_validation"]["auc"] == pytest.approx(
        roc_auc_score(table["label"], table["pd"])
    )
    assert table["pd"].mean() == pytest.approx(0.1)


def test_a_saved_bag_gives_the_same_pds_to_a_book_and_to_one_firm(forty):
    book, trained = forty
    again = score(trained.scorer, reordered(book)).table.sort_values("id")
    expected = trained.table.sort_values("id")
    assert again["pd"].tolist() == pytest.approx(expected["pd"].tolist())
    assert again["trained_on"].all()
    assert reproduce(trained.scorer, trained.record, book)["reproduced"]
    alone = Case(trained.scorer, book, "F7", pd.NaT).probability
    assert alone == pytest.approx(expected.set_index("id").at["F7", "pd"])


def test_labels_that_are_noise_are_not_remembered():
    trained = train(flat(40, signal=0))
    assert roc_auc_score(trained.table["label"], trained.table["pd"]) < 0.62
    assert trained.record.chance_warning


def test_three_defaults_give_a_model():
    trained = train(flat(3, signal=1.5))
    assert trained.record.as_json()["folds"] == 3
    assert trained.table["pd"].mean() == pytest.approx(3 / 400)


def test_given_test_rows_are_never_learned_however_few_the_defaults():
    parts = ["train", "test"] * 200
    trained = train(flat(8, split=parts))
    assert trained.table["trained_on"].equals(trained.table["split"] != "test")
    assert (trained.record.as_json()["judged_on"], trained.record.test["n"]) == ("test", 200)


def test_a_dated_book_keeps_a_test_period_that_its_figures_have_not_seen():
    trained = train(book := dated())
    table, record = trained.table, trained.record.as_json()
    assert table["trained_on"].equals(table["label"].notna())
    tested = table[table["split"] == "test"]
    assert tested["date"].min() > table["date"][table["split"] == "valid"].max()
    assert record["test"]["n"] == len(tested)
    assert record["test"]["auc"] != roc_auc_score(tested["label"], tested["pd"])
    later = table[table["split"].isin(["valid", "test"])]
    assert later["pd"].mean() == pytest.approx(later["label"].mean())
    again = refit(book, trained.record, trained.folder())
    assert reproduce(again.scorer, again.record, book)["reproduced"]


def test_folds_share_the_failed_firms_and_end_with_a_firms_labels():
    days = pd.to_datetime(["2020-12-31", "2021-12-31"] * 20)
    rows = pd.DataFrame({"id": np.repeat(range(20), 2), "moment": days, "label_dated": True})
    rows["label"] = (rows["id"] < 10) & (rows["moment"] == days[1])
    folds = deal(rows)
    assert (folds[folds["id"] < 10]["lot"] % 5).value_counts().tolist() == [2] * 5
    asked = pd.DataFrame(
        {"id": [0, 0, 99], "moment": [days[1], days[1] + pd.Timedelta(1), days[0]]}
    )
    own = folds.set_index("id").at[0, "lot"]
    assert lot_of(asked, folds).tolist() == [own, NO_LOT, NO_LOT]


@pytest.mark.parametrize(("rows", "slope"), [(60, 1), (60_000, 0.5)])
def test_the_slope_stays_near_one_until_many_defaults_move_it(rows, slope):
    random = np.random.default_rng(0)
    truth = random.normal(-3.5, 0.6, rows)
    labels = (random.random(rows) < expit(truth)) | (np.arange(rows) == 0)
    assert calibration(2 * truth, labels).slope == pytest.approx(slope, rel=0.2)


def test_calibrating_twice_stretches_no_further_than_once():
    raw, labels = np.linspace(-6, -2, 400), np.arange(400) >= 397
    once = calibration(raw, labels)
    assert once.slope > 1.1
    twice = calibration(once.log_odds(raw), labels, stretched=once.slope)
    assert twice.slope == pytest.approx(1, abs=1e-4)


def test_a_pretrained_model_leads_until_the_books_own_defaults_take_over():
    def weight(defaults):
        labels = np.arange(1000) < defaults
        scores = {"own": 4.0 * labels - 3, "pretrained": np.full(1000, -3.0)}
        return blend_weights(scores, labels, "pretrained")["pretrained"]

    assert weight(3) > 0.8 > weight(10) > weight(30) > weight(100) == 0
