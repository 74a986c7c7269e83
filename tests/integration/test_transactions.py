"""Fraud models and `adapt`, through the real command."""

import json

import pandas as pd
import pytest

from knockon.graphstore import portfolios, recovery
from knockon.graphstore.results import scores
from knockon.graphstore.results.models import model_record
from knockon.graphstore.results.publication import publishing
from knockon.graphstore.results.scores import add_transaction_scores
from knockon.portfolio.files.writing import write_csv, write_tables
from tests.tabular.portfolios import planted
from tests.transactions import payments

NAME = "payments"
FRAMES, NEW_KIND = payments(2000)


def stored(store):
    """All the scores in the graph, each of which must belong to the latest scoring."""
    found = store.run(
        "MATCH (t:Transaction {portfolio: $p})-[:SCORED]->(s)-[:OF]->(a)-[:BY]->(m) "
        "RETURN t.id, s.pd, a.latest AND m.active",
        p=NAME,
    )
    assert all(current for *_, current in found)
    ((count,),) = store.run("MATCH (s:TransactionScore {portfolio: $p}) RETURN count(s)", p=NAME)
    assert count == len(found)
    return {id: risk for id, risk, _ in found}


def in_file(path):
    return pytest.approx(pd.read_csv(path).set_index("id")["pd"].to_dict())


@pytest.fixture(scope="module")
def folder(knockon, tmp_path_factory):
    folder = tmp_path_factory.mktemp(NAME)
    (folder / NAME).mkdir()
    rows = FRAMES["transactions"].copy()
    rows.loc[rows.loc[1900:, "v0"].idxmax(), "id"] = "<b>T</b>"
    write_csv(rows, folder / NAME / "transactions.csv")
    write_csv(FRAMES["entities"], folder / NAME / "entities.csv")
    shown = knockon("run", folder / NAME, "--out", folder, "--reviews", 20, "--base-rate", "0.5%")
    assert "At 20 reviews a day" in shown.stdout
    return folder


def test_a_run_scores_every_transaction(folder, store):
    table = pd.read_csv(folder / "scores.csv", parse_dates=["time"])
    metrics = json.loads((folder / "metrics.json").read_text())
    assert stored(store) == in_file(folder / "scores.csv")
    assert len(table) == 2000
    assert set(table.groupby(table["time"].dt.date)["review"].sum()) == {20}
    assert table.query("split == 'valid' and label == 0")["pd"].mean() < 0.01
    assert metrics["test"]["auc"] > 0.85
    assert metrics["review"]["recall"] > 0.5
    assert metrics["at_base_rate"]["average_precision"] < metrics["test"]["average_precision"]
    assert {row["model"] for row in metrics["candidates"]} >= {"gbdt", "logistic", "maml", "tabm"}
    report = (folder / "report.html").read_text()
    assert "20 reviews a day" in report
    assert "&lt;b&gt;T" in report


def test_an_interrupted_scoring_leaves_the_last_one(folder, store):
    before, portfolio = stored(store), portfolios.find(store, NAME)
    table = pd.DataFrame({"id": list(before), "pd": 0.5, "review": False})

    def interrupted():
        with publishing(store, portfolio) as publication:
            record = model_record(store, portfolio, None)
            add_transaction_scores(publication, record, table, portfolio.revision)
            publication.writer.commit()
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        interrupted()
    recovery.settle(store, NAME)
    assert stored(store) == before


def test_a_few_cases_make_a_better_version_beside_the_old(knockon, folder, store):
    def run(*arguments):
        return knockon.json(*arguments, "-p", NAME)

    before, cases = stored(store), folder / "cases.csv"
    cases.write_text("ID;Label\n" + "".join(f"{id};1\n" for id in NEW_KIND[:10]))
    old = run("train", "--model", "maml", "--set", "epochs=5")["model_id"]
    new = run("adapt", "--model", old, "--labels", cases, "--out", folder / "new.csv")
    on_cases = new["adaptation"]["comparison"][0]
    assert on_cases["after"] > on_cases["before"] + 0.15
    assert stored(store) == before
    assert [model["from"] for model in run("models")] == [None, None, old]
    assert pd.read_csv(folder / "new.csv").set_index("id")["trained_on"][NEW_KIND[:10]].all()

    knockon("models", "promote", new["model_id"], "-p", NAME)
    assert stored(store) == in_file(folder / "new.csv")
    assert "score transactions" in knockon.refused("train", "--target", "firms", "-p", NAME)


def test_firms_adapt_too(knockon, store, name, tmp_path):
    write_tables(planted(relations=False), tmp_path / name)
    how = ("--model", "maml", "--set", "epochs=2", "--accept-leak", "leverage")
    knockon("run", tmp_path / name, *how, "--out", tmp_path)
    first = pd.read_csv(tmp_path / "scores.csv")
    write_csv(first.query("split == 'test'")[["id", "label"]].head(6), tmp_path / "cases.csv")
    new = knockon.json("adapt", "--labels", tmp_path / "cases.csv", "--promote", "-p", name)
    assert new["test"]["n"] == (first["split"] == "test").sum() - 6
    assert portfolios.find(store, name).active_model == new["model_id"] != new["adapted_from"]
    assert scores.stored_pds(store, name).tolist() != pytest.approx(first["pd"].tolist())
