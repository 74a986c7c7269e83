"""Long tables, years across, matrices, stacked headers, self-links and credit notes."""

import io
import random
from contextlib import suppress

import numpy as np
import pandas as pd
import pytest

from knockon.portfolio.errors import InputError
from knockon.portfolio.files import ReadOptions, limits, read_tables
from knockon.portfolio.tables import Kind

LONG = "id,date,item,value\nA,2022,Total assets,9\nA,2022,Revenue,4\nA,2023,Total assets,10\n"
ACROSS = "id,item,2022,2023\nA,Total assets,9,10\nA,Revenue,4,\n"
MATRIX = "Lender \\ Borrower,A,B,Total\nA,0,10,10\nB,3,-,3\nTotal,3,10,13\n"
STACKED = "id,date,Total,Net\n,,assets,sales\nA,2022,9,4\nA,2023,10,\n"
CREDIT = "Supplier,Customer,Receivable\nS,A,900\nS,A,300\nS,A,-200\nS,B,50\nB,B,7\n"
ROUNDS = 8


def rows(frame, *columns):
    return sorted(frame[list(columns)].to_numpy().tolist())


@pytest.mark.parametrize(
    "text",
    [
        LONG,
        ACROSS,
        STACKED,
        "Net,Total,Year,Company\nsales,assets,,\n4,9,2022,A\n,10,2023,A\n",
        "Details,,,Figures\nCompany,Year,Total assets,Revenue\nA,2022,9,4\nA,2023,10,\n",
        "Company,Jahr,Kennzahl,Wert,Line\nA,2022,Bilanzsumme,9,1\nA,2022,Umsatz,4,2\n"
        "A,2023,BILANZSUMME,10,1\nA,2022,Umsatz,4,7\n",
        "id,What,FY22,FY23\nA,Total assets,9,10\nA,Revenue,4,n/a\n",
        "id,Total assets 2022,Total assets 2023,revenue_2022\nA,9,10,4\n",
        ",2022,,2023\nid,Total assets,Revenue,Total assets\nA,9,4,10\n",
        "id,Total assets,,Revenue\n,2022,2023,2022\nA,9,10,4\n",
        "id,date,Figures,\n,,Total assets,Revenue\nA,2022,9,4\nA,2023,10,\n",
        ",,Total,Net\nid,date,assets,sales\nA,2022,9,4\nA,2023,10,\n",
        "Company,Year,Total,Net\n,,assets,sales\n,,EUR,EUR\nA,2022,9,4\nA,2023,10,\n",
        "K,P,A1,B1\n证券代码,统计截止日期,资产总计,营业收入\n没有单位,没有单位,元,元\n"
        "A,2022,9,4\nA,2023,10,\n",
    ],
)
def test_each_shape_gives_the_same_statements(read, text):
    tables = read(statements=text).tables
    statements = tables.statements.rename(columns={"net_sales": "revenue"}).fillna({"revenue": 0})
    assert len(tables.features("statements")) == 2
    found = rows(
        statements.assign(y=statements["date"].dt.year), "id", "y", "total_assets", "revenue"
    )
    assert found == [["A", 2022, 9, 4], ["A", 2023, 10, 0]]


def test_a_frame_with_levels_of_headers_is_read():
    frame = pd.read_csv(io.StringIO(STACKED), header=[0, 1])
    assert read_tables(frame).tables.statements["total_assets"].tolist() == [9, 10]


def test_each_item_of_a_long_table_keeps_its_unit(read):
    text = "id,date,item,value,unit\nA,2023,Total assets,2,EUR m\nA,2023,Revenue,500,EUR k\n"
    tables = read(statements=text + "A,2023,Staff,7,\n").tables
    assert rows(tables.statements, "total_assets", "revenue", "staff") == [[2, 0.5, 7]]
    headed = read(statements=LONG.replace("value", "Value (EUR k)")).tables
    assert [str(each.money.unit) for each in (tables, headed)] == ["EUR millions", "EUR thousands"]


@pytest.mark.parametrize(
    ("table", "text", "row", "cause"),
    [
        ("statements", LONG + "A,2023,Revenue,lots\n", 5, "not a number"),
        ("statements", LONG + "A,2022,Revenue,5\n", 5, "another value"),
        ("statements", LONG + "A,2023,,5\n", 5, "has no value"),
        ("statements", ACROSS + "B,Revenue,1,lots\n", 4, "not a number"),
        ("statements", ACROSS + ",Cash,1,2\n", 4, "has no value"),
        ("statements", "id,2022,2023\nA,1,2\n", None, "what the figures are"),
        ("statements", "item,2022,2023\nRevenue,1,2\n", None, "whose they are"),
        ("relations", "Lender,A,B\nA,0,1\nB,-3,0\n", 3, "negative"),
        ("relations", ",A,B\nA,0,1\nB,3,0\n", None, "which way"),
        ("relations", "Supplier,Customer,Receivable\nS,A,-9\nS,B,1\n", 2, "too little invoiced"),
        ("relations", "Lender,Borrower,Amount\nS,A,9\nS,A,-1\n", 3, "negative"),
        ("relations", "Lender,Borrower\nA,A\n", 2, "also the source"),
    ],
)
def test_a_refusal_names_the_users_own_row(problems, table, text, row, cause):
    (problem,) = problems(**{table: text})
    assert problem.row == row
    assert cause in problem.message


def test_a_word_in_the_first_row_is_not_taken_for_a_header(problems):
    for header in ("id,staff", ",staff"):
        (problem,) = problems(entities=f"{header}\nA,lots\nB,1\nC,2\n")
        assert problem.row == 2


def test_items_count_against_the_limit_of_columns(problems, monkeypatch):
    monkeypatch.setattr(limits, "COLUMNS", 5)
    text = LONG + "A,2023,x,1\nA,2023,y,1\n"
    assert "over the limit" in problems(statements=text)[0].message


@pytest.mark.parametrize(
    ("title", "text", "options"),
    [
        ("grid", MATRIX, {}),
        ("grid", "b,a,Equity,Lender\n10,0E+00,7,A\n0,3,8,B\n", {}),
        ("exposures", ",A,B\nA,,10\nB,3,\n", {}),
        ("liabilities", ",A,B\nA,0,3\nB,10,0\n", {}),
        ("exposures", ",A,B\nA,0,3\nB,10,0\n", {"matrix_rows": "borrowers"}),
        ("grid", ",A,B\nA,5,10\nB,3,0\n", {"relation_type": "lends_to"}),
    ],
)
def test_a_matrix_runs_the_way_that_it_says(saved, title, text, options):
    relations = read_tables(saved(**{title: text}), ReadOptions(**options)).tables.relations
    found = rows(relations, "source", "type", "target", "amount")
    assert found == [["A", "lends_to", "B", 10], ["B", "lends_to", "A", 3]]


def test_credit_notes_are_netted_and_self_links_skipped(read):
    reading = read(relations=CREDIT)
    assert rows(reading.tables.relations, "target", "receivable") == [
        ["A", 250],
        ["A", 750],
        ["B", 50],
    ]
    assert "Skipped 1 relation of a firm with itself" in str(reading.summary)


@pytest.mark.parametrize("seed", range(2))
def test_random_figures_come_back_from_each_shape(seed):
    rng = np.random.default_rng(seed)
    firms, years, items = ["A", "B", "C", "D"], ["2021", "2022", "2023"], ["cash", "debt", "ebit"]
    long = pd.MultiIndex.from_product([firms, years, items], names=["id", "date", "item"]).to_frame(
        False
    )
    long = long.assign(value=rng.normal(size=len(long))).sample(25, random_state=seed)
    across = long.pivot(index=["id", "item"], columns="date", values="value").reset_index()
    for frame in (long, across):
        found = read_tables({"statements": frame}).tables.statements
        found = found.assign(date=found["date"].dt.year.astype(str))
        found = found.melt(["id", "date"], items, "item").dropna()
        assert rows(found, *long) == rows(long, *long)

    grid = pd.DataFrame(rng.integers(0, 3, (4, 4)) * rng.random((4, 4)), firms, firms)
    loans = read_tables(grid, ReadOptions(matrix_rows="lenders")).tables.relations
    owed = [[a, b, x] for (a, b), x in grid.stack().items() if a != b and x]
    assert rows(loans, "source", "target", "amount") == sorted(owed)

    ledger = pd.DataFrame({"Customer": firms * 5, "Receivable": rng.uniform(5, 9, 20)})
    ledger.loc[rng.choice(20, 2, replace=False), "Receivable"] *= -1
    net = read_tables(ledger.assign(Supplier="S")).tables.relations.groupby("target")["receivable"]
    assert np.allclose(net.sum(), ledger.groupby("Customer")["Receivable"].sum())


@pytest.mark.parametrize("text", [LONG, ACROSS, MATRIX, STACKED, CREDIT])
def test_a_damaged_file_is_read_or_refused(saved, text):
    rng = random.Random(text)
    junk = ["", "", "-", "0", "-1", "x", "2023", "id", "item", "Total", "EUR k", "1,5", "Year", "%"]
    options = [{}, {}, {"item": "item"}, {"matrix_rows": "owners"}, {"where": {"id": "A"}}]
    for _ in range(ROUNDS):
        grid = [line.split(",") for line in text.splitlines()][: rng.choice([1, 2, 9, 9, 9, 9])]
        for _ in range(rng.randint(1, 4)):
            line = rng.choice(grid)
            line[rng.randrange(len(line))] = rng.choice(junk + rng.choice(grid))
        title = rng.choice(["statements", "relations", "book", "book"])
        folder = saved(**{title: "\n".join(map(",".join, grid))})
        with suppress(InputError):
            tables = read_tables(folder, ReadOptions(**rng.choice(options)), watch=repr).tables
            assert not tables.statements.duplicated(["id", "date"]).any()
            assert not (tables.relations[["amount", "receivable"]] < 0).any(axis=None)


ACCOUNTS = """id,date,Sector,Region,type,total_assets
Acme Holdings Ltd,2024-12-31,0111,West,audited,90
Acme Holdings Ltd,2025-12-31,0111,North,draft,100
"""


def test_without_an_entities_table_the_statements_say_where_a_firm_is(read):
    tables = read(statements=ACCOUNTS, events="id,type,date\n").tables
    (firm,) = tables.entities[["type", "industry", "region"]].to_numpy().tolist()
    assert firm == ["enterprise", "0111", "West"]
    assert not {"industry", "sector", "region"} & set(tables.statements)


def test_a_region_stays_in_statements_that_were_stored_with_one(read):
    stored = {"statements": {"region": Kind.CATEGORY}}
    tables = read(statements=ACCOUNTS, events="id,type,date\n", features=stored).tables
    assert tables.statements["region"].tolist() == ["West", "North"]


def test_a_slip_on_the_tape_is_taken_for_the_firm_with_accounts(read):
    tape = "source,target,type,amount\nHafenbank AG,Acme Holding Ltd,lends_to,70\n"
    (alias,) = read(statements=ACCOUNTS, relations=tape).matches.aliases
    assert (alias.name, alias.id) == ("Acme Holding Ltd", "Acme Holdings Ltd")
