"""Who may call the API, how much, and that no request makes it fail."""

import re
from itertools import product

import httpx
import pytest

from tests.integration.server import Client, serving

READING_POSTS = {"paths", "shocks", "explanations", "applicants", "transaction-scores", "cypher"}
READING_POSTS |= {"weights", "matches", "memos", "scenario-tables", "stress-tests", "stress-reruns"}
FOR_ANYONE = {"/portfolios", "/jobs", "/session", "/health", "/metrics"}
RIGHTS = ["read", "write", "approve"]
BOOKS = ("granted", "hidden")
SHARED = {"read_token": "*=read", "token": "*=approve"}


@pytest.fixture(scope="module")
def routes(http):
    """Each route's method, a path that fits it, and its description."""
    paths = http.json("/openapi.json")["paths"]
    return [
        (method, re.sub(r"{\w+}", "none", path).removeprefix("/v1"), operation)
        for path, operations in paths.items()
        for method, operation in operations.items()
    ]


def error_of(response, status):
    assert response.status_code == status, response.text
    assert set(response.json()["error"]) == {"code", "message", "details"}
    return response.json()["error"]


@pytest.mark.parametrize("authorization", [None, "Bearer", "Bearer wrong", "Basic {token}"])
def test_each_route_refuses_a_missing_or_wrong_token(server, routes, authorization):
    headers = {"Authorization": authorization.format(token=server.token)} if authorization else {}
    assert len(routes) > 40
    with httpx.Client(base_url=f"{server.url}/v1", headers=headers, trust_env=False) as stranger:
        for method, path, _ in [*routes, ("get", "/openapi.json", None)]:
            response = stranger.request(method, path, params={"token": server.token})
            assert response.status_code in (401, 429), path


def needed_for(method, path):
    """What the manual says of a route. Those that name a job are about the job's portfolio."""
    if (method, path) == ("delete", "/portfolios/{portfolio}") or path.endswith("/acceptance"):
        return "approve"
    if path in FOR_ANYONE:
        return None
    return "read" if method == "get" or path.rpartition("/")[2] in READING_POSTS else "write"


@pytest.fixture(scope="module")
def jobs(http):
    """Two portfolios, each with the job that loaded it."""
    files = {"files": ("entities.csv", "id,name\nnone,Acme\n")}
    return {name: http.done(f"/portfolios/{name}/uploads", files=files)["id"] for name in BOOKS}


@pytest.mark.parametrize(
    "role", ["other=approve", *(f"granted={right}" for right in RIGHTS), "*=read", *SHARED]
)
def test_each_route_under_each_role(knockon, server, http, jobs, role):
    """Every request that may pass is faulty in some way, so none starts a job."""
    where, right = SHARED.get(role, role).split("=")
    token = (
        getattr(server, role)
        if role in SHARED
        else knockon.json("accounts", "add", f"holder of {role}", "--grant", role)["token"]
    )
    faulty = {"content": b"not JSON", "headers": {"Idempotency-Key": "x" * 201}}

    def ask(method, path, portfolio):
        known = {"portfolio": portfolio, "job": jobs.get(portfolio, portfolio)}
        filled = re.sub(r"{(\w+)}", lambda name: known.get(name[1], "none"), path)
        response = client.request(method, filled, **faulty)
        assert response.status_code < 500, (method, path, response.text)
        return response.status_code, response.text.replace(known["job"], "JOB")

    with Client(server.url, token) as client:
        for path, methods in http.json("/openapi.json")["paths"].items():
            path = path.removeprefix("/v1")
            is_scoped = "{portfolio}" in path or "{job}" in path
            for method, portfolio in product(methods, BOOKS if is_scoped else ["*"]):
                needed, is_seen = needed_for(method, path), where in ("*", portfolio)
                may = needed is None or (is_seen and RIGHTS.index(right) >= RIGHTS.index(needed))
                if may and (method, needed) == ("delete", "approve"):
                    continue
                status, text = ask(method, path, portfolio)
                if is_scoped and not is_seen:
                    _, of_absent = ask(method, path, "absent")
                    assert status == 404, (method, path, portfolio)
                    assert text.replace(portfolio, "JOB") == of_absent, (method, path)
                else:
                    assert (status == 403) != may, (method, path, portfolio, text)
                    refusal = text if status == 404 else ""
                    assert "There is no portfolio" not in refusal, (method, path, portfolio)
                    assert "There is no job" not in refusal, (method, path, portfolio)
                    assert where == "*" or "hidden" not in text, (method, path)


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "knockon.example"},
        {"Host": "knockon.example@127.0.0.1"},
        {"Origin": "https://knockon.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
    ],
)
def test_other_hosts_and_origins_are_refused(server, http, headers):
    assert http.get("/session", headers={"Origin": server.url}).status_code == 200
    for url in ("/session", f"{server.url}/"):
        response = http.get(url, headers=headers)
        assert error_of(response, 403)["code"] == "forbidden"
        assert "access-control-allow-origin" not in response.headers


def test_the_page_needs_no_token_and_may_load_nothing_from_elsewhere(server):
    page = httpx.get(server.url, trust_env=False)
    assert page.status_code == 200
    assert page.headers["content-security-policy"].startswith("default-src 'self';")
    outside = httpx.get(f"{server.url}/web/..%2Fserver.py", trust_env=False)
    assert outside.status_code == 404


def test_too_much_is_refused(http):
    def chunks():
        yield from [b" " * 2**20] * 9

    files = {"files": ("entities.csv", b"x" * 17 * 2**20)}
    assert "16 MB" in error_of(http.post("/portfolios/large/uploads", files=files), 413)["message"]
    as_json = {"Content-Type": "application/json"}
    assert (
        "8 MB" in error_of(http.post("/cypher", content=chunks(), headers=as_json), 413)["message"]
    )
    assert http.post("/cypher", content=b"[" * 100_000, headers=as_json).status_code in (400, 422)
    error_of(http.get("/jobs", params={"limit": 1_001}), 422)


@pytest.mark.parametrize("file", ["../entities.csv", "a/b.csv", "..", "x" * 300 + ".csv"])
def test_a_files_name_is_no_path(http, file):
    response = http.post("/portfolios/paths/uploads", files={"files": (file, b"id\n1\n")})
    assert "name" in error_of(response, 422)["message"]


def test_one_vast_value_in_an_answer_is_refused(http):
    response = http.post("/cypher", json={"query": "RETURN range(1, 30000000)"})
    assert "Ask for less" in error_of(response, 422)["message"]


@pytest.mark.parametrize("format", ["csv", "xlsx"])
def test_a_column_of_mixed_values_can_be_downloaded(http, format):
    query = "UNWIND [4611686018427387904, 1.5, 'x', null] AS a RETURN a, [a] AS b"
    assert http.post("/cypher", json={"query": query}, params={"format": format}).status_code == 200


def test_half_a_character_is_refused(http):
    as_json = {"Content-Type": "application/json"}
    error_of(
        http.post("/portfolios/none/paths", content=rb'{"id": "\ud800"}', headers=as_json), 422
    )


def test_errors_have_one_shape(http):
    assert error_of(http.get("/nothing"), 404)["code"] == "not_found"
    assert error_of(http.put("/session"), 405)["code"] == "method_not_allowed"
    assert "no portfolio 'none'" in error_of(http.get("/portfolios/none/firms/7"), 404)["message"]
    wrong = error_of(http.post("/portfolios/none/models", json={"horizon": 0, "sead": 1}), 422)
    assert [detail["where"] for detail in wrong["details"]] == ["body.horizon", "body.sead"]


def test_a_teams_own_token_name_and_rate_and_no_secret_in_the_output(knockon, address, tmp_path):
    token = "a-token-of-the-teams-own"
    team = type(knockon)(knockon.home, KNOCKON_API_TOKEN=token)
    options = ("--requests-per-second", 3, "--allow-host", "risk.example")
    with serving(team, tmp_path / "log", *options) as server, Client(server.url, token) as client:
        assert server.link == server.url
        assert client.get("/session", headers={"Host": "risk.example:443"}).status_code == 200
        refused = next(r for _ in range(50) if (r := client.get("/session")).status_code != 200)
        assert error_of(refused, 429)
        assert refused.headers["retry-after"] == "1"
    said = server.log.read_text() + (knockon.home / "worker/log").read_text()
    assert token not in said
    assert address.password not in said
    assert "16" in type(knockon)(knockon.home, KNOCKON_API_TOKEN="short").refused("serve")
