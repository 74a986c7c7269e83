"""Appends that correct, repay and write off, each of which must leave other firms alone."""

import pytest

from knockon.graphstore.facts.loading import Mode, load
from knockon.graphstore.facts.pull import pull
from knockon.portfolio.errors import InputError
from knockon.portfolio.exposure import book
from knockon.portfolio.files import read_tables
from knockon.workers.operations.data.loading import what_is_stored

TAPE = "Loan ID,Lender,Borrower,Amount (EUR k)\n1,bank,A,100\n2,bank,B,100"
FILED = "id,date,exposure,lgd\nA,2023-12-31,100,0.3\nB,2023-12-31,100,0.3"


@pytest.fixture
def exposures_after(store, name, tmp_path_factory):
    def exposures_after(file, text, mode=Mode.APPEND):
        path = tmp_path_factory.mktemp("input") / f"{file}.csv"
        path.write_text(text)
        stored = what_is_stored(store, name) if mode is Mode.APPEND else None
        load(store, name, read_tables(path, stored=stored).tables, mode)
        return book(pull(store, name)).set_index("debtor")["amount"].to_dict()

    return exposures_after


def test_a_key_is_enough_to_change_or_end_a_loan(exposures_after):
    exposures_after("loans", TAPE, Mode.MATCH)
    assert exposures_after("loans", "Loan ID,Amount\n2,70") == {"A": 100, "B": 70}
    assert exposures_after("relations", "key,amount,start\n2,60,2024-01-01")["B"] == 60
    assert exposures_after("loans", "Loan ID,End date\n2,2024-02-01") == {"A": 100}
    with pytest.raises(InputError, match="No stored relation has the key '9'"):
        exposures_after("relations", "key,end\n9,2024-02-01")
    with pytest.raises(InputError, match="without a key needs its source"):
        exposures_after("relations", "key,end\n1,2024-02-01\n,2024-02-01")


def test_one_firms_exposure_does_not_replace_a_tape(exposures_after):
    exposures_after("loans", TAPE, Mode.MATCH)
    with pytest.raises(InputError, match="such as 'B', would lose their exposure"):
        exposures_after("entities", "id,Exposure (EUR k)\nA,0")
    assert exposures_after("entities", "id,Exposure (EUR)\nA,0\nB,9000") == {"A": 0, "B": 9}


def test_a_book_in_statements_is_changed_there(exposures_after):
    exposures_after("statements", FILED, Mode.MATCH)
    with pytest.raises(InputError, match="comes from its statement of 2023-12-31"):
        exposures_after("entities", "id,exposure\nA,0")
    with pytest.raises(InputError, match="is a fraction"):
        exposures_after("statements", "id,date,lgd\nA,2023-12-31,45")
    assert exposures_after("statements", "id,date,exposure\nA,2023-12-31,0") == {"A": 0, "B": 100}
