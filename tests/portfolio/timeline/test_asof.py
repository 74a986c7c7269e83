import pandas as pd

from knockon.portfolio.timeline.asof import as_of, in_force, latest_statements
from tests.tabular.portfolios import changed, snapshot_of


def test_a_restatement_counts_from_its_own_publication():
    snapshot = snapshot_of(
        statements="id,date,available,ebit\nA,2020-12-31,,5\nA,2020-12-31,2021-09-01,-2"
    )
    seen = [
        latest_statements(as_of(snapshot, pd.Timestamp(day)))["ebit"].tolist()
        for day in ("2021-03-30", "2021-03-31", "2021-09-01")
    ]
    assert seen == [[], [5], [-2]]


def test_a_relation_is_in_force_from_its_start_until_the_day_before_its_end():
    snapshot = snapshot_of(relations="source,target,type,start,end\nA,B,owns,2020-01-01,2021-01-01")
    days = map(pd.Timestamp, ("2019-12-31", "2020-01-01", "2020-12-31", "2021-01-01"))
    assert [len(in_force(snapshot.relations, day)) for day in days] == [0, 1, 1, 0]
    assert as_of(snapshot, pd.Timestamp("2020-06-01")).relations["end"].isna().all()


def test_a_label_is_known_once_its_horizon_has_ended():
    snapshot = snapshot_of(labels="id,date,label\nA,2020-12-31,1")
    days = map(pd.Timestamp, ("2022-03-30", "2022-03-31"))
    assert [len(as_of(snapshot, day).labels) for day in days] == [0, 1]


def test_a_statement_published_later_does_not_change_which_labels_were_known():
    snapshot = snapshot_of(labels="id,date,label\nA,2020-12-31,1")
    late = pd.DataFrame({"id": ["A"], "date": "2020-12-31", "available": "2023-01-01"})
    assert len(as_of(changed(snapshot, statements=late), pd.Timestamp("2022-06-01")).labels) == 1
