"""One table, saved in many ways."""

import unicodedata

import pandas as pd
import pytest

from knockon.portfolio.files import InvalidInput

CLEAN = """id,name,region,staff,capital
007,Müller GmbH,NA,12,1200.5
7,Société Générale,EU,3400,-25.75
B,Acme,EU,,0.5
"""
EXPECTED = pd.DataFrame(
    {
        "id": ["007", "7", "B"],
        "name": ["Müller GmbH", "Société Générale", "Acme"],
        "region": ["NA", "EU", "EU"],
        "staff": [12, 3400, None],
        "capital": [1200.5, -25.75, 0.5],
    }
)
HEADER, *ROWS = CLEAN.splitlines(keepends=True)
BODY = "".join(ROWS)

SAVED = {
    "clean": CLEAN,
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "declared separator": "sep=;\n" + CLEAN.replace(",", ";"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "crcrlf": CLEAN.replace("\n", "\r\r\n"),
    "no last line end": CLEAN.rstrip(),
    "utf-8 mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "windows": CLEAN.encode("cp1252"),
    "decomposed accents": unicodedata.normalize("NFD", CLEAN),
    "no-break spaces": CLEAN.replace(" ", "\xa0"),
    "padding": CLEAN.replace(",", " , ").replace("Acme", "Acme\0"),
    "quotes": "".join('"' + '", "'.join(row.split(",")) + '"\n' for row in CLEAN.splitlines()),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "header case": " ID ,Name,REGION,Staff,Capital\n" + BODY,
    "title": "Loan book\nAs of:,2023\n\n" + CLEAN,
    "grouped headers": "Firm,,,Size,Money\n" + CLEAN,
    "units": HEADER + ",,,-,EUR m\n" + BODY,
    "empty rows": HEADER + "\n,,,,\n  \n".join(ROWS) + "\n\n",
    "repeated header": HEADER.join(["", *ROWS]),
    "total": CLEAN + "Total,,,3412,1175.25\n",
    "total with a remark": CLEAN + "Total (3 firms),,,3412,1175.25\n",
    "total without a caption": CLEAN + ",,,3412,1175.25\n",
    "total and average": CLEAN + "Total,,,3412,1175.25\nAverage,,,1706,391.75\n",
    "subtotal": f"{HEADER}{ROWS[0]}Subtotal NA,,,12,1200.5\n{ROWS[1]}{ROWS[2]}Total,,,3412,\n",
    "sentence below": CLEAN + "\nPrinted by the risk team\n",
    "left margin": "".join(f",{row}\n" for row in CLEAN.splitlines()) + ",Source: us,,,,\n",
    "footnote": CLEAN + "\nSource: the register\n",
    "guarded id": CLEAN.replace("007", '"=""007"""'),
    "index column": f",{HEADER}" + "".join(f"{i},{row}" for i, row in enumerate(ROWS)),
}


@pytest.mark.parametrize("way", SAVED)
def test_each_way_of_saving_gives_the_same_table(read, way):
    tables = read(entities=SAVED[way]).tables
    pd.testing.assert_frame_equal(tables.entities[EXPECTED.columns], EXPECTED)
    assert tables.features("entities") == {"staff": "number", "capital": "number"}


@pytest.mark.parametrize(
    ("way", "note"),
    [
        ("title", "Skipped 2 rows above the header, from 'Loan book'"),
        ("units", "Read row 2 as the columns' units"),
        ("total", "Skipped the total in row 5"),
        ("footnote", "Skipped the notes from row 6"),
        ("windows", "Müller GmbH"),
        ("semicolons and decimal commas", "Read with a decimal comma: 'capital'"),
    ],
)
def test_the_summary_tells_what_was_skipped_or_assumed(read, way, note):
    assert note in str(read(entities=SAVED[way]).summary)


@pytest.mark.parametrize(
    ("encoding", "name"),
    [
        ("gbk", "钢铁有限公司"),
        ("big5", "台灣積體電路製造股份有限公司"),
        ("cp1250", "Łódź Spółka"),
        ("cp1251", "ООО Ромашка"),
    ],
)
def test_code_pages(read, encoding, name):
    entities = read(entities=f"id,name\nA,{name}\n".encode(encoding)).tables.entities
    assert entities["name"].tolist() == [name]


def test_a_given_encoding_is_obeyed_or_refused_by_row(read, problems):
    data = "id,name\nA,Acme\nB,トヨタ\n".encode("shift_jis")
    assert read(entities=data, encoding="shift_jis").tables.entities["name"][1] == "トヨタ"
    (problem,) = problems(entities=data, encoding="utf-8")
    assert (problem.row, problem.message[:17]) == (3, "is not utf-8 text")


@pytest.mark.parametrize(
    ("text", "last"),
    [
        ("id,staff\nShell,90\nBP,70\nTotal,100\n", "Total"),
        ("id,staff,label\nShell,90,1\nBP,70,0\nTotal,100,1\n", "Total"),
        ("id,staff\nRoyal Dutch Shell,90\nBP,70\n\nAcme Steel Ltd,\n", "Acme Steel Ltd"),
    ],
)
def test_a_last_firm_is_not_taken_for_a_total_or_a_note(read, text, last):
    assert read(entities=text).tables.entities["id"].tolist()[2:] == [last]


def test_many_commas_in_a_cell_are_not_columns(read):
    entities = read(entities=f"id;name\nA;{'a,' * 3000}\n").tables.entities
    assert entities["name"].tolist() == ["a," * 3000]


def test_rows_are_numbered_as_an_editor_shows_them(problems):
    (problem,) = problems(entities='Title\n\nid,name,staff\nA,"two\nlines",1\n\nB,b,2\nC,c,many\n')
    assert (problem.file, problem.row, problem.column) == ("entities.csv", 8, "staff")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("id,name,staff\nA,a,1\nB,Acme, Inc,2\nC,c,3\n", "row 3: does not have the header's 3"),
        ("id,name,staff\nA,a,1\nB,b,2\nC,c", "row 4: does not have the header's 3"),
        ('id,name\nA,"open\nB,b\nC,c\n', "row 2: opens a quote"),
        ('id,name\nA,"open\nB,b\nC,"c"\nD,d\n', "row 2: opens a quote"),
        ('id,name\nA,a\nB,"cut o', "row 3: opens a quote"),
        ('id,name\n\nB,"open\n', "row 3: opens a quote"),
        ('id,"name\nA,a\nB,b\n', "row 1: opens a quote"),
        ("id,staff,Staff\nA,1,2\n", "would both be staff"),
        ("id,,staff\nA,1,2\n", "Column 2 has values but no name"),
        ("id,staff\n", "no rows"),
        ("", "has no header row"),
        (bytes(range(256)) * 4, "control characters"),
    ],
)
def test_a_broken_file_is_refused_with_its_cause(read, text, cause):
    with pytest.raises(InvalidInput, match=cause):
        read(entities=text)
