import pytest
import torch

from knockon.portfolio.errors import InputError, Unavailable
from knockon.tabular.device import mixed_precision, resolve_device


def pretend_gpus(monkeypatch, count):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: count > 0)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: count)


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
