import csv
import datetime as dt
import io
import json
from dataclasses import replace

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from knockon.portfolio.errors import InputError
from knockon.portfolio.files import read_side_table, read_tables
from knockon.portfolio.files.writing import FORMATS, csv_bytes, write_csv, write_tables, xlsx_bytes
from knockon.portfolio.tables import Kind, Tables, conform
from tests.books import assert_same, book

FORMULAS = ["=1+1", "+1", "-1", "@SUM(A1)", "\t=1", "\r=1", " =1"]
AWKWARD = [*FORMULAS, "'007", '="7"', "NA", "n/a", " padded ", "Total", "1E+10", "a;b", 'a"\nb']


@pytest.mark.parametrize("synthetic", [False, True])
@pytest.mark.parametrize("format", FORMATS)
def test_tables_load_back_equal_and_as_synthetic_as_they_were(tmp_path, format, synthetic):
    write_tables(replace(book(), synthetic=synthetic), tmp_path, format)
    loaded = read_tables(tmp_path).tables
    assert_same(loaded, book())
    assert loaded.synthetic is synthetic
    assert read_tables(tmp_path / f"statements.{format}").tables.synthetic is synthetic


@pytest.mark.parametrize("format", FORMATS)
@given(
    texts=st.lists(st.text(min_size=1) | st.sampled_from(AWKWARD), min_size=1, unique=True),
    number=st.floats(allow_infinity=False),
)
@example(texts=AWKWARD, number=1.234)
def test_any_text_and_number_loads_back_equal(tmp_path_factory, format, texts, number):
    entities = pd.DataFrame(
        {"id": texts, "type": "person", "name": texts, "code": "12", "x": number, "gap": None}
    )
    tables = Tables.of({"entities": entities})
    folder = tmp_path_factory.mktemp("export")
    write_tables(tables, folder, format)
    assert_same(read_tables(folder).tables, tables)


def test_times_that_count_seconds_load_back_as_numbers(tmp_path):
    transactions = pd.DataFrame({"id": ["a", "b"], "time": [44583.5, 50000.0]})
    tables = Tables.of({"transactions": transactions}, {"transactions": {"time": Kind.NUMBER}})
    write_tables(tables, tmp_path)
    assert_same(read_tables(tmp_path).tables, tables)


def test_formulas_stay_text_and_negative_numbers_stay_numbers(tmp_path):
    frame = pd.DataFrame({"=id": FORMULAS, "category": pd.Categorical(FORMULAS), "x": -1.5})
    write_csv(frame, tmp_path / "out.csv")
    with (tmp_path / "out.csv").open(newline="") as file:
        header, *rows = csv.reader(file)
    assert header == ["'=id", "category", "x"]
    assert rows == [[f"'{formula}", f"'{formula}", "-1.5"] for formula in FORMULAS]


def test_a_formula_behind_a_semicolon_is_quoted(tmp_path):
    write_csv(pd.DataFrame({"id": ["a;=1"]}), tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text() == '"id"\n"a;=1"\n'


def test_ids_in_a_result_read_back_as_a_side_table(tmp_path):
    scores = pd.DataFrame({"id": ["007", "-5", "=A", "'t Hooft"], "pd": 0.1 + 0.2})
    write_csv(scores, tmp_path / "scores.csv")
    loaded = read_side_table(tmp_path / "scores.csv", {"id": Kind.TEXT, "pd": Kind.NUMBER}, {})
    pd.testing.assert_frame_equal(loaded, scores, check_exact=True)


def test_an_export_replaces_an_export_but_not_a_users_table(tmp_path):
    write_tables(book(), tmp_path / "export")
    write_tables(book(events=""), tmp_path / "export")
    assert read_tables(tmp_path / "export").tables.events.empty
    (tmp_path / "entities.csv").write_text("mine")
    with pytest.raises(InputError, match=r"already holds entities\.csv"):
        write_tables(book(), tmp_path)
    assert (tmp_path / "entities.csv").read_text() == "mine"


def test_a_failed_export_leaves_the_earlier_one_whole(tmp_path):
    write_tables(book(), tmp_path)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    unwritable = replace(book(events=""), transactions=pd.DataFrame({"id": [1j]}))
    with pytest.raises(NotImplementedError):
        write_tables(unwritable, tmp_path)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_what_cannot_be_written_or_read_gets_one_message(tmp_path):
    with pytest.raises(InputError, match="Cannot write"):
        write_csv(pd.DataFrame({"a": [1]}), tmp_path / "missing" / "out.csv")
    with pytest.raises(InputError, match="csv or parquet"):
        write_tables(book(), tmp_path, "xml")
    (tmp_path / "knockon.json").write_text("[")
    with pytest.raises(InputError, match=r"knockon\.json: cannot be read"):
        read_tables(tmp_path)


DOWNLOADS = {"csv": csv_bytes, "xlsx": xlsx_bytes}
LOOKALIKES = [
    *("007", "1.50", "=1+1", "{=A1}", '="7"', "'007", "-1", "@A", "https://example.com/a", "TRUE"),
    *("<r><t>a</t></r>", "_x000D_", "a\r\nb", "=a\nb", "2023-12-31", "Łódź 钢铁"),
]


def test_csv_bytes_are_what_write_csv_writes(tmp_path):
    frame = pd.DataFrame({"id": FORMULAS, "reasons": [["a"]] * len(FORMULAS)})
    write_csv(frame, tmp_path / "out.csv")
    assert csv_bytes(frame) == (tmp_path / "out.csv").read_bytes()


@pytest.mark.parametrize("format", DOWNLOADS)
def test_downloaded_tables_load_back_equal(tmp_path, format):
    for name, frame in book().frames():
        (tmp_path / f"{name}.{format}").write_bytes(DOWNLOADS[format](frame))
    assert_same(read_tables(tmp_path).tables, book())


@pytest.mark.parametrize("format", DOWNLOADS)
def test_a_downloaded_result_loads_back_to_the_last_digit(tmp_path, format):
    random, count = np.random.default_rng(0), len(LOOKALIKES)
    seconds = pd.Timestamp("2024-02-29") + pd.to_timedelta(random.integers(10**8, size=count), "s")
    columns = {
        "id": (Kind.TEXT, LOOKALIKES),
        "loss": (Kind.NUMBER, [0.1 + 0.2, np.nan, *random.lognormal(0, 30, count - 2)]),
        "day": (Kind.DATE, [pd.NaT, *seconds.normalize()[1:]]),
        "founded": (Kind.DATE, pd.Timestamp("1871-01-18")),
        "second": (Kind.TIMESTAMP, seconds),
        "instant": (Kind.TIMESTAMP, seconds + pd.Timedelta(microseconds=1)),
    }
    kinds = {name: kind for name, (kind, _) in columns.items()}
    frame = conform(pd.DataFrame({name: values for name, (_, values) in columns.items()}), kinds)
    (path := tmp_path / f"result.{format}").write_bytes(DOWNLOADS[format](frame))
    pd.testing.assert_frame_equal(read_side_table(path, {}, kinds), frame, check_exact=True)


@pytest.mark.parametrize("format", DOWNLOADS)
def test_lists_and_dicts_become_json_text(tmp_path, format):
    values = [["é", 1], {"pd": np.float32(0.5), "on": dt.date(2024, 1, 2)}, np.arange(2), [], None]
    frame = pd.DataFrame({"id": list("ABCDE"), "detail": values})
    (path := tmp_path / f"result.{format}").write_bytes(DOWNLOADS[format](frame))
    *texts, missing = read_side_table(path, {}, {"detail": Kind.TEXT})["detail"]
    assert list(map(json.loads, texts)) == [["é", 1], {"pd": 0.5, "on": "2024-01-02"}, [0, 1], []]
    assert pd.isna(missing)


def test_a_workbook_has_typed_cells_under_a_frozen_header():
    day = dt.datetime(2023, 12, 31)
    frame = pd.DataFrame({"=id": LOOKALIKES, "date": day, "n": 3, "ok": True, "long": 2**60 + 1})
    sheet = openpyxl.load_workbook(io.BytesIO(xlsx_bytes(frame))).active
    assert sheet.freeze_panes == "A2"
    assert [cell.value for cell in sheet[2]] == ["007", day, 3, True, str(2**60 + 1)]
    assert {(cell.data_type, cell.hyperlink) for cell in sheet["A"]} == {("s", None)}


@pytest.mark.parametrize(
    ("column", "cause"),
    [(range(2**20), "1,048,576 rows, over"), (["x" * 2**15], "32,768 characters, over")],
)
def test_what_a_worksheet_cannot_hold_is_refused(column, cause):
    with pytest.raises(InputError, match=cause):
        xlsx_bytes(pd.DataFrame({"id": column}))
