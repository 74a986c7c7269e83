"""Finding firms, the Cypher console and the smaller screens, in Chromium, on one small book."""

import codecs
import signal
import socket
from datetime import date
from urllib.parse import urlencode, urlsplit

import pytest
from playwright.sync_api import expect

from knockon.graphstore.query import read_only
from tests.integration.browser import Tab, chromium

BOOK = "screens"
ROUTE = f"/portfolios/{BOOK}"
NAMES = ["Müller GmbH", "Société Générale S.A.", "Acme Holdings Ltd"]
FIRMS, WORSE = 40, 3


def sheet(worse=0):
    """A flat sheet, in which leverage rises with the id, and the first firms may turn `worse`."""
    rows = ["id,name,total_assets,total_liabilities,revenue,ebit,net_income"]
    for n in range(FIRMS):
        debts, profit = (990, -150) if n < worse else (100 + 20 * n, 150 - 5 * n)
        name = NAMES[n] if n < len(NAMES) else f"Firm {n}"
        rows.append(f"K{n:02},{name},1000,{debts},{'' if n == 7 else 900 + n},{profit},{profit}")
    return {"files": ("firms.csv", "\n".join(rows))}


@pytest.fixture(scope="module")
def book(http):
    """Scored on two revisions, and then once more."""
    http.done(f"{ROUTE}/uploads", files=sheet())
    http.done(f"{ROUTE}/models", json={})
    http.done(f"{ROUTE}/uploads", files=sheet(WORSE))
    return [http.done(f"{ROUTE}/scorings", json={})["result"] for _ in range(2)]


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def visit(browser, server):
    """Opens a screen in a tab of its own, which must end without an error."""
    with browser.new_context() as context:
        context.add_init_script(f"sessionStorage.setItem('knockon.token', '{server.token}')")
        tab = Tab(context.new_page())

        def screen(name, portfolio=BOOK, **parameters):
            tab.page.goto(
                f"{server.url}/#/{name}?{urlencode({'portfolio': portfolio, **parameters})}"
            )
            return tab

        yield screen
        assert [error for error in tab.errors if "status of 4" not in error] == []


@pytest.fixture(scope="module")
def hub(http):
    """A second portfolio, whose ids are names. One is spelled in two ways."""
    links = [f"Hub Ltd,c{n},supplies" for n in range(30)]
    links += [
        "c0,Müller Stahl GmbH,supplies",
        "c1,Müller Stahl Gesellschaft mit beschränkter Haftung,supplies",
    ]
    links += ["c2,Müller Stahl GmbH,supplies"]
    relations = "\n".join(["source,target,type", *links])
    http.done("/portfolios/screens_hub/uploads", files={"files": ("relations.csv", relations)})
    return "screens_hub"


def found(http, portfolio=BOOK, **query):
    return [firm["id"] for firm in http.json(f"/portfolios/{portfolio}/firms", **query)["items"]]


def first_firm(tab):
    return tab.find("table", "Firms").locator("tbody a").first


@pytest.mark.usefixtures("book")
def test_search_stays_in_its_portfolio_and_follows_its_names(http, hub):
    assert found(http, q="muller") == ["K00"]
    assert found(http, q="generale societe") == ["K01"]
    assert found(http, q="acme holdigns", live=True, order="pd") == ["K02"]
    assert found(http, q="firm 3", limit=2, offset=1) == ["K30", "K31"]
    assert http.json(f"{ROUTE}/firms", q="firm 3", limit=2)["total"] == 13
    assert found(http, q="stahl") == []

    (firm,) = found(http, hub, q="muller")
    assert found(http, hub, q="stahl gesellschaft") == found(http, hub, q="stahl gmbh") == [firm]
    assert not http.json(f"/portfolios/{hub}/firms", q="gesellschaft")["guessed"]
    assert found(http, hub, q="zeta") == []
    added = {"files": ("entities.csv", "id,name\nc29,Zeta AG")}
    http.done(f"/portfolios/{hub}/uploads", files=added, data={"append": True})
    assert found(http, hub, q="zeta") == ["c29"]


@pytest.mark.usefixtures("book")
def test_the_list_takes_several_grades_or_a_threshold(http):
    firms = http.json(f"{ROUTE}/firms")["items"]
    grades, pd = [firms[0]["grade"], firms[-1]["grade"]], firms[9]["pd"]
    assert found(http, grade=grades) == [each["id"] for each in firms if each["grade"] in grades]
    assert found(http, min_pd=pd) == [each["id"] for each in firms if each["pd"] >= pd]
    assert found(http, max_pd=pd) == [each["id"] for each in firms if each["pd"] <= pd]
    ranked = http.json(f"{ROUTE}/firms", order="grade", direction="ascending")["items"]
    assert [each["grade"] for each in ranked] == sorted(each["grade"] for each in firms)


@pytest.mark.usefixtures("book")
def test_the_list_sorts_and_keeps_its_place(visit, http):
    tab = visit("firms")
    tab.click("button", "Firm")
    expect(first_firm(tab)).to_have_text("Acme Holdings Ltd")
    expect(tab.find("button", "Firm").first).to_be_focused()
    tab.press("Enter")
    expect(first_firm(tab)).to_have_text("Société Générale S.A.")
    tab.click("button", "Next page")
    tab.shows("26–40 of 40")
    tab.click("link", "Acme Holdings Ltd")
    tab.click("tab", "Details")
    tab.page.go_back()
    tab.shows("26–40 of 40")
    expect(tab.find("link", "Acme Holdings Ltd")).to_be_in_viewport()

    firms = http.json(f"{ROUTE}/firms")["items"]
    grades = {firms[0]["grade"], firms[-1]["grade"]}
    for grade in grades:
        tab.page.get_by_role("checkbox", name=grade, exact=True).check()
    tab.page.reload()
    assert {row[2] for row in tab.rows("Firms")} == grades

    tab = visit("firms", q="muler")
    tab.shows("Nothing matches as typed")
    saved = tab.download("Download as CSV: Firms").path().read_bytes()
    assert saved.startswith(codecs.BOM_UTF8)
    assert "Müller GmbH" in saved.decode()


def test_a_flat_sheet_keeps_its_watch_list_and_shows_its_migration(visit, book):
    assert [scoring["watched"] for scoring in book] == [WORSE, WORSE]
    tab = visit("overview")
    tab.shows("Probability of default within 12 months")
    tab.shows("Of 40 firms graded on revision 1: 3 downgraded, 0 upgraded, 37 unchanged")
    assert sum(int(row[1]) for row in tab.rows("Migration")) == FIRMS
    assert {row[0].splitlines()[0] for row in tab.rows("Watch list")} == set(NAMES)


@pytest.mark.usefixtures("book")
def test_a_grade_is_overridden_and_given_back(visit, http):
    tab = visit("firm", id="K00")
    tab.shows("Within 12 months")
    tab.click("tab", "What if")
    tab.click("button", "Work out the PD")
    tab.shows("Nothing is changed yet")
    tab.click("button", "Change another figure")
    for value, box in zip(["1", "2"], tab.page.get_by_label("New value").all(), strict=True):
        box.fill(value)
    tab.press("Enter")
    tab.shows("A figure has two new values")

    tab.click("link", "Override its grade")
    tab.page.get_by_label("Final grade").select_option("A")
    tab.page.get_by_label("Why").fill("Its parent <b>guarantees</b> it")
    tab.click("button", "Override")
    tab.shows("Müller GmbH now has the grade A")
    (row,) = tab.rows("Overrides")
    assert (row[1], row[-2].splitlines()[0]) == ("A", "Its parent <b>guarantees</b> it")
    assert found(http, grade="A", order="pd")[0] == "K00"

    tab.click("button", "Withdraw the override of Müller GmbH")
    tab.find("dialog").get_by_label("--reason").fill("It has lapsed")
    tab.press("Enter")
    tab.shows("No grade is overridden")
    assert "K00" not in found(http, grade="A")


@pytest.mark.usefixtures("book")
def test_gaps_are_filled_and_the_jobs_list_goes_on_after_a_click(visit, http):
    tab = visit("imputations")
    tab.shows("No gaps have been filled yet")
    tab.click("button", "Fill the gaps")
    tab.shows("1 gap filled")
    (row,) = tab.rows("Imputed values")
    assert row[:2] == ["Firm 7\nK07", "Revenue"]
    assert 900 <= float(row[2]) < 900 + FIRMS
    assert http.json(f"{ROUTE}/imputations", firm="K08")["total"] == 0

    tab.open("Jobs")
    followed = tab.find("table", "Jobs").get_by_role("link", name="Imputation").first
    followed.focus()
    job = http.done(f"{ROUTE}/models", json={"model": "reference"})
    expect(tab.page.locator(f"a[href$='{job['id']}']")).to_be_visible()
    expect(followed).to_be_focused()

    tab.open("Models")
    rate = tab.page.get_by_label("Base rate, %")
    tab.page.get_by_text("More options").click()
    rate.fill("100")
    assert rate.evaluate("field => field.validationMessage") == "Give less than 100%."
    tab.click("link", "Compare")
    tab.shows("They share too few test rows")
    tab.shows("Of 40 firms that both rate")


def test_back_returns_to_a_network_as_it_was_opened(visit, hub):
    tab = visit("network", hub, id="Hub Ltd")
    tab.click("button", "Show 12 more of 18")
    tab.shows("24 of 30 shown")
    tab.click("tab", "Table")
    tab.find("table").get_by_role("link", name="c1", exact=True).click()
    expect(tab.page.locator("h1")).to_have_text("c1")
    tab.page.go_back()
    assert len(tab.rows("Relations in the drawing")) == 24


@pytest.mark.usefixtures("book")
def test_the_console_warns_types_its_parameters_and_survives_a_reload(visit):
    query = "RETURN COUNT { (:Entty) }, $id, $day > date('2020-01-01')"
    tab = visit("cypher")
    tab.page.get_by_label("Query").fill(query)
    tab.page.get_by_label("$id").fill("007")
    tab.page.get_by_label("$day").fill("2024-12-31")
    tab.page.reload()
    expect(tab.page.get_by_label("Query")).to_have_value(query)
    tab.click("button", "Run")
    tab.shows("Nothing in the graph has the label Entty. Did you mean Entity?")
    assert tab.rows("Answer") == [["0", "007", "true"]]


@pytest.mark.usefixtures("book")
def test_the_command_and_python_warn_and_take_dates_too(knockon, store):
    query = "OPTIONAL MATCH ()-[:SUPLIES_TO]->(e) RETURN e.finl_grade, $day.year AS year"
    done = knockon("cypher", query, "--param", "day:date=2024-12-31", "--json")
    assert '"year": 2024' in done.stdout
    assert "relationship type `SUPLIES_TO`" in done.stderr
    assert "property `finl_grade`. Did you mean `final_grade`?" in done.stderr
    assert "must be a date" in knockon.refused("cypher", query, "--param", "day:date=31.12.2024")

    compared = "MATCH (e:Entity) WHERE e.pd > 0 RETURN date() > $day LIMIT 1"
    assert read_only(store, compared, {"day": date(2024, 12, 31)}).warnings == []
    assert "$day is text" in read_only(store, compared, {"day": "2024-12-31"}).warnings[0]


def test_a_portfolio_has_no_lookalike_and_is_deleted_by_typing_its_name(visit, http):
    files = {"files": ("entities.csv", "id,staff\na,1\nb,2")}
    http.done("/portfolios/screens gone/uploads", files=files)
    for lookalike, why in (
        ("screens gone%20", "ends with a space"),
        ("screens  gone", "look like"),
    ):
        assert (
            why in http.ended(f"/portfolios/{lookalike}/uploads", files=files)["error"]["message"]
        )

    tab = visit("overview", "screens gone")
    tab.click("button", "Delete screens gone")
    name = tab.page.get_by_label("Its name")
    name.fill("screens")
    tab.press("Enter")
    expect(tab.find("dialog")).to_be_visible()
    name.fill("screens gone")
    tab.press("Enter")
    tab.shows("screens gone is deleted")
    assert http.get("/portfolios/screens gone").status_code == 404
    expect(tab.page.locator(".picker")).not_to_contain_text("screens gone")


def test_a_year_without_a_statement_names_the_last_one(http):
    years = [(firm, year) for firm in "abcd" for year in (2021, 2022, 2023)]
    rows = [f"{firm},{year}-12-31,1000,{year - 1500},900,50,40" for firm, year in years[:-1]]
    header = "id,date,total_assets,total_liabilities,revenue,ebit,net_income"
    route = "/portfolios/screens_dated"
    http.done(f"{route}/uploads", files={"files": ("statements.csv", "\n".join([header, *rows]))})
    http.done(f"{route}/models", json={})
    scores = http.json(f"{route}/firms/d/scores")["items"]
    assert [(score["date"][:4], score["statement"]) for score in scores] == [
        ("2023", "2022-12-31"),
        ("2022", "2022-12-31"),
        ("2021", "2021-12-31"),
    ]
    moves = http.json(f"{route}/migration")
    assert (moves["since"], moves["firms"]) == ("2023-03-31", 4)


def test_ctrl_c_stops_the_server_quietly_though_a_request_is_open(knockon):
    with knockon.start("serve", "--port", 0) as process:
        link = urlsplit(process.stdout.readline().split()[-1])
        with socket.create_connection((link.hostname, link.port)) as connection:
            connection.sendall(
                f"POST /v1/cypher HTTP/1.1\r\nHost: {link.netloc}\r\nContent-Length: 9\r\n"
                f"Authorization: Bearer {link.fragment.removeprefix('token=')}\r\n"
                "Expect: 100-continue\r\n\r\n".encode()
            )
            assert b"100 Continue" in connection.recv(100)
            process.send_signal(signal.SIGINT)
            assert process.communicate()[1] == ""
