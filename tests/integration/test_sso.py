"""Single sign-on, against an OpenID Connect provider on loopback."""

import json
import re

import httpx
import pytest
from playwright.sync_api import expect

from tests.integration.browser import Tab, chromium
from tests.integration.provider import CLIENT_ID, SECRET, providing, query_of
from tests.integration.server import Client, serving

JO = "JO@bank.example"


@pytest.fixture(scope="module")
def site(knockon, http, tmp_path_factory):
    http.done("/portfolios/jos/uploads", files={"files": ("entities.csv", "id,name\n1,Acme\n")})
    added = knockon.json("accounts", "add", "Jo", "--grant", "jos=read", "--sso", "Jo@bank.example")
    assert "token" not in added
    with providing() as provider:
        command = type(knockon)(
            knockon.home,
            KNOCKON_OIDC_ISSUER=provider.issuer,
            KNOCKON_OIDC_CLIENT_ID=CLIENT_ID,
            KNOCKON_OIDC_CLIENT_SECRET=SECRET,
        )
        with serving(
            command,
            tmp_path_factory.mktemp("sso") / "log",
            "--accounts-only",
            "--requests-per-second",
            10_000,
        ) as site:
            yield site


@pytest.fixture(scope="module")
def visitor(site):
    with httpx.Client(
        base_url=site.url, headers={"Origin": site.url}, timeout=120, trust_env=False
    ) as client:
        yield client


def returning(visitor, **form):
    """What the page sends once the browser is back from the provider."""
    begun = visitor.post("/sso/attempts").json()
    answer = visitor.post(begun["url"], data={"email": JO} | form)
    return query_of(answer.headers["location"]) | {"attempt": begun["attempt"]}


def refusal(visitor, back):
    response = visitor.post("/sso/sessions", json=back)
    assert response.status_code == 403, response.text
    return response.json()["error"]["message"]


def test_a_session_has_the_accounts_grants_until_it_ends(site, visitor, store):
    back = returning(visitor)
    with Client(site.url, visitor.post("/sso/sessions", json=back).json()["token"]) as jo:
        session = jo.json("/session")
        assert (session["account"], session["grants"]) == ("Jo", {"jos": "read"})
        assert "invalid_grant" in refusal(visitor, back)
        assert jo.delete("/session").status_code == 204
        assert jo.get("/session").status_code == 401

    back = returning(visitor, bare="yes")
    with Client(site.url, visitor.post("/sso/sessions", json=back).json()["token"]) as jo:
        store.update("MATCH (t:KnockonToken {account: 'jo'}) SET t.expires = datetime()")
        assert jo.get("/session").status_code == 401
    assert "no account" in refusal(visitor, returning(visitor, claims='{"sub": "a later Jo"}'))


@pytest.mark.parametrize(
    ("claims", "complaint"),
    [
        ({"email": "lee@bank.example"}, "no account"),
        ({"email_verified": False}, "not verified"),
        ({"nonce": "another"}, "nonce"),
        ({"aud": "another client"}, "not accepted"),
        ({"iss": "https://another.example"}, "iss"),
        ({"exp": 1}, "expired"),
    ],
)
def test_a_faulty_id_token_lets_nobody_in(visitor, claims, complaint):
    assert complaint in refusal(visitor, returning(visitor, claims=json.dumps(claims)))


def test_nor_does_a_forgery_anothers_answer_or_a_shared_token(server, site, visitor):
    assert "signature" in refusal(visitor, returning(visitor, forged="yes"))
    own, other = returning(visitor), returning(visitor)
    assert "another attempt" in refusal(visitor, own | {"state": other["state"]})
    assert "too old" in refusal(visitor, own | {"attempt": own["attempt"][1:]})
    assert "invalid_grant" in refusal(visitor, own | {"code": other["code"]})
    with Client(site.url, server.token) as shared:
        assert shared.get("/session").status_code == 401


def test_a_shared_address_survives_signing_in(server, site):
    address = "/#/firm?portfolio=jos&id=1"
    with chromium() as browser:
        context = browser.new_context()
        tab = Tab(context.new_page())
        tab.page.goto(site.url + address)
        tab.click("button", "Use single sign-on")
        tab.click("button", "Deny")
        tab.shows("Single sign-on did not work")
        tab.click("button", "Use single sign-on")
        tab.page.get_by_label("Address").fill(JO)
        tab.click("button", "Allow")
        expect(tab.page.locator("h1")).to_contain_text("Acme")
        assert tab.page.url == site.url + address

        with Client(site.url, tab.page.evaluate("sessionStorage['knockon.token']")) as jo:
            tab.click("button", "Sign out")
            tab.click("button", "Use single sign-on")
            expect(tab.page).to_have_url(re.compile("prompt=login"))
            assert jo.get("/session").status_code == 401

        tab.page.goto(server.url + address)
        tab.shows("This server asks for a token")
        another = context.new_page()
        another.goto(server.read_only_link)
        expect(another.locator("h1")).to_contain_text("Acme")
