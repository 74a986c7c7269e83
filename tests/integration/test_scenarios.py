"""Scenarios and memos at every door, on the book of their guide."""

from pathlib import Path

import pandas as pd
import pytest

from knockon.graphstore.query import read_only
from tests.integration.browser import Tab, chromium
from tests.integration.server import Client
from tests.integration.test_manual import follow_to_the_letter
from tests.test_docs import ROOT, blocks

GUIDE = ROOT / "docs/scenarios.md"
CHAIN = "/portfolios/chain"


@pytest.fixture(scope="module")
def folder(knockon, tmp_path_factory):
    """Where the guide was followed."""
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder := tmp_path_factory.mktemp("scenarios"))
        for name, value in knockon.environment.items():
            patch.setenv(name, value)
        with pytest.warns(UserWarning, match="not validated|A factor moves"):
            follow_to_the_letter(GUIDE, knockon)
    yield folder
    knockon("portfolios", "delete", "chain", "--yes")


def test_the_guide_and_what_it_stores(folder, knockon, store):
    firms = pd.read_csv(folder / "slump/firms.csv").set_index("id")
    assert firms["fails"].dropna().to_dict() == {"shop": "direct", "yarn": "network"}
    memo = (folder / "memo-shop.html").read_text(encoding="utf-8")
    assert "not validated" in memo
    assert "model reference-1" in memo

    knockon("backup", backup := Path(folder, "chain.zip"), "--portfolio", "chain")
    knockon("restore", backup, "--as", "chain_copy")
    listed = knockon.json("scenarios", "--portfolio", "chain_copy")
    assert {"recession", "slump"} <= {each["name"] for each in listed}
    answer = read_only(store, blocks(GUIDE, "cypher")[0], {"portfolio": "chain_copy"})
    assert {row[1] for row in answer.rows} == {"shop", "mill", "yarn"}
    knockon("portfolios", "delete", "chain_copy", "--yes")
    assert store.run("MATCH (n:Finding {portfolio: 'chain_copy'}) RETURN count(n)")[0][0] == 0


def test_over_http(folder, http, server):
    path = f"{CHAIN}/scenarios/10%25 down"
    assert not http.put(path, json={"rows": [{"id": "shop", "fails": True}]}).json()["replaced"]
    assert http.put(path, json={"rows": [{"id": "Shop", "fails": True}]}).status_code == 404
    assert http.put(path, json={}).json()["replaced"]
    assert http.json(path)["rows"] == []
    summary = http.done(f"{CHAIN}/scenario-runs", json={"name": "10% down"})["result"]["summary"]
    assert summary["loss"] == summary["loss_before"] > 0
    with Client(server.url, server.read_token) as reader:
        assert reader.delete(path).status_code == 403
        memo = reader.done(f"{CHAIN}/memos", json={"firm": "bank"})["result"]
    assert "No PD in use" in memo["html"]
    assert "Others owe it 350" in memo["html"]
    assert http.delete(path).status_code == 200
    assert http.get(path).status_code == 404


def test_on_the_page(folder, server):
    with chromium() as browser:
        tab = Tab(browser.new_page())
        tab.page.goto(server.link)
        tab.page.goto(f"{server.url}/#/scenarios?portfolio=chain&edit=1")
        tab.page.get_by_label("Name", exact=True).fill("typed")
        tab.page.get_by_label("Industry").select_option("Retail")
        tab.page.get_by_label("Change", exact=True).fill("-30%")
        tab.click("button", "Save the scenario")
        tab.click("button", "Run the scenario")
        assert [row[0] for row in tab.rows("Firms, by added loss")][:2] == ["shop", "yarn"]
        tab.shows("Through the network")
        assert not tab.errors
