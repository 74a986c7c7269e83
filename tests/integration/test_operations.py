"""The operations of models and their governance, through Python and through HTTP."""

import os
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import patch

import pandas as pd
import pytest

import knockon as library
from knockon.portfolio.economy import generate
from knockon.portfolio.plain import json_ready
from tests.tabular.portfolios import planted
from tests.transactions import payments

DATED, SMALL = "doors_dated", "doors_small"
FIRMS = planted(relations=False)
LABELS = FIRMS.labels[["id"]].assign(
    label=FIRMS.labels["label"].ne(FIRMS.labels.index % 12 == 0) * 1
)


@pytest.fixture(scope="module", autouse=True)
def _services(knockon):
    with patch.dict(os.environ, knockon.environment, clear=True):
        yield


@pytest.fixture(scope="module")
def first():
    tables = {"entities": FIRMS.entities[["id", "region", "leverage", "noise"]]}
    return library.run(tables | {"labels": LABELS}, SMALL, model="logistic").model_id


@pytest.fixture(scope="module")
def second(first):
    return library.train(SMALL, model="maml", settings={"epochs": 3}).model_id


def job_table(http, job, name):
    return pd.DataFrame(http.json(f"/jobs/{job['id']}/tables/{name}", limit=1_000)["items"])


def active(http):
    return http.json(f"/portfolios/{SMALL}")["model"]


@pytest.mark.usefixtures("first")
@pytest.mark.parametrize(
    "options",
    [
        {"models": ["logistic"]},
        {
            "models": ["protonet"],
            "episodes": True,
            "shots": 3,
            "queries": 3,
            "settings": {"epochs": 1},
        },
    ],
    ids=["one split", "episodes"],
)
def test_both_doors_evaluate_alike(http, options):
    options = options | {"seeds": 1, "on": "valid"}
    result = library.evaluate(SMALL, **options)
    job = http.done(f"/portfolios/{SMALL}/evaluations", json=options)
    assert result.main["model"][0] == options["models"][0]
    assert result.summary["on"] == job["result"]["on"] == "valid"
    assert job_table(http, job, "comparison")["auc"].tolist() == pytest.approx(result.main["auc"])


def test_a_dated_book_is_walked_forward_and_has_peers(http):
    tables = dict(generate(300, seed=0).frames())
    library.load({name: tables[name] for name in ("entities", "statements", "events")}, DATED)
    options = {"models": ["logistic"], "walk_forward": True, "periods": 1}
    walked = library.evaluate(DATED, **options).main
    job = http.done(f"/portfolios/{DATED}/evaluations", json=options)
    assert job["kind"] == "walk-forward"
    assert job_table(http, job, "comparison")["auc"].tolist() == pytest.approx(walked["auc"])

    firm = tables["statements"]["id"].iloc[-1]
    peers = library.similar(firm, DATED).main
    listed = http.json(f"/portfolios/{DATED}/firms/{firm}/peers")["items"]
    assert set(peers["id"]) == {peer["id"] for peer in listed} != set()


@pytest.mark.usefixtures("first")
def test_both_doors_impute_alike(http):
    cells = library.impute(SMALL, regions=["north"]).main
    job = http.done(f"/portfolios/{SMALL}/imputations", json={"regions": ["north"]})
    gaps = FIRMS.entities.query("region == 'north' and noise.isna()")
    assert set(cells["id"]) == set(gaps["id"])
    assert job_table(http, job, "cells")["value"].tolist() == pytest.approx(cells["value"])


def test_a_model_is_compared_promoted_and_rolled_back(http, first, second):
    compared = http.json(f"/portfolios/{SMALL}/comparison", first=first, second=second)
    assert compared == json_ready(library.compare(first, second, SMALL))
    assert [model["active"] for model in compared["models"]] == [True, False]

    assert len(library.promote(second, SMALL, reason="It adapts.")) == len(FIRMS.entities)
    assert active(http) == second
    library.rollback(SMALL, reason="Too soon.")
    assert active(http) == first
    trail = http.json(f"/portfolios/{SMALL}/audit")["items"]
    assert [entry["reason"] for entry in trail[:2]] == ["Too soon.", "It adapts."]


def test_a_model_is_verified_and_refitted_once_for_a_key(http, first):
    verified = http.done(f"/portfolios/{SMALL}/verifications", json={"model": first})["result"]
    assert verified["reproduced"]
    assert library.verify(first, SMALL) == verified

    refitted = library.refit(first, SMALL)
    request = {"json": {"model": first}, "headers": {"Idempotency-Key": "refit"}}
    job, again = (http.done(f"/portfolios/{SMALL}/refits", **request) for _ in range(2))
    assert job["id"] == again["id"]
    assert job["result"]["validated_as"] == refitted.metrics["validated_as"] == active(http)
    assert job_table(http, job, "scores")["pd"].tolist() == pytest.approx(refitted.scores["pd"])


def test_both_doors_adapt_alike(http, second):
    cases = LABELS.head(1)
    adapted = library.adapt(cases, SMALL, model=second)
    body = {"labels": json_ready(cases), "model": second}
    job = http.done(f"/portfolios/{SMALL}/adaptations", json=body)
    assert job["result"]["adapted_from"] == adapted.metrics["adapted_from"] == second
    assert job["result"]["by"] == "HTTP API"
    assert job_table(http, job, "scores")["pd"].tolist() == pytest.approx(adapted.scores["pd"])


@pytest.mark.usefixtures("first")
def test_both_doors_show_the_same_weights(http):
    library.train(SMALL, model="ametaw", settings={"width": 8, "epochs": 2})
    shap = library.weights(portfolio=SMALL, rows=100).main
    job = http.done(f"/portfolios/{SMALL}/weights", json={"rows": 100})
    assert job_table(http, job, "shap")["absolute"].tolist() == pytest.approx(shap["absolute"])


@pytest.mark.usefixtures("first")
def test_an_override_counts_once_however_often_it_is_sent(http):
    firm, book = LABELS.query("label == 0")["id"].iloc[0], f"/portfolios/{SMALL}"

    def send(grade):
        body = {"firm": firm, "grade": grade, "reason": "A new owner."}
        return http.post(f"{book}/overrides", json=body, headers={"Idempotency-Key": "override"})

    with ThreadPoolExecutor() as threads:
        entry, *repeats = (answer.json() for answer in threads.map(send, "JJJ"))
    assert repeats == [entry, entry]
    assert http.json(f"{book}/firms/{firm}")["final_grade"] == entry["grade"] == "J"
    assert send("I").status_code == 409

    withdrawn = library.override(firm, SMALL, withdraw=True, reason="Sold again.")
    assert send("J").json() == entry
    assert http.json(f"{book}/firms/{firm}")["final_grade"] == entry["model_grade"]
    assert http.json(f"{book}/audit", firm=firm)["items"] == [withdrawn, entry]


@pytest.mark.usefixtures("first")
def test_python_scores_an_applicant():
    risky = library.score_applicant({"id": "new", "leverage": 2.0}, SMALL)
    assert risky["pd"] > 0.5


def test_python_scores_new_transactions(name):
    frames, _ = payments(2000)
    trained = library.run(frames, name, model="logistic")
    newest = frames["transactions"].tail(1).drop(columns="label")
    (score,) = library.score_transactions(newest, name)["pd"]
    assert score == pytest.approx(trained.scores.set_index("id").at[newest["id"].item(), "pd"])
