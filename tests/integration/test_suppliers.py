"""Supplier risk from the guide's files to the page, against the real services."""

import os
from pathlib import Path
from unittest.mock import patch
from urllib.parse import urlencode

import pandas as pd
import pytest
from playwright.sync_api import expect

from knockon.graphstore.query import read_only
from tests.integration.browser import Tab, chromium
from tests.integration.test_manual import follow_to_the_letter
from tests.test_docs import ROOT, blocks

GUIDE = ROOT / "docs/suppliers.md"


@pytest.fixture(scope="module")
def folder(knockon, tmp_path_factory):
    """Where the guide has been followed, which leaves the portfolio `radio`."""
    with pytest.MonkeyPatch.context() as changes, patch.dict(os.environ, knockon.environment):
        changes.chdir(tmp_path_factory.mktemp("suppliers"))
        follow_to_the_letter(GUIDE, knockon)
        yield Path.cwd()
    knockon("portfolios", "delete", "radio", "--yes")


def test_the_guides_findings_are_in_the_graph_and_in_its_backup(folder, knockon, store):
    written = pd.read_csv(folder / "suppliers.csv", index_col="id")
    assert written.loc["Chipmaker", "revenue_at_risk"] == pytest.approx(10 * (273 - 21 - 14))
    assert "only its direct suppliers fail" in (folder / "losses.html").read_text()
    knockon("backup", folder / "radio.zip", "-p", "radio")
    knockon("restore", folder / "radio.zip", "--as", "radio_again")
    (query,) = blocks(GUIDE, "cypher")
    rows = read_only(store, query, {"portfolio": "radio_again"}).rows
    assert [row[0] for row in rows] == ["Chipmaker", "Casework", "Labelprint"]
    assert rows[0][1:4] == pytest.approx([2, 350, 10.5])
    knockon("portfolios", "delete", "radio_again", "--yes")
    assert not read_only(store, query, {"portfolio": "radio_again"}).rows


def test_shared_scenarios_over_http(folder, http):
    pds = [{"id": "Casework", "pd": 1}, {"id": "North Boards", "pd": 1}]
    asked = {"rule": "supply", "buyer": "Radio", "pds": pds, "scenarios": 1000, "shards": 2}
    summary = http.done("/portfolios/radio/simulations", json=asked)["result"]["summary"]
    assert summary["overall"]["with_contagion"]["expected_loss"] == pytest.approx(max(525, 260))


def test_the_page_ranks_suppliers_and_stops_one(folder, server):
    with chromium() as browser, browser.new_context() as context:
        tab = Tab(context.new_page())
        tab.page.goto(server.link)
        expect(tab.page.locator("h1")).to_be_visible()
        tab.page.goto(f"{tab.page.url}#/firm?{urlencode({'portfolio': 'radio', 'id': 'Radio'})}")
        tab.click("link", "Its suppliers")
        tab.click("button", "Rank the suppliers")
        tab.shows("The suppliers of Radio")
        tab.click("tab", "Shared")
        assert tab.rows("Shared suppliers") == [
            ["Chipmaker", "2", "Unrated", "9.59%", "350", "2", "North Boards; South Boards"]
        ]
        tab.click("button", "Remove Radio")
        tab.click("button", "Rank the suppliers")
        tab.shows("All suppliers")
        assert tab.rows("Suppliers")[0][:4] == ["North Boards", "575", "525", "Unrated"]
        tab.click("link", "North Boards")
        tab.click("button", "What if it fails?")
        tab.shows("Under the supply chain rule")
        assert ["Radio", "0", "525", "14.4%"] in [row[:4] for row in tab.rows("Firms hit")]
        assert not tab.errors
