"""Names for ids, from a first load through review, the next quarter, undoing and a backup."""

import os
from pathlib import Path
from unittest.mock import patch

import pandas as pd
import pytest

import knockon as library
from knockon.graphstore import aliases, portfolios, searching
from knockon.graphstore.facts import storing
from knockon.graphstore.results import audit, overrides
from knockon.graphstore.results.publication import publishing
from knockon.portfolio.errors import Conflict
from knockon.workers.operations.data.loading import Load
from knockon.workers.operations.data.options import LoadOptions
from tests.integration.browser import Tab, chromium

MUELLER, VEGA, ODD = "Müller Castings GmbH", "Vega NV", "=<b>Apex</b> Ltd"
ODD_PLC = ODD.replace("Ltd", "plc")
ENTITIES = f"id,staff\n{MUELLER},1\n{VEGA},2\n{ODD},3\n"
SPEND = {"MUELLER CASTINGS G.M.B.H.": 10, "Vega Holding NV": 20, VEGA: 30, ODD_PLC: 40}


def relations(spend):
    rows = "".join(f"{name},ACME,supplies,{amount}\n" for name, amount in spend.items())
    return f"source,target,type,amount\n{rows}"


@pytest.fixture
def book(knockon, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (folder := Path("book")).mkdir()
    (folder / "entities.csv").write_text(ENTITIES)
    (folder / "relations.csv").write_text(relations(SPEND))
    with patch.dict(os.environ, knockon.environment, clear=True):
        yield folder


def spend(name):
    return library.tables(name)["relations"].groupby("source")["amount"].sum().to_dict()


def decisions(name):
    return library.aliases(name).set_index("name")["decision"].to_dict()


def test_names_over_time(knockon, book, name):
    said = knockon("load", book, "-p", name)
    assert f"'MUELLER CASTINGS G.M.B.H.' is '{MUELLER}'" in said.stdout
    assert spend(name) == {MUELLER: 10, "Vega Holding NV": 20, VEGA: 30, ODD_PLC: 40}

    review = Path(f"{name}-review.csv")
    rows = pd.read_csv(review)
    assert rows["name"].tolist() == [f"'{ODD_PLC}", "Vega Holding NV"]
    assert "No row is decided" in knockon.refused("aliases", "decide", review, "-p", name)
    rows.assign(decision=["Match", "no"]).to_csv(review, index=False)
    result = knockon.json("aliases", "decide", review, "-p", name, "--reason", "Asked them.")
    decided = {MUELLER: 10, "Vega Holding NV": 20, VEGA: 30, ODD: 40}
    assert (result["revision"], spend(name)) == (2, decided)
    assert library.load(book, name).revision == 2
    assert [entry["action"] for entry in knockon.json("audit", "-p", name)] == [
        *("names matched", "alias decided", "alias decided")
    ]

    before = decisions(name)
    appended = pd.DataFrame({"id": ["Vega N.V."], "date": "2024-12-31", "revenue": 5.0})
    library.load({"statements": appended}, name, append=True)
    assert library.tables(name)["statements"]["id"].tolist() == [VEGA]
    library.undo(3, name)
    assert decisions(name) == before
    library.undo(4, name)
    assert decisions(name) == before | {"Vega N.V.": "match"}

    found = library.match(pd.DataFrame({"name": [ODD_PLC, "vega", "Zenith AG"]}), name)
    assert found["decision"].tolist() == ["match", "match", "new"]
    assert found["id"].tolist()[:2] == [ODD, VEGA]

    with pytest.warns(UserWarning, match="load all the files again"):
        library.undo_alias(ODD_PLC, name)
    with pytest.raises(library.InputError, match="count it twice"):
        library.load(book / "relations.csv", name, append=True)
    assert spend(name) == decided
    library.load(book, name, replace=True)
    assert (spend(name)[ODD_PLC], decisions(name)[ODD_PLC]) == (40, "review")
    with pytest.raises(library.InputError, match="merged into itself"):
        library.decide_aliases(
            [{"name": a, "id": b, "decision": "match"} for a, b in [(VEGA, ODD), (ODD, VEGA)]], name
        )

    knockon("backup", "names.zip", "-p", name)
    knockon("restore", "names.zip", "--as", f"{name}_copy")
    assert decisions(f"{name}_copy") == decisions(name)
    query = "MATCH (a:Alias|PastAlias {portfolio: $p}) RETURN a.name"
    assert len(library.cypher(query, p=name))
    knockon("portfolios", "delete", name, "--yes")
    assert library.cypher(query, p=name).empty


def test_aliases_count_only_with_their_load_and_never_over_a_newer_decision(store, book, name):
    library.load({"entities": pd.read_csv(book / "entities.csv")}, name)
    read = Load.read(store, name, book, LoadOptions())
    add = storing.add

    def dying(writer, *arguments):
        add(writer, *arguments)
        writer.commit()
        raise MemoryError

    with patch.object(storing, "add", dying), pytest.raises(MemoryError):
        read.apply(store)
    assert not decisions(name)
    assert store.run("MATCH (a:Alias {portfolio: $p}) RETURN a", p=name) == []

    library.decide_aliases(portfolio=name, name="Vega Holding NV", decision="match", id=VEGA)
    with pytest.raises(Conflict, match="changed meanwhile"):
        read.apply(store)
    assert list(aliases.stored(store, portfolios.find(store, name))) == ["Vega Holding NV"]


def test_a_merge_loses_no_override_and_no_alias(store, book, name):
    library.load(book, name)
    library.decide_aliases(portfolio=name, name="Zenith AG", decision="match", id=ODD_PLC)
    store.update("MATCH (e:Entity {portfolio: $p}) SET e.grade = 'B'", p=name)

    def override(firm):
        with publishing(store, portfolios.find(store, name)) as publication:
            overrides.override(
                publication, firm, "G", audit.Decision(by="ann", action="overridden")
            )

    merge = {"portfolio": name, "name": ODD_PLC, "decision": "match"}
    override(ODD_PLC)
    with pytest.raises(library.InputError, match="overridden to the grade G"):
        library.decide_aliases(**merge)
    override(ODD)
    assert library.decide_aliases(**merge)["merged"] == 1
    assert searching.find(store, name, "zenith").ids.to_pylist() == [ODD]
    assert library.aliases(name).set_index("name")["id"]["Zenith AG"] == ODD


def test_close_calls_are_decided_on_the_page(server, http, book, name):
    files = [("files", (path.name, path.read_bytes())) for path in book.iterdir()]
    http.done(f"/portfolios/{name}/uploads", files=files)
    job = http.done(f"/portfolios/{name}/matches", json={"names": [{"name": "VEGA N.V."}]})
    (found,) = http.json(f"/jobs/{job['id']}/tables/matches")["items"]
    assert (found["id"], found["score"], found["candidates"][0]["id"]) == (VEGA, 1, VEGA)
    with chromium() as browser:
        tab = Tab(browser.new_page())
        tab.page.goto(server.link)
        tab.find("navigation").wait_for()
        tab.page.goto(f"{server.url}/#/names?portfolio={name}")
        tab.shows(ODD_PLC)
        tab.find("combobox", f"Decision on {ODD_PLC}").select_option(
            label=f"The same firm as {ODD}"
        )
        tab.find("combobox", "Decision on Vega Holding").select_option(label="A firm of its own")
        tab.click("button", "Apply decisions")
        tab.shows("Firms merged: 1")
        tab.shows("There are no close calls")
        tab.click("tab", "Rejected")
        tab.click("button", "Undo Vega Holding NV")
        tab.shows("It is a close call again")
        assert [row[0] for row in tab.rows("Close calls")] == ["Vega Holding NV"]
        review = b"name;id;decision\nVega Holding NV;Vega NV;match\n"
        tab.page.get_by_label("review file").set_input_files(
            {"name": "review.csv", "mimeType": "text/csv", "buffer": review}
        )
        tab.shows("as revision 3")
        assert not tab.errors
    assert spend(name) == {MUELLER: 10, VEGA: 50, ODD: 40}
