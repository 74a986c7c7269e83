"""The web page in real Chromium, against the real server, Neo4j and worker."""

import re
from urllib.parse import quote, urlencode

import pandas as pd
import pytest
from playwright.sync_api import expect

from knockon.portfolio.economy import generate
from tests.integration.browser import Tab, chromium

PORTFOLIO = "web/100% #1?"
ODD_ID = "a/b%2F#c?d=e&f"
HTML = "<img src=x onerror=alert(1)><b>Acme</b>"
CYPHER = "'}) DETACH DELETE e //"
FORMULA = '=HYPERLINK("x","y")'
FAULTY = b"id,staff,label\nA,12,0\nB,lots,1\nA,7,0\nD,9,0\n"


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def tab(browser):
    with browser.new_context() as context:
        yield Tab(context.new_page())


@pytest.fixture(scope="module")
def workbook(tmp_path_factory):
    """A generated economy, and in it a chain of debts between three firms with awkward names.

    HTML owes CYPHER more than CYPHER's equity, and CYPHER owes FORMULA less than FORMULA's.
    """
    tables = dict(generate(300, seed=0).frames())
    ids, types = [ODD_ID, "cypher", "formula"], ["enterprise", "enterprise;lender", "enterprise"]
    sheets = {"total_assets": [9e3, 8e3, 5e4], "total_liabilities": [8e3, 7e3, 1e3], "revenue": 1e4}
    added = {
        "entities": {"id": ids, "name": [HTML, CYPHER, FORMULA], "type": types},
        "statements": {"id": ids, "date": tables["statements"]["date"].max(), **sheets},
        "relations": {"source": ids[1:], "target": ids[:2], "type": "lends_to", "amount": 6e3},
    }
    path = tmp_path_factory.mktemp("web") / "book.xlsx"
    as_text = {"options": {"strings_to_formulas": False}}
    with pd.ExcelWriter(path, engine="xlsxwriter", engine_kwargs=as_text) as book:
        for name, rows in tables.items():
            if len(rows):
                rows = pd.concat([rows, pd.DataFrame(added.get(name, {}))])
                rows.to_excel(book, sheet_name=name, index=False)
    return path


@pytest.fixture(scope="module")
def small(http):
    """A portfolio without a model, in which a hub supplies thirty firms."""
    relations = "source,target,type\n" + "".join(f"hub,c{n},supplies\n" for n in range(30))
    http.done("/portfolios/web_small/uploads", files={"files": ("relations.csv", relations)})
    return "web_small"


def visit(tab, link, screen, **parameters):
    tab.page.goto(link)
    expect(tab.page.locator("h1")).to_be_visible()
    tab.page.goto(f"{tab.page.url}#/{screen}?{urlencode(parameters)}")


def test_from_a_spreadsheet_to_a_stress_test(tab, server, http, workbook):
    tab.page.goto(server.link)
    upload_a_faulty_file_and_then_a_good_one(tab, workbook)
    train(tab)
    open_the_firm_by_keyboard(tab, http)
    explore_and_follow_a_path_by_keyboard(tab)
    step_through_its_failure(tab)
    query_and_download(tab)
    meet_it_on_the_other_screens(tab)
    list_the_firms_in_default(tab)
    see_who_loses_most_from_a_broad_shock(tab)

    assert tab.errors == []
    assert [sent.url for sent in tab.requests if not sent.url.startswith(f"{server.url}/")] == []
    submissions = [sent for sent in tab.requests if sent.method == "POST"]
    keys = [sent.headers["idempotency-key"] for sent in submissions if "/cypher" not in sent.url]
    assert len(set(keys)) == len(keys) > 5


def upload_a_faulty_file_and_then_a_good_one(tab, workbook):
    tab.open("Upload")
    tab.upload(PORTFOLIO, {"faulty.csv": FAULTY})
    problems = {tuple(row[:3]): row[3] for row in tab.rows("Problems")}
    assert problems.keys() == {("faulty.csv", "3", "staff"), ("faulty.csv", "4", "id")}
    assert "'lots' is not a number" in problems["faulty.csv", "3", "staff"]

    tab.page.get_by_label("Drop files here").set_input_files(workbook)
    tab.shows("It has outcomes to train a model on")
    read = {row[0] for row in tab.rows("Tables")}
    assert read == {"Entities", "Statements", "Relations", "Events"}
    tab.click("button", "Load into")
    tab.shows("is loaded, as revision 1")


def train(tab):
    tab.open("Models")
    tab.page.get_by_label("Model --model").select_option("logistic")
    tab.click("button", "Train")
    expect(tab.find("progressbar")).to_be_visible()
    tab.shows("logistic-1 is trained, and is the active model")
    tab.click("link", "Read its report")
    expect(tab.page.frame_locator("iframe[sandbox='']").locator("h1")).to_contain_text(PORTFOLIO)
    tab.open("Overview")
    expect(tab.find("heading", PORTFOLIO)).to_be_focused()
    assert tab.rows("Watch list")


def open_the_firm_by_keyboard(tab, http):
    tab.press("/")
    tab.page.keyboard.type("<img")
    expect(tab.find("listbox")).to_contain_text(HTML)
    tab.press("Enter")
    expect(tab.find("heading", HTML)).to_be_focused()
    stored = http.json(f"/portfolios/{quote(PORTFOLIO, safe='')}/firms/{quote(ODD_ID, safe='')}")
    tab.shows(f"{stored['pd']:.2%}")
    tab.shows(ODD_ID)

    tab.tab_to(tab.find("tab", "Explanation"))
    tab.press("Tab", "Enter")
    tab.shows(f"logistic-1 gives it a PD of {stored['pd']:.2%}")
    tab.tab_to(tab.find("link", "Open in the explorer"))
    tab.press("Enter")


def explore_and_follow_a_path_by_keyboard(tab):
    expect(tab.find("heading", f"Network of {HTML}")).to_be_focused()
    nodes = tab.find("application").get_by_role("button")
    expect(nodes).to_have_count(2)
    tab.tab_to(nodes.first)
    tab.press("PageDown", "Enter")
    expect(nodes.nth(1)).to_be_focused()
    expect(nodes.nth(2)).to_have_accessible_name(re.compile(re.escape(FORMULA)))

    tab.tab_to(tab.find("button", "Out of it"))
    tab.press("Enter")
    tab.tab_to(tab.find("radio", f"To {CYPHER}"))
    expect(tab.page.locator(".link-route .head")).to_have_count(1)
    tab.press("ArrowDown")
    tab.shows(f"{CYPHER} is borrower to {FORMULA}")
    expect(tab.page.locator(".link-route .head")).to_have_count(2)

    tab.page.go_back()
    expect(tab.page.locator("h1")).to_have_text(HTML)


def step_through_its_failure(tab):
    tab.click("button", "What if it fails?")
    tab.shows("Round 2 of 2")
    boxes = tab.page.locator(".cascade a:visible")
    expect(boxes).to_have_count(3)
    tab.find("slider").press("Home")
    expect(boxes).to_have_count(1)
    tab.click("button", "Next round")
    tab.shows("Round 1 of 2. 1 newly hit, 1 failing, 2,700 lost")
    expect(boxes.last).to_have_accessible_name(f"{CYPHER}: ✕ Fails, and loses 2,700")

    tab.page.reload()
    assert {row[0].splitlines()[0] for row in tab.rows("Firms hit")} == {HTML, CYPHER, FORMULA}
    sheet = pd.read_excel(tab.download("Download as XLSX: Firms hit").path(), engine="openpyxl")
    assert set(sheet["name"]) == {HTML, CYPHER, FORMULA}

    tab.click("link", "Change the shock")
    expect(tab.find("checkbox", f"{HTML} fails")).to_be_checked()
    tab.find("checkbox", "Textbook rules").check()
    tab.click("button", "Run the stress test")
    tab.shows("as in the textbook")
    tab.shows("Revision 1, as of 20")
    expect(boxes).to_have_count(3)


def query_and_download(tab):
    tab.open("Cypher")
    tab.page.get_by_label("Query").fill(
        "MATCH (a:Entity {portfolio: $portfolio})-[loan:LENDS_TO]->(b {name: $name}) "
        "RETURN a.name AS lender, a, loan, b"
    )
    tab.page.get_by_label("$name").fill(CYPHER)
    tab.page.get_by_label("Query").press("Control+Enter")
    assert [row[0] for row in tab.rows("Answer")] == [FORMULA]
    saved = pd.read_csv(tab.download("Download as CSV: Answer").path())
    assert saved["lender"].tolist() == [f"'{FORMULA}"]
    tab.click("tab", "Graph")
    expect(tab.find("application").get_by_role("button")).to_have_count(2)


def meet_it_on_the_other_screens(tab):
    tab.open("Groups")
    tab.click("button", "Find groups")
    parties = [f"{CYPHER}\ncypher", f"{HTML} ({ODD_ID})"]
    assert [*parties, "6,000", "1,000", "600%", "✕ Breached"] in tab.rows("Breaches")
    tab.open("Jobs")
    assert ["Groups", PORTFOLIO, "HTTP API", "Done"] in [row[:4] for row in tab.rows("Jobs")]
    tab.open("Firms")
    tab.page.get_by_label("Name or id", exact=True).fill("%2F#")
    tab.shows(HTML)


def list_the_firms_in_default(tab):
    tab.page.get_by_label("Name or id", exact=True).fill("")
    tab.find("checkbox", "In default").check()
    expect(tab.page.get_by_label("Standing", exact=True)).to_have_value("")
    firms = tab.find("table", "Firms")
    expect(firms.locator("tbody tr").last).to_contain_text("In default")
    expect(firms.get_by_role("button", name="Exposure")).to_be_visible()


def see_who_loses_most_from_a_broad_shock(tab):
    tab.open("Stress test")
    tab.click("tab", "A region or industry")
    tab.page.get_by_label("Region", exact=True).select_option("Capital")
    tab.click("button", "Add")
    tab.page.get_by_label("--rule").select_option("debtrank")
    tab.click("button", "Run the stress test")
    tab.shows("Sector unknown: 3 entities")
    hit = pd.read_excel(tab.download("Download as XLSX: Firms hit").path(), engine="openpyxl")
    drawn = set(tab.page.locator(".cascade a title").all_text_contents())
    for loss in ("loss", "knock_on_loss"):
        assert {f"{firm.name} ({firm.id})" for firm in hit.nlargest(10, loss).itertuples()} <= drawn


def test_a_flat_sheet_is_given_its_roles_and_a_wrong_load_is_undone(tab, server, http, name):
    rows = [f"K{n},{100 + n},{'rot' if n % 3 else 'blau'}" for n in range(6)]
    sheet = {"kunden.csv": "\n".join([f"Handle,exposure,{HTML}", *rows]).encode()}
    visit(tab, server.link, "upload")
    tab.upload(name, sheet)
    assert tab.rows("First rows of kunden.csv")[0][2:] == ["K0", "K1", "K2", "K3", "K4"]
    tab.shows("no model can give it PDs")
    tab.find("combobox", "Role of Handle").select_option(label="Leave it out")
    tab.click("button", "Read “Handle” after all")
    expect(tab.find("combobox", "Role of Handle")).to_be_visible()
    assert http.get(f"/portfolios/{name}").status_code == 404
    tab.click("button", "Load into")
    expect(tab.page.locator(".picker select")).to_have_value(name)

    expect(tab.find("radio", f"The open portfolio, {name}")).to_be_checked()
    tab.upload(None, sheet)
    tab.shows("holds these rows already")
    tab.find("combobox", "Role of Handle").select_option("id")
    tab.shows("Use --replace to put these in their place")
    tab.find("radio", "Add to it").check()
    tab.shows("appending would count them twice")
    expect(tab.find("button", "Load into")).to_have_count(0)
    tab.find("radio", "Replace it").check()
    tab.find("combobox", f"Role of {HTML}").select_option("label")
    tab.find("combobox", "that means failure").select_option("blau")
    expect(tab.find("table", "Tables")).to_contain_text("Labels")
    tab.click("button", "Load into")
    tab.shows("is loaded, as revision 2")
    stored = http.json(f"/portfolios/{name}")
    assert (stored["entities"], stored["labels"]) == (6, 6)

    second = Tab(tab.page.context.new_page())
    visit(second, server.link, "upload", portfolio=name)
    for each in (second, tab):
        each.click("button", "Undo revision 2")
    for each, said in ((tab, "Revision 2 is undone"), (second, "is at revision 3, not 2")):
        each.page.get_by_label("--reason").press("Enter")
        each.shows(said)
    expect(tab.find("button", "Bring revision 2 back")).to_be_visible()
    assert http.json(f"/portfolios/{name}")["labels"] == 0
    assert tab.errors == []


def test_suppliers_known_by_name_are_ranked_without_any_default(tab, server, name):
    accounts = (
        "Supplier name,revenue,total_assets,total_liabilities,ebit,net_income\n"
        "Brandt Förderbau GmbH,900,800,200,120,90\n"
        "Okafor Tooling Ltd.,300,400,390,-90,-120\n"
        "Lindqvist Papper AB,700,600,300,50,30\n"
        "Us,,,,,\n"
    )
    spend = (
        "Supplier,Customer,Spend\nBRANDT FÖRDERBAU GMBH,Us,10\nOkafor Tooling Ltd,Us,20\n"
        "Lindqvist Papper AB,Us,5\n"
    )
    visit(tab, server.link, "upload")
    tab.upload(name, {"entities.csv": accounts.encode(), "relations.csv": spend.encode()})
    tab.shows("the reference model will score it")
    tab.shows("BRANDT FÖRDERBAU GMBH")
    tab.click("button", "Load into")
    tab.click("button", "Next: score it with the reference model")
    tab.shows("reference-1 is the active model")
    tab.open("Firms")
    ranked = [row[0].split()[0] for row in tab.rows("Firms")]
    assert ranked[:3] == ["Okafor", "Lindqvist", "Brandt"]
    assert tab.errors == []


def test_the_token_leaves_the_address_and_a_wrong_one_is_asked_for_again(tab, server):
    tab.page.goto(server.url)
    tab.shows("This server asks for a token")
    tab.page.goto(f"{server.url}/#token=not-the-right-token")
    tab.shows("The server refused this token")
    assert tab.page.url == f"{server.url}/"
    tab.page.get_by_label("Link or token").fill(server.link)
    tab.press("Enter")
    expect(tab.find("link", "Jobs")).to_be_visible()


def test_a_hub_opens_a_page_at_a_time(tab, server, small):
    visit(tab, server.link, "network", portfolio=small, id="hub")
    tab.click("button", "Show 12 more of 18")
    tab.click("button", "Show 6 more of 6")
    tab.shows("30 of 30 shown")
    expect(tab.find("application").get_by_role("button")).to_have_count(31)
    tab.click("tab", "Table")
    assert len(tab.rows("Relations in the drawing")) == 30


def test_a_read_only_link_locks_what_would_store(tab, server, small):
    visit(tab, server.read_only_link, "models", portfolio=small)
    expect(tab.find("button", "Train")).to_be_disabled()
    expect(tab.find("button", "Train")).to_have_accessible_description(re.compile("read-only"))


def test_failures_are_told_and_can_be_tried_again(tab, server, small):
    visit(tab, server.link, "firm", portfolio=small, id="nobody")
    tab.shows("There is no entity 'nobody'")
    tab.page.context.set_offline(True)
    tab.open("Overview")
    tab.shows("The server does not answer")
    tab.page.context.set_offline(False)
    tab.click("button", "Try again")
    tab.shows("Next: train a model")
