"""From an upload to a stress test, over HTTP."""

import io
import json
import os
import subprocess
import sys
from pathlib import Path
from urllib.parse import quote

import openpyxl
import pandas as pd
import pytest

from knockon.portfolio.economy import generate
from knockon.portfolio.files.writing import write_tables
from tests.transactions import payments

NAME = "http/ü book"
BOOK = f"/portfolios/{quote(NAME, safe='')}"
AWKWARD = {
    "a/b%2F#?": "<img src=x onerror=alert(1)>",
    "'}) DETACH DELETE e //": "`}) MATCH (n) DELETE n //",
    "=1+1": '=HYPERLINK("#A1")',
}


def firm_path(firm):
    return f"{BOOK}/firms/{quote(firm, safe='')}"


def as_upload(frames):
    return [("files", (f"{name}.csv", rows.to_csv(index=False))) for name, rows in frames.items()]


@pytest.fixture(scope="module")
def tables():
    tables = generate(400)
    awkward = pd.DataFrame({"id": list(AWKWARD), "name": AWKWARD.values(), "type": "enterprise"})
    frames = dict(tables.frames()) | {"entities": pd.concat([tables.entities, awkward])}
    return type(tables).of(frames, tables.kinds)


@pytest.fixture(scope="module")
def trained(http, tables, tmp_path_factory):
    folder = tmp_path_factory.mktemp("upload")
    write_tables(tables, folder)
    files = [("files", (path.name, path.read_bytes())) for path in folder.iterdir()]
    loaded = http.done(f"{BOOK}/uploads", files=files)["result"]
    assert loaded["changes"]["entities"]["added"] == len(tables.entities)
    return http.done(f"{BOOK}/models", json={"model": "gbdt"})


@pytest.fixture(scope="module")
def scores(http, trained):
    text = http.get(f"/jobs/{trained['id']}/tables/scores", params={"format": "csv"}).text
    return pd.read_csv(io.StringIO(text), dtype={"id": "str"})


@pytest.fixture(scope="module")
def riskiest(scores, tables):
    """The live firm with the highest PD among those that have a supplier."""
    supplied = tables.relations.query("type == 'supplies' and end.isna()")["target"]
    return scores[scores["latest"] & scores["id"].isin(supplied)].nlargest(1, "pd").iloc[0]


def test_the_overview_adds_up_the_scores(http, scores):
    overview, live = http.json(f"{BOOK}/overview"), scores[scores["latest"] & scores["pd"].notna()]
    assert overview["book"]["firms"] == len(live)
    assert overview["book"]["expected_loss"] == pytest.approx(scores["expected_loss"].sum())
    assert overview["book"]["mean_pd"] == pytest.approx(live["pd"].mean())
    counts = {row["name"]: row["firms"] for row in overview["grades"] if row["firms"]}
    assert counts == live["final_grade"].value_counts().to_dict()
    first = http.json(f"{BOOK}/watchlist", limit=1)["items"][0]
    assert first["pd"] > first["pd_before"]
    assert first["changed"]


def test_pages_make_up_the_whole_list(http, scores):
    pages = [http.json(f"{BOOK}/firms", live=True, limit=150, offset=n) for n in (0, 150, 300)]
    ranked = scores[scores["latest"]].sort_values("pd", ascending=False)
    listed = [firm["pd"] for page in pages for firm in page["items"]]
    assert listed[: ranked["pd"].count()] == ranked["pd"].dropna().tolist()
    assert {page["total"] for page in pages} == {len(listed)}
    assert http.json(f"{BOOK}/scores", limit=1)["total"] == len(scores)


def test_a_firm_with_its_history_and_neighbours(http, tables, scores, riskiest):
    path, firm = firm_path(riskiest["id"]), riskiest["id"]
    assert http.json(path)["score"]["reasons"][0] == riskiest["reason_1"]
    history = [score["pd"] for score in http.json(f"{path}/scores")["items"]]
    assert history[::-1] == scores.loc[scores["id"] == firm, "pd"].tolist()
    assert http.json(f"{path}/statements")["total"] == (tables.statements["id"] == firm).sum()

    ties = tables.relations.query("source == @firm or target == @firm")
    found = http.json(f"{path}/neighbourhood", ended=True, limit=1_000)
    relations = pd.DataFrame(each for item in found["items"] for each in item["relations"])
    assert {item["id"] for item in found["items"]} == {*ties["source"], *ties["target"]} - {firm}
    assert relations["count"].sum() == len(ties)
    assert relations["amount"].sum() == pytest.approx(ties["amount"].sum())
    assert 0 < http.json(f"{path}/neighbourhood")["total"] <= found["total"]


@pytest.mark.usefixtures("trained")
def test_awkward_names_stay_text(http):
    for firm, name in AWKWARD.items():
        assert http.json(firm_path(firm))["name"] == name
        assert [each["id"] for each in http.json(f"{BOOK}/firms", q=name)["items"]] == [firm]
    sheet = http.get(f"{BOOK}/firms", params={"format": "xlsx", "q": "="})
    assert sheet.headers["content-disposition"].endswith("http%2F%C3%BC%20book%20firms.xlsx")
    cells = [
        cell for row in openpyxl.load_workbook(io.BytesIO(sheet.content)).active for cell in row
    ]
    assert any("HYPERLINK" in str(cell.value) for cell in cells)
    assert "f" not in {cell.data_type for cell in cells}
    text = http.get(f"{BOOK}/firms", params={"format": "csv", "q": "="}).text
    assert not pd.read_csv(io.StringIO(text))[["id", "name"]].stack().str.startswith("=").any()
    assert "<img src=x" not in http.get(f"{BOOK}/models/gbdt/report").text


def test_an_applicant_gets_the_pd_that_it_gets_once_it_is_stored(http, tables, riskiest):
    def rows(frame):
        text = frame.dropna(axis="columns", how="all").to_json(orient="records", date_format="iso")
        return json.loads(text)

    firm = riskiest["id"]
    new = {
        name: frame[(frame.filter(["id", "source", "target"]) == firm).any(axis="columns")]
        .replace({firm: "applicant"})
        .drop(columns="key", errors="ignore")
        for name, frame in tables.frames()
        if name in ("entities", "statements", "relations")
    }
    applicant = {name: rows(frame) for name, frame in new.items()}
    applicant["entity"] = applicant.pop("entities")[0]
    before = http.json(BOOK)
    found = http.done(f"{BOOK}/applicants", json=applicant)["result"]
    assert http.json(BOOK) == before
    assert http.get(firm_path("applicant")).status_code == 404
    assert found["counterparties"] or found["reasons"]

    mistyped = applicant | {"statements": [{"date": "2024-12-31", "total_asets": 1}]}
    assert "total_asets" in http.ended(f"{BOOK}/applicants", json=mistyped)["error"]["message"]

    party = tables.entities["id"].iloc[0]
    guarantee = {"source": "applicant", "target": firm, "type": "guarantees", "beneficiary": party}
    http.done(f"{BOOK}/applicants", json=applicant | {"relations": [guarantee]})
    twin = {"entity": {"id": party.lower()}}
    assert "two ways" in http.ended(f"{BOOK}/applicants", json=twin)["error"]["message"]

    http.done(f"{BOOK}/uploads", files=as_upload(new), data={"append": True})
    question = {"firm": "applicant", "as_of": found["as_of"]}
    stored = http.done(f"{BOOK}/explanations", json=question)["result"]
    assert found["pd"] == pytest.approx(stored["pd"], rel=1e-9)


def test_a_stress_test_is_followed_live_and_submitted_once(http, riskiest):
    body, key = {"shock": [{"id": riskiest["id"], "share": 1}]}, {"Idempotency-Key": "stress"}
    first, again = (http.post(f"{BOOK}/stress-tests", json=body, headers=key) for _ in range(2))
    assert (first.status_code, first.headers["location"]) == (202, again.headers["location"])
    other = http.post(f"{BOOK}/stress-tests", json=body | {"rule": "furfine"}, headers=key)
    assert other.status_code == 409

    job = f"/jobs/{first.json()['id']}"
    with http.stream("GET", f"{job}/events") as stream:
        events = [json.loads(line[6:]) for line in stream.iter_lines() if line]
    assert [event["state"] == "done" for event in events] == [False] * (len(events) - 1) + [True]
    failed = http.json(f"{job}/tables/entities", having="round", order="round")["items"]
    assert (failed[0]["id"], failed[0]["round"]) == (riskiest["id"], 0)
    assert http.json(f"{BOOK}/analyses", kind="stress")["total"] == 1


def test_paths_come_with_the_answer_and_store_nothing(http, riskiest):
    answer = http.post(f"{BOOK}/paths", json={"id": riskiest["id"]}, params={"wait": 60})
    job = answer.json()
    assert (answer.status_code, job["state"]) == (202, "done")
    assert http.json(answer.headers["location"].removeprefix("/v1")) == job
    assert job["result"]["summary"]["paths"][0]["firms"][-1] == riskiest["id"]
    assert http.json(f"{BOOK}/analyses", kind="paths")["total"] == 0


@pytest.mark.usefixtures("trained")
def test_a_job_is_cancelled(http):
    job = http.post(f"{BOOK}/models", json={"model": "hgnn-ebp"}).json()
    assert http.post(f"/jobs/{job['id']}/cancel").json()["error"]["code"] == "cancelled"
    assert http.json("/jobs", portfolio=NAME, limit=1)["items"][0]["state"] == "cancelled"
    assert 'knockon_jobs{kind="train",state="cancelled"}' in http.get("/metrics").text


def test_a_faulty_upload_lists_its_problems_and_stores_nothing(http, name):
    files = {"files": ("statements.csv", "id,date\n1,2024-12-31\n2,last year\n")}
    job = http.ended(f"/portfolios/{name}/uploads", files=files)
    assert job["error"]["code"] == "invalid"
    (problem,) = http.json(f"/jobs/{job['id']}/tables/problems")["items"]
    assert (problem["file"], problem["row"], problem["column"]) == ("statements.csv", 3, "date")
    assert http.get(f"/portfolios/{name}").status_code == 404


def test_a_file_may_have_the_name_that_a_desktop_gives_it(http, name):
    files = {"files": ("Müller [final]* 10.30\u202fAM.csv", "id,staff\n007,12\n")}
    http.done(f"/portfolios/{name}/uploads", files=files)
    assert http.json(f"/portfolios/{name}/firms/007")["attributes"] == {"staff": 12}


def test_new_transactions_get_the_scores_of_stored_ones(http, name):
    frames, path = payments()[0], f"/portfolios/{name}"
    http.done(f"{path}/uploads", files=as_upload(frames))
    http.done(f"{path}/models", json={"model": "logistic"})
    stored = {row["id"]: row["pd"] for row in http.json(f"{path}/transactions", limit=5)["items"]}
    rows = frames["transactions"].set_index("id").loc[list(stored)].drop(columns="label")
    body = {
        "transactions": json.loads(rows.reset_index().to_json(orient="records", date_format="iso"))
    }
    scores = http.done(f"{path}/transaction-scores", json=body)["result"]["scores"]
    assert {row["id"]: row["pd"] for row in scores} == pytest.approx(stored)

    assert http.delete(path).status_code == 204
    assert http.json("/jobs", portfolio=name)["total"] == 0


@pytest.mark.usefixtures("trained")
def test_cypher_gives_rows_and_a_graph_and_only_reads(http):
    query = "MATCH p = (:Lender {portfolio: $p})-[:LENDS_TO]->() RETURN p LIMIT 1"
    answer = http.post("/cypher", json={"query": query, "parameters": {"p": NAME}}).json()
    (loan,) = answer["relationships"]
    assert {loan["source"], loan["target"]} == {node["key"] for node in answer["nodes"]}
    assert answer["rows"][0][0][1] == "LENDS_TO"
    query = "MATCH (e:Entity {portfolio: $p}) WHERE e.id = 7 RETURN e"
    answer = http.post("/cypher", json={"query": query, "parameters": {"p": NAME}}).json()
    assert "`id` holds text" in answer["warnings"][0]
    assert "read-only" in http.post("/cypher", json={"query": "MATCH (n) DELETE n"}).text


def test_schemathesis_finds_no_server_error(knockon, server, http, trained, riskiest, tmp_path):
    """It is given a real portfolio, firm, model and job, or it would meet nothing but 404."""
    known = {"portfolio": quote(NAME, safe=""), "firm": riskiest["id"], "model": "gbdt"}
    known |= {"job": trained["id"], "table": "scores"}
    token = knockon.json("accounts", "add", "fuzzer", "--grant", "*=approve")["token"]
    lines = [f'"path.{name}" = "{value}"' for name, value in known.items()]
    (tmp_path / "schemathesis.toml").write_text("\n".join(["[parameters]", *lines]))
    command = [
        Path(sys.executable).with_name("schemathesis"),
        "run",
        f"{server.url}/v1/openapi.json",
    ]
    options = {
        "--header": f"Authorization: Bearer {token}",
        "--checks": "not_a_server_error,response_schema_conformance",
        "--phases": "examples,fuzzing",
        "--max-examples": os.environ.get("KNOCKON_FUZZ_EXAMPLES", "8"),
        "--seed": "0",
        "--generation-database": "none",
        "--exclude-method": "DELETE",
    }
    command += [part for option in options.items() for part in option]
    try:
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        kinds = {job["kind"] for job in http.json("/jobs", portfolio=NAME, limit=1_000)["items"]}
    finally:
        http.delete(BOOK)
    assert done.returncode == 0, done.stdout[-6_000:]
    assert {"groups", "similarity"} <= kinds
