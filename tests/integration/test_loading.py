"""What a portfolio remembers of its files, undoing a load, and loading from databases."""

import os
import sqlite3
from contextlib import closing
from dataclasses import replace
from unittest.mock import patch

import pandas as pd
import pytest

import knockon as library
from knockon.graphstore import portfolios
from knockon.graphstore.facts.pull import pull

HEADER = "Nr;Stichtag;Aktiva;Lage\n"
OPTIONS = ("--id", "Nr", "--date", "Stichtag", "--map", "total_assets=Aktiva", "--label", "Lage")
OPTIONS += ("--positive", "rot", "--decimal", ",", "--date-order", "dmy", "--unit", "EUR thousands")


@pytest.fixture(autouse=True)
def _services(knockon):
    with patch.dict(os.environ, knockon.environment, clear=True):
        yield


def quarter(folder, day, assets):
    """Only the options say that 1.250 is 1250, that the day comes first, and what `rot` means."""
    path = folder / f"bilanz {day[-4:]}.csv"
    path.write_text(f"{HEADER}a;{day};{assets};rot\nb;{day};2.500;blau\n")
    return path


def figures(name, day):
    tables = library.tables(name)
    rows = tables["statements"].merge(tables["labels"], on=["id", "date"])
    return rows[rows["date"] == day].set_index("id").loc["a", ["total_assets", "label"]].tolist()


def test_a_portfolio_remembers_how_its_files_were_read(knockon, name, tmp_path):
    knockon("load", quarter(tmp_path, "01/02/2021", "1.250"), "-p", name, *OPTIONS)
    knockon("backup", tmp_path / "backup.zip", "-p", name)
    name += "_restored"
    knockon("restore", tmp_path / "backup.zip", "--as", name)

    said = knockon("load", quarter(tmp_path, "01/02/2022", "1.300"), "-p", name, "--append").stdout
    assert "Read as last time" in said
    assert "--positive rot" in said
    assert figures(name, "2022-02-01") == [1300, 1]

    library.load(quarter(tmp_path, "01/02/2023", "1.350"), name, append=True, positive="blau")
    assert figures(name, "2023-02-01") == [1350, 0]
    library.undo(3, name)
    library.load(quarter(tmp_path, "01/02/2023", "1.350"), name, append=True)
    assert figures(name, "2023-02-01") == [1350, 1]

    other = tmp_path / "statements.csv"
    other.write_text("id,date,total_assets (EUR)\na,2024-02-01,1400000.500\n")
    library.load(other, name, append=True)
    assert library.tables(name)["statements"]["total_assets"].max() == 2500
    assert 1400.0005 in library.tables(name)["statements"]["total_assets"].round(4).tolist()

    library.load(other, name, append=True, forget=True)
    knockon.refused("load", quarter(tmp_path, "01/02/2025", "1.450"), "-p", name, "--append")


def test_the_same_firms_under_other_ids_do_not_double_a_book(knockon, name, tmp_path):
    path = tmp_path / "sheet.csv"
    path.write_text("Ref,Handle,exposure\n1,k,100\n2,l,250\n3,m,75\n4,n,30\n")
    knockon("load", path, "-p", name, "--id", "Ref")
    again = ("load", path, "-p", name, "--id", "Handle")
    refusal = knockon.refused(*again)
    assert "--replace" in refusal
    assert "--append" not in refusal
    assert "count them twice" in knockon.refused(*again, "--append")
    assert knockon.json(*again, "--append", "--as-new", "--dry-run")["revision"] == 2
    knockon(*again, "--replace")
    assert library.tables(name)["entities"]["exposure"].sum() == 455


def test_undoing_gives_the_earlier_revision_back_once(knockon, store, http, name):
    firms = pd.DataFrame({"id": ["bank", "a", "b"], "code": [1, 2, 3]})
    loans = pd.DataFrame({"source": "bank", "target": ["a", "b"], "type": "lends_to"})
    loans = loans.assign(key=["1", "2"], amount=[10, 20], start="2020-01-01")
    library.load({"entities": firms, "relations": loans}, name, unit="EUR thousands")
    assert "first load" in knockon.refused("undo", 1, "-p", name)
    others = pd.DataFrame({"id": ["a", "z"], "code": ["x", "y"], "exposure": [5, 6]})
    library.load({"entities": others}, name, unit="USD", replace=True)

    path = f"/portfolios/{name}"
    done = http.done(f"{path}/undo", json={"revision": 2, "reason": "The wrong file."})["result"]
    assert (done["undone"], done["revision"], done["changes"]["relations"]["added"]) == (2, 3, 2)
    assert http.post(f"{path}/undo", json={"revision": 2}).status_code == 409
    head = portfolios.find(store, name)
    first, third = (portfolios.revision(store, head, number) for number in (1, 3))
    its_own = {"number": 1, "finished": first.finished, "stamps": first.stamps, "undoes": None}
    its_own |= {"by": first.by}
    assert replace(third, **its_own) == first
    assert pull(store, name).fingerprint() == pull(store, name, revision=1).fingerprint()
    assert http.json(f"{path}/firms/a")["exposure"] == 10
    (entry,) = http.json(f"{path}/audit")["items"]
    assert [entry[key] for key in ("action", "by", "reason")] == [
        *("load undone", "HTTP API", "The wrong file.")
    ]

    assert "is at revision 4" in knockon("undo", 3, "-p", name).stdout
    assert pull(store, name).fingerprint() == pull(store, name, revision=2).fingerprint()


def test_a_run_from_a_database_and_an_undone_alias(knockon, name, tmp_path):
    firms = pd.DataFrame({"Wer": ["Brandt GmbH", "Okafor Ltd", "Lindqvist AB"], "Aktiva": 800})
    firms = firms.assign(total_liabilities=[200, 790, 400], revenue=900, net_income=[90, -90, 30])
    with closing(sqlite3.connect(tmp_path / "bank.db")) as database:
        firms.to_sql("kunden", database, index=False)
    source = (f"sqlite:///{tmp_path / 'bank.db'}", "--table", "kunden", "-p", name)
    knockon.refused("run", *source, "--id", "Niemand", "--out", tmp_path)
    assert name not in [each["name"] for each in knockon.json("portfolios")]
    knockon("run", *source, "--id", "Wer", "--map", "total_assets=Aktiva", "--out", tmp_path)
    assert knockon.json("load", *source)["revision"] == 1

    spend = {"source": ["BRANDT GMBH"], "target": "Okafor Ltd", "type": "supplies"}
    library.load({"relations": pd.DataFrame(spend)}, name, append=True)
    assert [each["name"] for each in knockon.json("aliases", "-p", name)] == ["BRANDT GMBH"]
    said = knockon("undo", 2, "-p", name).stdout
    assert "The PDs are of revision 1, and the data is now at revision 3" in said
    assert knockon.json("aliases", "-p", name) == []


def test_a_command_loads_from_neo4j_and_keeps_no_password(knockon, store, address, name):
    query = "entities=UNWIND ['a', 'b'] AS id RETURN id, 7 AS staff"
    url = address.uri.replace("//", f"//{address.user}:{address.password}@")
    done = knockon("load", url, "-p", name, "--query", query)
    assert library.tables(name)["entities"]["staff"].tolist() == [7, 7]
    kept = store.run(
        "MATCH (n:KnockonPortfolio|Revision|AuditEntry|KnockonJob) "
        "WHERE $name IN [n.name, n.portfolio] RETURN properties(n)",
        name=name,
    )
    assert address.password not in f"{kept}{done.stdout}{done.stderr}"
    with patch.dict(knockon.environment, KNOCKON_SOURCE_PASSWORD=address.password):
        assert knockon.json("load", address.uri, "-p", name, "--query", query)["revision"] == 1


def test_no_upload_can_name_a_database(knockon, http, name, tmp_path):
    with closing(sqlite3.connect(tmp_path / "bank.db")) as database:
        pd.DataFrame({"id": ["private"]}).to_sql("entities", database, index=False)
    url, path = f"sqlite:///{tmp_path / 'bank.db'}", f"/portfolios/{name}/uploads"
    assert http.post(path, data={"files": url}).status_code == 422
    assert http.post(path, files={"files": (url, "id\na\n")}).status_code == 422
    fields = dict.fromkeys(["source", "path", "url", "table", "tables", "query", "queries"], url)
    http.done(path, files={"files": ("sqlite:me@bank.csv", f"id\n{url}\n")}, data=fields)
    assert library.tables(name)["entities"]["id"].tolist() == [url]

    library.load(url, name, replace=True)
    assert library.tables(name)["entities"]["id"].tolist() == ["private"]
