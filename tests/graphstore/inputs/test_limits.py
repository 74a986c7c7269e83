"""Input past a limit is refused, in a few seconds at most."""

import gzip
import time
import zipfile

import numpy as np
import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from graphstore.inputs import InvalidInput, limits, read_tables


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


def repeated(text, times):
    return pa.DictionaryArray.from_arrays(np.zeros(times, np.int8), [text])


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        (lambda: pa.nulls(limits.ROWS + 1), "rows, over the limit"),
        (lambda: repeated("x" * 100_000, 100_000), "over 4,000,000,000 bytes"),
        (lambda: pa.array([[1, 2]]), "has lists or records in 'id'"),
    ],
)
def test_parquet_that_would_fill_the_memory(tmp_path, cells, cause):
    path = tmp_path / "entities.parquet"
    pq.write_table(pa.table({"id": cells()}), path, store_schema=False, write_statistics=False)
    assert_refused_quickly(path, cause)
