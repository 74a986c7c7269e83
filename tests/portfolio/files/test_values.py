"""Numbers, dates, labels and words, as people write them."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st


def column(header, cells):
    return f"id;{header}\n" + "".join(f"F{i};{cell}\n" for i, cell in enumerate(cells))


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["1,200.50", "1,234,567", "12,34,567"], [1200.5, 1234567, 1234567]),
        (["1.200,50", "1.200", "0,5"], [1200.5, 1200, 0.5]),
        (["1 200", "1\xa0200,5", "1'200"], [1200, 1200.5, 1200]),
        (["(1,200)", "2.5", "300-", "−4", "+5"], [-1200, 2.5, -300, -4, 5]),
        (["12%", "7.5 %", "(3%)"], [0.12, 0.075, -0.03]),
        (["€40", "1.5 EUR", "(€2)"], [40, 1.5, -2]),
        (["1.5E+03", "2e-2"], [1500, 0.02]),
        (["１２００．５", "（３）"], [1200.5, -3]),
        (["TRUE", "false", ""], [1, 0, np.nan]),
        (["2,5", "NA", "n.a.", "-", "#DIV/0!", "NULL"], [2.5, *[np.nan] * 5]),
    ],
)
def test_numbers(read, cells, numbers):
    np.testing.assert_array_equal(read(entities=column("x", cells)).tables.entities["x"], numbers)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    cents=st.lists(st.integers(-(10**13), 10**13), min_size=1, max_size=8),
    marks=st.sampled_from([",.", ".,", " ,", "'."]),
    brackets=st.booleans(),
)
def test_any_amount_survives_any_local_format(read, cents, marks, brackets):
    cells = [f"{c / 100:,.2f}".translate(str.maketrans(",.", marks)) for c in cents]
    cells = [f"({c[1:]})" if brackets and c[0] == "-" else c for c in cells]
    assert read(entities=column("x", cells)).tables.entities["x"].tolist() == [
        c / 100 for c in cents
    ]


def test_an_ambiguous_mark_is_refused_until_something_settles_it(read, problems):
    text = column("x", ["5", "1.234"])
    (problem,) = problems(entities=text)
    assert problem.row == 3
    assert problem.message.startswith("'1.234' may hold a decimal mark or a thousands separator")
    assert read(entities=text, decimal=".").tables.entities["x"][1] == 1.234
    assert read(entities=text, decimal=",").tables.entities["x"][1] == 1234
    assert read(entities="id;x;y\nA;1.234;0,5\n").tables.entities["x"][0] == 1234
    assert read(entities='id,x\nA,"1,234"\n').tables.entities["x"][0] == 1234


def test_one_typo_does_not_divide_a_column_by_a_thousand(problems):
    text = "id;x;y\nA;1,200;0.5\nB;3,400;0.25\nC;12,34;1\n"
    assert "--decimal" in problems(entities=text)[0].message
    assert [(p.row, p.column) for p in problems(entities=text, decimal=".")] == [(4, "x")]


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        (["1", "2", "about 3"], "'about 3' is not a number"),
        (["1", "2", "secret", "secret", "secret"], "'secret' is not a number"),
        (["1.5", "2,5"], "'2,5' is not a number when read with a decimal point"),
        (["1", "inf"], "is not finite"),
        (["$1", "€2"], "mixes the currencies '$', 'EUR'"),
        (["12%", "15"], "'15' has no % sign"),
    ],
)
def test_a_cell_that_does_not_fit_its_numbers_is_named(problems, cells, cause):
    assert cause in problems(entities=column("x", cells))[0].message


def test_a_column_with_some_numbers_becomes_a_category_only_with_a_note(read):
    reading = read(entities=column("x", ["low", "high", "middling", "3"]))
    assert reading.tables.features("entities") == {"x": "category"}
    assert "Column 'x': read as category" in str(reading.summary)


def test_kinds_follow_the_cells_unless_given(read):
    text = (
        "id,zip,country,rating,founded,about\n"
        "A,01067,NA,1,1999-03-25,Makes steel tubes for the shipyards of the north\n"
        "B,80331,NA,NR,2005-11-02,Sells flowers and garden tools in three towns\n"
    )
    tables = read(entities=text, kinds={"Rating": "category"}).tables
    assert tables.features("entities") == {
        **dict.fromkeys(["zip", "country", "rating"], "category"),
        "founded": "date",
        "about": "text",
    }
    assert tables.entities.loc[0, ["zip", "country", "rating"]].tolist() == ["01067", "NA", "1"]


def test_categories_that_differ_only_in_case_are_pointed_out(read):
    summary = read(entities=column("region", ["East", "west", "east"])).summary
    assert "'East', 'east' are spelled differently" in str(summary)


@pytest.mark.parametrize(
    ("header", "cells"),
    [("share", ["0.6", "0.005"]), ("share", ["60%", "0.5%"]), ("Share (%)", ["60", "0.5"])],
)
def test_shares_become_fractions(read, header, cells):
    text = f"source,target,type,{header}\n" + "".join(f"A,B,owns,{cell}\n" for cell in cells)
    assert read(relations=text).tables.relations["share"].tolist() == [0.6, 0.005]


@pytest.mark.parametrize(
    ("header", "cell", "cause"),
    [("share", "60", "is not between 0 and 1"), ("share %", "0.6", "may be 0.6% or 60%")],
)
def test_a_share_of_unknown_scale_is_refused(problems, header, cell, cause):
    (problem,) = problems(relations=f"source,target,type,{header}\nA,B,owns,{cell}\n")
    assert cause in problem.message


DATES = {
    "2023-12-31": [
        *("2023-12-31", "2023/12/31", "20231231", "31.12.2023", "31/12/23", "12/31/2023"),
        *("2023", "FY2023", "2023Q4", "Q4 2023", "4Q23", "2023H2", "2023-12", "Dec-23", "45291"),
        *("31 Dec 2023", "December 31st, 2023", "2023年12月31日", "2023-12-31T23:30:00-05:00"),
        "31DEC2023:00:00:00",
    ],
    "2024-02-29": ["2024-02", "Feb 2024"],
    "2024-02-01": ["01.02.2024"],
    "2023-03-31": ["2023-Q1", "2023年第1季度"],
}


@pytest.mark.parametrize(("cell", "day"), [(c, day) for day in DATES for c in DATES[day]])
def test_dates(read, cell, day):
    assert read(statements=column("date", [cell])).tables.statements["date"][0] == pd.Timestamp(day)


def test_an_ambiguous_date_is_refused_until_something_settles_it(read, problems):
    def first(cells, **options):
        return read(statements=column("date", cells), **options).tables.statements["date"][0]

    (problem,) = problems(statements=column("date", ["01/02/2024"]))
    assert problem.message.startswith("'01/02/2024' may be day first or month first")
    assert first(["01/02/2024"], date_order="mdy") == pd.Timestamp("2024-01-02")
    assert first(["01/02/2024", "13/02/2024"]) == pd.Timestamp("2024-02-01")


@pytest.mark.parametrize(
    "cell", ["2023-02-30", "2023Q5", "soon", "12/31/2023", "2023-01-01 10:00:99"]
)
def test_what_is_no_date_is_named(problems, cell):
    (problem,) = problems(statements=column("date", ["30/06/2023", "31/03/2023", cell]))
    assert problem.row == 4
    assert problem.message.startswith(f"{cell!r} is not a date")


@pytest.mark.parametrize(
    ("cell", "options", "time"),
    [
        ("2022-01-22T04:30:00+01:00", {}, pd.Timestamp("2022-01-22 03:30")),
        ("1/22/2022 3:30 PM", {}, pd.Timestamp("2022-01-22 15:30")),
        ("44583.5", {"kinds": {"time": "date"}}, pd.Timestamp("2022-01-22 12:00")),
        ("44583.5", {"kinds": {"time": "number"}}, 44583.5),
        ("406", {}, 406),
    ],
)
def test_times(read, cell, options, time):
    assert (
        read(transactions=column("time", [cell]), **options).tables.transactions["time"][0] == time
    )


@pytest.mark.parametrize("cells", [["23-12-31", "22-06-15"], ["23/12/31", "22/06/30"]])
def test_a_short_year_that_may_come_first_is_refused(read, problems, cells):
    (problem,) = problems(statements=column("date", cells))
    assert "two-digit years, which may come first or last" in problem.message
    loans = "source,target,type,end\n" + "".join(f"A,B,lends_to,{cell}\n" for cell in cells)
    dates = read(relations=loans, date_order="dmy").tables.relations["end"]
    assert dates[0] == pd.Timestamp("2031-12-23")


@pytest.mark.parametrize("cell", ["0023-12-31", "2203-12-31"])
def test_a_mistyped_year_is_refused_but_a_relation_may_never_end(read, problems, cell):
    (problem,) = problems(statements=column("date", [cell]))
    assert problem.message.startswith(f"{cell} is not between the years")
    relations = read(relations="source,target,type,end\nA,B,owns,9999-12-31\n").tables.relations
    assert relations["end"].dt.year.tolist() == [9999]


def test_nan_among_bare_numbers_is_noted_as_missing(read):
    assert "Read 'nan' as missing" in str(read(entities=column("x", ["1", "nan"])).summary)


def test_times_that_may_be_spreadsheet_days_are_refused(problems):
    (problem,) = problems(transactions=column("time", ["44583.5", "44584.25"]))
    assert "--kind time=number" in problem.message


@pytest.mark.parametrize(
    ("cells", "positive"),
    [
        (["1", "0"], None),
        (["1.0", "0E+00"], None),
        (["Yes", "no"], None),
        (["TRUE", "FALSE"], None),
        (["Default", "Non-default"], None),
        (["是", "否"], None),
        (["2", "1"], "2"),
        (["0", "1"], "0"),
        (["default", "none"], "default"),
    ],
)
def test_labels(read, cells, positive):
    labels = read(labels=column("label", cells), positive=positive).tables.labels
    assert labels["label"].tolist() == [1, 0]


@pytest.mark.parametrize("cell", ["2", "-1", "maybe", "none"])
def test_an_ambiguous_label_is_refused_by_name(problems, cell):
    (problem,) = problems(labels=column("label", ["1", cell]))
    assert problem.message.startswith(f"{cell!r} is a label of unknown meaning")


def test_a_positive_label_that_never_occurs_is_refused(problems):
    (problem,) = problems(labels=column("label", ["A", "B"]), positive="D")
    assert "has no label 'D'" in problem.message


def test_a_blank_label_is_unlabelled_and_not_healthy(read):
    tables = read(labels=column("label", ["1", "", "NA"])).tables
    assert tables.labels["id"].tolist() == ["F0"]
    assert len(tables.entities) == 3


def test_types_and_splits_take_one_spelling(read):
    tables = read(
        entities='id,type\nNA,"Lender, Supplier"\nB,\n',
        relations="source,target,type,beneficiary\nNA,B,Lends To,-\nB,NA,GUARANTEES,NA\n",
        labels="id,label,split\nNA,1,Validation\n",
    ).tables
    assert tables.entities["type"].tolist() == ["supplier;lender", "enterprise"]
    assert tables.relations["type"].tolist() == ["lends_to", "guarantees"]
    assert tables.relations["beneficiary"].fillna("").tolist() == ["", "NA"]
    assert tables.labels["split"].tolist() == ["valid"]
