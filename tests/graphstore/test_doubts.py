import pytest

from knockon.graphstore.facts.appending import merge
from knockon.graphstore.facts.doubts import check_currency, check_scale
from knockon.portfolio.errors import InputError
from knockon.portfolio.money import Unit
from tests.books import tables


def loans(header, *rows):
    lines = [f"source,type,target,{header}", *(f"bank,lends_to,{row}" for row in rows)]
    return tables(relations="\n".join(lines)).relations


def statements(*rows):
    text = "\n".join(["id,date,available,months,revenue,ebit,total_assets", *rows])
    return tables(statements=text).statements


def test_a_stored_column_of_loan_numbers_names_the_loan_that_a_tape_corrects():
    stored = loans("amount,loan_id", "a,200,L1", "a,50,L2")
    merged = merge("relations", stored, loans("amount,loan_id", "a,190,L1", "a,7,L3"))
    assert merged.set_index("loan_id")["amount"].to_dict() == {"L1": 190, "L2": 50, "L3": 7}


@pytest.mark.parametrize(
    ("stored", "new", "message"),
    [
        (["a,200,0001"], ["a,190,1"], "'0001' in the portfolio and '1' in the appended"),
        (["a,200,"], ["a,190,L1"], "new ones or new amounts"),
        (["a,200,L1"], ["a,190,"], "new ones or new amounts"),
        (["a,20,", "b,30,", "c,40,"], ["a,19,", "b,29,", "c,39,"], "3 of the appended"),
    ],
)
def test_a_tape_that_would_count_loans_twice_is_refused(stored, new, message):
    with pytest.raises(InputError, match=message):
        merge("relations", loans("amount,key", *stored), loans("amount,key", *new))


def test_further_loans_with_a_start_are_new():
    stored = loans("amount,start", "a,20,", "b,30,", "c,40,")
    new = loans("amount,start", *(f"{firm},5,2024-01-31" for firm in "abc"))
    assert merge("relations", stored, new)["amount"].sum() == 105


def test_amounts_a_thousand_times_the_stored_are_in_another_unit():
    stored = statements(*(f"{firm},2022-12-31,,,,,100" for firm in "abc"))
    new = statements(*(f"{firm},2023-12-31,,,,,110000" for firm in "abc"))
    check_scale("statements", stored, new[:1], alert=False)
    for rows, alert in ((new, False), (new[:1], True)):
        with pytest.raises(InputError, match="1,100 times larger"):
            check_scale("statements", stored, rows, alert)


def test_the_first_stated_currency_must_be_that_of_the_stored_rows():
    stored = loans("amount,currency", "a,200,EUR")
    check_currency("relations", stored, Unit("EUR"))
    with pytest.raises(InputError, match="in JPY, but stored relations name EUR"):
        check_currency("relations", stored, Unit("JPY"))


@pytest.mark.parametrize(
    ("row", "months"),
    [(",,26,,", 3), ("2024-09-30,,26,,", 3), (",12,100,8,", 12), (",6,,,", 6)],
)
def test_a_statement_keeps_its_months_unless_a_later_row_gives_them(row, months):
    merged = merge(
        "statements", statements("a,2023-12-31,,3,25,2,90"), statements(f"a,2023-12-31,{row}")
    )
    assert merged["months"].iloc[-1] == months


@pytest.mark.parametrize(
    ("row", "message"), [(",12,100,,", "only some of its flows"), (",,100,8,", "has no `months`")]
)
def test_a_years_flows_are_not_mixed_with_a_quarters(row, message):
    with pytest.raises(InputError, match=message):
        merge(
            "statements", statements("a,2023-12-31,,3,25,2,90"), statements(f"a,2023-12-31,{row}")
        )
