import pandas as pd
import pytest

from knockon.portfolio.errors import InputError
from knockon.portfolio.files import InvalidInput, ReadOptions, Stored, read_side_table, read_tables
from knockon.portfolio.files.units import units_in
from knockon.portfolio.files.writing import write_tables
from knockon.portfolio.money import Money, Unit
from knockon.portfolio.tables import Kind

THOUSANDS = Unit("EUR", 1e3)
SHEETS = "id,date,total_assets,total_liabilities,staff\nBank,2023,9000,8000,70\nA,2023,1000,600,5\n"
IN_THOUSANDS = "Amounts in EUR thousands\n" + SHEETS


def loans(header, *cells):
    return f"source,target,type,{header}\n" + "".join(f"Bank,A,lends_to,{c}\n" for c in cells)


def stored(tables, money=None):
    filled = {name: list(rows.dropna(axis=1, how="all")) for name, rows in tables.frames()}
    return Stored(pd.Index(tables.entities["id"]), tables.kinds, money or tables.money, filled)


@pytest.mark.parametrize(
    "relations",
    [
        loans("Amount (EUR)", 400_000, 50_000),
        loans("Amount (€m)", 0.4, 0.05),
        loans("Amount [TEUR]", 400, 50),
        loans("Amount (EUR x 1000)", 400, 50),
        loans("amount_eur_cents", 40_000_000, 5_000_000),
        loans("Amount in EUR", 400_000, 50_000),
        "Amounts in EUR\n" + loans("amount", 400_000, 50_000),
        "Loan book (in millions)\n" + loans("Amount (EUR)", 0.4, 0.05),
        "Loan book (in millions)\n" + loans("amount", "€0.4", "€0.05"),
        loans("amount", 0.4, 0.05) + "\nNote: all amounts in EUR m\n",
        loans("amount", 0.4, 0.05).replace("\n", "\n,,,EUR m\n", 1),
        loans("amount,Unit", "400000,EUR", "50,EUR thousands"),
        loans("amount,Currency,Unit", "0.4,EUR,millions", "50,eur,k"),
        loans("Amount (EUR),Currency", "400000,JPY", "50000,USD"),
    ],
)
def test_stated_units_are_applied(read, relations):
    tables = read(statements=IN_THOUSANDS, relations=relations).tables
    assert tables.relations["amount"].tolist() == [400, 50]
    assert tables.statements["total_assets"].tolist() == [9000, 1000]
    assert tables.money.unit == THOUSANDS
    assert "unit" not in tables.relations


def test_the_summary_says_what_was_converted_and_what_was_not(read):
    reading = read(statements=IN_THOUSANDS, relations="In EUR m\n" + loans("amount,dpd", "0.4,30"))
    assert reading.tables.relations["dpd"].tolist() == [30]
    assert reading.summary.notes == ["Amounts are in EUR thousands."]
    assert reading.summary.tables["relations"].notes[1:] == [
        "Converted 'amount' from EUR millions to EUR thousands.",
        "Left 'dpd' as written: not known to be money.",
    ]


def test_a_standard_item_is_known_under_its_unit_and_other_columns_keep_theirs(read):
    headers = "Total assets (EUR k),Revenue EUR m,Cash k€,Exports (USD),Sales (units),EBIT %,debt_m"
    entities = read(entities=f"id,{headers}\nA,1000,2,30,4,5,6,7\n").tables.entities
    assert entities.iloc[0, 5:].to_dict() == {
        "total_assets": 1000,
        "revenue": 2000,
        "cash": 30,
        "exports_usd": 4,
        "sales_units": 5,
        "ebit_pct": 6,
        "debt_m": 7,
    }


@pytest.mark.parametrize(
    ("title", "units"),
    [
        ("Balance sheets 2023 EUR thousands", [THOUSANDS]),
        ("in 1.000 €", [THOUSANDS]),
        ("€'000", [THOUSANDS]),
        ("(In thousands of U.S. dollars, except per share data)", [Unit("USD", 1e3)]),
        ("Rs. in crore", [Unit("INR", 1e7)]),
        ("单位：万元", [Unit("CNY", 1e4)]),
        ("Currency: CHF", [Unit("CHF")]),
        ("Loans over EUR 1 million", []),
        ("Firms with sales of 5 million EUR", []),
        ("Top thousand firms in Euro area", []),
        ("Business unit: B", []),
        ("Borrowers in 1000 Brussels", []),
        ("Exported 2024-01-01 00:00:00.000, Ron", []),
    ],
)
def test_a_title_gives_a_unit_only_where_it_means_one(title, units):
    assert units_in(title) == units


@pytest.mark.parametrize(
    ("statements", "relations", "message"),
    [
        (SHEETS, loans("amount,Currency", "10,EUR", "1600,JPY"), "in 'EUR', 'JPY'"),
        (IN_THOUSANDS, loans("Amount (USD k)", 400), "is in USD, but column"),
        (IN_THOUSANDS, "In thousands\n" + loans("amount", "£400"), "is in GBP, but column"),
        (IN_THOUSANDS, loans("amount", 400), "states no unit"),
        (IN_THOUSANDS, loans("amount,Currency", "400,EUR"), "states no unit"),
        (IN_THOUSANDS, "In EUR thousands\n" + loans("Amount (EUR)", 400), "Make them agree"),
        (IN_THOUSANDS, loans("amount,Unit", "4,EUR m", "5,"), "has no unit"),
        (SHEETS, loans("Amount (EUR)", 400_000), "400 times their borrowers' assets"),
    ],
)
def test_money_that_would_take_a_guess_is_refused(problems, statements, relations, message):
    (problem,) = problems(statements=statements, relations=relations)
    assert message in problem.message


def test_the_option_gives_the_unit_of_a_table_that_states_none(read):
    for unit, amount in (("EUR", 0.4), ("thousands", 400)):
        tables = read(statements=IN_THOUSANDS, relations=loans("amount", 400), unit=unit).tables
        assert tables.relations["amount"].tolist() == [amount]
    with pytest.raises(InputError, match="--unit takes"):
        ReadOptions(unit="heaps")


def test_firms_of_several_currencies_need_statements_that_name_one(read, problems):
    entities = "id,Currency\nBank,EUR\nA,JPY\n"
    assert "'EUR', 'JPY'" in problems(entities=entities, statements=SHEETS)[0].message
    assert read(entities=entities, statements=IN_THOUSANDS).tables.money.unit == THOUSANDS


def test_what_is_no_money_states_no_unit(read):
    tables = read(relations=loans("amount,Unit,Units", "4,B,1000", "5,Retail,3", "6,M,8")).tables
    assert tables.money == Money()
    assert tables.relations["amount"].tolist() == [4, 5, 6]


def test_an_append_is_converted_to_the_portfolios_unit(read):
    before = stored(read(statements=IN_THOUSANDS).tables)
    for text in ("Total assets (EUR m)\nA,2024,1.5", "total_assets\nA,2024,1500"):
        tables = read(before, statements=f"id,date,{text}\n").tables
        assert tables.statements["total_assets"].tolist() == [1500]
        assert tables.money.unit == THOUSANDS


def test_an_append_whose_money_is_unclear_is_refused(read, problems):
    tables = read(statements=IN_THOUSANDS, relations=loans("Amount (EUR)", 400_000)).tables
    for given, message in (
        ({"relations": loans("Amount (USD)", 5)}, "the portfolio is in EUR"),
        ({"relations": loans("amount", 5)}, "earlier relations were not"),
        ({"statements": "In EUR m\n" + SHEETS}, "which of 'staff' are money"),
    ):
        (problem,) = problems(stored=stored(tables), **given)
        assert message in problem.message


def test_only_more_of_a_stored_table_may_leave_out_the_thousands(problems, read):
    before = stored(read(statements=IN_THOUSANDS).tables)
    for given in ({"relations": loans("amount", 5)}, {"statements": "id,date,cash\nA,2024,€5\n"}):
        (problem,) = problems(stored=before, **given)
        assert "states no unit, but the portfolio is in EUR thousands" in problem.message


def test_the_order_of_columns_does_not_choose_the_unit(read):
    tables = read(entities="id,Revenue (EUR m),Total assets (EUR k)\nA,2,1000\n").tables
    assert tables.money.unit == THOUSANDS


def test_stored_amounts_of_no_known_unit_need_one_before_thousands_join_them(read, problems):
    before = stored(read(statements=SHEETS).tables)
    new = "id,date,Total assets (EUR k)\nA,2024,2\n"
    assert "--unit 'EUR thousands'" in problems(stored=before, statements=new)[0].message
    for unit, assets in (("EUR thousands", 2), ("EUR", 2000)):
        tables = read(before, statements=new, unit=unit).tables
        assert tables.statements["total_assets"].tolist() == [assets]
    assert read(before, relations=loans("Amount (EUR)", 5)).tables.money.unit == Unit("EUR")


def test_a_column_that_is_stored_with_its_unit_in_its_name_keeps_that_name(read):
    before = Stored(pd.Index(["A"]), {"statements": {"total_assets_eur_k": Kind.NUMBER}})
    tables = read(before, statements="id,date,Total assets (EUR k)\nA,2024,2\n").tables
    assert tables.statements["total_assets_eur_k"].tolist() == [2]


@pytest.mark.parametrize("format", ["csv", "parquet"])
def test_an_export_keeps_its_money_and_is_not_converted_twice(read, tmp_path, format):
    relations = loans("Amount (EUR),Currency", "400000,JPY", "1000,USD")
    tables = read(statements=IN_THOUSANDS, relations=relations).tables
    write_tables(tables, tmp_path, format)
    again = read_tables(tmp_path).tables
    assert again.money == tables.money == Money(THOUSANDS, ("relations",))
    pd.testing.assert_frame_equal(again.relations, tables.relations)


def test_a_shock_is_converted_to_the_portfolios_unit():
    def losses(header, unit, loss=2):
        shock = pd.DataFrame({"id": ["A"], header: [loss]})
        return read_side_table(shock, {}, {"loss": Kind.NUMBER}, unit=unit)["loss"].tolist()

    assert losses("Loss (EUR m)", THOUSANDS) == [2000]
    assert losses("loss", THOUSANDS) == losses("Loss (EUR)", Unit()) == [2]
    with pytest.raises(InvalidInput, match="is in USD, but the portfolio is in EUR"):
        losses("Loss (USD)", THOUSANDS)
    with pytest.raises(InvalidInput, match="states only a currency"):
        losses("loss", THOUSANDS, "€2")
    with pytest.raises(InvalidInput, match="portfolio's unit is not known"):
        losses("Loss (EUR m)", Unit())
