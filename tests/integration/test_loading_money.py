import pandas as pd
import pytest

from knockon.graphstore.facts.loading import Mode, load
from knockon.graphstore.facts.pull import pull
from knockon.portfolio.errors import InputError
from knockon.portfolio.files import ReadOptions, read_tables
from knockon.portfolio.money import Unit
from knockon.workers.operations.data.loading import what_is_stored


def tape(amount, header="Amount (EUR)"):
    return pd.DataFrame({"Loan ID": ["L1"], "Lender": "Bank", "Borrower": "A", header: amount})


def sheets(header="Total assets (EUR k)", date="2023-12-31", **columns):
    return pd.DataFrame({"id": ["Bank", "A"], "date": date, header: [9000, 1000], **columns})


def append(store, name, frames, dry_run=False, **options):
    tables = read_tables(frames, ReadOptions(**options), what_is_stored(store, name)).tables
    return load(store, name, tables, Mode.APPEND, dry_run=dry_run)


def test_a_portfolio_keeps_its_unit_through_monthly_tapes(store, name):
    load(store, name, read_tables({"statements": sheets(), "relations": tape(200_000)}).tables)
    append(store, name, tape(190_000))
    snapshot = pull(store, name)
    assert snapshot.relations["amount"].tolist() == [190]
    assert snapshot.money.unit == Unit("EUR", 1e3)
    with pytest.raises(InputError, match="states no unit"):
        append(store, name, tape(180_000, "Amount"))

    in_euros = read_tables(
        {"statements": sheets("Total assets (EUR)"), "relations": tape(9)}
    ).tables
    with pytest.raises(InputError, match="in EUR thousands, but these are in EUR"):
        load(store, name, in_euros)
    load(store, name, in_euros, Mode.REPLACE)
    assert pull(store, name).money.unit == Unit("EUR", 1)
    assert pull(store, name, revision=1).money.unit == Unit("EUR", 1e3)


def test_a_portfolio_without_a_recorded_unit_is_given_one(store, name):
    load(store, name, read_tables(sheets("total_assets")).tables)
    store.update("MATCH (r:Revision {portfolio: $name}) REMOVE r.money", name=name)
    later = sheets(date="2024-12-31")
    with pytest.raises(InputError, match="1,000 times larger"):
        append(store, name, later, unit="EUR")
    append(store, name, later, unit="EUR thousands")
    snapshot = pull(store, name)
    assert sorted(snapshot.statements["total_assets"]) == [1000, 1000, 9000, 9000]
    assert snapshot.money.unit == Unit("EUR", 1e3)


@pytest.mark.parametrize("dry_run", [False, True])
def test_a_quarter_is_appended_only_with_its_months(store, name, dry_run):
    load(store, name, read_tables(sheets(revenue=[800, 400])).tables)
    quarter = sheets(date="2024-03-31", revenue=[200, 100])
    with pytest.raises(InputError, match="part of a year"):
        append(store, name, quarter, dry_run)
    assert append(store, name, quarter.assign(months=3), dry_run).changes["statements"].added == 2
