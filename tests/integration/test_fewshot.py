"""The episode protocol and the `weights` command, on the real services."""

import os
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest

import knockon as library
from knockon.portfolio.files import read_tables
from knockon.portfolio.files.writing import write_csv
from tests.tabular.portfolios import planted

NAME = "few_failures"
MARKUP = "<i>$x$</i>"


@pytest.fixture(scope="module")
def flipped(knockon, tmp_path_factory):
    """Loads a portfolio, and returns the firms whose labels in it are wrong."""
    snapshot, folder = planted(600), tmp_path_factory.mktemp(NAME)
    wrong = np.arange(600) % 12 == 0
    entities = snapshot.entities.replace({"region": {"south": MARKUP}}).assign(name=MARKUP)
    write_csv(entities[["id", "name", "region", "leverage", "noise"]], folder / "entities.csv")
    labels = snapshot.labels[["id"]].assign(label=(snapshot.labels["label"] != wrong).astype(int))
    labels["trusted"] = np.where(np.arange(600) % 4 == 1, "yes", "")
    write_csv(labels, folder / "labels.csv")
    knockon("load", folder, "-p", NAME)
    return set(labels["id"][wrong])


def test_weights_shows_shap_by_group_and_the_wrong_labels(knockon, flipped, tmp_path):
    quick = ["--model", "ametaw", "--set", "width=16", "--set", "epochs=20"]
    trained = knockon("train", "-p", NAME, *quick)
    assert "The meta set is the trusted training rows" in " ".join(trained.stdout.split())
    shown = knockon("weights", "-p", NAME, "--rows", 200, "--out", tmp_path).stdout
    assert "By region" in shown
    shap, weights = (pd.read_csv(tmp_path / name) for name in ("shap.csv", "weights.csv"))
    leading = shap.groupby("group")["feature"].first()
    assert leading.to_dict() == dict.fromkeys(["(all)", "north", MARKUP], "entities.leverage")
    assert weights["id"].head(20).isin(flipped).mean() > 0.6
    page = (tmp_path / "weights.html").read_text()
    assert page.count("<svg") == 4
    assert MARKUP not in page
    assert "leverage" in knockon.refused("weights", "-p", NAME, "--by", "colour")


@pytest.fixture
def services(knockon):
    with patch.dict(os.environ, knockon.environment, clear=True):
        yield


@pytest.mark.usefixtures("services")
def test_trust_is_appended_restored_and_exported(name, tmp_path, knockon):
    snapshot = planted(300, relations=False)
    labels = snapshot.labels[["id", "label"]]
    library.load({"entities": snapshot.entities[["id", "leverage"]], "labels": labels}, name)
    library.load({"labels": labels[:150].assign(Trusted="yes")}, name, append=True)
    library.load({"labels": labels[:30].assign(trusted=["no", None, None] * 10)}, name, append=True)
    expected = [0, 1, 1] * 10 + [1] * 120 + [-1] * 150

    knockon("backup", tmp_path / "all.zip", "-p", name)
    knockon("restore", tmp_path / "all.zip", "--as", f"{name}_2")
    knockon("export", "-p", f"{name}_2", "--out", tmp_path / "tables")
    exported = read_tables(tmp_path / "tables").tables.labels.set_index("id")
    assert exported["trusted"][labels["id"]].fillna(-1).tolist() == expected


@pytest.mark.usefixtures("flipped")
def test_episodes_compare_protonet_with_both_kinds_of_baseline(knockon, tmp_path):
    quick = ["--model", "protonet", "--set", "epochs=5", "--seeds", 2, "--shots", 5, "--queries", 5]
    result = knockon.json("evaluate", "-p", NAME, "--episodes", *quick, "--out", tmp_path)
    table = pd.DataFrame(result["models"]).set_index("model")
    assert list(table.index[:3]) == ["protonet", "gbdt", "logistic (support only)"]
    assert table["auc"][:2].min() > 0.75
    assert table["auc_p"][1:].between(0, 1).all()
    assert (tmp_path / "evaluation.html").read_text().count("<svg") == 4
