"""Statements from companyfacts files."""

import gzip
import json
import zipfile
from contextlib import suppress

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from knockon.portfolio.errors import InputError
from knockon.portfolio.files import read_tables
from knockon.portfolio.snapshot import Snapshot
from knockon.portfolio.sources import companyfacts as reader
from knockon.portfolio.sources.downloads import opened
from knockon.portfolio.sources.enrichment import Enrichment
from knockon.portfolio.sources.sec import accounts_of
from knockon.portfolio.tables import Tables
from knockon.portfolio.timeline.asof import as_of, latest_statements
from tests.registers import annual, companyfacts, filing, write_filer

Y2022 = "2022-12-31", "2022-01-01"


def read(path):
    with opened([path]) as (download,):
        filer = reader.filer_of(download)
        return filer and accounts_of(filer)


@pytest.fixture
def statements(tmp_path):
    return lambda facts, **how: read(write_filer(tmp_path, 7, "Acme", facts, **how)).statements


def test_no_figure_is_known_before_it_was_filed(tmp_path):
    facts = [
        *annual(2022, 1000),
        *filing("2023-06-01", "10-K/A", *Y2022, NetIncomeLoss=-20),
        *annual(2023, 1500),
        *filing("2024-02-20", "10-K", *Y2022, Assets=990, Revenues=900, InventoryNet=70),
        *filing("2024-04-01", "DEF 14A", *Y2022, NetIncomeLoss=-20_000),
    ]
    with opened([write_filer(tmp_path, 7, "Acme", facts)]) as files:
        frames = Enrichment(book=Tables.of({}), add=True).read(files).frames
    snapshot = Snapshot.from_tables(read_tables(frames).tables)

    def known(day, *items):
        rows = as_of(snapshot, pd.Timestamp(day)).statements
        rows = rows[rows["date"].dt.year == 2022]
        return rows.sort_values("available")[list(items)].fillna(0).tail(1).to_numpy().tolist()

    items = "total_assets", "net_income", "inventory"
    assert known("2023-02-19", *items) == []
    assert known("2023-02-20", *items) == known("2023-05-31", *items) == [[1000, 50, 0]]
    assert known("2023-06-01", *items) == known("2024-02-19", *items) == [[1000, -20, 0]]
    assert known("2024-02-20", *items) == known("2025-01-01", *items) == [[990, -20, 70]]
    newest = [latest_statements(as_of(snapshot, pd.Timestamp(f"2024-02-{d}"))) for d in (19, 20)]
    assert [rows["total_assets"].item() for rows in newest] == [1000, 1500]


def test_a_repeated_period_is_no_new_version_and_an_opening_balance_no_statement(statements):
    again = filing("2024-02-20", "10-K", *Y2022, Assets=1000, Revenues=900)
    opening = filing("2023-02-20", "10-K", "2022-01-01", None, Assets=800)
    forecast = filing("2023-02-20", "10-K", "2023-12-31", "2023-01-01", Assets=1, Revenues=1)
    assert len(statements([*annual(2022), *again, *opening, *forecast])) == 1


@pytest.mark.parametrize(
    ("end", "start", "months"),
    [
        ("2023-09-30", "2023-01-01", 9),
        ("2023-07-01", "2023-01-01", 6),
        ("2023-04-22", "2023-01-01", 3.7),
    ],
)
def test_a_quarterly_report_gives_the_year_to_date(statements, end, start, months):
    report = "2023-11-01", "10-Q", end
    quarter, year = (str((pd.Timestamp(end) - pd.Timedelta(days=n)).date()) for n in (90, 364))
    (row,) = statements(
        filing(*report, start, Assets=1000, Revenues=600, NetIncomeLoss=60)
        + filing(*report, quarter, Revenues=200, NetIncomeLoss=20, GrossProfit=5)
        + filing(*report, year, Revenues=800, NetIncomeLoss=80)
    )
    assert (row["months"], row["revenue"], row["net_income"]) == (months, 600, 60)
    assert "gross_profit" not in row


@pytest.mark.parametrize(
    ("tags", "expected"),
    [
        ({"StockholdersEquity": 300}, {"total_liabilities": 700, "equity": 300}),
        (
            {
                "StockholdersEquity": 300,
                "MinorityInterest": 50,
                "TemporaryEquityCarryingAmountAttributableToParent": 20,
                "RedeemableNoncontrollingInterestEquityCarryingAmount": 10,
            },
            {"total_liabilities": 620, "equity": 350},
        ),
        (
            {
                "StockholdersEquityIncludingPortionAttributableToNoncontrollingInterest": -100,
                "MinorityInterest": 50,
            },
            {"total_liabilities": 1100, "equity": -100},
        ),
        ({"LiabilitiesAndStockholdersEquity": 1000}, {"total_liabilities": None}),
        (
            {"Revenues": 20, "RevenueFromContractWithCustomerExcludingAssessedTax": 199},
            {"revenue": 199},
        ),
        ({"SalesRevenueGoodsNet": 70, "SalesRevenueServicesNet": 30}, {"revenue": 100}),
        (
            {"Revenues": 90, "SalesRevenueNet": 100, "GrossProfit": 30, "CostOfRevenue": 60},
            {"revenue": 90},
        ),
        ({"LongTermDebt": 100, "LongTermDebtCurrent": 30}, {"long_term_debt": 70}),
        ({"InterestExpense": -5}, {"interest_expense": None}),
    ],
)
def test_items_are_worked_out_from_the_tags(statements, tags, expected):
    (row,) = statements(filing("2023-02-20", "10-K", *Y2022, Assets=1000, NetIncomeLoss=1, **tags))
    assert {item: row.get(item) for item in expected} == expected


def test_a_restatement_under_a_new_tag_replaces_the_old_figure(statements):
    retagged = {"RevenueFromContractWithCustomerExcludingAssessedTax": 850}
    later = filing("2024-02-20", "10-K", *Y2022, Assets=1000, **retagged)
    assert [row["revenue"] for row in statements(annual(2022) + later)] == [900, 850]


def test_ifrs_in_the_filers_own_currency_and_not_its_translation(tmp_path):
    report = "2023-04-20", "20-F"
    facts = [
        *filing(*report, *Y2022, "USD", Assets=100, Revenue=50),
        *filing(*report, *Y2022, "CNY", Assets=700, Equity=200, Revenue=350, ProfitLoss=7),
        *filing(*report, "2021-12-31", "2021-01-01", "CNY", Assets=600, Revenue=300),
    ]
    accounts = read(write_filer(tmp_path, 7, "Acme", facts, "ifrs-full"))
    assert accounts.currency == "CNY"
    assert [(row["revenue"], row.get("total_liabilities")) for row in accounts.statements] == [
        (300, None),
        (350, 500),
    ]


def test_only_the_needed_members_of_the_bulk_zip_are_parsed_whole(tmp_path):
    whole = json.dumps(companyfacts(8, "Other Corp", annual(2022)))
    with zipfile.ZipFile(tmp_path / "companyfacts.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("CIK7.json", json.dumps(companyfacts("7", "ACME INC", annual(2022))))
        archive.writestr("CIK8.json", whole[:-20])
        archive.writestr("CIK9.json", "{}")

    def enriched(name):
        book = read_tables(pd.DataFrame({"id": ["a"], "name": [name]})).tables
        with opened([tmp_path / "companyfacts.zip"]) as files:
            return Enrichment(book=book).read(files)

    assert enriched("Acme, Inc.").frames["statements"]["total_assets"].tolist() == [1000]
    with pytest.raises(InputError, match=r"companyfacts.zip/CIK8.json: is not JSON, or is cut"):
        enriched("Other Corp")


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.json", b"[1]", "no JSON object"),
        ("a.json", b"", "not JSON"),
        ("a.json", b'{"name": 1}', "no `cik`"),
        ("a.json", b'{"cik": 1, "entityName": "A"}', "no `facts`"),
        ("a.json", b'{"a":' + b"[" * 100, "nested too deeply"),
        ("a.json", b'{"cik":1,"entityName":"A","facts":' + b"[" * 100_000, "nested too deeply"),
        ("a.json", b'{"cik":1,"entityName":"A",' + b" " * 300_000, "limit of 200,000 bytes"),
        ("a.json.gz", gzip.compress(b'{"cik": 1}' * 50)[:-12], "damaged or cut short"),
        ("a.zip", b"PK not really", "damaged or cut short"),
        ("a.xlsx", b"", "no register's download"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_files_are_refused(tmp_path, monkeypatch, name, content, message):
    monkeypatch.setattr(reader, "FILE_BYTES", 200_000)
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=message):
        read(tmp_path / name)


@pytest.mark.parametrize("name", ["a.zip", "a.json.gz"])
def test_a_file_that_unpacks_too_far_is_refused(tmp_path, monkeypatch, name):
    monkeypatch.setattr("knockon.portfolio.files.limits.PACKING_ALLOWANCE_BYTES", 10_000)
    content = b"{" + b" " * 1_000_000
    (tmp_path / "a.json.gz").write_bytes(gzip.compress(content))
    with zipfile.ZipFile(tmp_path / "a.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a.json", content)
    with pytest.raises(InputError, match="over 200 times its size"):
        read(tmp_path / name)


JUNK = st.one_of(
    st.sampled_from([None, True, [], {}, [[]], "", "0001-01-01", "9999-12-31", 10**400, -1, 0]),
    st.floats(),
    st.text(max_size=5),
)


@settings(max_examples=60)
@given(st.data())
def test_a_spoiled_file_is_read_or_refused(tmp_path_factory, data):
    content = json.loads(json.dumps(companyfacts(7, "Acme", annual(2022)[:6:5])))
    node = content
    for _ in range(data.draw(st.integers(1, 7))):
        if not isinstance(node, dict | list):
            break
        parent = node
        key = data.draw(st.sampled_from([*node][::-1] if isinstance(node, dict) else [0]))
        node = node[key]
    parent[key] = data.draw(JUNK)
    path = tmp_path_factory.getbasetemp() / "spoiled.json"
    path.write_text(json.dumps(content)[: data.draw(st.none() | st.integers(0, 400))])
    with suppress(InputError):
        accounts = read(path)
        assert all(row["date"] <= row["available"] for row in accounts.statements)
