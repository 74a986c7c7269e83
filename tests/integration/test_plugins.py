"""A model from another package, through a real worker."""

import os

import numpy as np
import pandas as pd
import pytest

from knockon.services.daemon import Daemon
from tests.integration.command import Command
from tests.integration.server import Client, serving
from tests.plugins import FOREST, install

NAME = "plugged"


@pytest.fixture
def site(knockon, tmp_path, monkeypatch):
    """The command with two plugins on its path. Its worker starts anew, and again afterwards."""
    install(tmp_path, "acme_forest", FOREST, "forest = acme_forest:SPEC")
    install(tmp_path, "acme_broken", "import no_such_library", "broken = acme_broken:SPEC")
    monkeypatch.syspath_prepend(tmp_path)
    path = os.pathsep.join(filter(None, [str(tmp_path), os.environ.get("PYTHONPATH")]))
    worker = Daemon("The worker", knockon.home / "worker")
    worker.stop()
    yield Command(knockon.home, PYTHONPATH=path)
    worker.stop()
    knockon("up")


def test_a_plugins_model_is_trained_scored_explained_and_missed(site, tmp_path):
    knockon, out = site, tmp_path / "out"
    firms = pd.DataFrame(np.random.default_rng(0).normal(size=(600, 2)), columns=["debt", "luck"])
    firms["label"] = (firms["debt"] + firms.pop("luck") > 1).astype(int)
    firms.assign(id=[f"F{row}" for row in firms.index]).to_csv(tmp_path / "firms.csv", index=False)
    knockon("load", tmp_path / "firms.csv", "-p", NAME)
    assert "acme_broken cannot be loaded" in knockon.refused(
        "train", "-p", NAME, "--model", "broken"
    )

    knockon("up")
    with serving(knockon, tmp_path / "log") as server, Client(server.url, server.token) as http:
        offered = http.json("/session")["models"]
        assert offered[-1] == "forest"
        assert "broken" not in offered
        asked = {"model": "forest", "settings": {"trees": 30}, "promote": True}
        record = http.done(f"/portfolios/{NAME}/models", json=asked)["result"]
    assert record["model_id"] == "forest-1"
    assert record["valid"]["auc"] > 0.7

    knockon("score", "-p", NAME, "--out", out)
    riskiest = pd.read_csv(out / "scores.csv").query("latest").nlargest(1, "pd").iloc[0]
    found = knockon.json("explain", riskiest["id"], "-p", NAME)
    assert found["pd"] == pytest.approx(riskiest["pd"], rel=1e-5)
    assert found["reasons"][0]["text"] == riskiest["reason_1"]

    (tmp_path / "acme_forest-1.0.dist-info" / "entry_points.txt").unlink()
    for command in (["score", "--out", out], ["explain", riskiest["id"]]):
        assert "plugin that is not installed" in knockon.refused(*command, "-p", NAME)
    assert "forest-1" in knockon("models", "-p", NAME).stdout
