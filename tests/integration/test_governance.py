"""A model's life through the real command: trained, compared, promoted, refitted, rolled back."""

import getpass
import json

import pandas as pd
import pytest

from knockon.graphstore.portfolios import find
from knockon.portfolio.economy import generate
from knockon.portfolio.files.writing import write_csv, write_tables
from knockon.portfolio.tables import Tables

NAME = "governed"
SCALE = "Grade;PD\nlow;0,5%\nmiddle;5%\nhigh;100%\n"


def stored(store, field="pd"):
    query = f"MATCH (e:Entity {{portfolio: $p}}) WHERE e.pd IS NOT NULL RETURN e.id, e.{field}"
    return dict(map(tuple, store.run(query, p=NAME)))


@pytest.fixture(scope="module")
def folder(knockon, tmp_path_factory):
    """Holds a run on all but the last year's statements, and those in `next`."""
    folder, economy = tmp_path_factory.mktemp(NAME), generate(500, years=7)
    last = economy.statements["date"] > economy.statements["date"].max() - pd.DateOffset(years=1)
    frames = dict(economy.frames()) | {"statements": economy.statements[~last]}
    write_tables(Tables.of(frames, economy.kinds), folder / "book")
    (folder / "next").mkdir()
    write_csv(economy.statements[last], folder / "next/statements.csv")
    (folder / "scale.csv").write_text(SCALE)
    rating = ("--scale", folder / "scale.csv", "--base-rate", "0.5%")
    knockon("run", folder / "book", "-p", NAME, "--model", "scorecard", *rating, "--out", folder)
    return folder


def test_a_run_is_anchored_and_graded_on_the_users_scale(folder, store):
    scores = pd.read_csv(folder / "scores.csv", dtype={"id": str})
    assert scores.query("split == 'valid' and label == 0")["pd"].mean() < 0.01
    assert set(stored(store, "final_grade").values()) == {"low", "middle", "high", "default"}
    assert stored(store, "final_grade") == scores.groupby("id")["final_grade"].last().to_dict()
    losses = "MATCH (s:Score {portfolio: $p}) RETURN sum(s.expected_loss), count(s.pd_3y)"
    assert tuple(store.run(losses, p=NAME)[0]) == pytest.approx(
        (scores["expected_loss"].sum(), len(scores))
    )


def test_a_models_life(knockon, folder, store):
    def run(*arguments):
        return knockon.json(*arguments, "-p", NAME)

    first, grades = stored(store), stored(store, "final_grade")
    run("train", "--model", "logistic")
    assert stored(store) == first
    compared = run("models", "compare", "logistic", "scorecard")
    aucs = [model["test_auc"] for model in compared["models"]]
    assert compared["auc"]["difference"] == pytest.approx(aucs[0] - aucs[1])

    firm, reason = max(grades, key=lambda id: grades[id] == "low"), "Lost its <only> customer"
    assert "low, middle" in knockon.refused("override", firm, "--grade=Z", "--reason=x", "-p", NAME)
    run("override", firm, "--grade", "high", "--reason", reason)

    run("load", folder / "next", "--append")
    scored = run("score", "--out", folder / "monitoring")
    watched = pd.read_csv(folder / "monitoring/watchlist.csv", dtype={"id": str})
    assert watched["rise"].is_monotonic_decreasing
    assert watched["pd"].tolist() == pytest.approx(watched["id"].map(stored(store)).tolist())
    assert len(watched) == scored["watched"] > 0
    assert scored["drift"]["psi"] > 0
    assert run("models", "verify", "scorecard-1")["reproduced"]

    second = stored(store)
    assert 0 < run("score", "--as-of", "2022-06-30")["firms"] < len(second)
    assert 0 < run("score", "--region", "Capital")["firms"] < len(second)
    assert stored(store) == second
    refitted = run("models", "refit", "scorecard-1", "--promote")
    original = json.loads((folder / "metrics.json").read_text())
    assert refitted["valid"]["n"] >= sum(original[part]["n"] for part in ("valid", "test"))
    assert stored(store) != second
    astray = knockon.refused("models", "rollback", "--to", "logistic-2", "-p", NAME)
    assert "goes from scorecard-3 to scorecard-1" in astray
    run("models", "rollback", "--to", "scorecard-1", "--reason", "Too jumpy")
    assert stored(store) == second
    assert stored(store, "final_grade")[firm] == "high"
    assert "no earlier" in knockon.refused("models", "rollback", "-p", NAME)

    run("override", firm, "--withdraw", "--reason", "Found another")
    assert stored(store, "final_grade")[firm] == stored(store, "grade")[firm]
    assert "was the active" in knockon.refused("models", "delete", "scorecard-3", "-p", NAME)
    run("models", "delete", "logistic-2")
    assert [model["id"] for model in run("models")] == ["scorecard-1", "scorecard-3"]
    assert not list(knockon.home.glob(f"models/{find(store, NAME).owner}/logistic-2"))
    orphans = "MATCH (s:Score {portfolio: $p}) WHERE NOT (s)-[:BY]->(:Model) RETURN count(s)"
    assert store.run(orphans, p=NAME)[0][0] == 0
    trail = run("audit")
    assert [(entry["action"], entry["model"]) for entry in trail] == [
        ("trained", "scorecard-1"),
        ("promoted", "scorecard-1"),
        ("trained", "logistic-2"),
        ("overridden", "scorecard-1"),
        ("trained", "scorecard-3"),
        ("promoted", "scorecard-3"),
        ("rolled back", "scorecard-1"),
        ("override withdrawn", "scorecard-1"),
        ("model deleted", "logistic-2"),
    ]
    assert (trail[3]["reason"], trail[3]["by"]) == (reason, getpass.getuser())


def test_a_walk_forward_reports_each_year(knockon, folder):
    walk = ("--walk-forward", "--periods", 2, "--models", "scorecard")
    result = knockon.json("evaluate", "-p", NAME, *walk)
    *years, overall = result["models"]
    assert [row["period"] for row in years] == [str(year) for year in result["years"]]
    assert overall["defaults"] == sum(row["defaults"] for row in years)
    assert overall["caught_in_1%"] <= overall["caught_in_5%"] <= overall["caught_in_10%"] > 0.1


def test_leaks_stop_a_run_by_name(knockon, tmp_path, name):
    rows = [f"F{n},{n % 7},{n % 5 == 0:d},{n % 5 == 0:d}" for n in range(200)]
    (tmp_path / "book.csv").write_text("\n".join(["id,size,Written Off,label", *rows]))
    run = ("run", tmp_path / "book.csv", "-p", name, "--model", "logistic", "--out", tmp_path)
    assert "--exclude written_off" in knockon.refused(*run)

    (tmp_path / "book.csv").write_text(
        "id,date,size,label,split\nF1,2020,1,1,train\nF1,2020,1,1,test"
    )
    assert "F1" in knockon.refused(*run)
