"""The habits of databases, ledgers and spreadsheets that must not be taken at their word."""

import openpyxl
import pandas as pd
import pytest

from knockon.portfolio.files import Stored, read_tables

TODAY = pd.Timestamp.today().normalize()
LOAN = "source,target,type"
NO_DATES = [
    *("01.01.1753", "0001-01-01", "1900-01-01 00:00:00", "1899-12-30", "1970-01-01"),
    *("0000-00-00", "00.00.0000", "00000000", "00.01.1900", "0", "99999999"),
]


@pytest.mark.parametrize("cell", NO_DATES)
def test_a_placeholder_is_no_date_in_any_column(read, cell):
    rows = f"A,B,lends_to,{cell},{cell},{cell}\nA,C,lends_to,2020-01-31,2030-01-31,2021-01-31\n"
    reading = read(relations=f"{LOAN},start,end,reviewed\n{rows}")
    dates = reading.tables.relations[["start", "end", "reviewed"]]
    assert dates.iloc[0].isna().all()
    assert dates.iloc[1].dt.year.tolist() == [2020, 2030, 2021]
    assert any(
        "as no date" in n or "as missing" in n for n in reading.summary.tables["relations"].notes
    )


def test_a_far_date_is_no_start_and_a_round_one_among_its_neighbours_is_real(read):
    tables = read(
        entities="id,founded\nA,1900-01-01\nB,1903-06-15\n",
        relations=f"{LOAN},start\nA,B,owns,9999-12-31\nB,A,owns,2958465\n",
    ).tables
    assert tables.entities["founded"].dt.year.tolist() == [1900, 1903]
    assert tables.relations["start"].isna().all()


def test_a_fact_that_needs_its_date_is_refused_with_a_placeholder(problems):
    for given in (
        {"statements": "id,date\nA,9999-12-31\n"},
        {"events": "id,type,date\nA,default,1753-01-01\n"},
    ):
        assert "stands for no date" in problems(**given)[0].message
    assert "before the year" in problems(relations=f"{LOAN},end\nA,B,owns,0203-05-01\n")[0].message


@pytest.mark.parametrize(
    ("table", "header", "row"),
    [
        ("statements", "id,date", "A,{}"),
        ("labels", "id,date,label", "A,{},0"),
        *(("events", "id,date,type", f"A,{{}},{kind}") for kind in ("default", "cure", "exit")),
    ],
)
def test_what_has_not_happened_yet_is_refused_by_its_row(read, problems, table, header, row):
    def text(*days):
        dates = [(TODAY + pd.Timedelta(days=day)).date() for day in days]
        return "\n".join([header, *map(row.format, dates)])

    assert len(getattr(read(**{table: text(-400, 1)}).tables, table)) == 2
    (problem,) = problems(**{table: text(-400, 3)})
    assert (problem.row, problem.column) == (3, "date")
    assert "is after today" in problem.message


def test_a_relation_or_a_hearing_may_lie_ahead(read):
    year = TODAY.year + 3
    tables = read(
        relations=f"{LOAN},start\nA,B,lends_to,{year}\n", events=f"id,type,date\nA,hearing,{year}\n"
    ).tables
    assert tables.relations["start"][0].year == tables.events["date"][0].year == year


@pytest.mark.parametrize(
    ("own", "other"),
    [
        ("00412", "412"),
        ("1001", "1001.0"),
        ("Acme", "ACME"),
        ("DE 123", "DE123"),
        ("1001", '"1,001"'),
    ],
)
def test_an_id_spelled_in_two_ways_is_refused_with_both(read, problems, own, other):
    relations = f"{LOAN}\n{other},X,lends_to\n"
    pair = f"{own!r} in statements.csv and {other.strip(chr(34))!r} in relations.csv"
    assert pair in problems(statements=f"id,date\n{own},2023\n", relations=relations)[0].message
    before = Stored(pd.Index([own]), {})
    for given in ({"statements": f"id,date\n{other},2023\n"}, {"entities": f"id\n{other}\n"}):
        assert f"{own!r} in the portfolio" in problems(stored=before, **given)[0].message
    listed = f"id\n{own}\n{other}\nX\n"
    assert len(read(before, entities=listed, relations=relations).tables.entities) == 3


def test_one_table_tells_007_from_7_but_not_7_from_its_float(read, problems):
    reading = read(statements="id,date\n007,2023\n7,2023\n", relations=f"{LOAN}\n7,X,owns\n")
    assert sorted(reading.tables.entities["id"]) == ["007", "7", "X"]
    assert "read as different firms" in reading.summary.notes[0]
    assert "'7.0'" in problems(relations=f"{LOAN}\n7,8,owns\n9,7.0,owns\n")[0].message


def test_equity_is_taken_out_of_liabilities_that_include_it(read):
    rows = "A,1000,1000,400\nB,500,500,-50\nC,800,800,\nD,9000.4,9000,1000.4\nE,70,70,0\nF,,9,4\n"
    entities = read(entities=f"id,Total assets,Total liabilities,Net worth\n{rows}").tables.entities
    assert entities["total_liabilities"].fillna(-1).tolist() == pytest.approx(
        [600, 550, -1, 8000, 70, 5]
    )
    assert entities["equity"][0] == 400


def test_liabilities_that_always_equal_assets_need_a_column_of_equity(read, problems):
    text = "id,total_assets,total_liabilities,Own funds\nA,100,100,40\nB,50,50,5\n"
    assert "--map equity=" in problems(entities=text)[0].message
    entities = read(entities=text, columns={"equity": "Own funds"}).tables.entities
    assert entities["total_liabilities"].tolist() == [60, 45]
    one_broke = read(entities=text.replace("50,50", "50,45")).tables.entities
    assert one_broke["total_liabilities"].tolist() == [100, 45]


def test_a_lone_loan_tape_is_relations_keyed_by_its_loan_id(tmp_path):
    def read(text):
        (tmp_path / "feb.csv").write_text(text)
        return read_tables(tmp_path / "feb.csv").tables

    tape = "Tape,February,,\nLoan ID,Lender,Borrower,Amount\nL1,Bank,A,190\n"
    assert read(tape).relations[["key", "source", "amount"]].values.tolist() == [
        ["L1", "Bank", 190]
    ]
    assert read(tape + "L1,Other,A,10\n").relations["loan_id"].tolist() == ["L1", "L1"]
    assert len(read("id,Lender,Borrower,label\nL1,Bank,A,0\n").entities) == 1


@pytest.mark.parametrize("third", ["unknown", None])
def test_a_flag_is_one_value_however_it_was_saved(read, tmp_path, third):
    book = openpyxl.Workbook()
    for row in [("id", "audited"), ("A", True), ("B", False), ("C", third)]:
        book.active.append(row)
    book.save(tmp_path / "firms.xlsx")
    expected = read_tables(tmp_path / "firms.xlsx").tables.entities["audited"]
    assert expected[:2].tolist() == (["True", "False"] if third else [1, 0])
    for yes, no in (("True", "False"), ("TRUE", "FALSE"), ("true", "false"), ("WAHR", "FALSCH")):
        entities = read(entities=f"id,audited\nA,{yes}\nB,{no}\nC,{third or ''}\n").tables.entities
        pd.testing.assert_series_equal(entities["audited"], expected)


def test_special_codes_are_named_in_the_summary(read):
    scores = [*range(500, 800, 10), *[-8888] * 6]
    text = "id,Score\n" + "".join(f"F{i},{score}\n" for i, score in enumerate(scores))
    (note,) = read(entities=text).summary.tables["entities"].notes
    assert note.startswith("Column 'Score' has special codes")
    assert note.endswith("-8888.")
