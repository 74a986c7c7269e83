"""Stress tests, rankings, loss distributions and running jobs, in real Chromium."""

from urllib.parse import urlencode

import pandas as pd
import pytest
from playwright.sync_api import expect

from tests.integration import debtor
from tests.integration.browser import Tab, chromium

NAME = "web_analyses"
DEBTOR = "Dürr <b>& Co</b>"


@pytest.fixture(scope="module")
def browser(http):
    debtor.upload(http, NAME)
    with chromium() as browser:
        yield browser


@pytest.fixture
def visit(browser, server):
    """Opens a screen in a new tab. No tab may have had a fault of its own."""
    tabs = []

    def opened(screen, link=server.link, **parameters):
        tabs.append(tab := Tab(context.new_page()))
        tab.page.goto(link)
        expect(tab.page.locator("h1")).to_be_visible()
        tab.page.goto(f"{server.url}/#/{screen}?{urlencode({'portfolio': NAME, **parameters})}")
        return tab

    with browser.new_context(reduced_motion="reduce") as context:
        yield opened
    assert [said for tab in tabs for said in tab.errors if "409" not in said] == []


def hold(tab, path):
    """The next submission stays on its way until the list's only item is let go."""
    held = []
    tab.page.route(
        f"**/{path}?*",
        lambda route: held.append(route) if route.request.method == "POST" else route.continue_(),
        times=1,
    )
    return held


def test_a_stress_test_is_replaced_named_rerun_compared_and_deleted(visit):
    tab = visit("stress")
    for _ in range(2):
        tab.find("combobox", "Add a firm").fill("Dürr")
        tab.click("option", "Dürr")
    tab.shows("That is in the shock already")
    expect(tab.page.locator(".blows li")).to_have_count(1)

    held = hold(tab, "stress-tests")
    tab.find("button", "Run the stress test").focus()
    tab.press("Enter", "Enter")
    tab.shows("That is under way already")
    tab.page.get_by_label("--rule").select_option("debtrank")
    tab.page.get_by_label("--name").fill("Worst")
    tab.click("button", "Run the stress test")
    result = tab.page.locator(".description")
    expect(result).to_have_text(
        f"{DEBTOR} (D) loses 100% of external assets. Under the DebtRank rule."
    )
    held[0].continue_()
    tab.shows("The earlier run has given way")
    expect(tab.page.locator(".cascade").get_by_role("link", name="Harbour Bank")).to_be_visible()
    tab.page.get_by_label("--rule").select_option("furfine")
    tab.shows("The settings have changed")
    expect(result).to_be_hidden()

    tab.page.reload()
    assert f"{DEBTOR}\nD" in tab.rows("Firms hit")[1]
    saved = pd.read_excel(tab.download("Download as XLSX: Firms hit").path(), engine="openpyxl")
    assert saved["result_of"].str.contains("Under the DebtRank rule").all()
    tab.page.get_by_label("Rerun on the newest data").select_option("furfine")
    tab.click("button", "Rerun")
    expect(result).to_contain_text("Under the Furfine rule, with 55% recovered")
    tab.click("button", "Compare")
    bank = tab.rows("Firm by firm")[0]
    assert (bank[0], bank[1], bank[3], bank[5]) == ("Harbour Bank\nB", "5,000", "2,250", "−2,750")

    tab.open("Analyses")
    expect(tab.find("table", "Analyses").locator("tbody tr")).to_have_count(3)
    tab.click("button", "Pin stress")
    tab.shows("Pinned")
    tab.click("button", "Delete stress")
    tab.page.get_by_label("--reason").press("Enter")
    expect(tab.find("table", "Analyses").locator("tbody tr")).to_have_count(2)
    tab.page.get_by_label("--days").fill("7")
    tab.click("button", "Save the policy")
    tab.shows("once it is 7 days old")


def test_a_reader_fails_a_firm_that_only_trades_and_nothing_is_stored(visit, server, http):
    stored = http.json(f"/portfolios/{NAME}/analyses")["total"]
    tab = visit("firm", server.read_only_link, id="M")
    tab.click("button", "What if it fails?")
    tab.shows("The Mill (M) fails. Under the supply chain rule")
    tab.shows("Of all the firms' output in a year")
    tab.shows("It is not stored")
    tab.click("link", "Change the shock")
    expect(tab.find("checkbox", "The Mill fails")).to_be_checked()
    expect(tab.page.get_by_label("--rule")).to_have_value("supply")
    assert http.json(f"/portfolios/{NAME}/analyses")["total"] == stored


def test_the_networks_table_has_receivables(visit):
    tab = visit("network", id="S1")
    tab.click("tab", "Table")
    assert tab.rows("Relations in the drawing")[0][3:] == ["300", "50"]


def test_changes_run_side_by_side_and_a_second_tab_cannot_roll_back_further(visit, http):
    http.done(f"/portfolios/{NAME}/models", json={})
    tab = visit("models")
    held = hold(tab, "scorings")
    tab.click("button", "Score again")
    tab.find("checkbox", "Make it the active model").check()
    tab.click("button", "Train")
    tab.shows("reference-2 is the active model")
    held[0].continue_()
    tab.shows("The portfolio is scored by reference-2")

    tabs = [tab, visit("models")]
    for each in tabs:
        each.click("button", "Roll back to reference-1")
    for each, said in zip(tabs, ["scored by reference-1", "active model already"], strict=True):
        each.page.get_by_label("--reason").press("Enter")
        each.shows(said)


def test_rankings_and_loss_distributions(visit, http):
    tab = visit("systemic")
    tab.click("button", "Rank the firms")
    assert tab.rows("Systemic firms")[0][:2] == [f"{DEBTOR}\nD", "2,475"]

    pds = {"pds": [{"id": "D", "pd": 0.05}], "scenarios": 2_000}
    job = http.done(f"/portfolios/{NAME}/simulations", json=pds)
    tab = visit("losses", analysis=job["result"]["summary"]["analysis"])
    tab.click("tab", "Lenders")
    expect(tab.find("img", "The distribution")).to_contain_text("99% VaR 2,250")
    expect(tab.page.locator(".histogram rect")).to_have_count(2)
    tab.page.get_by_label("--confidence").fill("90")
    tab.shows("The settings have changed")
