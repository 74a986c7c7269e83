"""Ledgers and tapes whose rows must not simply be added up, and what the next file may change."""

import pandas as pd
import pytest

from knockon.graphstore.facts import repeats
from knockon.graphstore.facts.appending import merge
from knockon.portfolio.errors import InputError
from knockon.portfolio.files import InvalidInput, ReadOptions, Stored, read_tables
from knockon.portfolio.matching.known import Alias
from knockon.portfolio.tables import Kind

TAPES = """Loan ID,Lender,Borrower,{},Balance
L1,K,A,2023-01-31,60
L2,K,B,2023-01-31,5
L1,K,A,2023-02-28,55
L3,K,C,2023-02-28,7
"""
RENAMED = TAPES.replace("L1,K,A,2023-02", "L1,K,Z,2023-02")
SPEND = "Supplier,Customer,{},Spend\nA,Us,{},60\nB,Us,{},5\nA,Us,{},55\n"
LEDGER = "Supplier,Customer,Receivable,Start,End\n"


def owed(reading, day, figure="amount"):
    rows, day = reading.tables.relations, pd.Timestamp(day)
    return rows[figure][~(rows["start"] > day) & ~(rows["end"] <= day)].sum()


def without_keys(text):
    return "".join(line.partition(",")[2] for line in text.splitlines(keepends=True))


@pytest.mark.parametrize("tapes", [TAPES, without_keys(TAPES), RENAMED])
def test_tapes_of_several_months_are_a_history(read, problems, tapes):
    (problem,) = problems(relations=tapes.format("Period"))
    assert "--map relations.reporting_date=Period" in problem.message
    for reading in (
        read(relations=tapes.format("Reporting date")),
        read(relations=tapes.format("As of"), columns={"relations.start": "As of"}),
        read(relations=tapes.format("Period"), columns={"relations.reporting_date": "Period"}),
    ):
        days = ("2023-01-30", "2023-01-31", "2023-02-28", "2024-01-01")
        assert [owed(reading, day) for day in days] == [0, 65, 62, 62]


def test_loans_that_are_each_listed_once_all_count_whatever_their_day(read):
    tape = TAPES.format("As of").replace("L1,K,A,2023-02", "L4,K,A,2023-02")
    assert owed(read(relations=tape), "2024-01-01") == 127
    mixed = "K,A,lends_to,2022-12-31,9\nA,B,owns,2022-12-31,1\nA,B,owns,2023-12-31,2\n"
    assert owed(read(relations=f"source,target,type,As of,amount\n{mixed}"), "2024-01-01") == 11


def test_loans_by_their_year_of_origination_add_up(read):
    text = "Lender,Borrower,Year,Balance\nK,A,2021,60\nK,A,2022,5\n"
    assert owed(read(relations=text, columns={"relations.start": "Year"}), "2023-01-01") == 65


def test_the_spend_of_months_adds_up_and_that_of_years_does_not(read):
    months = read(relations=SPEND.format("Period", "2023-01", "2023-01", "2023-02"))
    years = read(relations=SPEND.format("Year", 2022, 2022, 2023))
    assert owed(months, "2024-01-01") == 120
    assert (owed(years, "2023-06-30"), owed(years, "2024-01-01")) == (65, 55)


def test_a_firm_that_closes_its_year_earlier_keeps_its_newest_relations(read):
    text = SPEND.format("Period end", "2022-12-31", "2023-09-30", "2023-12-31")
    assert owed(read(relations=text), "2024-01-01") == 60


def test_a_further_year_is_not_appended_on_top_of_the_last(read):
    def spend(*years):
        rows = "".join(f"{firm},Us,{year},{year - 2000}\n" for year in years for firm in "ABC")
        return read(relations=f"Supplier,Customer,Year,Spend\n{rows}").tables.relations

    for years in ([2024], [2024, 2025]):
        with pytest.raises(InputError, match="new amounts of stored ones"):
            merge("relations", spend(2022, 2023), spend(*years))
    merged = merge("relations", spend(2022, 2023), spend(2022, 2023, 2024))
    assert merged["amount"][merged["end"].isna()].tolist() == [24] * 3


def test_a_later_credit_note_counts_from_its_own_day(read):
    rows = "S,A,900,2023-01-15,\nS,A,100,2023-02-01,2023-09-01\nS,A,-150,2023-06-15,\n"
    reading = read(relations=f"{LEDGER}{rows}S,A,-50,2023-07-01,\nS,B,7,2023-03-01,\n")
    days = ("2023-06-14", "2023-06-15", "2023-07-01", "2023-09-01")
    assert [owed(reading, day, "receivable") for day in days] == [1007, 857, 807, 807]


@pytest.mark.parametrize("invoice", ["2023-01-15,2023-02-15", "2023-07-01,"])
def test_a_credit_note_needs_an_invoice_that_is_open_on_its_day(problems, invoice):
    (problem,) = problems(relations=f"{LEDGER}S,A,900,{invoice}\nS,A,-1,2023-06-15,\n")
    assert (problem.row, problem.message[:14]) == (3, "-1 is a credit")


def test_a_row_that_is_called_a_credit_note_needs_no_minus(read):
    text = "Supplier,Customer,Document,Amount\nS,A,Invoice,100\nS,A,Credit note,30\n"
    assert read(relations=text).tables.relations["amount"].tolist() == [70]


def test_a_tape_whose_balance_has_a_new_header_is_not_appended_without_it(read, problems):
    stored = Stored(pd.Index(["K", "A"]), {}, filled={"relations": ["key", "amount"]})
    tape = "Loan ID,Lender,Borrower,Saldo neu\nL1,K,A,45\n"
    (problem,) = problems(stored=stored, relations=tape)
    for name in ("amount", "saldo_neu"):
        assert f"--map 'relations.{name}=Saldo neu'" in problem.message
        reading = read(stored, relations=tape, columns={f"relations.{name}": "Saldo neu"})
        assert reading.tables.relations[name].tolist() == [45]
    terms = read(stored, relations=tape.replace("Saldo neu", "Collateral"))
    assert terms.tables.relations["collateral"].tolist() == [45]


def test_a_second_file_of_relations_stops_the_load(saved):
    folder = saved(loans=TAPES.format("As of"), suppliers="Supplier,Customer,Spend\nA,B,7\n")
    with pytest.raises(InvalidInput, match=r"--read suppliers\.csv=none"):
        read_tables(folder)


def test_a_remembered_year_does_not_hide_the_next_one(read, problems):
    text = "id,Year,cash\nA,2022,1\nA,2023,2\n"
    remembered = read(statements=text, where={"Year": "2023"}).remembered
    assert read(statements=text, remembered=remembered).tables.statements["cash"].tolist() == [2]
    (problem,) = problems(statements=f"{text}A,2024,3\n", remembered=remembered)
    assert "--where Year=2024" in problem.message


def test_the_preview_offers_a_column_that_was_skipped_last_time(saved):
    folder, sheets = saved(entities="id,Staff\nA,4\n"), []
    remembered = read_tables(folder, ReadOptions(skip=["Staff"])).remembered
    read_tables(folder, ReadOptions(remembered=remembered), watch=sheets.append)
    back = {column.as_feature: column.header for column in sheets[-1].skipped}
    reading = read_tables(folder, ReadOptions(remembered=remembered, columns=back))
    assert reading.tables.entities["staff"].tolist() == [4]


def test_relations_of_a_name_whose_match_was_undone_are_not_appended_again(read):
    def tables(supplier, spend):
        return read(relations=f"Supplier,Customer,Spend\n{supplier},Us,{spend}\n").tables

    stored = dict(tables("Acme Ltd", 5).frames())
    undone = [Alias("Acme", "Acme Ltd", "review", "undone", by="ann")]
    assert repeats.under_another_name(stored, tables("Acme", 5), undone) == ("Acme", "Acme Ltd")
    assert repeats.under_another_name(stored, tables("Acme", 6), undone) is None


def test_a_figure_is_available_from_its_filing_date_and_outlasts_a_restatement(read):
    head = "id,date,Filing date,item,value\nA Ltd,2022,2023-10-01,Revenue,50\n"
    long = (
        f"{head}A LIMITED,2022,2023-12-01,Total assets,90\nA Ltd,2022,2023-10-01,Total assets,100\n"
    )
    wide = "id,date,Published,revenue,total_assets\nA,2022,2023-10-01,50,100\n"
    for text in (long, f"{wide}A,2022,2023-12-01,50,90\n"):
        rows = read(statements=text).tables.statements.sort_values("available")
        assert rows["available"].dt.month.tolist() == [10, 12]
        assert rows[["revenue", "total_assets"]].to_numpy().tolist() == [[50, 100], [50, 90]]


def test_a_filing_date_that_few_firms_have_is_not_their_publication(read):
    text = "id,date,Filing date\nA,2022,2024-05-01\nB,2022,\nC,2022,\n"
    assert read(statements=text).tables.statements["available"].isna().all()


def test_official_numbers_are_no_figures(read):
    text = "id,Registration No,VAT ID,DUNS number,gvkey,Staff no\nA,1234,9988,150483,1004,7\n"
    kinds = read(entities=text).tables.kinds["entities"]
    assert [name for name, kind in kinds.items() if kind is Kind.NUMBER] == ["staff_no"]


def test_a_bankrupt_firm_fails_whatever_else_means_failure(read):
    reading = read(labels="id,label\nA,ok\nB,gone\nC,Bankrupt\n", positive="gone")
    assert reading.tables.labels["label"].tolist() == [0, 1, 1]


def test_a_person_is_not_his_company_and_a_code_is_no_name(read):
    entities = "id,name,type\n1,John Smith,person\n2,Acme Ltd,enterprise\n"
    reading = read(entities=entities, relations="Owner,Subsidiary\nJohn Smith Ltd,Acme Limited\n")
    assert reading.tables.relations[["source", "target"]].iloc[0].tolist() == [
        "John Smith Ltd",
        "2",
    ]
    coded = read(relations="Lender,Borrower\nbank_sa,north_co\nbank_sa,north\n")
    assert coded.tables.relations["target"].tolist() == ["north_co", "north"]
