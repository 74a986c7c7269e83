"""Training, scoring, refitting, adapting and walking forward, with no service."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from knockon.modelling.adapting import adapt
from knockon.modelling.comparing import walk_forward
from knockon.modelling.explain.reasons import REASON_COLUMNS
from knockon.modelling.record import ModelRecord
from knockon.modelling.scoring import Part, Scoring, by_time, reproduce, score
from knockon.modelling.study import Case, Comparison, Policy, Recipe, Study
from knockon.modelling.tasks.transactions import Transactions
from knockon.modelling.training import refit, train
from knockon.portfolio.errors import InputError
from tests.modelling.runs import economy
from tests.tabular import portfolios
from tests.tabular.portfolios import changed, planted
from tests.transactions import payments, snapshot_of

QUICK = Recipe(model="logistic")
FRAMES, _ = payments(1500)
PAYMENTS, OF_PAYMENTS = snapshot_of(FRAMES), Study(transactions=True)
POLICY = Policy(base_rate=0.01, reviews_per_day=7)


def with_rows(rows):
    return snapshot_of(FRAMES | {"transactions": rows})


@pytest.fixture(scope="module")
def firms():
    book = economy(300, 7)
    items = ["id", "date", "available", "total_assets", "total_liabilities", "ebit"]
    return changed(book, statements=book.statements[items], relations=book.relations.iloc[:0])


@pytest.fixture(scope="module")
def fraud():
    return train(PAYMENTS, QUICK, OF_PAYMENTS, POLICY)


@pytest.fixture(scope="module", params=["firms", "transactions"])
def run(request, firms, fraud):
    if request.param == "transactions":
        return PAYMENTS, fraud
    return firms, train(firms, QUICK, Study(crisis=True), POLICY)


def test_a_scorer_gives_the_table_of_its_training_whole_or_in_parts(run):
    snapshot, trained = run
    whole = score(trained.scorer, snapshot, POLICY).table
    pd.testing.assert_frame_equal(whole, trained.table, check_dtype=False)
    scoring = Scoring.of(trained.scorer, snapshot)
    parts = [Part.of(scoring.scorer, snapshot, rows) for rows in by_time(scoring.rows, 3)]
    joined = scoring.scored(Part.joined(parts), POLICY, pd.Series())
    pd.testing.assert_frame_equal(joined.table, whole)
    assert reproduce(trained.scorer, trained.record, snapshot)["reproduced"]


def test_a_record_comes_back_from_its_json(run):
    text = json.dumps(run[1].record.as_json())
    assert json.dumps(ModelRecord(**json.loads(text)).as_json()) == text
    assert "adapted_from" not in text


def test_a_refit_learns_every_label_and_keeps_the_policy(run):
    snapshot, trained = run
    again = refit(snapshot, trained.record, trained.folder())
    assert again.table["trained_on"].equals(again.table["label"].notna())
    assert again.record.policy == trained.record.policy
    assert again.record.valid["auc"] > 0.75
    assert again.record.valid["n"] >= trained.record.valid["n"] + trained.record.test["n"]
    assert score(again.scorer, snapshot).table["pd"].tolist() == pytest.approx(
        again.table["pd"].tolist(), nan_ok=True
    )


def test_a_frauds_first_reason_is_what_was_planted(fraud):
    reasons = fraud.table.nlargest(40, "pd")["reason_1"]
    assert reasons.str.fullmatch(r"V0: [\d.]+; peers -?[\d.]+").all()


def test_reasons_name_a_transactions_history_in_words():
    rows = FRAMES["transactions"]
    burst = rows.dropna(subset="entity").iloc[::30].loc[lambda some: some.index.repeat(3)]
    later = pd.to_timedelta(np.resize([20, 40, 60], len(burst)), "s")
    burst = burst.assign(id=[f"B{n}" for n in range(len(burst))], time=burst["time"] + later)
    book = with_rows(pd.concat([rows.assign(label=0), burst.assign(label=1)], ignore_index=True))
    study = Study(transactions=True, accepted_leaks=("earlier",))
    table = train(book, Recipe(model="gbdt", settings={"rounds": 50}), study).table
    reasons = table.query("label == 1")["reason_1"]
    wording = "(Seconds since the last transaction|(Transactions|Amount) in the hour before): "
    assert reasons.str.match(wording).mean() > 0.8


def test_a_model_of_transactions_without_reasons_still_scores(fraud):
    table = score(replace(fraud.scorer, reason_files={}), PAYMENTS).table
    assert table[REASON_COLUMNS].isna().all(axis=None)
    assert table["pd"].tolist() == pytest.approx(fraud.table["pd"].tolist())


def test_folds_of_transactions_keep_a_moment_together_and_share_the_frauds():
    rows = FRAMES["transactions"]
    book = with_rows(rows.assign(time=rows["time"].dt.floor("D")))
    rows = Transactions().split(book, Study(transactions=True, refit=True)).observations
    assert rows.groupby("time")["fold"].nunique().max() == 1
    assert rows.groupby("fold")["label"].sum().min() > rows["label"].sum() / 6


def test_transactions_walk_forward_on_what_came_before_each_period():
    asked = Comparison(study=OF_PAYMENTS, recipes={"a": QUICK}, seeds=[0], baseline="a", periods=2)
    table, basis = walk_forward(PAYMENTS, asked)
    assert table["period"].tolist() == [*basis["periods"], "all"]
    assert basis["periods"] == ["2024-03-09", "2024-03-10"]
    assert (table["auc"] > 0.8).all()

    rows = FRAMES["transactions"]
    turned = rows["label"].mask(rows["time"] >= "2024-03-10", 1 - rows["label"])
    other, _ = walk_forward(with_rows(rows.assign(label=turned)), asked)
    assert other["auc"][:2].tolist() == pytest.approx([table["auc"][0], 1 - table["auc"][1]])
    assert other["mean_pd"].tolist() == pytest.approx(table["mean_pd"].tolist())


@pytest.mark.parametrize(("days", "length"), [(60, "W"), (200, "M")])
def test_a_longer_history_walks_in_longer_periods(days, length):
    book = snapshot_of(payments(3000, days=days)[0])
    periods = Transactions().periods(book, OF_PAYMENTS, 5)
    assert len(periods) == 5
    study = Study(transactions=True, test_period=periods[0])
    rows = Transactions().split(book, study).observations
    of_row = rows["time"].dt.to_period(length).astype("str")
    assert (rows["split"] == "test").equals(of_row == periods[0])
    assert rows["split"].isin(["train", "valid"]).equals(of_row < periods[0])


def test_one_day_is_too_short_to_walk_through():
    with pytest.raises(InputError, match="No day can be tested"):
        Transactions().periods(snapshot_of(payments(days=1)[0]), OF_PAYMENTS, 5)


def test_an_adaptation_inherits_what_its_model_predicts(firms):
    old = train(firms, Recipe(model="maml", settings={"epochs": 1}), Study(crisis=True), POLICY)
    cases = [Case(id=firm, label=1) for firm in old.table.query("latest")["id"].head(2)]
    new = adapt(firms, old.record, old.scorer, cases)
    assert new.record.as_json()["crisis"] is True
    assert new.record.lineage() == old.record.lineage()
    with pytest.raises(InputError, match="no validation of its own"):
        refit(firms, new.record, new.folder())


@pytest.mark.parametrize("dated", [False, True])
def test_an_unchanged_book_with_undated_labels_has_not_drifted(dated):
    book = planted(relations=False)
    if dated:
        statements = book.entities[["id", "leverage"]].assign(date="2024-12-31")
        labels = book.labels[["id", "label"]]
        book = portfolios.snapshot_of(entities=labels[["id"]], statements=statements, labels=labels)
    trained = train(book, QUICK, Study(accepted_leaks=("leverage",)))
    assert trained.record.model_dump()["drift"]["level"] == "stable"
    assert score(trained.scorer, book).notices == []
