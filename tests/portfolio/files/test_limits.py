"""Input past a limit is refused, in a few seconds at most."""

import gzip
import io
import time
import zipfile

import numpy as np
import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from knockon.portfolio.files import InvalidInput, limits, read_tables


def assert_refused_quickly(path, cause):
    start = time.process_time()
    with pytest.raises(InvalidInput, match=cause):
        read_tables(path)
    assert time.process_time() - start < 5


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (lambda: "id\n" + "a\n" * (limits.ROWS + 1), "20,000,001 rows, over the limit"),
        (lambda: "id\r" + "a\r" * (limits.ROWS + 1), "20,000,001 rows, over the limit"),
        (lambda: "id" + ",x" * limits.COLUMNS + "\n", "2,001 columns, over the limit"),
        (lambda: "id" + ",x" * 999 + "\na" * 400_001, "400,001,000 cells, over the limit"),
        (lambda: "id,name\na," + "x" * 100_001, "over the limit of 100,000 characters"),
        (lambda: "id,name\n\na," + "x" * 200_000, "over the limit of 100,000 characters"),
        (lambda: "id,x\na,1\n" + "," * 5_000_000, "row 3: is over the limit of 4,000,000"),
        (lambda: "id" + ",x" * 1999 + "\na" * 200_000, "Reading stopped at row 1251"),
        (lambda: "id,a" + "(" * 90_000 + "a" * 200 + "\na,1", "over the limit of 200 characters"),
        (lambda: "id\n" + "é" * 501, "over the limit of 1,000 bytes"),
        (lambda: "id," + "x" * 201 + "\na,1", "over the limit of 200 characters"),
        (
            lambda: "source,target,type\n" + "".join(f"a,b,t{i}\n" for i in range(201)),
            "201 types, over the limit",
        ),
    ],
)
def test_text_past_a_limit(tmp_path, text, cause):
    (tmp_path / "book.csv").write_bytes(text().encode())
    assert_refused_quickly(tmp_path / "book.csv", cause)


def test_a_file_past_the_limit_is_not_opened(tmp_path):
    with (tmp_path / "entities.csv").open("wb") as sparse:
        sparse.truncate(limits.FILE_BYTES + 1)
    assert_refused_quickly(tmp_path, "over 4,000,000,000 bytes")


def test_a_gzip_bomb_of_ten_gigabytes(tmp_path):
    (tmp_path / "entities.csv.gz").write_bytes(gzip.compress(b"a" * 10**7) * 1000)
    assert_refused_quickly(tmp_path, "unpacks to over 200 times its size")


def test_a_workbook_bomb(tmp_path):
    with zipfile.ZipFile(tmp_path / "entities.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sharedStrings.xml", bytes(limits.PACKING_ALLOWANCE_BYTES + 1))
    assert_refused_quickly(tmp_path, "unpacks to over 200 times its size")


def test_a_far_cell_counts_only_if_it_has_a_value(tmp_path):
    workbook, path = openpyxl.Workbook(), tmp_path / "entities.xlsx"
    sheet = workbook.active
    sheet["A1"], sheet["A2"] = "id", "A"
    sheet["XFD9000"].number_format = "0.00"
    workbook.save(path)
    assert read_tables(path).tables.entities["id"].tolist() == ["A"]
    sheet["XFD9000"] = 1
    workbook.save(path)
    assert_refused_quickly(path, "spans 147,456,000 cells")


def workbook_with(path, cells, shared=""):
    """A workbook whose one sheet holds this XML, as no spreadsheet program would write it."""
    plain = io.BytesIO()
    openpyxl.Workbook().save(plain)
    with zipfile.ZipFile(plain) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    parts["xl/worksheets/sheet1.xml"] = f"<worksheet><sheetData>{cells}</sheetData></worksheet>"
    parts["xl/sharedStrings.xml"] = f"<sst><si><t>{shared}</t></si></sst>"
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in parts.items():
            archive.writestr(name, content)
    return path


@pytest.mark.parametrize(
    "cells",
    [
        "<row><c><v>1</v></c><c s='0' r='ZZ9000'><v>1</v></c></row>",
        '<row><c r="ZZ9000"><v>1</v></c><c r="A1"><v>1</v></c></row>',
        "<row>" + "<c/>" * 701 + '<c><v>1</v></c></row><row r="9000"><c><v>1</v></c></row>',
    ],
    ids=["other spelling", "out of order", "without addresses"],
)
def test_a_far_cell_is_found_however_it_is_written(tmp_path, cells):
    assert_refused_quickly(workbook_with(tmp_path / "a.xlsx", cells), "spans 6,318,000 cells")


def test_a_shared_text_counts_for_each_cell_that_shows_it(tmp_path):
    cells = '<row><c t="s"><v>0</v></c></row>' * 5000
    path = workbook_with(tmp_path / "a.xlsx", cells, shared="x" * 30_000)
    assert_refused_quickly(path, "unpacks to over 200 times its size")


def test_blank_lines_under_a_wide_header_cost_nothing(tmp_path):
    header = ",".join(["id", *(f"x{i}" for i in range(499))])
    (tmp_path / "entities.csv").write_text(f"{header}\nA{',1' * 499}" + "\n" * 700_000)
    start = time.process_time()
    assert read_tables(tmp_path).tables.entities["id"].tolist() == ["A"]
    assert time.process_time() - start < 5


def repeated(text, times):
    return pa.DictionaryArray.from_arrays(np.zeros(times, np.int8), [text])


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        (lambda: pa.nulls(limits.ROWS + 1), "rows, over the limit"),
        (lambda: repeated("x" * 100_000, 100_000), "over 4,000,000,000 bytes"),
        (lambda: repeated("x" * 100_000, 2_000), "unpacks to over 200 times its size"),
        (lambda: pa.array([[1, 2]]), "has lists or records in 'id'"),
    ],
)
def test_parquet_that_would_fill_the_memory(tmp_path, cells, cause):
    path = tmp_path / "entities.parquet"
    pq.write_table(pa.table({"id": cells()}), path, store_schema=False, write_statistics=False)
    assert_refused_quickly(path, cause)


def test_parquet_of_very_many_empty_cells(tmp_path):
    empty = pa.nulls(2_000_000)
    pq.write_table(pa.table({f"x{i}": empty for i in range(60)}), tmp_path / "entities.parquet")
    assert_refused_quickly(tmp_path, "unpacks to over 200 times its size")
