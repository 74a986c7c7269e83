"""Planted leaks."""

import numpy as np
import pandas as pd
import pytest

from knockon.modelling.screening import screen
from knockon.modelling.study import Study
from knockon.modelling.tasks import dataset_of
from knockon.portfolio.errors import InputError
from tests.tabular.portfolios import snapshot_of

FIRMS = 900
RANDOM = np.random.default_rng(0)
IDS = [f"F{number:03}" for number in range(FIRMS)]
LEVERAGE, NOISE = RANDOM.normal(size=(2, FIRMS))
FAILED = LEVERAGE + RANDOM.normal(size=FIRMS) > 1.5


def book(events=None, **columns):
    tables = {
        "entities": pd.DataFrame({"id": IDS, "leverage": LEVERAGE, **columns}),
        "labels": pd.DataFrame({"id": IDS, "label": FAILED}),
    }
    return snapshot_of(**tables, **({} if events is None else {"events": events}))


def screened(snapshot, **study):
    return screen(dataset_of(snapshot, Study(**study)))


@pytest.mark.parametrize(
    "snapshot",
    [
        book(leak=NOISE / 9 - FAILED),
        book(leak=np.where(FAILED, NOISE, np.nan)),
        book(leak=np.where(NOISE > 0.5, np.nan, FAILED + NOISE / 9)),
        book(leak=np.where(FAILED, 2, 1 + 2 * (NOISE > 0))),
        book(leak=np.char.add(np.where(FAILED, "x", "y"), (NOISE > 0).astype(str))),
        book(pd.DataFrame({"id": np.array(IDS)[FAILED], "type": "leak"})),
    ],
    ids=["number", "gaps", "number with gaps", "code", "category", "event"],
)
def test_a_feature_that_gives_the_label_stops_the_run_until_excluded_or_accepted(snapshot):
    with pytest.raises(InputError, match="--exclude leak"):
        screened(snapshot)
    assert screened(snapshot, exclude=["leak"]) == []
    assert any(leak.stops for leak in screened(snapshot, accepted_leaks=["leak"]))


def test_gaps_that_mark_some_defaults_are_listed():
    (leak,) = screened(book(cover=np.where(FAILED & (NOISE > 0.3), np.nan, NOISE)))
    assert (leak.kind, leak.feature, leak.stops) == ("gaps", "entities.cover", False)


def test_copies_across_splits_are_listed():
    (leak,) = screened(book(leverage=np.resize(LEVERAGE[:700], FIRMS)))
    assert leak.kind == "duplicates"


def test_a_label_that_never_changes_within_a_firm_is_listed():
    dates = pd.date_range("2015-12-31", periods=9, freq="YE")
    rows = pd.DataFrame({"id": np.repeat(IDS, 9), "date": np.tile(dates, FIRMS)})
    statements = rows.assign(ebit=np.random.default_rng(1).normal(size=len(rows)))
    ever = snapshot_of(statements=statements, labels=rows.assign(label=np.repeat(FAILED, 9)))
    assert [leak.kind for leak in screened(ever)] == ["constant label"]


def test_test_labels_have_no_part_in_it():
    snapshot = book(leak=NOISE)
    rows = dataset_of(snapshot, Study()).rows
    assert screened(book(leak=np.where(rows["split"] == "test", FAILED * 9.0, NOISE))) == []


def test_an_unknown_name_cannot_be_excluded():
    with pytest.raises(InputError, match=r"no 'levrage' to exclude.*leverage"):
        screened(book(), exclude=["levrage"])


def test_a_derived_feature_is_excluded_by_the_name_that_the_refusal_gives():
    snapshot = book(
        total_assets=np.exp(3 * NOISE),
        total_liabilities=np.exp(3 * NOISE) * (0.5 + FAILED + LEVERAGE / 99),
    )
    with pytest.raises(InputError, match=r"--exclude (equity|total_liabilities)"):
        screened(snapshot)
    dataset = dataset_of(snapshot, Study(exclude=["equity"]))
    assert not [feature for feature in dataset.panel.features if "equity" in feature.name]
