"""`knockon check-gpu`, with the CPU in the place of a GPU."""

import json
from functools import cache

import pytest
from typer.testing import CliRunner

from knockon.cli.app import app
from knockon.modelling import device_check
from knockon.modelling.catalogue import MODELS
from knockon.portfolio.errors import InputError, Unavailable
from knockon.tabular import gpu
from knockon.tabular.models.neural.maml.model import Maml
from knockon.tabular.models.neural.pretrained import PriorDesign
from knockon.tabular.models.neural.tabm import TabM

QUICK = "check-gpu --device cpu --firms 300 --epochs 1"
economy, datasets = cache(device_check.generate), {}


@pytest.fixture(autouse=True)
def one_economy(monkeypatch):
    make = device_check.dataset_of

    def once(snapshot, study):
        if study.peers not in datasets:
            datasets[study.peers] = make(snapshot, study)
        return datasets[study.peers]

    monkeypatch.setattr(device_check, "generate", economy)
    monkeypatch.setattr(device_check, "dataset_of", once)


def test_it_covers_each_torch_model_and_each_way_of_training():
    with_torch = {name for name, spec in MODELS.items() if spec.needs_torch}
    assert set(device_check.checkable()) == with_torch | {"imputer"}
    assert [case.variant for case in device_check.cases_of("gcn")] == ["", "sampled"]


def test_the_cpu_agrees_with_itself_also_from_the_shipped_start(monkeypatch):
    designs, save = set(), Maml.save
    monkeypatch.setattr(Maml, "save", lambda model: designs.add(type(model._design)) or save(model))
    result = CliRunner().invoke(app, f"{QUICK} --model maml --json")
    report = json.loads(result.stdout)
    assert (result.exit_code, report["passed"]) == (0, True)
    assert [check["variant"] for check in report["checks"]] == ["", "few defaults"]
    assert len(designs) == 2
    assert PriorDesign in designs
    for check in report["checks"]:
        assert check["pd_difference"] == 0
        assert check["auc"]["cpu"] == check["auc"]["device"]
        seconds = check["fit_seconds"]
        assert seconds["ratio"] == pytest.approx(seconds["cpu"] / seconds["device"])


def test_a_model_that_breaks_or_scores_otherwise_fails_with_its_cause(monkeypatch):
    restore = TabM._restore

    def slightly_off(model, files):
        restore(model, files)
        model._network.output.bias.data += 0.01

    def broken(*_):
        raise RuntimeError("no kernel image")

    monkeypatch.setattr(TabM, "_restore", slightly_off)
    monkeypatch.setattr(Maml, "fit", broken)
    result = CliRunner().invoke(app, f"{QUICK} --model maml --model tabm")
    assert result.exit_code == 1
    assert "0 of 3 checks passed" in result.stdout
    assert "maml, few defaults: RuntimeError: no kernel image" in result.stderr
    assert "tabm: Saved on cpu and loaded on cpu, a PD differs by" in result.stderr


@pytest.mark.parametrize("device", ["cuda", "auto"])
def test_without_a_gpu_it_says_why_and_never_passes(monkeypatch, device):
    monkeypatch.setenv(gpu._INHERITED, "")
    monkeypatch.setattr(gpu, "DRIVER", "no-such-driver.so")
    result = CliRunner().invoke(app, f"check-gpu --device {device} --json")
    assert isinstance(result.exception, Unavailable)
    assert json.loads(result.stdout) == {
        "passed": False,
        "fault": "Cannot use cuda here: no NVIDIA driver is installed.",
        "checks": [],
    }


def test_a_model_without_torch_is_refused():
    with pytest.raises(InputError, match="'gbdt' is no torch model"):
        device_check.DeviceCheck("cpu", 300, 1, ["gbdt"])
