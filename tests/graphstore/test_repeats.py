"""Which input repeats a stored book, and which only resembles it."""

import numpy as np
import pandas as pd
import pytest

from knockon.graphstore.facts.repeats import found
from knockon.portfolio.tables import Tables

NAMES = ["Acme Ltd", "Bolt plc", "Crane AG", "Dyer SA"]
FIGURES = {"revenue": [120.5, 88.0, 430.0, 17.25], "staff": [12.0, 9.0, 40.0, 3.0]}
OLD, NEW = list("abcd"), list("wxyz")
DAY = pd.Timestamp("2024-12-31")


def book(ids, entities=None, **others):
    frames = {"entities": {"id": ids, **(entities or {})}, **others}
    return Tables.of({table: pd.DataFrame(columns) for table, columns in frames.items()})


def loans(ids, **columns):
    return {"source": "bank", "target": ids, "type": "lends_to", "amount": [5, 6, 7, 8]} | columns


def payments(ids):
    return {"id": ids, "time": DAY, "entity": OLD, "amount": [5, 6, 7, 8]}


def repeated(stored, given):
    return found(dict(stored.frames()), given)


@pytest.mark.parametrize(
    ("stored", "given", "example"),
    [
        (book(OLD, {"company": NAMES}), book(NAMES), "'Acme Ltd' like 'a'"),
        (book(NAMES), book(NEW, {"name": NAMES}), "'w' like 'Acme Ltd'"),
        (book(OLD, {"name": NAMES}), book(NEW, {"name": map(str.upper, NAMES)}), "'w' like 'a'"),
        (book(OLD, FIGURES | {"failed": 0}), book(NEW, FIGURES), "'w' like 'a'"),
        (book(OLD, FIGURES), book(NEW, statements={"id": NEW, "date": DAY, **FIGURES}), "'w' like"),
        (
            book(OLD, relations=loans(OLD)),
            book([], relations=loans("bank", source=OLD)),
            "'a lends_to bank' like 'bank lends_to a'",
        ),
        (book(OLD, relations=loans(OLD)), book([], relations=loans(OLD, type="loan")), "bank loan"),
        (
            book(OLD, relations=loans(OLD, key=OLD)),
            book([], relations=loans(OLD, key=NEW)),
            "new relations",
        ),
        (book(OLD, relations=loans(OLD)), book(NEW, relations=loans(NEW)), "'bank lends_to w'"),
        (book(OLD, transactions=payments(OLD)), book([], transactions=payments(NEW)), "'w' like"),
    ],
)
def test_the_same_book_in_another_guise_is_found(stored, given, example):
    said = repeated(stored, given)
    assert said.startswith("4 of the 4 new")
    assert example in said


@pytest.mark.parametrize(
    ("stored", "given"),
    [
        (book(OLD, {"name": NAMES, **FIGURES}), book(OLD, {"name": NAMES, **FIGURES})),
        (book(OLD, {"name": NAMES}), book(NEW, {"name": [NAMES[0], "E", "F", "G"]})),
        (book(OLD, {"staff": 5, "region": NAMES}), book(NEW, {"staff": 5})),
        (book([*OLD, "e", "f"], {"parent": [*NEW, None, None]}), book(NEW)),
        (book(OLD, relations=loans(OLD)), book([], relations=loans(OLD))),
        (book(OLD, relations=loans(OLD)), book([], relations=loans(OLD, start=DAY))),
        (book(OLD, relations=loans(OLD, key=OLD)), book([], relations=loans(OLD, key=OLD))),
        (book(OLD, relations=loans(OLD)), book([], relations=loans(OLD, source="guarantor"))),
    ],
)
def test_corrections_namesakes_and_equal_amounts_are_no_repeat(stored, given):
    assert repeated(stored, given) is None


@pytest.mark.parametrize("values", [20, 200, 2_000])
def test_other_firms_with_one_coarse_figure_are_no_repeat(values):
    random = np.random.default_rng(values)
    stored, given = (
        book([f"{side}{n}" for n in range(200)], {"staff": random.integers(values, size=200)})
        for side in "ab"
    )
    assert repeated(stored, given) is None
