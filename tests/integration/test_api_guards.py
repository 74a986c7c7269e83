"""Who may call the API, how much, and that no request makes it fail."""

import re

import httpx
import pytest

from knockon.api.routing import STORES_NOTHING
from tests.integration.server import Client, serving

READING_POSTS = {"paths", "shocks", "explanations", "applicants", "transaction-scores", "cypher"}
READING_POSTS |= {"weights", "matches", "memos", "scenario-tables"}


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


def test_each_write_refuses_a_read_only_token(server, routes):
    with Client(server.url, server.read_token) as reader:
        assert reader.json("/session")["role"] == "read"
        for method, path, operation in routes:
            reads = method == "get" or path.rpartition("/")[2] in READING_POSTS
            assert (STORES_NOTHING.items() <= operation.items()) == (reads and method != "get")
            response = reader.request(method, path, content=b"not JSON")
            assert (response.status_code == 403) != reads, (method, path)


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
