"""Tables and columns that are known by their everyday headers, and those that are not guessed."""

from dataclasses import asdict

import pandas as pd
import pytest

from knockon.portfolio.files import InvalidInput, ReadOptions, Stored, read_tables

PANEL = "Company,Year,Defaulted?,Turnover\nAcme,2022,no,10\nAcme,2023,yes,8\nBolt,2023,no,5\n"


def options_of(reading):
    return [each.option for table in reading.summary.tables.values() for each in table.suggestions]


def stored_as(tables):
    filled = {name: list(frame.dropna(axis=1, how="all")) for name, frame in tables.frames()}
    return Stored(pd.Index(tables.entities["id"]), tables.kinds, tables.money, filled)


@pytest.mark.parametrize(
    "header",
    [
        "Company,Year,Defaulted?,Turnover",
        "Kundennummer,Geschäftsjahr,Ausfall,Umsatz",
        "公司名称,年度,是否违约,营业收入",
        "borrower_id,Fiscal year,Default (Y/N),Revenues",
    ],
)
def test_a_flat_sheet_needs_no_option(saved, header):
    tables = read_tables(saved(book=header + PANEL[PANEL.index("\n") :])).tables
    assert tables.entities["id"].tolist() == ["Acme", "Bolt"]
    assert tables.statements["date"].dt.year.tolist() == [2022, 2023, 2023]
    assert tables.labels["label"].tolist() == [0, 1, 0]
    (item,) = tables.features("statements")
    assert item in ("turnover", "revenue")


def test_a_number_is_the_id_before_a_name(saved):
    text = "Company,Customer No,LEI\nAcme,007,1\nBolt,008,2\n"
    entities = read_tables(saved(book=text)).tables.entities
    assert entities[["id", "name", "lei"]].iloc[0].tolist() == ["007", "Acme", "1"]


@pytest.mark.parametrize(
    ("text", "features", "suggested"),
    [
        ("Customer ID,Loan\nA,1\nA,2\nB,3\n", ["customer_id", "loan"], []),
        ("Customer ID,Supplier No,Failed\nA,X,0\nB,Y,1\n", ["customer_id", "supplier_no"], None),
        ("id,Year\nA,1999\nB,2005\n", ["year"], ["--date Year"]),
        ("id,Default\nA,0.02\nB,0.3\nC,0.1\n", ["default"], []),
        ("id,Failed,Bankrupt\nA,0,0\nB,1,1\n", ["failed", "bankrupt"], None),
        ("id,Status\nA,ok\nB,ok\nC,gone\n", ["status"], ["--label Status --positive gone"]),
        ("id,Assets\nA,1\n", ["assets"], ["--map total_assets=Assets"]),
        ("id,Inventories (days),Revenues %\nA,1,2\n", ["inventories_days", "revenues"], []),
        ("id,Sales,Revenues\nA,1,2\n", ["sales", "revenues"], []),
        ("id,at,lt\nA,1,2\n", ["at", "lt"], []),
    ],
)
def test_what_is_in_doubt_stays_a_feature(saved, text, features, suggested):
    reading = read_tables(saved(book=text))
    assert list(reading.tables.features("entities")) == features
    assert options_of(reading) == suggested or (suggested is None and len(options_of(reading)) == 2)


def test_an_outcome_is_not_taken_beside_other_outcomes(saved):
    firms = "id,Defaulted\nA,1\nB,0\n"
    reading = read_tables(saved(entities=firms, events="id,type\nB,lawsuit\n"))
    assert reading.tables.labels.empty
    assert options_of(reading) == ["--map entities.label=Defaulted"]


def test_stored_features_keep_their_names(saved):
    text = "id,Bilanzsumme,Defaulted\nA,5,1\nB,6,0\n"
    as_before = ReadOptions(columns={"bilanzsumme": "Bilanzsumme", "defaulted": "Defaulted"})
    old = read_tables(path := saved(book=text), as_before).tables
    appended = read_tables(path, stored=stored_as(old))
    reloaded = read_tables(path, ReadOptions(features=old.kinds))
    for reading in (appended, reloaded):
        assert list(reading.tables.features("entities")) == ["bilanzsumme", "defaulted"]
        assert options_of(reading) == ["--label Defaulted"]


def test_appended_names_do_not_become_new_firms_beside_numbered_ones(saved):
    old = read_tables(saved(book="Customer No,Company\n1,Acme\n2,Bolt\n")).tables
    with pytest.raises(InvalidInput, match="has no id column"):
        read_tables(saved(book="Company,Staff\nAcme,3\n"), stored=stored_as(old))


@pytest.mark.parametrize(
    ("text", "relation"),
    [
        ("Supplier,Customer,Spend,Balance\nA,B,9,2", ["A", "supplies", "B", 9, 2, None]),
        ("Kreditnehmer,Kreditgeber,Betrag\nB,A,9", ["A", "lends_to", "B", 9, None, None]),
        ("Borrower ID,Guarantor,Bank,EAD\nB,G,A,9", ["A", "lends_to", "B", 9, None, None]),
        ("Lender,Borrower,Relationship\nA,B,main bank", ["A", "lends_to", "B", None, None, None]),
        ("Subsidiary,Parent,Ownership %\nB,A,60", ["A", "owns", "B", None, None, 0.6]),
        ("From,To,Relationship,Amount\nA,B,Guarantees,9", ["A", "guarantees", "B", 9, None, None]),
    ],
)
def test_a_file_of_any_name_is_relations_by_its_parties(saved, text, relation):
    relations = read_tables(saved(export=text)).tables.relations.astype(object)
    columns = ["source", "type", "target", "amount", "receivable", "share"]
    assert relations.where(relations.notna(), None)[columns].iloc[0].tolist() == relation


def test_an_edge_lists_weights_are_its_amounts_unless_some_are_negative(saved):
    edges, options = "Sourceid,Targetid,Weights\n1,2,5\n", ReadOptions(relation_type="lends_to")
    assert read_tables(saved(edges=edges), options).tables.relations["amount"].tolist() == [5]
    signed = read_tables(saved(edges=edges + "2,3,-1\n"), options)
    assert "cannot be the amount while it has 1 negative value" in str(signed.summary)


def test_firms_with_a_bank_are_no_loans(saved):
    tables = read_tables(saved(book="Borrower,Bank,Total assets\nB,A,9\n")).tables
    assert (tables.entities["id"].tolist(), len(tables.relations)) == (["B"], 0)


def test_several_files_are_known_by_their_columns_and_results_are_not_read(saved):
    folder = saved(
        clients="Company,Sector\nAcme,retail\nBolt,steel\n",
        accounts=PANEL,
        purchases="Supplier,Customer,Spend\nBolt,Acme,4\n",
        scores="id,date,pd,revenue\nAcme,2023,0.5,1\n",
    )
    summary = read_tables(folder).summary
    origins = {name: table.origin.removesuffix(".csv") for name, table in summary.tables.items()}
    assert origins == {
        "entities": "clients",
        "statements": "accounts",
        "relations": "purchases",
        "labels": "accounts",
    }
    assert "scores.csv was not read" in str(summary)


def test_headers_that_differ_by_a_sign_stay_apart_in_any_order_and_alone(saved):
    old = read_tables(saved(book="id,DPD>30,DPD<30,Margin %,Margin\nA,1,2,3,4\n")).tables
    assert list(old.features("entities")) == ["dpd_gt_30", "dpd_lt_30", "margin_pct", "margin"]
    new = read_tables(saved(book="id,Margin %,DPD<30\nA,5,6\n"), stored=stored_as(old)).tables
    assert list(new.features("entities")) == ["margin_pct", "dpd_lt_30"]


def test_a_preview_shows_input_that_would_be_refused(saved):
    folder = saved(
        entities="Ref,Status,Staff\nA,ok,1\nB,gone,lots\nC,ok,2\n", old="x,y\n1,2\n", spare="z\n1\n"
    )
    sheets, options = {}, ReadOptions(read_as={"spare.csv": "none"})
    with pytest.raises(InvalidInput, match="2 problems"):
        read_tables(folder, options, watch=lambda s: sheets.update({s.origin: asdict(s)}))
    assert [sheets[name]["table"] for name in ("old.csv", "spare.csv")] == [None, None]
    firms = sheets["entities.csv"]
    assert (firms["table"], firms["rows"]) == ("entities", 3)
    assert firms["first_rows"][1] == ["B", "gone", "lots"]
    ref, status, staff = firms["columns"]
    assert ref["suggestions"][0]["option"] == "--map entities.id=Ref"
    assert (status["role"], status["values"], staff["kind"]) == (
        "feature",
        ["ok", "gone"],
        "number",
    )
