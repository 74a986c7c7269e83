import logging
import subprocess
import sys

import pytest
import torch

from knockon.portfolio.errors import InputError, Unavailable
from knockon.tabular import gpu, gpu_probe
from knockon.tabular.device import mixed_precision, resolve_device
from knockon.workers.runtime import worker

BUILT_FOR = ["sm_75", "sm_80", "sm_86", "sm_90a", "sm_100", "sm_120"]


@pytest.fixture(autouse=True)
def no_proof_yet(monkeypatch):
    monkeypatch.setenv(gpu._INHERITED, "")


def pretend_gpus(monkeypatch, count, broken=()):
    cards = [
        gpu.Card(device=f"cuda:{index}", name="Acme", fault="too old" if index in broken else None)
        for index in range(count)
    ]
    monkeypatch.setattr(gpu, "_probed", lambda: gpu.Proof(cards=cards))


def pretend_probe(monkeypatch, folder, script):
    (folder / "probe.py").write_text(script)
    monkeypatch.setattr(gpu, "PROBE", folder / "probe.py")
    monkeypatch.setattr(gpu, "DRIVER", None)  # this program itself, which always loads


@pytest.mark.parametrize(
    ("gpus", "wanted", "resolved"),
    [
        (0, "auto", "cpu"),
        (2, "auto", "cuda:0"),
        (2, "cpu", "cpu"),
        (2, "cuda", "cuda:0"),
        (2, "cuda:1", "cuda:1"),
    ],
)
def test_names_resolve(monkeypatch, gpus, wanted, resolved):
    pretend_gpus(monkeypatch, gpus)
    assert resolve_device(wanted) == resolved


@pytest.mark.parametrize(("gpus", "wanted"), [(0, "cuda"), (0, "cuda:0"), (2, "cuda:2")])
def test_a_missing_gpu_is_refused(monkeypatch, gpus, wanted):
    pretend_gpus(monkeypatch, gpus)
    with pytest.raises(Unavailable, match=f"Cannot use {wanted}"):
        resolve_device(wanted)


@pytest.mark.parametrize("wanted", ["gpu", "", "cuda:", "cuda:-1", "cuda:one"])
def test_an_unknown_name_lists_the_choices(wanted):
    with pytest.raises(InputError, match="auto, cpu, cuda or cuda:N"):
        resolve_device(wanted)


def test_a_cpu_keeps_full_precision():
    with mixed_precision("cpu"):
        assert (torch.ones(2, 2) @ torch.ones(2, 2)).dtype == torch.float32


def test_a_card_that_failed_its_proof_is_never_chosen(monkeypatch):
    pretend_gpus(monkeypatch, 2, broken=[0])
    assert resolve_device("auto") == resolve_device("cuda") == "cuda:1"
    with pytest.raises(Unavailable, match=r"cuda:0 \(Acme\) fails: too old; cuda:1 .* works"):
        resolve_device("cuda:0")


def test_a_worker_says_why_it_leaves_the_gpu_queue_and_its_jobs_agree(monkeypatch, caplog):
    pretend_gpus(monkeypatch, 1, broken=[0])
    worker._report(gpu.prove())
    why = "This worker does not serve the GPU queue: cuda:0 (Acme) fails: too old"
    assert caplog.record_tuples == [(worker.logger.name, logging.WARNING, why)]
    assert resolve_device("auto") == "cpu"
    job = "import sys, knockon.tabular.gpu as g; print(g.proof().verdict, 'torch' in sys.modules)"
    said = subprocess.check_output([sys.executable, "-c", job], text=True)
    assert said == "cuda:0 (Acme) fails: too old False\n"


@pytest.mark.parametrize(
    ("script", "seconds", "verdict"),
    [
        ("""print('noise\\n{"cards": [{"device": "cuda:0", "name": "A"}]}')""", 60, "(A) works"),
        ("raise SystemExit('no luck')", 60, "ended with status 1: no luck"),
        ("import signal; signal.pause()", 0.1, "did not end in 0.1 seconds"),
    ],
)
def test_a_trial_may_work_crash_or_hang(monkeypatch, tmp_path, script, seconds, verdict):
    pretend_probe(monkeypatch, tmp_path, script)
    monkeypatch.setattr(gpu, "PROBE_SECONDS", seconds)
    proof = gpu.prove()
    assert proof.verdict.endswith(verdict)
    assert bool(proof.working) == verdict.endswith("works")


def test_the_trial_needs_a_device_that_computes():
    assert gpu_probe.fault_of("cpu") is None
    assert "no data" in gpu_probe.fault_of("meta")


@pytest.mark.parametrize("capability", [(7, 5), (8, 9), (9, 0), (10, 3), (12, 1)])
def test_a_card_runs_the_code_of_its_generation(capability):
    assert gpu_probe.missing_code(capability, BUILT_FOR) is None


@pytest.mark.parametrize(
    ("capability", "remedy"), [((6, 1), "12.6"), ((7, 0), "12.6"), ((13, 0), "this card")]
)
def test_a_card_without_code_is_told_what_to_install(capability, remedy):
    message = gpu_probe.missing_code(capability, BUILT_FOR)
    assert "only for 7.5, 8.0, 8.6, 9.0, 10.0, 12.0" in message
    assert message.endswith(remedy)
