import numpy as np
import pandas as pd

from knockon.portfolio.timeline.asof import as_of
from knockon.portfolio.timeline.crisis import with_crises
from knockon.portfolio.timeline.observations import observe
from knockon.tabular.features import Encoder
from tests.tabular.portfolios import history, snapshot_of

STATEMENTS = pd.DataFrame(
    [(firm, f"{year}-12-31", 100, 60) for firm in "ABCD" for year in range(2018, 2022)],
    columns=["id", "date", "total_assets", "total_liabilities"],
)
STATEMENTS.loc[2, "total_liabilities"] = 101  # A, at the end of 2020
EVENTS = """id,type,date
    B,debt_restructuring,2019-08-01
    C,lawsuit,2019-08-01"""


def labels_by_firm(snapshot):
    rows = observe(with_crises(snapshot)).dropna(subset="label")
    return rows.groupby("id")["label"].agg(list).to_dict()


def test_insolvency_and_crisis_events_label_the_year_before_and_nothing_after():
    snapshot = snapshot_of(statements=STATEMENTS, events=EVENTS)
    assert labels_by_firm(snapshot) == {"A": [0, 1], "B": [1], "C": [0, 0, 0], "D": [0, 0, 0]}


def test_a_late_statement_labels_by_its_date_and_is_known_when_published():
    late = STATEMENTS.assign(available=pd.Series({2: "2021-11-01"}))
    crises = with_crises(snapshot_of(statements=late))
    assert crises.events[["id", "date"]].to_numpy().tolist() == [["A", pd.Timestamp("2021-11-01")]]
    assert labels_by_firm(snapshot_of(statements=late))["A"] == [0, 1, 1]


def test_sound_firms_alone_have_no_crisis():
    sound = with_crises(snapshot_of(statements=STATEMENTS[STATEMENTS["id"] != "A"]))
    assert sound.events.empty
    assert sound.labels.empty


def test_given_labels_and_splits_stay():
    labels = STATEMENTS[["id", "date"]].assign(label=STATEMENTS.index == 14, split="train")
    snapshot = snapshot_of(statements=STATEMENTS, labels=labels)
    assert labels_by_firm(snapshot) == {"A": [0, 1], "B": [0] * 3, "C": [0] * 3, "D": [0, 0, 1]}
    assert set(with_crises(snapshot).labels["split"]) == {"train"}


def test_an_undated_crisis_event_is_a_label_and_no_feature():
    ids = [f"F{index:02}" for index in range(20)]
    snapshot = with_crises(
        snapshot_of(
            entities=pd.DataFrame({"id": ids, "size": np.arange(20)}),
            events=pd.DataFrame({"id": ids[:8], "type": "delisting", "text": "struck off"}),
        )
    )
    rows = observe(snapshot)
    assert rows["label"].tolist() == [1] * 8 + [0] * 12
    assert not [f.name for f in Encoder.fit(snapshot, rows).features if "events" in f.name]


def test_no_labelled_row_sees_an_insolvent_statement():
    snapshot = with_crises(history(80))
    rows = observe(snapshot).dropna(subset="label")
    encoder = Encoder.fit(snapshot, rows)
    panel = encoder.transform(snapshot, rows)
    column = [f.name for f in panel.features].index("ratio.total_liabilities/total_assets")
    assert rows["label"].sum() > 10
    assert np.nanmax(panel.values[panel.rows, column]) <= 1


def test_the_crises_known_on_a_day_do_not_depend_on_later_facts():
    snapshot, day = history(80), pd.Timestamp("2018-06-01")
    first, second = as_of(with_crises(snapshot), day), with_crises(as_of(snapshot, day))
    pd.testing.assert_frame_equal(first.events, second.events)
