"""Rules within and between tables, and how problems are told."""

import json

import pandas as pd
import pytest

from knockon.portfolio.files import InvalidInput, Stored
from knockon.portfolio.tables import Kind

LOANS = "source,target,type,key,amount,start,end\n"
STORED = Stored(pd.Index(["A", "B"]), {"statements": {"rating": Kind.CATEGORY}})


def test_every_problem_of_every_table_is_told_at_once(problems):
    found = problems(
        entities="id,Staff\nA,1\nB,lots\nA,3\n",
        statements="id,date\nA,2023\nZ,2023\nB,\n",
        relations=LOANS + "A,B,lends_to,,-5,,\n",
        events="",
        labels="id,Label\nA,perhaps\n",
    )
    assert {(p.file, p.row, p.column) for p in found} == {
        ("entities.csv", 3, "Staff"),
        ("entities.csv", 4, "id"),
        ("statements.csv", 3, "id"),
        ("statements.csv", 4, "date"),
        ("relations.csv", 2, "amount"),
        ("events.csv", None, None),
        ("labels.csv", 2, "Label"),
    }


@pytest.mark.parametrize(
    ("table", "text", "row", "column", "cause"),
    [
        ("entities", "id,type\nA,bank\n", 2, "type", "is not an entity type"),
        ("entities", "id\n1.23457E+11\n", 2, "id", "a spreadsheet has spoiled"),
        ("statements", "id,when\nA,2023\n", None, None, "--map statements.date=when"),
        ("statements", "id,date\nA,2023\nA,2023-12-31\n", 3, "id", "same date"),
        ("statements", "id,date,available\nA,2023,2023-01-05\n", 2, "available", "is before"),
        ("relations", LOANS + "A,A,owns,,,,\n", 2, "target", "is also the source"),
        ("relations", LOANS + "A,B,scored,,,,\n", 2, "type", "the graph itself uses"),
        ("relations", LOANS + "A,B,owns,,,2023,2022\n", 2, "end", "is before"),
        ("relations", LOANS + "A,B,owns,K,,,\nB,A,owns,K,,,\n", 3, "key", "same start"),
        ("events", "id,type,key\nA,exit,K\nB,exit,K\n", 3, "key", "earlier row"),
        ("labels", "id,label\nA,1\nA,0\n", 3, "id", "has a label in an earlier row"),
        ("labels", "id,label,split\nA,1,train\nA,1,test\n", 3, "id", "another split"),
        ("labels", "id,label,split\nA,1,holdout\n", 2, "split", "is not a split"),
        ("labels", "id,label,date\nA,1,2023\nB,0,\n", 3, "date", "every label, or none"),
        ("transactions", "id,time\nt,1\nt,2\n", 3, "id", "earlier row"),
    ],
)
def test_rules(problems, table, text, row, column, cause):
    (problem,) = problems(**{table: text})
    assert (problem.file, problem.row, problem.column) == (f"{table}.csv", row, column)
    assert cause in problem.message


def test_repeated_problems_are_grouped_in_the_message_and_all_listed(read):
    with pytest.raises(InvalidInput) as refused:
        read(relations=LOANS + "A,B,lends_to,,-1,,\n" * 1000)
    assert [problem.row for problem in refused.value.problems] == list(range(2, 1002))
    heading, line = str(refused.value).splitlines()
    assert heading == "The input has 1,000 problems:"
    assert line.endswith("and 995 more.")


def test_identical_loans_are_separate_and_their_parties_become_entities(read):
    tables = read(relations=LOANS + "A,B,lends_to,,5,,\n" * 2).tables
    assert tables.relations["amount"].tolist() == [5, 5]
    assert tables.entities["id"].tolist() == ["A", "B"]


def test_a_misspelled_type_is_pointed_out(read):
    summary = read(events="id,type\nA,defualt\n").summary
    assert "It does not count as 'default'" in str(summary)


def test_appended_rows_take_stored_kinds_and_may_add_firms(read):
    tables = read(stored=STORED, statements="id,date,rating\nA,2024,1\nC,2024,2\n").tables
    assert tables.statements["rating"].tolist() == ["1", "2"]
    assert tables.entities["id"].tolist() == ["C"]


def test_an_appended_relation_must_join_known_entities(problems):
    (problem,) = problems(stored=STORED, relations=LOANS + "A,Z,owns,,,,\n")
    assert problem.message.startswith("'Z' is not an entity of the portfolio")


def test_an_appended_entity_keeps_its_stored_type(read):
    entities = read(stored=STORED, entities="id,region\nA,east\nC,west\n").tables.entities
    assert entities["type"].fillna("").tolist() == ["", "enterprise"]


def test_the_summary_as_json(read):
    summary = json.loads(json.dumps(read(entities="ID,Staff\nA,1\n").summary.to_dict()))
    assert summary["tables"]["entities"]["rows"] == 1
    assert summary["tables"]["entities"]["columns"] == [
        {"header": "ID", "name": "id", "kind": "text"},
        {"header": "Staff", "name": "staff", "kind": "number"},
    ]
