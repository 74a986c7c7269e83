import pandas as pd
import pytest

from knockon.graphstore.facts.appending import merge
from knockon.graphstore.facts.changes import end_superseded
from knockon.portfolio.errors import InputError
from tests.books import in_order, tables

HEADERS = {
    "statements": "id,date,available,assets,debt\n",
    "relations": "source,target,type,key,amount,start,end\n",
    "events": "id,type,key,date\n",
    "labels": "id,label,date\n",
}


def rows(table, text):
    frame = getattr(tables(**{table: HEADERS[table] + text}), table)
    return frame.astype({name: float for name in ("assets", "debt") if name in frame})


def appended(table, stored, new):
    merged = merge(table, stored, rows(table, new))
    return end_superseded(merged) if table == "relations" else merged


TWICE = "a,b,lends_to,K,100,{},2022-01-01\na,b,lends_to,K,{},2022-01-01,{}\n"
PAID_DOWN = TWICE.format("2020-01-01", 40, "")

CASES = {
    "a tape with the day of origination gives today's amount": (
        "relations",
        PAID_DOWN,
        "a,b,lends_to,K,20,2020-01-01,\n",
        TWICE.format("2020-01-01", 20, ""),
    ),
    "and its end is the loan's": (
        "relations",
        PAID_DOWN,
        "a,b,lends_to,K,,2020-01-01,2023-01-01\n",
        TWICE.format("2020-01-01", 40, "2023-01-01"),
    ),
    "an undated first version is not the one that a key ends": (
        "relations",
        TWICE.format("", 40, ""),
        "a,b,lends_to,K,,,2023-01-01\n",
        TWICE.format("", 40, "2023-01-01"),
    ),
    "an earlier version is named by its end": (
        "relations",
        PAID_DOWN,
        "a,b,lends_to,K,90,2020-01-01,2022-01-01\n",
        PAID_DOWN.replace("100", "90"),
    ),
    "all versions again change nothing": ("relations", PAID_DOWN, PAID_DOWN, PAID_DOWN),
    "next period": ("statements", "a,2020-12-31,,1,2\n", "a,2021-12-31,,3,\n", None),
    "a corrected figure keeps the others": (
        "statements",
        "a,2020-12-31,2021-02-01,1,2\n",
        "a,2020-12-31,,5,\n",
        "a,2020-12-31,2021-02-01,5,2\n",
    ),
    "a restatement leaves the original": (
        "statements",
        "a,2020-12-31,,1,2\n",
        "a,2020-12-31,2021-09-01,5,\n",
        "a,2020-12-31,,1,2\na,2020-12-31,2021-09-01,5,2\n",
    ),
    "a publication date for an unchanged statement is no restatement": (
        "statements",
        "a,2020-12-31,,1,2\n",
        "a,2020-12-31,2021-02-01,1,2\n",
        "a,2020-12-31,2021-02-01,1,2\n",
    ),
    "a statement published early is corrected, not outranked by its old version": (
        "statements",
        "a,2020-12-31,,1,2\n",
        "a,2020-12-31,2021-02-01,5,\n",
        "a,2020-12-31,2021-02-01,5,2\n",
    ),
    "a new amount takes effect from its start": (
        "relations",
        "a,b,lends_to,K,10,2020-01-01,2030-01-01\n",
        "a,b,lends_to,K,7,2022-01-01,\n",
        "a,b,lends_to,K,10,2020-01-01,2022-01-01\na,b,lends_to,K,7,2022-01-01,2030-01-01\n",
    ),
    "a key ends its newest version": (
        "relations",
        "a,b,lends_to,K,10,2020-01-01,2022-01-01\na,b,lends_to,K,7,2022-01-01,\n",
        "a,b,lends_to,K,,,2023-01-01\n",
        "a,b,lends_to,K,10,2020-01-01,2022-01-01\na,b,lends_to,K,7,2022-01-01,2023-01-01\n",
    ),
    "the only open relation ends without its amount": (
        "relations",
        "a,b,supplies,,4,,2019-01-01\na,b,supplies,,5,,\n",
        "a,b,supplies,,,,2023-01-01\n",
        "a,b,supplies,,4,,2019-01-01\na,b,supplies,,5,,2023-01-01\n",
    ),
    "one of twin loans ends": (
        "relations",
        "a,b,lends_to,,5,,\n" * 2,
        "a,b,lends_to,,5,,2023-01-01\n",
        "a,b,lends_to,,5,,2023-01-01\na,b,lends_to,,5,,\n",
    ),
    "a maturity is extended": (
        "relations",
        "a,b,lends_to,,5,2020-01-01,2023-01-01\n",
        "a,b,lends_to,,5,2020-01-01,2025-01-01\n",
        "a,b,lends_to,,5,2020-01-01,2025-01-01\n",
    ),
    "another loan between the same parties": (
        "relations",
        "a,b,lends_to,,5,,\n",
        "a,b,lends_to,,6,,\n",
        None,
    ),
    "a second identical event": (
        "events",
        "a,lawsuit,,2020-01-01\n",
        "a,lawsuit,,2020-01-01\n" * 2,
        "a,lawsuit,,2020-01-01\n" * 2,
    ),
}


@pytest.mark.parametrize(("table", "stored", "new", "expected"), CASES.values(), ids=CASES)
def test_appending_gives_the_expected_rows_however_often_it_is_repeated(
    table, stored, new, expected
):
    merged = rows(table, stored)
    for _ in range(2):
        merged = appended(table, merged, new)
        pd.testing.assert_frame_equal(
            in_order(merged), in_order(rows(table, expected or stored + new))
        )


@pytest.mark.parametrize(
    ("table", "stored", "new", "message"),
    [
        (
            "relations",
            "a,b,lends_to,,5,,\na,b,lends_to,,6,,\n",
            "a,b,lends_to,,,,2023-01-01\n",
            "which one ends",
        ),
        (
            "relations",
            "a,b,lends_to,K,5,2022-01-01,\n",
            "a,b,lends_to,K,,,2021-01-01\n",
            "before it starts",
        ),
        (
            "statements",
            "a,2020-12-31,2021-01-05,1,2\n",
            "a,2020-12-31,,3,\na,2020-12-31,2021-01-05,4,\n",
            "same fact",
        ),
        ("relations", PAID_DOWN, "a,b,lends_to,K,100,2020-01-01,\n", "an earlier one"),
        ("relations", PAID_DOWN, "a,b,lends_to,K,20,2019-01-01,\n", "an earlier one"),
        ("relations", PAID_DOWN, "a,b,lends_to,K,,2020-01-01,2021-01-01\n", "before it starts"),
        ("labels", "a,1,\n", "b,0,2020-12-31\n", "all dated or all undated"),
    ],
)
def test_an_ambiguous_or_impossible_append_is_refused(table, stored, new, message):
    with pytest.raises(InputError, match=message):
        appended(table, rows(table, stored), new)
