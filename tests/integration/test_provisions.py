"""The credit officer's guide, followed to the letter, and its result at the other doors."""

import os
from unittest.mock import patch

import pandas as pd
import pytest

import knockon as library
from tests.integration.browser import Tab, chromium
from tests.integration.test_manual import follow_to_the_letter
from tests.test_docs import ROOT, blocks

GUIDE = ROOT / "docs/provisions.md"
COUNT = "MATCH (n:Provision {portfolio: $portfolio}) RETURN count(n) AS n"


@pytest.fixture(autouse=True)
def _services(knockon, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with patch.dict(os.environ, knockon.environment, clear=True):
        yield


def test_the_guide_and_the_other_doors(knockon, http):
    follow_to_the_letter(GUIDE, knockon)
    facilities = pd.read_csv("q1/facilities.csv")
    (query,) = blocks(GUIDE, "cypher")
    stored = library.cypher(query, portfolio="officer")
    assert stored["p.provision"].tolist() == pytest.approx(facilities["provision"][:2].tolist())

    knockon("backup", "officer.zip", "-p", "officer")
    knockon("portfolios", "delete", "officer", "--yes")
    assert library.cypher(COUNT, portfolio="officer")["n"][0] == 0
    knockon("restore", "officer.zip")
    (last,) = http.json("/portfolios/officer/analyses", kind="provisions", limit=1)["items"]
    changes = http.json(f"/portfolios/officer/provisions/{last['id']}/changes")["items"]
    assert [row["cause"] for row in changes] == ["defaulted", "new", "repaid"]
    paid_up = pd.DataFrame({"key": ["L4"], "dpd": [0]})
    library.load({"relations": paid_up}, "officer", append=True)
    pds = pd.read_csv("pds.csv").to_dict("records")

    def haulier(day):
        asked = {"pds": pds, "as_of": day, "trial": True}
        job = http.done("/portfolios/officer/provisions", json=asked)
        rows = http.json(f"/jobs/{job['id']}/tables/facilities", having="facility", equal="L4")
        return rows["items"][0]["stage"], rows["items"][0]["clear_since"]

    assert haulier("2025-06-30") == (3, "2025-06-30")
    assert haulier("2025-03-31") == (2, "2025-03-31"), "a correction counts from December's stage"
    knockon("portfolios", "delete", "officer", "--yes")


def test_the_page_provides_with_the_stored_pds(knockon, server, name):
    firms = {"id": ["<b>A", "B"], "date": "2025-12-31", "total_assets": 100, "revenue": 90}
    firms |= {"total_liabilities": [50, 95], "net_income": [8, -9], "ebit": [10, -5]}
    firms |= {"current_assets": 40, "current_liabilities": [20, 60], "retained_earnings": [30, -9]}
    loans = {
        "source": "K",
        "target": ["<b>A", "B"],
        "type": "lends_to",
        "amount": 10,
        "dpd": [20, 0],
    }
    with pytest.warns(UserWarning):  # noqa: PT030
        library.run({"statements": pd.DataFrame(firms), "relations": pd.DataFrame(loans)}, name)
    with pytest.warns(UserWarning, match="not validated on this book"):
        result = library.provisions(name)
    query = "MATCH (n:Entity {portfolio: $name}) RETURN sum(n.expected_loss) AS loss"
    with pytest.warns(UserWarning, match="not validated"):
        assert result.summary["provision"] == pytest.approx(
            library.cypher(query, name=name)["loss"][0]
        )

    with chromium() as browser:
        tab = Tab(browser.new_page())
        tab.page.goto(server.link)
        tab.page.wait_for_selector("h1")
        tab.page.goto(f"{server.url}/#/provisions?portfolio={name}")
        tab.shows("A default loses 45% of what is unsecured")
        assert [row[1] for row in tab.rows("Facilities")] == ["B", "<b>A"]
        tab.page.get_by_text("Staging", exact=True).click()
        tab.page.get_by_label("--stage-2-days").fill("15")
        tab.click("button", "Work out provisions")
        tab.shows("More than 15 days past due")
        assert [row[:2] for row in tab.rows("Stages")] == [["Stage 1", "1"], ["Stage 2", "1"]]
        tab.click("tab", "Stage 2")
        assert len(tab.rows("Stage 2")) == 1
        tab.click("tab", "PDs to maturity")
        assert len(tab.rows("PDs to maturity")) == 6
        assert not tab.errors
    knockon("portfolios", "delete", name, "--yes")
