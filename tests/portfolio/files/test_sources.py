"""Folders, workbooks, Parquet, DataFrames, flat tables and side tables; and naming columns."""

import datetime as dt
import gzip
from decimal import Decimal
from functools import partial

import openpyxl
import pandas as pd
import pytest

from knockon.portfolio.errors import InputError
from knockon.portfolio.files import InvalidInput, ReadOptions, read_side_table, read_tables
from knockon.portfolio.tables import Kind
from tests.books import assert_same, book

FRAMES = dict(book().frames())
SAVERS = {
    "csv": lambda frame, path: frame.to_csv(path, index=False),
    "csv.gz": lambda frame, path: frame.to_csv(path, index=False),
    "TSV": lambda frame, path: frame.to_csv(path, index=False, sep="\t"),
    "parquet": lambda frame, path: frame.to_parquet(path),
    "xlsx": lambda frame, path: save_workbook(path, Sheet1=cells_of(frame)),
}


def cells_of(frame):
    return [list(frame), *frame.astype(object).where(frame.notna(), None).to_numpy().tolist()]


def save_workbook(path, formulas=False, **sheets):
    workbook = openpyxl.Workbook()
    for title, rows in sheets.items():
        sheet = workbook.create_sheet(title)
        for row in rows:
            sheet.append(row)
        for cell in (cell for row in sheet for cell in row):
            if cell.data_type == "f" and not formulas:
                cell.data_type = "s"
    workbook.save(path)
    return path


def save(path, text):
    path.write_text(text, encoding="utf-8")
    return path


@pytest.mark.parametrize("ending", SAVERS)
def test_a_folder_of_each_format(tmp_path, ending):
    for name, frame in FRAMES.items():
        SAVERS[ending](frame, tmp_path / f"{name}.{ending}")
    assert_same(read_tables(tmp_path).tables, book())


def test_a_workbook_with_a_sheet_for_each_table(tmp_path):
    sheets = {name.title(): cells_of(frame) for name, frame in FRAMES.items()}
    reading = read_tables(save_workbook(tmp_path / "book.xlsx", Notes=[["Draft"]], **sheets))
    assert_same(reading.tables, book())
    assert "book.xlsx[Notes] was not read." in reading.summary.notes


def test_dataframes_by_name_are_read_and_left_untouched():
    frames = {name: frame.copy() for name, frame in FRAMES.items()}
    assert_same(read_tables(frames).tables, book())
    assert all(frames[name].equals(frame) for name, frame in FRAMES.items())


def test_a_worksheet_mixes_stored_and_typed_values(tmp_path):
    rows = [
        ["Annual figures"],
        [],
        ["ID", "Date", "Total Assets"],
        [7, dt.date(2022, 12, 31), 1.234],
        ["007", 2023, "1.200,5"],
    ]
    path = tmp_path / "book.xlsx"
    statements = read_tables(save_workbook(path, statements=rows)).tables.statements
    assert statements["id"].tolist() == ["7", "007"]
    assert statements["date"].astype(str).tolist() == ["2022-12-31", "2023-12-31"]
    assert statements["total_assets"].tolist() == [1.234, 1200.5]
    with pytest.raises(InvalidInput, match=r"book.xlsx\[statements\], row 6, column 'Date'"):
        read_tables(save_workbook(path, statements=[*rows, ["B", "soon", 1]]))


def test_a_table_away_from_the_corner_keeps_its_rows_and_columns(tmp_path):
    rows = [[], [], [None, "id", None, "x"], [None, "A", 1, 2], [None, "#REF!", 1, 2]]
    with pytest.raises(InvalidInput, match=r"(?s)Column 3 has values.*row 5.*has spoiled"):
        read_tables(save_workbook(tmp_path / "book.xlsx", entities=rows))


def test_an_error_cell_is_noted_as_missing(tmp_path):
    rows = [["id", "x"], ["A", 1], ["B", "#DIV/0!"]]
    summary = read_tables(save_workbook(tmp_path / "book.xlsx", entities=rows)).summary
    assert "Read '#DIV/0!' as missing" in str(summary)


def test_merged_words_hold_for_each_row_and_merged_numbers_are_refused(tmp_path):
    rows = [[], ["id", "region", "x"], ["A", "east", 1], ["B", None, 2], ["C", None, 3]]
    workbook = openpyxl.load_workbook(path := save_workbook(tmp_path / "book.xlsx", entities=rows))
    workbook["entities"].merge_cells("B3:B4")
    workbook.save(path)
    assert read_tables(path).tables.entities["region"].fillna("").tolist() == ["east", "east", ""]
    workbook["entities"].merge_cells("C4:C5")
    workbook.save(path)
    with pytest.raises(InvalidInput, match="row 4: has the number 2 in a cell that is merged"):
        read_tables(path)


def test_a_formula_without_its_result_is_not_read_as_an_empty_cell(tmp_path):
    rows = [["source", "target", "type", "amount"], ["A", "B", "lends_to", "=2*50"]]
    with pytest.raises(InvalidInput, match="formula without a saved result, in cell D2"):
        read_tables(save_workbook(tmp_path / "book.xlsx", formulas=True, relations=rows))


@pytest.mark.parametrize("through_parquet", [False, True])
def test_the_types_that_pandas_holds(tmp_path, through_parquet):
    source = pd.DataFrame(
        {
            "date": pd.PeriodIndex(["2023Q3", "2023Q4"], freq="Q"),
            "staff": pd.array([3, None], "Int64"),
            "cash": [Decimal("0.1"), None],
            "listed": [True, False],
            "rating": pd.Categorical([1, 2]),
            "band": pd.Categorical(["a", "b"]),
        },
        index=pd.Index([2**60 + 1, 2], name="id"),
    )
    if through_parquet:
        source.drop(columns="rating").to_parquet(source := tmp_path / "firms.parquet")
    tables = read_tables(source).tables
    first = tables.statements.loc[0, ["id", "date", "staff", "cash", "listed", "band"]]
    assert first.tolist() == [str(2**60 + 1), pd.Timestamp("2023-09-30"), 3, 0.1, 1, "a"]
    assert through_parquet or tables.statements["rating"].tolist() == ["1", "2"]


def test_a_flat_table_is_split_into_entities_statements_and_labels(tmp_path):
    text = "Firm,Year,Name,Region,Failed,Sales\nA,2023,Al,west,yes,5\nA,2022,Al,east,no,9\n"
    options = ReadOptions(id="firm", date="YEAR", label="Failed")
    tables = read_tables(save(tmp_path / "book.csv", text), options).tables
    assert tables.entities[["id", "name", "region"]].to_numpy().tolist() == [["A", "Al", "east"]]
    assert tables.features("statements") == {"sales": "number"}
    assert tables.labels["label"].tolist() == [1, 0]
    assert tables.labels["date"].dt.year.tolist() == [2023, 2022]


@pytest.mark.parametrize(
    ("text", "ids"), [("x;label\n0,5;1\n2;0\n", ["1", "2"]), (";x;label\nA;0,5;1\nB;2;0\n", "AB")]
)
def test_a_flat_table_without_a_named_id(tmp_path, text, ids):
    tables = read_tables(save(tmp_path / "book.csv", text)).tables
    assert tables.entities["id"].tolist() == tables.labels["id"].tolist() == list(ids)
    assert tables.entities["x"].tolist() == [0.5, 2]


@pytest.mark.parametrize(
    ("name", "text", "filled"),
    [
        ("loans.csv", "source,target,type\nA,B,lends_to\n", {"relations"}),
        ("events 2024.csv", "id,type,date\nA,default,2024\n", {"events"}),
        ("outcomes.csv", "id,date,label\nA,2024,1\n", {"labels"}),
        ("with labels.csv", "id,date,label,x\nA,2024,1,5\n", {"labels", "statements"}),
    ],
)
def test_a_lone_file_is_the_table_that_it_holds(tmp_path, name, text, filled):
    tables = read_tables(save(tmp_path / name, text)).tables
    assert {table for table, frame in tables.frames() if len(frame)} == {"entities", *filled}


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("relations (2).csv", b"id\nA\n", "looks like the relations table"),
        ("relations.json", b"[]", "looks like the relations table but is not"),
        ("Entity.tsv", b"id\nA\n", "like a second entities table"),
        ("relations.xlsx", b"id\nA\n", "cannot be opened as a workbook"),
        ("loans.xls", b"", "loans.xls: is not a CSV, TSV, gzip, XLSX or Parquet file"),
        ("relations.ods", b"", "relations.ods: is not a CSV"),
        ("knockon.json", b"[" * 10_000, "knockon.json: cannot be read"),
        ("relations.parquet", b"id\nA\n", "cannot be read as Parquet"),
        ("relations.csv.gz", gzip.compress(b"id\nA\n", mtime=0)[:-9], "not a whole gzip file"),
    ],
)
def test_a_file_that_may_be_a_table_is_never_passed_over(tmp_path, name, content, cause):
    save(tmp_path / "entities.csv", "id\nA\n")
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InvalidInput, match=cause) as refused:
        read_tables(tmp_path)
    assert tmp_path.name not in str(refused.value)


def test_parquet_with_damaged_text_is_refused(tmp_path):
    data = pd.DataFrame({"id": ["A"], "name": ["Acme"]}).to_parquet(compression=None)
    (tmp_path / "entities.parquet").write_bytes(data.replace(b"Acme", b"Ac\xffe"))
    with pytest.raises(InvalidInput, match="cannot be read as Parquet"):
        read_tables(tmp_path)


def test_messages_name_a_file_without_its_folder(tmp_path):
    path = save_workbook(tmp_path / "book.xlsx", one=[["id"], ["A"]], two=[["id"], ["B"]])
    for reading in (
        partial(read_tables, tmp_path),
        partial(read_tables, path),
        partial(shock, path),
    ):
        with pytest.raises(InvalidInput, match=r"book\.xlsx") as refused:
            reading()
        assert tmp_path.name not in str(refused.value)


def test_other_files_are_listed_as_not_read(tmp_path):
    for name in ("entities.csv", "budget.csv", "~$entities.xlsx"):
        save(tmp_path / name, "id\nA\n")
    assert read_tables(tmp_path).summary.notes == [
        "budget.csv was not read: no table has that name."
    ]


def test_sources_without_tables(tmp_path):
    for source, cause in [
        (tmp_path, "No table was found"),
        (tmp_path / "typo", "no such file"),
        (save(tmp_path / ".headless.csv", "A,0.5\nB,1.5\n"), "Add a row that names the columns"),
        (save(tmp_path / ".whole.csv", "A,1,0\nB,2,1\n"), "seems to start with data"),
        (save_workbook(tmp_path / ".a.xlsx", a=[["A", 1.5], ["B", 2]]), "seems to start with data"),
        (save(tmp_path / ".short.csv", "x,label\nA,1,0\nB,2,1\n"), "the header's 2 cells"),
        (pd.DataFrame({"id": ["A", 10**400]}), "a value in 'id' that cannot be stored"),
        ({"loans": pd.DataFrame()}, "No table is called 'loans'"),
        ({"entities": [1]}, "must be a pandas DataFrame"),
    ]:
        with pytest.raises(InputError, match=cause):
            read_tables(source)


def test_headers_take_one_spelling_and_outputs_keep_their_names(read):
    reading = read(statements="ID,Date,TotalAssets, net  income,PD\nA,2023,1,2,0.1\n")
    assert list(reading.tables.features("statements")) == ["total_assets", "net_income", "input_pd"]
    assert "total_assets (from 'TotalAssets')" in str(reading.summary)


def test_names_keep_the_vowels_of_every_script(read):
    assert list(read(entities="İD,कुल,कल\nA,1,2\n").tables.features("entities")) == ["कुल", "कल"]


def test_maps_apply_to_one_table_or_to_all(read):
    tables = read(
        statements="Kunde,Stichtag,Bilanzsumme\nA,2023,5\n",
        relations="Bank,Kunde,type,Amount (EUR),Start Date\nB,A,lends_to,9,2021\n",
        columns={
            "id": "Kunde",
            "date": "Stichtag",
            "total_assets": "bilanzsumme",
            "source": "Bank",
            "relations.target": "Kunde",
        },
    ).tables
    assert tables.statements.loc[0, ["id", "total_assets"]].tolist() == ["A", 5]
    relation = tables.relations.loc[0, ["source", "target", "amount", "start"]]
    assert relation.tolist() == ["B", "A", 9, pd.Timestamp("2021-12-31")]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"label": "bankrupt"}, "--label bankrupt fits no column. The headers are 'id', 'x'"),
        ({"kinds": {"y": "text"}}, "--kind y=text fits no column"),
        ({"kinds": {"id": "number"}}, "is always of kind text"),
        ({"kinds": {"x": "float"}}, "takes number, category, text or date"),
        ({"decimal": ";"}, "--decimal takes"),
        ({"date_order": "ymd"}, "--date-order takes"),
        ({"encoding": "ansi-ish"}, "is unknown"),
    ],
)
def test_an_option_that_cannot_apply_is_refused(read, options, cause):
    with pytest.raises(InputError, match=cause):
        read(entities="id,x\nA,1\n", **options)


def shock(source):
    return read_side_table(source, {"id": Kind.TEXT}, {"loss": Kind.NUMBER, "share": Kind.NUMBER})


def test_a_side_table_has_exactly_the_columns_asked_for(tmp_path):
    expected = pd.DataFrame({"id": ["007", "007"], "loss": float("nan"), "share": [0.125, 0.5]})
    text = "Scenario 3\n\nID;Share;Remark\n007;12,5%;a\n007;0,5;b\n"
    workbook = save_workbook(tmp_path / "shock.xlsx", one=cells_of(expected))
    for source in (save(tmp_path / "shock.csv", text), workbook, expected):
        pd.testing.assert_frame_equal(shock(source), expected)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("who,share\nA,0.5\n", "has no 'id' column"),
        ("id,share\nA,30\n", "row 2, column 'share': '30' is not between 0 and 1"),
        ("id,loss\nA,half\n", "row 2, column 'loss': 'half' is not a number"),
    ],
)
def test_a_side_table_is_validated(tmp_path, text, cause):
    with pytest.raises(InvalidInput, match=cause):
        shock(save(tmp_path / "shock.csv", text))
