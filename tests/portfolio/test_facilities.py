import pandas as pd
import pytest

from knockon.portfolio.errors import InputError
from knockon.portfolio.facilities.book import Facilities
from knockon.portfolio.files import read_tables
from knockon.portfolio.snapshot import Snapshot
from tests.loans import facilities_of, frame, snapshot_of


def tape(header, *cells):
    return f"target,amount,{header}\n" + "".join(f"F{n},9,{c}\n" for n, c in enumerate(cells))


def test_a_tape_is_read_under_its_own_headers_and_in_the_portfolios_unit(tmp_path):
    (tmp_path / "statements.csv").write_text(
        "id,date,Total assets (EUR k)\nA,2023,900\nB,2023,70\n"
    )
    (tmp_path / "loans.csv").write_text(
        "Loan ID;Lender;Borrower;Balance (EUR);Maturity Date;Interest Rate (%);Credit limit (EUR);"
        "Collateral value (EUR m);DPD;Repayment Type;Payment frequency;PD at origination;Forborne\n"
        "L1;K;A;400000;31.12.2027;5,25;500000;0,3;45;Equal principal;Monthly;0,5%;Yes\n"
        "L2;K;B;0;31.12.9999;0,2;20000;;-12;RCF;;2%;No\n"
        "L3;K;B;0;31.12.2027;4;0;;0;Bullet;;2%;No\n"
    )
    rows = facilities_of(Snapshot.from_tables(read_tables(tmp_path).tables)).rows
    assert rows["facility"].tolist() == ["L1", "L2"]
    assert rows["maturity"].tolist() == [pd.Timestamp("2027-12-31"), pd.NaT]
    assert rows["repayment"].tolist() == ["linear", "revolving"]
    numbers = {
        "amount": [400, 0],
        "rate": [0.0525, 0.002],
        "undrawn": [100, 20],
        "collateral": [300, 0],
        "days_past_due": [45, 0],
        "payments_a_year": [12, 0],
        "origination_pd": [0.005, 0.02],
        "forborne": [1, 0],
    }
    for name, values in numbers.items():
        assert rows[name].fillna(0).tolist() == pytest.approx(values), name


@pytest.mark.parametrize(
    ("header", "cells"),
    [("rate", (0.05, 0.0075)), ("EIR", (5, 0.75)), ("Coupon %", ("5%", "0.75%"))],
)
def test_rates_come_as_fractions_or_percentages(header, cells):
    assert facilities_of(tape(header, *cells)).rows["rate"].tolist() == pytest.approx(
        [0.05, 0.0075]
    )


@pytest.mark.parametrize(
    ("header", "cells", "remedy", "answers"),
    [
        ("rate", (0.5, 0.9), "--rates-in", {"units": {"rate": "percent"}}),
        ("rate", (5, 4, 0.05), "--rates-in", {"units": {"rate": "percent"}}),
        ("Rate (%)", (0.1, 0.2), "--rates-in", {"units": {"rate": "fractions"}}),
        (
            "Original PD %",
            (0.03, 0.1),
            "--origination-pds-in",
            {"units": {"origination_pd": "percent"}},
        ),
        ("rate", (450, 500), "--ignore rate", {"ignore": ["rate"]}),
        ("repayment", ("TL-A", "bullet"), "--repaid-as", {"repaid_as": {"TL-A": "linear"}}),
        ("DPD", ("31-60", "current"), "--ignore dpd", {"ignore": ["dpd"]}),
        ("maturity", (5, 36), "--kind maturity=date", {"ignore": ["maturity"]}),
        ("collateral", (1, 0, 1, 1), "flag", {"ignore": ["collateral"]}),
        ("payment_frequency", (1, 12), "payments or months", {"ignore": ["Payment frequency"]}),
    ],
)
def test_a_value_with_two_readings_is_refused_with_a_remedy(header, cells, remedy, answers):
    snapshot = snapshot_of(tape(header, *cells))
    with pytest.raises(InputError, match=remedy):
        facilities_of(snapshot)
    assert len(facilities_of(snapshot, **answers).rows) == len(cells)


def test_a_column_of_another_meaning_is_passed_over_with_a_note():
    found = facilities_of(tape("Collateral,Collateral value", "property,4", "none,"))
    assert found.columns == {"collateral": ["collateral_value"]}
    assert "'collateral' is not read" in found.notes[0]


def test_a_loans_versions_are_one_life_and_an_end_is_its_maturity():
    versions = (
        "key,target,amount,start,end\nL,A,9,2020-01-31,2024-06-30\nL,A,7,2024-06-30,2025-06-30\n"
        "L,A,5,2025-06-30,2029-01-31\nLater,B,5,2025-06-30,\nM,B,3,2021-01-31,2026-01-31\n"
    )
    rows = facilities_of(versions).rows[["facility", "amount", "start", "maturity"]]
    assert rows.astype("str").to_numpy().tolist() == [
        ["L", "7.0", "2020-01-31", "2029-01-31"],
        ["M", "3.0", "2021-01-31", "2026-01-31"],
    ]


def test_facilities_without_a_key_are_told_apart():
    relations = (
        "source,target,type,amount,receivable,end,limit\nK,A,lends_to,7,,,\nK,A,lends_to,5,,,\n"
        "K,A,supplies,90,3,2040-01-31,50\nJ,A,lends_to,1,,,\n"
    )
    snapshot = Snapshot.from_tables(read_tables({"relations": frame(relations)}).tables)
    rows = Facilities.of(snapshot, lender="K").rows
    assert rows["facility"].tolist() == ["K to A (2)", "K to A", "K to A, supplies"]
    assert rows[["maturity", "undrawn"]].isna().all(axis=None)


def test_a_firms_own_exposure_is_its_one_facility():
    snapshot = snapshot_of(tape("rate", 0.05), entities="id,exposure,dpd\nF0,40,35\nBANK,,\n")
    rows = facilities_of(snapshot).rows
    assert rows[["facility", "amount", "days_past_due"]].to_numpy().tolist() == [["F0", 40, 35]]
    with pytest.raises(InputError, match="Drop --lender"):
        Facilities.of(snapshot, lender="BANK")


def test_a_line_without_a_balance_has_its_whole_limit_undrawn():
    rows = facilities_of("target,amount,limit\nA,,500\nB,100,500\n").rows
    assert rows["undrawn"].tolist() == [500, 400]


def test_two_columns_for_one_term_hide_neither():
    flags = facilities_of(tape("forborne,restructured", "no,yes", "no,no")).rows
    assert flags["forborne"].tolist() == [1, 0]
    late = tape("days_past_due,dpd", "0,135", "3,3")
    for conflicting in (late, tape("maturity,maturity_date", "2026-06-30,2030-06-30")):
        with pytest.raises(InputError, match="disagree"):
            facilities_of(conflicting)
    assert facilities_of(late, ignore=["days_past_due"]).rows["days_past_due"].tolist() == [135, 3]


def test_a_loan_that_is_past_due_since_its_end_is_named():
    ends = tape("end,dpd", ",0", "2024-09-30,92", "2024-09-30,20", "2024-12-31,0")
    (note,) = facilities_of(ends).notes
    assert note.startswith("Loans of 9.00 are past due")
