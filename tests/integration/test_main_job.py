"""The main job and what follows it, through the real command."""

import json
import re
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import knockon as library
from knockon.graphstore.portfolios import find
from knockon.graphstore.query import read_only
from knockon.portfolio.files.writing import write_tables
from tests.books import book

NAME = "demo"
COOKBOOK = Path(__file__).parents[2] / "docs/cypher.md"


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    return tmp_path_factory.mktemp("out")


@pytest.fixture(scope="module")
def demo(knockon, out):
    return knockon("demo", "--firms", 400, "--out", out)


def read_scores(path):
    return pd.read_csv(path, dtype={"id": str}).set_index(["id", "date"])


def graph_pds(store, name):
    rows = store.run(
        "MATCH (e:Entity {portfolio: $p}) WHERE e.pd IS NOT NULL RETURN e.id, e.pd", p=name
    )
    return dict(map(tuple, rows))


def test_the_graph_agrees_with_the_files(demo, out, store):
    scores = read_scores(out / "scores.csv")
    assert graph_pds(store, NAME) == scores.groupby("id")["pd"].last().to_dict()
    stored = (
        "MATCH (:Entity {portfolio: $p})-[:SCORED]->(s)-[:BY]->({active: true}) RETURN count(s)"
    )
    assert store.run(stored, p=NAME)[0][0] == len(scores)
    assert scores["trained_on"].equals(scores["split"].notna())


def test_auto_reports_its_candidates_and_what_the_network_added(demo, out):
    metrics = json.loads((out / "metrics.json").read_text())
    weights = {candidate["model"]: candidate["weight"] for candidate in metrics["candidates"]}
    assert {"gbdt", "gbdt-own", "hgnn-ebp"} <= set(weights)
    assert sum(weights.values()) == pytest.approx(1)
    gain = metrics["network_gain"]
    assert gain["difference"] == pytest.approx(
        metrics[metrics["judged_on"]]["auc"] - gain["own_auc"]
    )
    assert set(metrics["clustering"]) == {"ari", "nmi"}
    assert "synthetic" in (out / "report.html").read_text().lower()


def test_pds_are_calibrated_on_the_validation_rows(demo, out):
    valid = read_scores(out / "scores.csv").query("split == 'valid'")
    assert valid["pd"].mean() == pytest.approx(valid["label"].mean(), rel=0.2)


def test_the_demo_shows_progress_and_ends_with_a_query_that_works(knockon, demo, out):
    assert "Training" in demo.stderr
    assert str(out / "report.html") in demo.stdout
    riskiest = knockon.json(*shlex.split(demo.stdout.partition("Try:")[2])[1:])
    assert len(riskiest) == 10
    assert riskiest[0]["e.id"] in demo.stdout


def test_every_query_of_the_cookbook_finds_something(demo, store):
    queries = re.findall(r"```cypher\n(.*?)```", COOKBOOK.read_text(), re.DOTALL)
    firm = read_only(
        store,
        "MATCH (:Lender {portfolio: $p})-[:LENDS_TO]->(e:Enterprise)<-[:SUPPLIES]-() "
        "WHERE EXISTS { (e)<-[:OWNS]-() } RETURN min(e.id) AS id",
        {"p": NAME},
    ).rows[0][0]
    assert len(queries) >= 12
    for query in queries:
        assert read_only(store, query, {"portfolio": NAME, "id": firm}).rows, query


def test_a_backup_restores_a_model_that_gives_the_same_scores(knockon, demo, out, store, tmp_path):
    knockon("backup", tmp_path / "demo.zip", "-p", NAME)
    assert "exists" in knockon.refused("restore", tmp_path / "demo.zip")
    knockon("restore", tmp_path / "demo.zip", "--as", "copy")
    assert graph_pds(store, "copy") == graph_pds(store, NAME)
    knockon("score", "-p", "copy", "--out", tmp_path)
    pd.testing.assert_frame_equal(
        read_scores(tmp_path / "scores.csv"), read_scores(out / "scores.csv"), rtol=1e-6
    )
    count = "MATCH (s:Score {portfolio: $p}) RETURN count(s)"
    assert store.run(count, p="copy") == store.run(count, p=NAME)


def test_a_subgraphs_model_scores_its_firms_and_leaves_the_active_model(
    knockon, demo, store, tmp_path
):
    before = graph_pds(store, NAME)
    entities = store.run("MATCH (e:Entity {portfolio: $p}) RETURN e.id, e.region", p=NAME)
    regions = pd.Series(dict(map(tuple, entities)))
    chosen = regions.value_counts().index[:3]
    knockon(
        "train",
        "-p",
        NAME,
        "--model",
        "logistic",
        "--out",
        tmp_path,
        *(f"--region={r}" for r in chosen),
    )
    scored = read_scores(tmp_path / "scores.csv").index.unique("id")
    assert set(regions[scored]) == set(chosen)
    assert graph_pds(store, NAME) == before
    assert [model["active"] for model in knockon.json("models", "-p", NAME)] == [True, False]


def test_imputed_values_stay_apart_from_reported_ones(knockon, demo, tmp_path):
    knockon("export", "-p", NAME, "--out", tmp_path / "before")
    filled = knockon.json("impute", "-p", NAME)
    knockon("export", "-p", NAME, "--out", tmp_path / "after")
    before, after = (
        (tmp_path / folder / "statements.csv").read_bytes() for folder in ("before", "after")
    )
    assert before == after
    imputed = pd.read_csv(tmp_path / "after/imputed.csv")
    assert len(imputed) == filled["cells"] > 0
    assert (imputed["low"] <= imputed["high"]).all()
    assert knockon.json("load", tmp_path / "after", "-p", NAME)["revision"] == 1


def flat_table(firms=200):
    chance = np.random.default_rng(0)
    leverage = chance.normal(size=firms)
    failed = leverage + chance.normal(size=firms) / 2 > 0.8
    ids = [f"{number:04}" for number in range(firms)]
    return pd.DataFrame(
        {"Firm No": ids, "Leverage": leverage, "Bust": np.where(failed, "yes", "no")}
    )


def test_a_flat_table_then_new_firms_without_retraining(knockon, store, tmp_path, name):
    flat_table().to_csv(tmp_path / "book.csv", sep=";", decimal=",", index=False)
    reading = ("-p", name, "--id", "Firm No")
    trained = knockon.json(
        "run",
        tmp_path / "book.csv",
        *reading,
        "--label",
        "Bust",
        "--model",
        "gbdt",
        "--out",
        tmp_path,
    )
    assert trained["test"]["auc"] > 0.8
    before = graph_pds(store, name)
    (tmp_path / "new.csv").write_text("Firm No,Leverage\nsafe,-2\nrisky,2\n")
    knockon("load", tmp_path / "new.csv", *reading, "--append")
    knockon("score", "-p", name)
    after = graph_pds(store, name)
    assert after.pop("risky") > after.pop("safe")
    assert after == before

    model_file = knockon.home / "models" / find(store, name).owner / "gbdt-1/features/encoder.json"
    model_file.write_text("{}")
    assert "damaged" in knockon.refused("score", "-p", name)
    assert "Nothing was deleted" in knockon.refused("portfolios", "delete", name, typed="y\n")
    knockon("portfolios", "delete", name, typed=f"{name}\n")
    assert name not in [row["name"] for row in knockon.json("portfolios")]
    assert not model_file.exists()


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        (None, "nowhere"),
        ({"entities": "id\na\n", "relations": "source,type\na,owns\n"}, "target"),
        ({"entities": "id\na\n", "relations": "source,target,type\na,ghost,owns\n"}, "ghost"),
        ({"entities": "id,size\na,1\nb,2\n", "labels": "id,label\na,0\nb,0\n"}, "total_assets"),
    ],
    ids=["missing file", "missing column", "unknown id", "nothing to go by"],
)
def test_bad_input_gets_one_message_and_changes_nothing(knockon, store, tmp_path, files, expected):
    for table, text in (files or {}).items():
        (tmp_path / f"{table}.csv").write_text(text)
    before = store.run("MATCH (n) RETURN count(n)")
    assert expected in knockon.refused(
        "run", tmp_path if files else tmp_path / "nowhere", "--out", tmp_path / "out"
    )
    assert store.run("MATCH (n) RETURN count(n)") == before


def test_a_damaged_backup_is_refused(knockon, tmp_path, name):
    write_tables(book(), tmp_path / "book")
    knockon("load", tmp_path / "book", "-p", name)
    knockon("backup", tmp_path / "whole.zip", "-p", name)
    (tmp_path / "cut.zip").write_bytes((tmp_path / "whole.zip").read_bytes()[:-200])
    assert "not a whole Knockon backup" in knockon.refused(
        "restore", tmp_path / "cut.zip", "--as", "cut"
    )


def test_python_loads_frames_and_reads_them_back(knockon, monkeypatch, name):
    monkeypatch.setenv("KNOCKON_HOME", str(knockon.home))
    frames = dict(book().frames())
    assert library.load(frames, name).revision == 1
    assert len(library.tables(name)["statements"]) == 3
    assert len(library.tables(name, as_of="2023-01-31")["statements"]) == 1
    assert library.to_networkx(name).number_of_edges() == 5
