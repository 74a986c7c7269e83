"""What registers add to a book, and what its next load keeps of that."""

from dataclasses import replace

import pandas as pd
import pytest

from knockon.graphstore.facts.appending import merge
from knockon.portfolio.errors import InputError
from knockon.portfolio.files import ReadOptions, Stored, read_tables
from knockon.portfolio.money import Unit
from knockon.portfolio.snapshot import Snapshot
from knockon.portfolio.sources.downloads import opened
from knockon.portfolio.sources.enrichment import Enrichment
from knockon.portfolio.sources.keeping import with_register_facts
from knockon.portfolio.standing import standing
from knockon.portfolio.tables import REGISTER_COLUMNS, Kind, Tables, conform
from knockon.portfolio.timeline.days import record_end
from knockon.portfolio.timeline.observations import observe
from tests.registers import annual, consolidated, lei, record, write_filer, write_rows

FIRMS = {"id": ["a", "m", "r"], "name": ["ACME INC", "Müller Guss GmbH", "Rio Verde plc"]}


def book(unit=None, entities=FIRMS, **others):
    frames = {name: pd.DataFrame(rows) for name, rows in {"entities": entities, **others}.items()}
    return read_tables(frames, ReadOptions(unit=unit)).tables


def enriched(tables, *paths, **how):
    """The book with the news appended, and the enrichment."""
    with opened(paths) as files:
        found = Enrichment(book=tables, **how).read(files)
    if not found.frames:
        return tables, found
    marks = {c: Kind.TEXT for rows in found.frames.values() for c in rows if c in REGISTER_COLUMNS}
    stored = Stored(pd.Index(tables.entities["id"]), tables.kinds)
    news = read_tables(found.frames, ReadOptions(kinds=marks), stored).tables
    kinds = {name: {**tables.kinds[name], **news.kinds[name]} for name in tables.kinds}
    merged = {
        name: merge(name, *(conform(getattr(each, name), kinds[name]) for each in (tables, news)))
        for name in found.frames
    }
    return Tables.of(dict(tables.frames()) | merged, kinds, money=tables.money), found


def owners(tables):
    owns = tables.relations[["source", "target", "start", "end"]].astype("str").fillna("")
    return set(owns.itertuples(index=False, name=None))


def kept(stored, given):
    return with_register_facts(given, dict(stored.frames()), stored.kinds)


@pytest.fixture
def downloads(tmp_path):
    write_filer(tmp_path, 7, "Acme, Inc.", annual(2021, 4000) + annual(2022, 5000))
    write_filer(tmp_path, 8, "Rio Verde Ltd", annual(2022))
    write_filer(tmp_path, 9, "Top Group Corp", annual(2022, 90_000))
    records = [
        record("m", "MÜLLER GUSS GMBH"),
        record("h", "Müller Beteiligungen AG"),
        record("t", "Top Group Corp", "US"),
        record("x", "Stranger SA"),
    ]
    write_rows(tmp_path / "lei2.csv", records)
    links = [consolidated("m", "h"), consolidated("h", "t"), consolidated("x", "t")]
    write_rows(tmp_path / "rr.csv", links)
    return tmp_path


def test_certain_matches_get_accounts_and_parents_once(downloads):
    tables, found = enriched(book(), downloads)
    assert found.links[["id", "identifier", "decision"]].to_numpy().tolist() == [
        ["m", lei("m"), "match"],
        ["a", "0000000007", "match"],
        ["r", "0000000008", "review"],
        [lei("t"), "0000000009", "match"],
    ]
    assert owners(tables) == {
        (lei("h"), "m", "2015-03-01", ""),
        (lei("t"), lei("h"), "2015-03-01", ""),
    }
    assert tables.relations["share"].isna().all()
    assert tables.entities["name"].tolist() == [
        *FIRMS["name"],
        *("Müller Beteiligungen AG", "Top Group Corp"),
    ]
    assert tables.statements["id"].tolist() == ["a", "a", lei("t")]
    assert tables.features("entities") == tables.features("relations") == {}
    assert not enriched(tables, downloads)[1].frames

    write_filer(downloads, 7, "Renamed Co", annual(2021, 4000) + annual(2022, 5000) + annual(2023))
    news = enriched(tables, downloads)[1].frames
    assert list(news) == ["statements"]
    assert news["statements"]["date"].tolist() == [pd.Timestamp("2023-12-31")]


def test_a_decision_is_applied_and_remembered(downloads):
    tables, found = enriched(book(), downloads)
    accepted = found.links.replace({"decision": {"review": "match"}})
    assert "r" in enriched(tables, downloads, decisions=accepted)[0].statements["id"].tolist()

    refused, _ = enriched(tables, downloads, decisions=found.links.replace("review", "new"))
    again = enriched(refused, downloads)[1]
    assert not again.frames
    assert "r" not in again.links["id"].tolist()
    with pytest.raises(InputError, match="from an earlier run"):
        enriched(tables, downloads, decisions=found.links.replace("match", "new"))
    with pytest.raises(InputError, match="'yes' as a `decision`"):
        enriched(tables, downloads, decisions=found.links.replace("review", "yes"))


def test_identifiers_come_before_names(downloads):
    firms = {
        "id": ["a", "b", lei("m")],
        "name": ["Acme Inc", "Brand X", None],
        "cik": [55, 8, None],
    }
    tables, _ = enriched(book(entities=firms), downloads / "rr.csv", *downloads.glob("*.json"))
    assert tables.statements["id"].tolist() == ["b"]
    assert {(source, target) for source, target, *_ in owners(tables)} == {
        (lei("h"), lei("m")),
        (lei("t"), lei("h")),
    }


def test_a_parent_that_may_be_in_the_book_is_not_added_beside_it(downloads):
    firms = {"id": ["m", "h"], "name": ["Müller Guss GmbH", "Müller Beteiligungen GmbH"]}
    tables, found = enriched(book(entities=firms), *downloads.glob("*.csv"))
    assert (len(tables.entities), len(tables.relations)) == (2, 0)
    assert "The parents of 'm' wait for your review: you may have them." in found.notes
    decisions = found.links.replace("review", "match")
    tables, _ = enriched(tables, *downloads.glob("*.csv"), decisions=decisions)
    assert ("h", "m", "2015-03-01", "") in owners(tables)


def test_a_new_parent_ends_the_old_link_and_an_old_file_changes_nothing(
    downloads, tmp_path_factory
):
    tables, _ = enriched(book(), downloads)
    later = [
        consolidated("m", "x", "2024-02-01", updated="2024-03-01"),
        consolidated("h", "t", end="2024-05-01"),
    ]
    tables, _ = enriched(tables, write_rows(tmp_path_factory.mktemp("later") / "rr.csv", later))
    assert owners(tables) == {
        (lei("h"), "m", "2015-03-01", "2024-02-01"),
        (lei("x"), "m", "2024-02-01", ""),
        (lei("t"), lei("h"), "2015-03-01", "2024-05-01"),
    }
    assert enriched(tables, downloads)[1].frames.get("relations", pd.DataFrame({"target": []}))[
        "target"
    ].tolist() == [lei("x")]


def test_the_users_own_figures_and_stakes_come_first(downloads):
    own = {"id": ["a"], "date": ["2022-12-25"], "total_assets": [5.1]}
    stake = {"source": ["r"], "target": ["m"], "type": ["owns"], "share": [0.6]}
    tables, found = enriched(book("USD thousands", statements=own, relations=stake), downloads)
    assert tables.statements["total_assets"].tolist() == [5.1, 4]
    assert len(tables.relations) == 1
    assert "Kept your majority owner of 'm', where GLEIF has another." in found.notes

    _, found = enriched(book("USD", statements=own), downloads / "CIK0000000007.json")
    assert "statements" not in found.frames
    assert "far from those in your own statements" in found.notes[-1]


def test_one_currency(downloads):
    acme = downloads / "CIK0000000007.json"
    _, found = enriched(book(), acme, unit=Unit("EUR", 1))
    assert "statements" not in found.frames
    assert "they are in USD, and the portfolio is in EUR" in found.notes[-1]
    with pytest.raises(InputError, match="--unit USD"):
        enriched(book(), acme, has_amounts=True)
    write_filer(downloads, 6, "Nippon KK", annual(2022, currency="JPY"))
    tables, found = enriched(Tables.of({}), *downloads.glob("*.json"), add=True)
    assert (found.unit, tables.statements["id"].nunique()) == (Unit("USD", 1), 3)


def test_the_next_full_load_keeps_what_still_belongs_to_its_firms(downloads):
    stored, _ = enriched(book(), downloads)
    same = kept(stored, book())
    assert same.kinds == stored.kinds
    for table, rows in stored.frames():
        pd.testing.assert_frame_equal(getattr(same, table), rows, check_like=True)

    without_m = kept(stored, book(entities={"id": ["a"], "name": ["Acme, Inc."]}))
    assert without_m.entities["id"].tolist() == ["a"]
    assert (len(without_m.statements), len(without_m.relations)) == (2, 0)

    shuffled = kept(stored, book(entities=FIRMS | {"id": ["m", "r", "a"]}))
    assert (len(shuffled.entities), len(shuffled.statements), len(shuffled.relations)) == (3, 0, 0)

    corrected = kept(stored, book(entities=FIRMS | {"cik": [55, None, None]}))
    assert "a" not in corrected.statements["id"].tolist()

    own = {"id": ["a"], "date": ["2022-12-31"], "total_assets": [5100]}
    statements = kept(stored, book(statements=own)).statements
    assert statements.loc[statements["id"] == "a", "total_assets"].tolist() == [5100, 4000]

    exported = replace(stored, statements=stored.statements[:0])
    assert kept(stored, exported).statements.empty


def test_later_filings_and_added_parents_are_no_record_of_survival(downloads):
    ids = [*FIRMS["id"], "z"]
    own = [{"id": id, "date": f"{y}-12-31", "cash": 1} for id in ids for y in (2016, 2017, 2018)]
    events = {"id": ["z"], "type": ["default"], "date": ["2019-04-15"]}
    before = book("USD", {"id": ids, "name": [*FIRMS["name"], "Z"]}, statements=own, events=events)
    before, after = map(Snapshot.from_tables, (before, enriched(before, downloads)[0]))
    assert len(after.statements) == len(before.statements) + 3
    assert record_end(after) == record_end(before)
    assert standing(after).set_axis(after.entities["id"])[ids].tolist() == standing(before).tolist()
    labelled = [observe(each).dropna(subset="label")["id"].tolist() for each in (before, after)]
    assert labelled[0] == labelled[1] != []
