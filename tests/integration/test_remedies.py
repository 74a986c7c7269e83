"""The supervisor's guide, and then its portfolio from Python, Cypher, a backup and the page."""

import os
from unittest.mock import patch

import pandas as pd
import pytest

import knockon as library
from knockon.graphstore.query import read_only
from tests.integration.browser import Tab, chromium
from tests.integration.test_manual import follow_to_the_letter
from tests.integration.test_web import visit
from tests.test_docs import ROOT, blocks

GUIDE = ROOT / "docs/remedies.md"
PORTFOLIO = "banks"
LABELS = {"StressRange", "EstimatedLoan", "BreakingPoint", "ReverseStress", "Support", "Mitigation"}


@pytest.fixture(scope="module")
def folder(knockon, tmp_path_factory):
    """Where the guide has been followed."""
    with pytest.MonkeyPatch.context() as patched:
        patched.chdir(path := tmp_path_factory.mktemp("remedies"))
        follow_to_the_letter(GUIDE, knockon)
    yield path
    knockon("portfolios", "delete", PORTFOLIO, "--yes")


def findings(store, portfolio):
    query = (
        "MATCH (f:Finding)-[:OF]->(:Analysis {portfolio: $portfolio}) "
        "RETURN [label IN labels(f) WHERE label IN $labels][0] AS label, count(*)"
    )
    rows = read_only(store, query, {"portfolio": portfolio, "labels": list(LABELS)}).rows
    return {label: count for label, count in rows if label}


def test_the_guide_leads_to_its_decision(folder, store):
    fails_in = pd.read_csv(folder / "range/entities.csv", index_col="id")["fails_in"]
    assert fails_in[["Alder", "Birch"]].between(0.5, 1, inclusive="neither").all()
    (query,) = blocks(GUIDE, "cypher")
    rescued = read_only(store, query, {"portfolio": PORTFOLIO}).rows
    assert [row[0] for row in rescued] == ["Alder", "Birch"]
    assert [row[1] for row in rescued] == pytest.approx([0, 16], abs=1e-5)


def test_estimates_stay_out_of_the_facts_and_findings_go_with_their_portfolio(
    folder, knockon, store
):
    shock, backup = folder / "shock.csv", folder / "totals.zip"
    with patch.dict(os.environ, knockon.environment, clear=True):
        library.load(str(folder / "banks/entities.csv"), "totals")
        result = library.reconstruct(str(shock), "totals", networks=20)
        assert list(library.tables("totals")) == ["entities"]
        with pytest.raises(library.InputError, match="knockon reconstruct"):
            library.stress(shock, "totals")
    loans = (result.tables["estimated_loans"]["case"] == "median").sum()
    assert findings(store, "totals") == {"StressRange": 5, "EstimatedLoan": loans}
    knockon("backup", backup, "--portfolio", "totals")
    knockon("portfolios", "delete", "totals", "--yes")
    assert not findings(store, "totals")
    knockon("restore", backup)
    assert findings(store, "totals") == {"StressRange": 5, "EstimatedLoan": loans}
    knockon("portfolios", "delete", "totals", "--yes")
    assert findings(store, PORTFOLIO).keys() == LABELS


def test_the_page_asks_each_question_and_shows_its_answer(folder, server):
    def pick(label, firm):
        tab.find("combobox", label).fill(firm)
        tab.click("option", firm)

    with chromium() as browser:
        tab = Tab(browser.new_page())
        visit(tab, server.link, "remedies", portfolio=PORTFOLIO)
        pick("The firm that is to fail", "Birch")
        pick("The firms to strike", "Cedar")
        tab.click("button", "Find the smallest shock")
        assert [row[0] for row in tab.rows("From the shock to the target")] == ["Cedar", "Birch"]

        tab.click("tab", "Support")
        pick("Add a firm", "Cedar")
        tab.page.get_by_label("--budget").fill("20")
        tab.click("button", "Plan the support")
        assert [row[:2] for row in tab.rows("The plan")] == [["Cedar", "20"]]

        tab.click("tab", "Cut or guarantee")
        pick("The lender", "Birch")
        pick("The borrower", "Cedar")
        tab.click("button", "Compare")
        assert tab.rows("Before and after")[0][1:] == ["36", "0", "36"]

        tab.click("tab", "From totals")
        tab.find("table", "Earlier results").get_by_role("link").click()
        tab.shows("estimates, not facts")
        assert "Birch" in [row[0] for row in tab.rows("Each bank")]
        assert not tab.errors
