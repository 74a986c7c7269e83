"""Accounts, what their grants hide, and changes that need a second person."""

import getpass
import json
import zipfile
from contextlib import ExitStack
from unittest.mock import patch

import pytest
from playwright.sync_api import expect

import knockon as library
from knockon.graphstore.jobs import records
from knockon.graphstore.portfolios import find
from knockon.graphstore.results import proposals
from knockon.graphstore.results.publication import publishing
from knockon.portfolio.errors import Conflict
from tests.integration.browser import Tab, chromium
from tests.integration.server import Client

NAME = "four eyes/1"
BOOK = "/portfolios/four%20eyes%2F1"
ONE_FIRM = {"files": ("entities.csv", "id,name\n1,Acme\n")}


@pytest.fixture(scope="module")
def person(knockon, server):
    """Opens an account, and gives a client with its `token`."""
    with ExitStack() as clients:

        def add(name, *grants):
            options = [word for grant in grants for word in ("--grant", grant)]
            token = knockon.json("accounts", "add", name, *options)["token"]
            client = clients.enter_context(Client(server.url, token))
            client.token = token
            return client

        yield add


@pytest.fixture(scope="module")
def team(knockon, person):
    """Of a book that needs approval, with two models. Neither is active."""
    ana, ben = person("Ana Müller", f"{NAME}=approve"), person("Ben", f"{NAME}=approve")
    cy = person("Cy", f"{NAME}=write")
    rows = [f"F{n},{n % 50},{int(n % 50 + 7 * n % 41 > 58)}\n" for n in range(300)]
    cy.done(f"{BOOK}/uploads", files={"files": ("book.csv", "id,arrears,label\n" + "".join(rows))})
    knockon("proposals", "require", "-p", NAME)
    for _ in range(2):
        cy.done(f"{BOOK}/models", json={"model": "logistic"})
    return ana, ben, cy


def refused(response, status):
    assert response.status_code == status, response.text
    return response.json()["error"]["message"]


def propose(client, **terms):
    response = client.post(f"{BOOK}/proposals", json={"reason": "Why not.", **terms})
    assert response.status_code == 200, response.text
    return f"{BOOK}/proposals/{response.json()['number']}"


def test_an_accounts_life(knockon, server, person, store):
    def accounts(*arguments):
        return knockon.json("accounts", *arguments)

    dora = person("Dora", "a=b=read", "c=write")
    assert dora.json("/session")["grants"] == {"a=b": "read", "c": "write"}
    assert "already" in knockon.refused("accounts", "add", "DORA", "--grant", "c=approve")
    accounts(
        "change", "dora", "--grant", "a=b=approve", "--withdraw", "c", "--expires", "2999-01-31"
    )
    assert dora.json("/session")["grants"] == {"a=b": "approve"}
    (listed,) = [row for row in accounts("list") if row["name"] == "Dora"]
    assert (listed["state"], listed["expires"][:10]) == ("active", "2999-01-31")
    assert listed["token_issued"]
    assert "token" not in listed

    store.update("MATCH (a:KnockonAccount {name: 'Dora'}) SET a.expires = datetime()")
    refused(dora.get("/session"), 401)
    assert accounts("change", "Dora", "--expires", "never")["state"] == "active"
    assert dora.delete("/session").status_code == 204
    assert dora.json("/session")["account"] == "Dora"

    with Client(server.url, accounts("token", "Dora")["token"]) as renewed:
        refused(dora.get("/session"), 401)
        assert renewed.json("/session")["role"] == "write"
        assert accounts("revoke", "Dora")["state"] == "revoked"
        assert "revoked" in knockon.refused("accounts", "token", "Dora")
        assert person("Dora", "d=read").json("/session")["grants"] == {"d": "read"}
        refused(renewed.get("/session"), 401)


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["Ed"], "at least one --grant"),
        (["Ed", "--grant", "book=own"], "read, write or approve"),
        (["Ed", "--grant", "book=read", "--expires", "2020-01-01"], "has passed"),
        (["Ed", "--grant", "book=read", "--expires", "1/2/2999"], "--expires takes"),
        (["http api", "--grant", "book=read"], "uses the name"),
    ],
)
def test_a_faulty_account_is_refused(knockon, arguments, complaint):
    assert complaint in knockon.refused("accounts", "add", *arguments)


def test_the_graph_and_a_backup_hold_nothing_that_signs_in(knockon, server, http, team, tmp_path):
    query = "MATCH (n:KnockonAccount|KnockonToken) RETURN properties(n)"
    answer = http.post("/cypher", json={"query": query})
    assert not any(client.token in answer.text for client in team)
    hashes = [node["hash"] for (node,) in answer.json()["rows"] if "hash" in node]
    for token in (hashes[0], f"knockon_{hashes[0]}"):
        with Client(server.url, token) as client:
            refused(client.get("/session"), 401)
    knockon("backup", tmp_path / "backup.zip", "-p", NAME)
    with zipfile.ZipFile(tmp_path / "backup.zip") as backup:
        saved = b"".join(map(backup.read, backup.namelist()))
        assert json.loads(backup.read("manifest.json"))["portfolios"][0]["needs_approval"]
    assert not any(hash.encode() in saved for hash in hashes)


def test_an_ungranted_portfolio_is_nowhere(person, team):
    fay, gus = person("Fay", "fays=write", "fays next=write"), person("Gus", "fays=approve")
    key = {"Idempotency-Key": "monday"}
    first, second = (
        c.done("/portfolios/fays/uploads", files=ONE_FIRM, headers=key) for c in (fay, gus)
    )
    assert (first["by"], second["by"]) == ("Fay", "Gus")
    assert [row["name"] for row in fay.json("/portfolios")["items"]] == ["fays"]
    assert {job["id"] for job in fay.json("/jobs")["items"]} == {first["id"], second["id"]}
    assert fay.json("/jobs", portfolio=NAME)["total"] == 0
    metrics = fay.get("/metrics").text
    assert [line for line in metrics.splitlines() if line.startswith("knockon_jobs")] == [
        'knockon_jobs{kind="load",state="done"} 2.0'
    ]
    assert "knockon_http" not in metrics

    copied = fay.post("/portfolios/fays/models", json={"model_from": NAME})
    assert refused(copied, 404) == f"There is no portfolio {NAME!r}."
    failed = fay.ended("/portfolios/fays next/uploads", files=ONE_FIRM, data={"append": True})
    assert failed["error"]["message"] == "There is no portfolio 'fays next'."

    assert gus.delete("/portfolios/fays").status_code == 204
    assert fay.json("/session")["grants"] == {"fays next": "write"}
    refused(gus.post("/portfolios/fays/uploads", files=ONE_FIRM), 404)


def test_a_reader_runs_a_stress_test_and_stores_nothing(http, person):
    sheets = "id,date,total_assets,total_liabilities\na,2024-12-31,100,90\nb,2024-12-31,100,50\n"
    debts = "source,target,type,amount\nb,a,lends_to,40\n"
    files = [("files", ("statements.csv", sheets)), ("files", ("relations.csv", debts))]
    http.done("/portfolios/ivos/uploads", files=files)
    ivo, shock = person("Ivo", "ivos=read", "other=write"), [{"id": "a", "share": 1}]
    job = ivo.done("/portfolios/ivos/stress-tests", json={"shock": shock, "keep": True})
    rows = ivo.json(f"/jobs/{job['id']}/tables/entities")["items"]
    assert {row["id"]: row["knock_on_loss"] for row in rows}["b"] == 40
    assert http.json("/portfolios/ivos/analyses")["total"] == 0


def test_a_stream_ends_when_its_reader_is_revoked(knockon, person, store):
    """The job is on a queue that no worker serves, so only the revocation can end the stream."""
    hal = person("Hal", "hals=read")
    job = {"kind": "stress", "portfolio": "hals", "queue": "none", "request": {}, "folder": "none"}
    records.create(store, [records.NewJob(id="endless", by="Ida", **job)])
    try:
        refused(hal.post("/jobs/endless/cancel"), 403)
        with hal.stream("GET", "/jobs/endless/events") as stream:
            knockon("accounts", "revoke", "Hal")
            assert json.loads(stream.read()[6:].partition(b"\n")[0])["state"] == "queued"
        assert (
            person("Ida", "hals=read").post("/jobs/endless/cancel").json()["state"] == "cancelled"
        )
    finally:
        records.delete(store, "endless")


def test_a_model_becomes_active_only_by_a_second_person(http, team, store):
    ana, ben, cy = team
    assert ana.json(BOOK)["model"] is None
    assert not ana.done(f"{BOOK}/scorings", json={"model": "logistic-1"})["result"]["active"]
    first, rival = propose(ana, promote="logistic-1"), propose(cy, promote="logistic")
    assert propose(ana, promote="logistic-1") == first
    assert "your own" in refused(ana.post(f"{first}/acceptance", json={}), 403)
    assert "right to approve" in refused(cy.post(f"{first}/rejection", json={}), 403)
    assert "names nobody" in refused(http.post(f"{first}/acceptance", json={}), 403)
    terms = {"promote": "logistic-1", "reason": "Mine."}
    assert "names nobody" in refused(http.post(f"{BOOK}/proposals", json=terms), 403)

    late = proposals.still_open(store, find(store, NAME), 2).approved_by("Ben", None)
    assert ben.done(f"{first}/acceptance", json={"reason": "Agreed."})["by"] == "Ben"
    entry = ana.json(f"{BOOK}/audit")["items"][0]
    assert [entry[key] for key in ("action", "model", "by", "approved_by", "proposal")] == [
        *("promoted", "logistic-1", "Ana Müller", "Ben", 1)
    ]
    assert "accepted by Ben" in refused(ben.post(f"{first}/acceptance", json={}), 409)
    assert "lapsed" in refused(ben.post(f"{rival}/acceptance", json={}), 409)
    with publishing(store, find(store, NAME)) as publication, pytest.raises(Conflict):
        proposals.is_cleared(publication, late)

    ana.done(f"{propose(cy, promote='logistic-2')}/acceptance", json={})
    assert ana.json(BOOK)["model"] == "logistic-2"


@pytest.mark.parametrize(
    ("method", "path", "body"),
    [
        ("post", "/models/logistic-1/promotion", {}),
        ("post", "/rollback", {}),
        ("post", "/models", {"model": "logistic", "promote": True}),
        ("post", "/refits", {"model": "logistic", "promote": True}),
        ("post", "/adaptations", {"labels": [{"id": "F1", "label": 1}], "promote": True}),
        ("post", "/overrides", {"firm": "F1", "grade": "G", "reason": "Alone."}),
        ("delete", "", None),
    ],
)
def test_there_is_no_way_round_it(http, team, method, path, body):
    for client in (http, team[0]):
        assert "approv" in refused(client.request(method, BOOK + path, json=body), 403)


def test_commands_and_python_propose_and_decide(knockon, team):
    ana, ben, cy = (type(knockon)(knockon.home, KNOCKON_ACCOUNT_TOKEN=c.token) for c in team)
    override = ("--override", "F1", "--grade", "G", "--reason", "A lawsuit.", "-p", NAME)
    assert "second person" in knockon.refused("override", *override[1:])
    assert "KNOCKON_ACCOUNT_TOKEN" in knockon.refused("proposals", "add", *override)
    number = cy.json("proposals", "add", *override)["number"]
    assert "right to approve" in cy.refused("proposals", "accept", number, "-p", NAME)
    assert team[0].json(f"{BOOK}/firms/F1")["final_grade"] != "G"
    assert ben.json("proposals", "accept", number, "-p", NAME)["decided_by"] == "Ben"
    assert team[0].json(f"{BOOK}/firms/F1")["final_grade"] == "G"

    with patch.dict("os.environ", ana.environment):
        undone = library.propose(NAME, override="F1", withdraw=True, reason="It is settled.")
        assert library.reject(undone["number"], NAME)["state"] == "withdrawn"
        back = cy.json("proposals", "add", "--rollback", "--reason", "Drift.", "-p", NAME)
        assert library.accept(back["number"], NAME)["state"] == "accepted"
        assert library.proposals(NAME, state="open").empty
    trail = knockon.json("audit", "-p", NAME)
    assert (trail[0]["action"], trail[0]["by"]) == ("approval required", getpass.getuser())
    assert (trail[-1]["action"], trail[-1]["model"]) == ("rolled back", "logistic-1")


def test_a_command_names_the_tokens_holder_and_a_deleted_models_proposal_lapses(knockon, team):
    ana, _, cy = team
    model = cy.done(f"{BOOK}/models", json={"model": "logistic"})["result"]["model_id"]
    proposal = propose(cy, promote=model)
    with patch.dict(
        "os.environ", type(knockon)(knockon.home, KNOCKON_ACCOUNT_TOKEN=ana.token).environment
    ):
        library.delete_model(model, NAME)
    entry = cy.json(f"{BOOK}/audit")["items"][0]
    assert (entry["action"], entry["by"]) == ("model deleted", "Ana Müller")
    assert "lapsed" in refused(ana.post(f"{proposal}/acceptance", json={}), 409)
    assert cy.json(BOOK)["loaded_by"] == "Cy"


def test_proposing_and_approving_on_the_page(server, team):
    ana, _, cy = team
    with chromium() as browser:
        tab = Tab(browser.new_page())

        def sign_in(client):
            tab.page.get_by_label("Link or token").fill(client.token)
            tab.press("Enter")

        def confirm(reason):
            tab.find("dialog").get_by_label("Reason").fill(reason)
            tab.press("Enter")

        tab.page.goto(f"{server.url}/#/models")
        sign_in(cy)
        tab.click("button", "Promote logistic-2")
        confirm("It ranks <b>better</b>.")
        tab.click("link", "See the proposals")
        tab.shows("It waits for another person")
        expect(tab.find("link", "Cypher")).to_have_count(0)
        tab.open("Firms")
        assert tab.rows("Firms")
        tab.click("button", "Sign out")

        sign_in(ana)
        tab.click("link", "1 proposal")
        tab.shows("It ranks <b>better</b>.")
        tab.click("button", "Accept proposal")
        confirm("The report is sound.")
        tab.shows("logistic-2 is the active model")
        assert {"Accepted", "Cy", "Ana Müller"} <= set(tab.rows("Proposals")[0])
        assert tab.errors == []
