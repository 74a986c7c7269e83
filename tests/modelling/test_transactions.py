"""Transactions as rows: their split, and features that see nothing later."""

import numpy as np
import pandas as pd
import pytest

from knockon.evaluation.drift import Baseline
from knockon.modelling.scorer import SavedModel, Scorer
from knockon.modelling.study import Recipe, Study
from knockon.modelling.tasks import dataset_of
from knockon.modelling.tasks.transaction_encoder import TransactionEncoder, history_columns
from knockon.modelling.tasks.transactions import Transactions, transaction_rows
from knockon.portfolio.errors import InputError
from knockon.portfolio.tables import Kind
from knockon.workers.operations.train.orders import for_transactions, labelled_in
from knockon.workers.operations.train.requests import TrainRequest
from tests.transactions import payments, snapshot_of

FRAMES, _ = payments(600)
ROWS = FRAMES["transactions"]
STUDY = Study(transactions=True)


def book(rows=ROWS, **frames):
    return snapshot_of(FRAMES | {"transactions": rows} | frames)


def features(encoder, snapshot):
    rows = transaction_rows(snapshot)
    panel = encoder.transform(snapshot, rows)
    return pd.DataFrame(panel.values[panel.rows], rows["id"], [f.name for f in panel.features])


def test_the_split_follows_time_and_keeps_a_moment_together():
    rows = Transactions().split(book(ROWS.assign(time=ROWS["time"].dt.floor("6h"))), STUDY)
    spans = rows.observations.groupby("split")["time"].agg(["min", "max", "size"])
    assert spans.at["train", "max"] < spans.at["valid", "min"]
    assert spans.at["valid", "max"] < spans.at["test", "min"]
    assert spans.at["train", "size"] / spans["size"].sum() == pytest.approx(0.7, abs=0.03)
    assert rows.observations["split"].isna().equals(rows.observations["label"].isna())


def test_a_given_split_is_obeyed_and_completed():
    given = ROWS.assign(split=np.where(ROWS.index % 3, "train", "test")).dropna(subset="label")
    rows = Transactions().split(book(given), STUDY).observations
    assert {*rows.query("split == 'test'")["id"]} == {*given.query("split == 'test'")["id"]}
    assert rows.query("split == 'train'")["time"].max() < rows.query("split == 'valid'").time.min()


@pytest.mark.parametrize(
    ("rows", "study", "message"),
    [
        (ROWS.assign(label=0), STUDY, "Too few frauds"),
        (ROWS.assign(label=np.nan), STUDY, "Too few frauds"),
        (ROWS.assign(time=ROWS.index + 1.7e12), STUDY, "too large to be seconds"),
        (ROWS, Study(transactions=True, exclude=("v9",)), "no 'v9' to exclude"),
        (ROWS.iloc[:0], STUDY, "no transaction"),
    ],
)
def test_what_cannot_be_learned_is_refused(rows, study, message):
    with pytest.raises(InputError, match=message):
        dataset_of(book(rows), study)


def test_history_matches_a_plain_count():
    rows = ROWS.assign(time=ROWS["time"].dt.floor("h"), amount=ROWS["amount"].where(ROWS.v2 < 1))
    rows = rows.sample(frac=1, random_state=0, ignore_index=True)
    found = pd.DataFrame(dict(history_columns(rows["entity"], rows["time"], rows["amount"])))
    assert found[rows["entity"].isna()].isna().all(axis=None)
    for row in rows.dropna(subset="entity").head(120).itertuples():
        earlier = rows[(rows["entity"] == row.entity) & (rows["time"] < row.time)]
        day = earlier[earlier["time"] >= row.time - pd.Timedelta(days=1)]
        expected = {
            "earlier.count_day": len(day),
            "earlier.amount_day": day["amount"].sum(),
            "earlier.seconds_ago": (row.time - earlier["time"]).dt.total_seconds().min(),
            "amount.over_usual": row.amount / earlier["amount"].mean(),
        }
        assert dict(found.loc[row.Index, list(expected)]) == pytest.approx(expected, nan_ok=True)


def test_nothing_later_and_no_label_changes_a_transactions_features():
    cut = pd.Timestamp("2024-03-06 12:00")
    firms = FRAMES["entities"]["id"]
    statements = pd.concat(
        pd.DataFrame({"id": firms, "date": date, "available": known, "cash": firms.index + cash})
        for date, known, cash in [("2022-12-31", "2023-04-01", 1), ("2023-12-31", "2024-03-06", 99)]
    )
    whole = book(statements=statements)
    encoder = TransactionEncoder.load(dataset_of(whole, STUDY).encoder.save())
    early = ROWS[ROWS["time"] <= cut].assign(label=np.nan).sample(frac=1, random_state=0)
    then = features(encoder, book(early, statements=statements.iloc[: len(firms)]))
    now = features(encoder, whole)
    pd.testing.assert_frame_equal(now.loc[then.index], then)
    assert then["statements.cash"].max() < 99 <= now["statements.cash"].max()
    assert {"entities.staff", "transactions.channel=web", "transactions.time.hour"} <= {*now}


def test_a_date_that_lies_ahead_is_hidden():
    rows = ROWS.assign(opened=pd.Timestamp("2024-03-04"))
    snapshot = snapshot_of(FRAMES | {"transactions": rows}, opened=Kind.DATE)
    ages = features(dataset_of(snapshot, STUDY).encoder, snapshot)
    known = ages["transactions.opened.days_ago"].notna()
    assert known[rows["id"]].tolist() == (rows["time"] >= rows["opened"]).tolist()


def test_excluded_columns_take_what_is_derived_from_them_along():
    seconds = book(ROWS.assign(time=ROWS.index * 600.0))
    study = Study(transactions=True, exclude=("amount", "time", "channel", "staff"))
    panel = dataset_of(seconds, study).panel
    used = " ".join(f.name for f in panel.features)
    assert "earlier.count_day" in used
    assert not any(word in used for word in ("amount", "time.", "channel", "staff"))


def test_firms_come_first_where_both_have_labels():
    labels = FRAMES["entities"][["id"]].assign(label=0)
    assert labelled_in(book()) == ["transactions"]
    assert labelled_in(book(labels=labels)) == ["firms", "transactions"]
    assert labelled_in(book(ROWS.assign(label=np.nan))) == ["firms"]


@pytest.mark.parametrize(
    ("study", "model", "message"),
    [(STUDY, "rgcn", "a model of firms"), (Study(horizon_months=6), "maml", "--horizon")],
)
def test_what_belongs_to_firms_is_refused(study, model, message):
    with pytest.raises(InputError, match=message):
        for_transactions(TrainRequest(study=study, recipe=Recipe(model=model), by="me"), None)


def test_a_renamed_column_of_transactions_is_refused():
    rows, study = (
        ROWS.assign(distance=np.arange(len(ROWS)) % 50),
        Study(transactions=True, revision=1),
    )
    encoder = dataset_of(book(rows), study).encoder
    baseline = Baseline.of([0.1], features(encoder, book(rows)).items())
    scorer = Scorer(
        SavedModel.model_construct(study=study, types=(), baseline=baseline), encoder, {}
    )
    assert scorer.check_columns(book(rows)) == []
    with pytest.raises(InputError, match="--map distance=distance_km"):
        scorer.check_columns(book(rows.rename(columns={"distance": "distance_km"})))
