import pandas as pd
import pytest

from knockon.portfolio.errors import InputError
from knockon.portfolio.timeline.asof import as_of
from knockon.portfolio.timeline.observations import current, labelled_types, observe
from tests.tabular.portfolios import history, reordered, snapshot_of

END = pd.Timestamp("2026-01-01")


def labels_of(rows, firm):
    rows = rows[rows["id"] == firm]
    return {
        f"{date:%Y-%m-%d}": None if pd.isna(label) else label
        for date, label in zip(rows["date"], rows["label"], strict=True)
    }


def test_a_row_is_as_of_the_first_publication_or_ninety_days_after_its_date():
    rows = observe(
        snapshot_of(
            statements="""id,date,available
                A,2020-12-31,2021-02-10
                A,2020-12-31,2021-08-01
                A,2021-12-31,""",
            labels="id,date,label\nA,2020-12-31,0\nA,2022-12-31,1",
        )
    )
    assert labels_of(rows, "A") == {"2020-12-31": 0, "2021-12-31": None, "2022-12-31": 1}
    assert rows["moment"].astype(str).tolist() == ["2021-02-10", "2022-03-31", "2023-03-31"]


@pytest.mark.parametrize(
    ("default", "label"),
    [("2021-03-31", None), ("2021-04-01", 1), ("2022-03-31", 1), ("2022-04-01", 0)],
)
def test_the_window_is_open_at_the_moment_and_closed_at_the_horizon(default, label):
    snapshot = snapshot_of(
        statements="id,date\nA,2020-12-31", events=f"id,type,date\nA,default,{default}"
    )
    assert labels_of(observe(snapshot, observed_until=END), "A")["2020-12-31"] == label


def test_a_silent_firm_is_observed_yearly_until_default_exit_or_24_stale_months():
    snapshot = snapshot_of(
        statements="""id,date
            fails,2015-12-31
            leaves,2015-12-31
            fades,2015-12-31
            returns,2015-12-31
            returns,2017-12-31
            drifts,2015-12-27
            drifts,2017-01-01""",
        events="id,type,date\nfails,default,2017-09-01\nleaves,exit,2016-10-01",
    )
    rows = observe(snapshot, observed_until=END)
    assert labels_of(rows, "fails") == {"2015-12-31": 0, "2016-12-31": 1}
    assert labels_of(rows, "leaves") == {"2015-12-31": 0}
    assert labels_of(rows, "fades") == {"2015-12-31": 0, "2016-12-31": 0, "2017-12-31": 0}
    assert list(labels_of(rows, "returns")) == [f"{year}-12-31" for year in range(2015, 2020)]
    assert list(labels_of(rows, "drifts"))[:3] == ["2015-12-27", "2016-12-27", "2017-01-01"]


def test_a_firm_that_files_late_is_not_silent_until_its_usual_day():
    snapshot = snapshot_of(
        statements="id,date,available\nA,2020-12-31,2021-09-30",
        events="id,type,date\nA,default,2023-01-01",
    )
    assert observe(snapshot)["moment"].astype(str).tolist() == ["2021-09-30", "2022-12-29"]


def test_a_horizon_past_the_end_of_the_record_is_unlabelled_even_for_a_firm_that_failed():
    snapshot = snapshot_of(
        statements="id,date\nA,2020-12-31\nB,2020-12-31",
        events="id,type,date\nA,default,2021-06-01",
    )
    assert observe(snapshot)["label"].isna().all()
    soon = pd.Timestamp("2021-06-01")
    assert observe(snapshot, horizon_months=2, observed_until=soon)["label"].tolist() == [0, 0]
    rows = observe(snapshot, observed_until=pd.Timestamp("2022-03-31"))
    assert labels_of(rows, "A") == {"2020-12-31": 1}
    assert labels_of(rows, "B") == {"2020-12-31": 0, "2021-12-31": None}


def test_given_labels_are_dropped_after_a_default_and_past_observed_until():
    snapshot = snapshot_of(
        labels="id,date,label\nA,2019-12-31,1\nA,2020-12-31,1\nB,2020-12-31,0",
        events="id,type,date\nA,default,2020-07-01",
    )
    assert labels_of(observe(snapshot), "A") == {"2019-12-31": 1, "2020-12-31": None}
    assert labels_of(observe(snapshot), "B") == {"2020-12-31": 0}
    cut = observe(snapshot, observed_until=pd.Timestamp("2021-12-31"))
    assert labels_of(cut, "B") == {"2020-12-31": None}


def test_without_statements_every_firm_is_observed_yearly():
    snapshot = snapshot_of(events="id,type,date\nA,default,2018-02-01\nB,lawsuit,2019-05-01")
    rows = observe(snapshot, observed_until=pd.Timestamp("2019-05-01"))
    assert labels_of(rows, "A") == {"2016-12-31": 1}
    assert labels_of(rows, "B") == {"2016-12-31": 0, "2017-12-31": 0, "2018-12-31": None}


def test_a_firm_that_has_not_filed_is_observed_once_it_is_known_to_exist():
    snapshot = snapshot_of(
        entities="id\nfiler\nnew\nunheard",
        statements="id,date\nfiler,2015-12-31\nfiler,2018-12-31",
        relations="source,target,type,start\nnew,filer,supplies,2016-08-01",
        events="id,type,date\nnew,default,2018-06-01",
    )
    rows = observe(snapshot, observed_until=pd.Timestamp("2019-03-31"))
    assert labels_of(rows, "new") == {"2016-12-31": 0, "2017-12-31": 1}
    assert labels_of(rows, "unheard") == {"2018-12-31": None}


def test_every_entity_of_a_labelled_type_gets_a_row_and_no_other():
    snapshot = snapshot_of(
        entities="id,type\nA,enterprise;supplier\nB,enterprise\nS,supplier\nP,person",
        labels="id,label\nA,1",
    )
    rows = observe(snapshot)
    assert labelled_types(snapshot) == ("enterprise",)
    assert rows["id"].tolist() == ["A", "B"]
    assert rows["label"].isna().tolist() == [False, True]
    assert rows[["date", "moment"]].isna().all(axis=None)
    assert observe(snapshot, types=["person"])["id"].tolist() == ["P"]


@pytest.mark.parametrize(
    "tables", [{"entities": "id\nA\nB"}, {"statements": "id,date\nA,2020-12-31\nB,2020-12-31"}]
)
def test_a_snapshot_without_labels_is_scored_for_the_types_given(tables):
    rows = observe(snapshot_of(**tables), types=["enterprise"])
    assert rows["id"].tolist() == ["A", "B"]
    assert rows["label"].isna().all()


def test_an_undated_label_goes_on_the_last_statement_before_any_default():
    snapshot = snapshot_of(
        statements="id,date\nA,2018-12-31\nA,2019-12-31\nB,2018-12-31\nB,2019-12-31",
        events="id,type,date\nA,default,2019-10-01\nC,default,2019-06-01",
        labels="id,label\nA,1\nB,0\nC,1\nD,0",
    )
    rows = observe(snapshot)
    assert labels_of(rows, "A") == {"2018-12-31": 1, "2019-12-31": None}
    assert labels_of(rows, "B") == {"2018-12-31": 0, "2019-12-31": None}
    assert labels_of(rows, "C") == {"2018-06-01": 1}
    assert labels_of(rows, "D") == {"2018-12-31": 0, "2020-03-30": None}
    assert not rows.loc[rows["label"].notna(), "label_dated"].any()


def test_undated_defaults_are_the_label_unless_others_have_dates():
    undated = snapshot_of(entities="id\nA\nB", events="id,type\nA,default")
    assert observe(undated)["label"].tolist() == [1, 0]
    mixed = snapshot_of(events="id,type,date\nA,default,\nB,default,2020-06-01")
    rows = observe(mixed, observed_until=END)
    assert set(labels_of(rows, "A").values()) == {None}
    assert labels_of(rows, "B") == {"2019-12-31": 1}


def test_current_rows_are_the_living_firms():
    snapshot = snapshot_of(
        events="id,type,date\nA,default,2020-06-01\nB,exit,2020-01-01\nC,default,2020-06-02"
    )
    moment = pd.Timestamp("2020-06-01")
    assert current(as_of(snapshot, moment), moment)[
        ["id", "date", "moment"]
    ].to_numpy().tolist() == [["C", moment, moment]]


def test_transactions_alone_are_nothing_to_train_on():
    snapshot = snapshot_of(entities="id\n", transactions="id,time,label\n1,2020-01-01,1")
    with pytest.raises(InputError, match=r"nothing to train on.*transactions"):
        observe(snapshot)


def test_rows_are_unique_and_do_not_depend_on_the_order_of_the_input():
    rows = observe(history())
    assert not rows.duplicated(["id", "date"]).any()
    pd.testing.assert_frame_equal(rows, observe(reordered(history())))


def test_a_statement_published_later_removes_no_earlier_row():
    before = "id,date,available\na,2019-12-31,\nb,2022-12-31,"
    events = "id,type,date\nb,default,2023-06-01"
    late, never = (
        observe(snapshot_of(statements=statements, events=events), observed_until=END)
        for statements in (f"{before}\na,2020-12-31,2021-12-01", before)
    )
    until = [
        set(rows.query("id == 'a' and moment < '2021-12-01'")["moment"]) for rows in (late, never)
    ]
    assert until[0] == until[1] == {pd.Timestamp("2020-03-30"), pd.Timestamp("2021-03-31")}
    assert not late.duplicated(["id", "date"]).any()


@pytest.mark.parametrize("files", [False, True])
def test_undated_labels_put_survivors_on_the_dates_of_the_failures(files):
    ids, years = (
        [f"F{number}" for number in range(600)],
        pd.date_range("2010", periods=10, freq="YE"),
    )
    days = pd.date_range("2012-06-30", periods=200, freq="14D")
    tables = {
        "labels": pd.DataFrame({"id": ids, "label": [1] * 200 + [0] * 400}),
        "events": pd.DataFrame({"id": ids[:200], "type": "default", "date": days}),
    }
    if files:
        tables["statements"] = pd.DataFrame(
            [(i, y) for i in ids for y in years], columns=["id", "date"]
        )
    rows = observe(snapshot_of(**tables))
    labelled = rows.dropna(subset="label")
    assert sorted(labelled["id"]) == sorted(ids)
    assert abs(labelled["label"].corr(labelled["moment"].rank())) < 0.1
    assert rows[rows["id"].isin(ids[200:])].groupby("id")["moment"].max().nunique() == 1


def test_only_firms_alive_on_a_day_are_scored_as_of_it():
    day = pd.Timestamp("2018-06-30")
    statements = "id,date\ngone,2003-12-31\nhere,2016-12-31\nunborn,2022-12-31"
    known = as_of(snapshot_of(statements=statements), day)
    assert current(known, day, ["enterprise"])["id"].tolist() == ["here"]


@pytest.mark.parametrize("months", [0, 121])
def test_a_horizon_out_of_range_is_refused(months):
    with pytest.raises(InputError, match=f"at most 120, not {months}"):
        observe(snapshot_of(labels="id,label\nA,1"), horizon_months=months)


def test_outcomes_cannot_be_known_beyond_today():
    with pytest.raises(InputError, match="2199-01-01, which is still to come"):
        observe(snapshot_of(labels="id,label\nA,1"), observed_until=pd.Timestamp("2199-01-01"))
