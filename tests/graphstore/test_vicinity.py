"""An append that compares only its vicinity does what one does that compares everything."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from knockon.graphstore.facts import planning, positions, revising, vicinity
from knockon.graphstore.facts.planning import Mode
from knockon.portfolio.economy import generate
from knockon.portfolio.errors import InputError
from knockon.portfolio.snapshot import Snapshot
from knockon.portfolio.tables import Tables, beside
from tests.books import assert_same, tables

TODAY = "2026-06-30"


def stored(given, day=TODAY):
    """The revision and the snapshot of a first load on that day."""
    empty = {table: rows.iloc[:0] for table, rows in given.frames()}
    plan = planning.plan(None, empty, given, Mode.MATCH, [])
    revision = replace(plan.revision, finished=day)
    days = positions.snapshot_of(plan.wanted, revision).days
    return revision, Snapshot.of(plan.wanted, revision.kinds, loaded=revision.day, days=days)


def appended(revision, before, rows):
    """The plan, everybody's positions by the firms that were reached, and how many those are."""
    try:
        plan = planning.plan(revision, dict(before.frames()), rows, Mode.APPEND, [])
    except InputError as refusal:
        return str(refusal), None, None
    outcome = revising.outcome(plan, before)
    old, new = positions.stated(before), positions.stated(outcome.reached)
    kept = pd.concat([old.drop(index=new.index, errors="ignore"), new]).sort_index()
    pd.testing.assert_frame_equal(kept, positions.stated(outcome.whole).sort_index())
    return plan, kept, len(new)


@pytest.fixture(autouse=True)
def today(monkeypatch):
    monkeypatch.setattr(revising, "_now", lambda: TODAY)


@pytest.fixture(scope="module")
def economy():
    book = generate(100, years=3, seed=1)
    is_loan = book.relations["type"] == "lends_to"
    keys = book.relations.index.to_series().map("L{}".format).where(is_loan).astype("str")
    return stored(replace(book, relations=book.relations.assign(key=keys)))


def drawn(book, seed):
    """One or two rows like stored ones: corrections, later versions, endings and slips."""
    rng = np.random.default_rng(seed)
    table = ("statements", "relations", "relations", "events")[seed % 4]
    rows = getattr(book, table).sample(rng.integers(1, 3), random_state=seed)
    day = book.days.result + pd.Timedelta(days=int(rng.integers(-200, 300)))
    edits = {
        "statements": [
            {"revenue": 5.0, "available": pd.NaT},
            {"available": day},
            {"date": day, "available": pd.NaT},
            {"date": day, "available": day, "months": 3.0},
        ],
        "relations": [
            {"amount": 7.0},
            {"end": day},
            {"start": day, "end": pd.NaT, "amount": 9.0},
            {"start": day, "end": pd.NaT, "target": "F000001"},
            {"key": rows.get("key", pd.Series(dtype="str")).str.lower()},
            {"key": None, "end": day},
        ],
        "events": [{"type": "default", "date": day}, {"type": "cure"}],
    }[table]
    return Tables.of({table: rows.assign(**edits[seed // 4 % len(edits)])})


@pytest.mark.parametrize("seed", range(24))
def test_the_vicinity_gives_the_plan_that_all_rows_give(economy, seed, monkeypatch):
    revision, before = economy
    rows = drawn(before, seed)
    plan, *_ = appended(revision, before, rows)
    monkeypatch.setattr(planning, "give_no_doubt", lambda statements: False)
    everything = {table: beside(each, _row=each.index) for table, each in before.frames()}
    monkeypatch.setattr(vicinity, "near", lambda whole, rows: everything)
    try:
        expected = planning.plan(revision, dict(before.frames()), rows, Mode.APPEND, [])
    except InputError as refusal:
        expected = str(refusal)
    if isinstance(expected, str):
        assert plan == expected
        return
    assert (plan.changes, plan.revision) == (expected.changes, expected.revision)
    assert sum(map(len, plan.wanted.values())) < 50
    assert_same(
        Tables.of(plan.applied(dict(before.frames())), plan.revision.kinds),
        Tables.of(dict(before.frames()) | expected.wanted, plan.revision.kinds),
    )


FIRMS = "id,type\n" + "".join(f"{id},enterprise\n" for id in ("a", "b", "c", "old", "bank"))
FILED = """id,date,available
old,2021-12-31,2022-03-31
a,2022-12-31,2023-03-31
b,2022-12-31,2023-03-31
c,2022-12-31,2023-03-31
a,2023-12-31,2024-03-31
"""
LOANS = """source,target,type,amount,start,end
bank,b,lends_to,10,2020-01-01,
bank,c,lends_to,20,2020-01-01,2024-05-01
"""


def test_a_second_firm_that_files_moves_the_records_end_and_another_goes_stale():
    book = stored(tables(entities=FIRMS, statements=FILED))
    assert positions.stated(book[1])["standing"]["old"] == "live"
    _, after, _ = appended(*book, tables(statements="id,date,available\nb,2023-12-31,2024-03-31"))
    assert after["standing"]["old"] == "stale"


def test_a_later_fact_reaches_the_firm_whose_loan_has_ended_by_then_and_no_other():
    filed = FILED + "b,2023-12-31,2024-03-31\n"
    book = stored(tables(entities=FIRMS, statements=filed, relations=LOANS))
    _, after, reached = appended(*book, tables(events="id,type,date\na,lawsuit,2024-06-01"))
    assert (after["exposure"].dropna().to_dict(), reached) == ({"b": 10}, 2)


def test_a_default_that_was_to_come_counts_with_the_next_append():
    events = "id,type,date\nc,default,2024-06-01"
    book = stored(tables(entities=FIRMS, statements=FILED, events=events), "2024-05-01")
    _, after, _ = appended(*book, tables(entities="id,name\nbank,Bank"))
    assert after["standing"]["c"] == "default"


@pytest.mark.parametrize(
    ("given", "losses"),
    [("c,100,\n", {"a": 45, "b": 1, "c": 45}), ("a,100,0\n", {"a": 0, "b": 100})],
)
def test_a_firm_is_restated_as_the_whole_book_is_read(given, losses):
    firms = "id,type,exposure,lgd\na,enterprise,100,45\nb,enterprise,100,1\nc,enterprise,,\n"
    book = stored(tables(entities=firms + "bank,lender,,", relations=LOANS))
    _, after, _ = appended(*book, tables(entities="id,exposure,lgd\n" + given))
    assert after["_loss"].dropna().to_dict() == losses
    _, after, _ = appended(*book, tables(relations="source,target,type,amount\nb,c,lends_to,5"))
    assert after["_loss"].dropna().to_dict() == {"a": 45, "b": 1}
