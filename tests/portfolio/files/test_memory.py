"""The next file of a form is read like the last, and no other file is."""

import json

import pandas as pd
import pytest

from knockon.portfolio.files import InvalidInput, ReadOptions, read_tables
from knockon.portfolio.tables import Kind

FIRST = "Nr;Per;Ok;Fmt;Zip;Sum;Junk\nA;13/02/2023;1;x;1;1,5;j\nB;01/02/2023;0;x;2;2,5;j\nB;;;y;;;\n"
NEXT = "Nr;Per;Ok;Fmt;Zip;Sum;Junk\nA;01/03/2024;1;x;1;1,500;j\nA;;;y;;;\n"
ANSWERS = {
    "id": "Nr",
    "date": "Per",
    "label": "Ok",
    "positive": "0",
    "unit": "EUR thousands",
    "where": {"Fmt": "x"},
    "kinds": {"Zip": Kind.CATEGORY},
    "skip": ["Junk"],
    "columns": {"total_assets": "Sum"},
}


@pytest.fixture
def after(saved):
    """Read files with the memory of earlier ones, which has been through JSON."""

    def after(earlier, answers, files, **options):
        remembered = read_tables(saved(**earlier), ReadOptions(**answers)).remembered
        remembered = json.loads(json.dumps(remembered))
        return read_tables(saved(**files), ReadOptions(remembered=remembered, **options))

    return after


def test_the_next_quarter_needs_no_option(after, saved):
    reading = after({"q1": FIRST}, ANSWERS, {"q2": NEXT})
    again = read_tables(saved(q3=NEXT), ReadOptions(remembered=reading.remembered))
    for tables in (reading.tables, again.tables):
        row = tables.statements.iloc[0]
        assert row[["date", "total_assets", "zip"]].tolist() == [pd.Timestamp(2024, 3, 1), 1.5, "1"]
        assert (tables.labels["label"].tolist(), str(tables.money.unit)) == ([0], "EUR thousands")
        assert "junk" not in row
    assert len(again.remembered) == 1
    assert "Read as last time, with" in str(reading.summary)


def test_the_files_own_evidence_and_a_given_option_come_first(after):
    other = NEXT.replace("01/03", "03/31").replace("1,500", "1.5").replace("Sum", "Sum")
    tables = after({"q1": FIRST}, ANSWERS, {"q2": other}, unit="USD", positive="1").tables
    assert tables.statements[["date", "total_assets"]].iloc[0].tolist() == [
        pd.Timestamp(2024, 3, 31),
        1.5,
    ]
    assert (tables.labels["label"].tolist(), str(tables.money.unit)) == ([1], "USD")
    titled = after({"q1": FIRST}, ANSWERS, {"q2": "Amounts in EUR\n" + NEXT}).tables
    assert str(titled.money.unit) == "EUR"


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"q2": NEXT.replace(";1;x", ";yes;x")}, "unknown meaning"),
        ({"q2": NEXT.replace(";", "\t")}, "day first or month first"),
        ({"q2": NEXT.replace(";x;", ";z;")}, "has no row with 'x'"),
        ({"other": NEXT.replace("Zip", "Rating")}, "--where Fmt=x --positive 0.*--forget"),
    ],
)
def test_an_answer_that_may_not_hold_is_neither_used_nor_dropped(after, files, cause):
    with pytest.raises(InvalidInput, match=cause):
        after({"q1": FIRST}, ANSWERS, files)


def test_another_form_is_read_afresh_and_both_are_kept(after):
    reading = after({"q1": FIRST}, ANSWERS, {"q2": "id,Sum,Ok\nA,1,1\n"})
    assert list(reading.tables.features("entities")) == ["sum", "ok"]
    assert (len(reading.remembered), bool(reading.tables.money.unit)) == (2, False)


def test_a_relations_type_holds_only_under_the_same_file_name(after):
    edges, given = "source,target\nA,B\n", {"relation_type": "lends_to"}
    reading = after({"loans 2023 Dec": edges}, given, {"loans 2024 Mar": edges})
    assert reading.tables.relations["type"].tolist() == ["lends_to"]
    with pytest.raises(InvalidInput, match="--relation-type"):
        after({"loans": edges}, given, {"deliveries": edges})


def test_an_encoding_holds_until_a_file_is_unicode(after):
    text = "id,name\nA,Ωμέγα\n"
    for codec in ("cp1253", "utf-8"):
        reading = after(
            {"q1": text.encode("cp1253")}, {"encoding": "cp1253"}, {"q2": text.encode(codec)}
        )
        assert reading.tables.entities["name"].tolist() == ["Ωμέγα"]


def test_which_table_a_file_is_and_its_shape_are_remembered(after):
    files = {"firms": "id,k,2022,2023\nA,x,1,2\n", "labels old": "id,label\nA,1\n"}
    given = {"read_as": {"firms": "statements", "labels old.csv": "none"}, "item": "k"}
    later = files | {"firms": "id,k,2023,2024\nA,x,2,3\n"}
    tables = after(files, given, later).tables
    assert (tables.statements["x"].tolist(), len(tables.labels)) == ([2, 3], 0)
