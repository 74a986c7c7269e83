"""Backups that hold every model, and an applicant's figures that nothing holds."""

import shutil
import zipfile

import pytest

from knockon.graphstore import portfolios
from knockon.graphstore.jobs import records
from knockon.workers.runtime import private, upkeep
from knockon.workers.runtime.cluster import Cluster
from knockon.workers.runtime.files import Folder
from tests.faults.rig import until
from tests.integration.server import Client

NAME = "safekeeping"
APPLICANTS = f"/portfolios/{NAME}/applicants"
SECRET = "Kestrel Joinery"


@pytest.fixture(scope="module")
def model(knockon, store, tmp_path_factory):
    """The folder of a trained model."""
    economy = tmp_path_factory.mktemp(NAME)
    knockon("generate", "--firms", 300, "--out", economy)
    knockon("load", economy, "-p", NAME)
    knockon("train", "-p", NAME, "--model", "logistic", "--out", tmp_path_factory.mktemp("out"))
    return knockon.home / "models" / portfolios.find(store, NAME).owner / "logistic-1"


@pytest.mark.parametrize(
    ("harm", "cause"),
    [
        (shutil.rmtree, "it has no files"),
        (lambda model: (model / "scores.parquet").unlink(), "scores.parquet is missing"),
        (lambda model: (model / "report.html").write_text(""), "report.html is damaged"),
    ],
)
def test_a_backup_that_would_lack_a_model_is_refused(knockon, model, tmp_path, harm, cause):
    whole, backups = shutil.copytree(model, tmp_path / "whole"), tmp_path / "backups"
    harm(model)
    try:
        assert f"logistic-1 ({cause})" in knockon.refused("backup", backups / "a.zip", "-p", NAME)
        assert not any(backups.iterdir())
        rest = knockon.json("backup", backups / "a.zip", "-p", NAME, "--allow-missing-models")
        assert rest["missing_models"] == {NAME: ["logistic-1"]}
    finally:
        shutil.copytree(whole, model, dirs_exist_ok=True)


@pytest.mark.usefixtures("model")
def test_a_backup_without_its_model_gives_the_data_back_and_names_it(knockon, tmp_path, name):
    assert knockon.json("backup", tmp_path / "whole.zip", "-p", NAME)["missing_models"] == {}
    with (
        zipfile.ZipFile(tmp_path / "whole.zip") as whole,
        zipfile.ZipFile(tmp_path / "old.zip", "w") as old,
    ):
        for entry in whole.namelist():
            if "/models/" not in entry:
                old.writestr(entry, whole.read(entry))
    said = knockon("restore", tmp_path / "old.zip", "--as", name).stderr
    assert f"these models of {name}: logistic-1." in said
    pds = "MATCH (e:Entity {portfolio: $portfolio}) WHERE e.pd > 0 RETURN e.id, e.pd ORDER BY e.id"
    assert knockon.json("cypher", pds, "-p", name) == knockon.json("cypher", pds, "-p", NAME) != []


def applicant(**more):
    statement = {"date": "2024-12-31", "total_assets": 900, "total_liabilities": 700}
    return {"entity": {"id": SECRET}, "statements": [statement | more]}


@pytest.mark.usefixtures("model")
def test_only_its_submitter_sees_an_applicant_and_not_for_long(
    knockon, store, server, http, monkeypatch
):
    key = {"Idempotency-Key": "applicant"}
    done = http.done(APPLICANTS, json=applicant(), headers=key)
    assert done["result"]["id"] == SECRET
    assert http.post(APPLICANTS, json=applicant(), headers=key).json()["result"] == done["result"]
    failed = http.ended(APPLICANTS, json=applicant(kestrel=1))
    assert "kestrel" in failed["error"]["message"]

    with Client(server.url, server.read_token) as reader:
        assert reader.done(APPLICANTS, json=applicant())["result"] == done["result"]
        listed = reader.json("/jobs", portfolio=NAME, kind="applicant")["items"]
        seen = [reader.json(f"/jobs/{job['id']}") for job in listed]
        graph = reader.post("/cypher", json={"query": "MATCH (j:KnockonJob) RETURN j"}).text
    assert len(seen) == 3
    assert all(job["id"] in graph for job in seen)
    assert "kestrel" not in f"{listed}{seen}{graph}".lower()
    assert done["id"] not in graph

    files = Folder(str(knockon.home / "models"))
    folders = [files / records.get(store, job["id"]).folder for job in listed]
    until(lambda: not any(folder.has("inputs") for folder in folders))
    monkeypatch.setattr(private, "KEPT_SECONDS", 0)
    upkeep.clear_up(Cluster(store, None, files))
    assert http.get(f"/jobs/{done['id']}").status_code == 404
    assert not any(folder.names() for folder in folders)
