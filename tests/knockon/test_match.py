"""`knockon match` against another table, which needs no service."""

import json

import pandas as pd
import pytest
from typer.testing import CliRunner

import knockon
from knockon.cli.app import app

REGISTER = pd.DataFrame({"CIK": ["0012", "13"], "name": ["VEGA CORP /DE/", "=Apex Inc"]})


@pytest.fixture(autouse=True)
def _no_services(monkeypatch):
    monkeypatch.delattr("knockon.services.stack.Stack")


def test_each_row_gets_its_id_score_and_decision_as_text(tmp_path):
    names, register, out = (tmp_path / f"{name}.csv" for name in ("names", "register", "out"))
    names.write_text("Supplier name,Site\nVega Corporation,a\n=Apex Holding Inc,b\nZenith AG,c\n")
    REGISTER.to_csv(register, index=False)
    typed = ["match", names, "--against", register, "--out", out, "--json"]
    done = CliRunner().invoke(app, list(map(str, typed)))
    assert json.loads(done.stdout) == {"out": str(out), "match": 1, "review": 1, "new": 1}
    found = pd.read_csv(out, dtype="str").fillna("")
    assert found[["name", "id", "decision", "site"]].to_numpy().tolist() == [
        ["Vega Corporation", "0012", "match", "a"],
        ["'=Apex Holding Inc", "13", "review", "b"],
        ["Zenith AG", "", "new", "c"],
    ]


@pytest.mark.parametrize(
    "columns",
    [
        {"name": ["Vega Corp"], "id": ["7"]},
        {"Counterparty": ["Vega Corp"]},
        {"Whoever": ["Vega"]},
        {"Trading name": ["Vega"], "Site": ["a"]},
        {"cik": [12]},
        {"name": ["Formerly Sirius Inc"], "CIK": [12]},
    ],
)
def test_the_names_are_found_under_everyday_headers(columns):
    found = knockon.match(pd.DataFrame(columns, index=[5]), against=REGISTER)
    assert found.loc[5, ["id", "decision"]].tolist() == ["0012", "match"]


def test_a_register_goes_by_its_own_key():
    found = knockon.match([{"name": "Vega"}], against=REGISTER.assign(**{"Vendor No": ["a", "b"]}))
    assert found["id"].tolist() == ["a"]


def test_a_table_without_names_is_refused():
    with pytest.raises(knockon.InputError, match="--map name=HEADER"):
        knockon.match(pd.DataFrame({"site": ["a"], "staff": [3]}), against=REGISTER)
