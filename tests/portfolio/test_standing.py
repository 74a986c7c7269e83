"""Standing, and the days that it is judged on."""

from dataclasses import replace

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from knockon.portfolio.economy import generate
from knockon.portfolio.snapshot import Snapshot
from knockon.portfolio.standing import standing, was_in_default
from knockon.portfolio.tables import conform
from knockon.portfolio.timeline.asof import as_of
from knockon.portfolio.timeline.crisis import with_crises
from knockon.portfolio.timeline.days import days_of
from knockon.portfolio.timeline.observations import observe
from tests.tabular.portfolios import changed, snapshot_of

LOADED = pd.Timestamp("2030-06-15")
OTHERS = "x,2022-12-31\ny,2022-12-31\nx,2023-12-31\ny,2023-12-31"
"""Statements that end the record on 2024-03-31."""


def book(statements="", **tables):
    return replace(
        snapshot_of(statements=f"id,date\n{OTHERS}\n{statements}", **tables), loaded=LOADED
    )


def standing_of(snapshot, firm="a"):
    return standing(snapshot)[snapshot.entities["id"] == firm].item()


@pytest.mark.parametrize(
    ("filed", "events", "expected"),
    [
        ("2023-12-31", "a,lawsuit,2023-01-01", "live"),
        ("2023-12-31", "a,default,2023-01-01", "default"),
        ("2023-12-31", "a,bankruptcy,2023-01-01", "default"),
        ("2023-12-31", "a,default,2022-12-31", "cured"),
        ("2023-12-31", "a,default,2020-06-01\na,default,2023-06-01", "default"),
        ("2023-12-31", "a,default,2023-06-01\na,cure,2023-09-01", "cured"),
        ("2023-12-31", "a,default,2023-06-01\na,cure,2023-05-01", "default"),
        ("2023-12-31", "a,default,2029-01-01", "default"),
        ("2023-12-31", "a,default,", "default"),
        ("2023-12-31", "a,exit,2024-01-15", "exited"),
        ("2023-12-31", "a,exit,2031-01-15", "live"),
        ("2023-12-31", "a,exit,2021-01-15", "live"),
        ("2019-12-31", "a,default,2020-06-01\na,exit,2021-01-15", "default"),
        ("2021-12-31", "a,lawsuit,2024-01-01", "stale"),
        ("2022-01-31", "a,lawsuit,2024-01-01", "live"),
    ],
)
def test_standing_by_events(filed, events, expected):
    assert standing_of(book(f"a,{filed}", events=f"id,type,date\n{events}")) == expected


@pytest.mark.parametrize(
    ("label", "expected"),
    [
        ("a,2022-12-31,1", "default"),
        ("a,2023-12-31,1", "live"),
        ("a,2020-12-31,1", "cured"),
        ("a,,1", "default"),
        ("a,,0", "live"),
    ],
)
def test_standing_by_labels(label, expected):
    assert standing_of(book("a,2023-12-31", labels=f"id,date,label\n{label}")) == expected


def test_a_label_that_is_given_before_its_horizon_ends_tells_of_a_default():
    snapshot = book("a,2023-12-31", labels="id,date,label\na,2023-12-31,1")
    assert standing_of(replace(snapshot, loaded=pd.Timestamp("2024-10-01"))) == "default"


def test_standing_on_an_earlier_day_knows_nothing_later():
    snapshot = book("a,2019-12-31\na,2021-12-31", events="id,type,date\na,default,2020-06-01")
    days = pd.to_datetime(["2020-05-31", "2020-06-01", "2022-03-30", "2022-03-31"])
    assert [standing_of(as_of(snapshot, day)) for day in days] == [
        *("live", "default", "default", "cured")
    ]
    rows = pd.DataFrame({"id": "a", "moment": days})
    assert was_in_default(snapshot, rows).tolist() == [False, True, True, False]


def test_a_year_of_negative_equity_is_no_default_even_to_the_crisis_label():
    statements = """id,date,total_assets,total_liabilities
        a,2022-12-31,100,101
        a,2023-12-31,100,90
        b,2023-12-31,100,90"""
    assert standing(with_crises(snapshot_of(statements=statements))).tolist() == ["live", "live"]


def days(snapshot):
    return tuple(days_of(snapshot).as_text().values())


def loans(*starts):
    rows = [f"bank,f{number},lends_to,{start}" for number, start in enumerate(starts)]
    return "\n".join(["source,target,type,start", *rows])


@pytest.mark.parametrize(
    ("more", "expected"),
    [
        ({}, ("2024-03-31", "2024-03-30", "2024-03-30")),
        ({"statements": "a,2027-12-31"}, ("2024-03-31", "2024-03-30", "2024-03-30")),
        ({"events": "id,type,date\na,default,2024-09-09"}, ("2024-03-31", *["2024-09-09"] * 2)),
        ({"relations": loans("2024-09-09")}, ("2024-03-31", "2024-03-30", "2024-09-09")),
        ({"relations": loans("2027-09-09")}, ("2024-03-31", "2024-03-30", "2024-03-30")),
        (
            {"relations": loans("2027-09-01", "2027-09-09", "2030-09-01", "2030-09-02")},
            ("2024-03-31", "2024-03-30", "2027-09-09"),
        ),
        ({"statements": "a,2030-05-31\nb,2030-05-31"}, ("2030-06-15",) * 3),
    ],
)
def test_the_days(more, expected):
    assert days(book(**more)) == expected


def test_defaults_that_are_recorded_beyond_the_statements_extend_the_record():
    events = "id,type,date\na,default,2025-04-02\nb,default,2025-04-20"
    assert days(book(events=events))[0] == "2025-04-30"


def test_data_without_dates_has_no_day():
    assert days(snapshot_of(labels="id,label\na,1")) == (None, None, None)


ECONOMY = Snapshot.from_tables(generate(300))
FIRMS = ECONOMY.statements["id"].unique().tolist()


def with_row(snapshot, table, **row):
    added = conform(pd.DataFrame([row]), snapshot.kinds[table])
    return changed(snapshot, **{table: pd.concat([getattr(snapshot, table), added])})


def labels_and_standing(snapshot):
    labels = observe(snapshot).dropna(subset="label").set_index(["id", "date"])["label"]
    return labels, standing(snapshot).set_axis(snapshot.entities["id"])


BEFORE = labels_and_standing(ECONOMY)


@given(
    firm=st.sampled_from(FIRMS),
    day=st.dates(pd.Timestamp("1995").date(), pd.Timestamp("2040").date()).map(pd.Timestamp)
    | st.integers(-400, 600).map(lambda days: pd.Timestamp("2025-03-31") + pd.Timedelta(days=days)),
    fact=st.sampled_from(["statement", "loan", "default", "exit", "cure", "lawsuit"]),
)
def test_one_fact_about_one_firm_changes_no_other_firms_label_or_standing(firm, day, fact):
    if fact == "statement":
        later = with_row(ECONOMY, "statements", id=firm, date=day)
    elif fact == "loan":
        bank = ECONOMY.entities.query("type == 'lender'")["id"].iloc[0]
        later = with_row(ECONOMY, "relations", source=bank, target=firm, type="lends_to", start=day)
    else:
        later = with_row(ECONOMY, "events", id=firm, type=fact, date=day)
    for before, after in zip(BEFORE, labels_and_standing(later), strict=True):
        assert after.drop(firm, errors="ignore").equals(before.drop(firm, errors="ignore"))


def test_a_lone_early_default_gives_no_other_firm_more_healthy_years():
    events = "id,type,date\na,default,2020-06-01\nb,default,2021-06-01\nc,default,2022-06-01"
    usual, stray = (
        observe(snapshot_of(entities="id\na\nb\nc\nd\ne", events=events + more)).query("id == 'e'")
        for more in ("", "\nd,default,2002-06-01")
    )
    assert stray["date"].tolist() == usual["date"].tolist()
