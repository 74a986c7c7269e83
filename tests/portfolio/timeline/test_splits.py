import numpy as np
import pandas as pd
import pytest

from knockon.portfolio.errors import InputError
from knockon.portfolio.timeline.observations import observe
from knockon.portfolio.timeline.splits import split
from tests.tabular.portfolios import snapshot_of


def undated(firms=60, defaults=10, **columns):
    ids = [f"F{index}" for index in range(firms)]
    labels = pd.DataFrame({"id": ids, "label": np.arange(firms) < defaults, **columns})
    return observe(snapshot_of(labels=labels))


def dated(periods, freq="YE", firms=100):
    dates = pd.date_range("2000-12-31", periods=periods, freq=freq)
    labels = pd.DataFrame(
        [
            (f"F{firm}", date, (firm + period) % 8 == 0)
            for firm in range(firms)
            for period, date in enumerate(dates)
        ],
        columns=["id", "date", "label"],
    )
    return observe(snapshot_of(labels=labels))


def defaults_by_part(result):
    return result.observations.groupby("split")["label"].sum().to_dict()


@pytest.mark.parametrize(("freq", "horizon"), [("YE", 12), ("YE", 24), ("QE", 12)])
def test_every_outcome_is_known_before_the_next_part_begins(freq, horizon):
    result = split(dated(20, freq), horizon_months=horizon)
    moments = result.observations.groupby("split")["moment"]
    closes = moments.max() + pd.DateOffset(months=horizon)
    assert result.method == "time"
    assert closes["train"] <= moments.min()["valid"]
    assert closes["valid"] <= moments.min()["test"]
    assert moments.size().idxmax() == "train"


def test_rows_in_a_gap_have_no_split():
    result = split(dated(20, "QE"))
    left_out = result.observations["split"].isna().sum()
    assert left_out >= 2 * 3 * 100
    assert f"leaving out {left_out:,} rows" in result.description


def test_a_short_history_is_split_by_whole_firms_and_says_so():
    result = split(dated(2))
    assert result.method == "firm"
    assert "too short" in result.description
    assert (result.observations.groupby("id")["split"].nunique() == 1).all()


def test_undated_labels_on_dated_statements_are_not_split_by_time():
    rows = dated(20).assign(label_dated=False)
    assert split(rows).method == "firm"


def test_a_split_by_firm_is_stratified_and_ignores_row_order():
    rows = undated()
    result = split(rows)
    assert defaults_by_part(result) == {"train": 6, "valid": 2, "test": 2}
    again = split(rows.sample(frac=1, random_state=0)).observations.sort_index()
    pd.testing.assert_frame_equal(again, result.observations)


def test_a_given_split_is_obeyed_and_unlabelled_rows_are_in_no_part():
    rows = undated(defaults=20, split=["train", "valid", "test", None] * 15)
    result = split(rows)
    assert result.method == "given"
    pd.testing.assert_frame_equal(result.observations, rows)
    rows.loc[0, "label"] = np.nan
    assert pd.isna(split(rows).observations.loc[0, "split"])


@pytest.mark.parametrize(
    ("given", "kept"),
    [(("train", "test"), "test"), ((None, "test"), "test")],
)
def test_missing_parts_are_carved_out_of_a_given_one(given, kept):
    rows = undated(200, 40, split=given * 100)
    result = split(rows)
    assert set(defaults_by_part(result)) == {"train", "valid", "test"}
    assert ((result.observations["split"] == kept) == (rows["split"] == kept)).all()
    assert "was divided" in result.description


def test_a_given_split_without_test_rows_gives_up_no_label_to_make_some():
    rows = undated(200, 40, split=("train", "valid") * 100)
    assert split(rows).observations["split"].equals(rows["split"])
    only_train = split(undated(200, 40, split="train"))
    assert set(defaults_by_part(only_train)) == {"train", "valid"}


def test_a_bag_learns_from_the_gap_before_validation_but_not_that_before_the_test():
    rows = split(dated(48, "QE"), bagged=True).observations
    dates = rows.groupby(rows["split"].fillna("gap"))["date"]
    assert dates.max()["valid"] < dates.min()["gap"] < dates.min()["test"]


def test_a_bag_needs_three_defaults():
    assert defaults_by_part(split(undated(defaults=3), bagged=True)) == {"train": 3}
    with pytest.raises(InputError, match="there are 2 to learn from"):
        split(undated(defaults=2), bagged=True)


def test_validation_rows_carved_from_dated_training_rows_come_later():
    rows = dated(12)
    rows["split"] = np.where(rows["date"].dt.year < 2010, "train", "test")
    dates = split(rows).observations.groupby("split")["date"]
    assert dates.max()["train"] < dates.min()["valid"]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (lambda: undated().assign(label=np.nan), "No row has a known outcome"),
        (lambda: undated(defaults=0), "one class"),
        (lambda: undated(defaults=4), "Too few defaults"),
        (lambda: undated(defaults=57), "Too few healthy"),
        (lambda: undated(split=["train"] * 40 + ["valid", "test"] * 10), "valid rows hold 0"),
    ],
)
def test_data_that_cannot_train_is_refused(rows, message):
    with pytest.raises(InputError, match=message):
        split(rows())
