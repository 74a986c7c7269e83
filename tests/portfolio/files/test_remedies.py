"""The options that a refusal or a summary offers are taken from its own text, and must work."""

import re
import shlex

import pandas as pd
import pytest

from knockon.portfolio.files import InvalidInput, Stored, read_side_table, read_tables
from knockon.portfolio.tables import Kind
from knockon.workers.operations.data.options import FileFormat, TablesFormat
from knockon.workers.operations.options import Flag, pairs

OPTION = r"--[a-z-]+ (?:'[^']*'|[.,](?= )|[^\s']*[^\s'.,;])"
FIELDS = {
    (Flag.of(field).names or [f"--{name.replace('_', '-')}"])[0]: name
    for name, field in TablesFormat.model_fields.items()
}


def remedies(text):
    """Each run of options in the text, as the keywords that the command line would make of it."""
    runs = [shlex.split(run) for run in re.findall(rf"{OPTION}(?: {OPTION})*", text)]
    runs = [run for run in runs if run[0] in FIELDS and "HEADER" not in run[1]]
    assert runs, text
    for run in runs:
        given = {}
        for flag, value in zip(run[::2], run[1::2], strict=True):
            is_pair = isinstance(TablesFormat.model_fields[FIELDS[flag]].default, dict)
            given[FIELDS[flag]] = pairs(flag, [value]) if is_pair else value
        yield given


PANEL = "id,Per,x\nA,2022,1\nA,2023,2\n"
LOANS = "Lender,Borrower,{}\nB,A,{}\n"
REFUSED = {
    "decimal": {"book": "id;x\nA;1.234\n"},
    "date order": {"book": "id,date\nA,01/02/2023\n"},
    "short years": {"book": "id,date\nA,10-11-12\n"},
    "stray word": {"book": "id,Größe (m)\nA,1\nB,lots\nC,2\n"},
    "stray word under a name of ours": {
        "entities": "id,Amount\nA,1\nB,lots\n",
        "relations": LOANS.format("Amount", 1),
    },
    "stray date": {"book": "id,Founded\nA,2020-01-01\nB,2021-01-01\nC,long ago\n"},
    "labels": {"book": "id,label\nA,ok\nB,ok\nC,Charged off\n"},
    "entity type": {
        "entities": "id,Type\nA,plc\nB,bank\n",
        "relations": "source,target,Type\nB,A,owns\n",
    },
    "no header": {"book": "A,1,2\nB,3,4\n"},
    "no id": {"entities": "Ref no,x\nA,1\n"},
    "no date": {"statements": PANEL},
    "undated panel": {"book": PANEL},
    "panel as entities": {"entities": PANEL, "relations": "Lender,Borrower\n"},
    "two formats": {
        "book": "id,date,Fmt (a=b),x\nA,2022,new one,1\nA,2022,old,2\nB,2022,new one,3\n"
    },
    "two formats, long": {"book": "id,Basis,item,value\nA,group,Cash,2\nA,solo,Cash,1\n"},
    "two periods": {"book": "id,date,months,item,value\nA,2023,3,Sales,2\nA,2023,12,EBIT,1\n"},
    "one name twice": {"entities": "id,Staff,STAFF\nA,1,2\n"},
    "no type": {"edges": "Sourceid,Targetid,Weights\n1,2,3\n"},
    "other type": {"loans": LOANS.format("Type", "mortgage")},
    "two amounts": {"loans": LOANS.format("Loan amount,Outstanding", "5,2")},
    "two exposures": {"book": "id,EAD,Credit exposure\nA,1,2\n"},
    "two lgds": {"book": "id,Loss given default,Loss given default (%)\nA,0.1,20\n"},
    "matrix": {"grid": ",A,B\nA,0,1\nB,2,0\n"},
    "one label for all years": {"statements": "id,item,Failed,2022,2023\nA,Cash,1,1,2\n"},
    "second table": {"relations": LOANS.format("x", 1), "relations (2)": LOANS.format("x", 2)},
    "like a table": {"entities": "id\nA\n", "labels 2023": "Ref,label\nA,1\n"},
    "unit": {
        "statements": "id,date,Total assets (EUR k)\nA,2023,9\n",
        "loans": LOANS.format("Amount", 5),
    },
    "time": {"transactions": "id,time\n1,45291\n"},
}


def follow(source, stored=None, given=None, steps=2):
    """Every remedy leads to a reading, at once or by the next refusal's remedies."""
    given = given or {}
    try:
        return [read_tables(source, TablesFormat.of(**given).reading(), stored)]
    except InvalidInput as error:
        refusal = str(error)
    assert steps, f"{given} ends in: {refusal}"
    offered = remedies(refusal)
    return [each for more in offered for each in follow(source, stored, given | more, steps - 1)]


@pytest.mark.parametrize("case", REFUSED)
def test_each_remedy_of_a_refusal_works(saved, case):
    folder = saved(**REFUSED[case])
    with pytest.raises(InvalidInput):
        read_tables(folder)
    assert follow(folder, steps=2 if case == "like a table" else 1)


@pytest.mark.parametrize(
    ("files", "table", "column"),
    [
        ({"book": "Ref,x\nA,1\nB,2\n"}, "entities", "id"),
        ({"book": "id,Year\nA,2020\nB,2021\n"}, "statements", "date"),
        ({"book": "id,Status\nA,ok\nB,ok\nC,gone\n"}, "labels", "label"),
        ({"book": "id,Assets\nA,1\n"}, "entities", "total_assets"),
        ({"book": "id,Revenue 2022,Revenue 2023\nA,1,2\n"}, "statements", "revenue"),
        ({"loans": LOANS.format("Saldo", 5)}, "relations", "amount"),
        ({"loans": LOANS.format("Maturity", "2030-01-31")}, "relations", "end"),
    ],
)
def test_each_suggestion_of_a_summary_works(saved, files, table, column):
    (given,) = remedies(str(read_tables(folder := saved(**files)).summary))
    (reading,) = follow(folder, given=given, steps=0)
    headers = {each.name: each.header for each in reading.summary.tables[table].columns}
    assert headers[column]


def test_an_append_is_offered_only_what_works_there(saved):
    old = read_tables(saved(book="id,total_assets\nA,1\n")).tables
    stored = Stored(pd.Index(["A"]), old.kinds, old.money, {"entities": ["total_assets"]})
    assert follow(saved(book="Company,x\nNew,1\n"), stored, steps=1)
    assert follow(saved(book="id,Total assets (EUR k)\nA,1\n"), stored, steps=1)
    with pytest.raises(InvalidInput, match=r"empty the cell\.$"):
        read_tables(saved(book="id,total_assets\nA,lots\n"), stored=stored)


def test_a_side_table_is_offered_only_its_own_options(saved):
    path, columns = saved(shock="Ref,loss\nA,1\n") / "shock.csv", {"id": Kind.TEXT}
    with pytest.raises(InvalidInput) as refused:
        read_side_table(path, columns, {})
    (given,) = remedies(str(refused.value))
    assert read_side_table(path, columns, {}, FileFormat.of(**given).reading())["id"].tolist() == [
        "A"
    ]
