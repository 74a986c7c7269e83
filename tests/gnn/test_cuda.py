"""These run only where there is a GPU. The other tests cover its kernels on a CPU."""

import numpy as np
import pytest
import torch
from sklearn.metrics import roc_auc_score

from knockon.cli.gpu import EPOCHS, FIRMS
from knockon.gnn.layers.kernels import connect
from knockon.gnn.models import settings
from knockon.gnn.models.hgnn_ebp import HgnnEbp
from knockon.modelling.device_check import DeviceCheck, checkable
from knockon.tabular.device import mixed_precision, resolve_device
from tests.gnn.panels import MODELS, fitted, own_signal, random_panel
from tests.gnn.test_kernels import attend

GPU = resolve_device("auto")
pytestmark = pytest.mark.skipif(GPU == "cpu", reason="needs a working GPU")

PANEL = random_panel(1000, 4000)


def test_the_gpu_multiplies_in_bfloat16():
    ones = torch.ones(2, 2, device=GPU)
    with mixed_precision(GPU):
        halved = (ones @ ones).dtype == torch.bfloat16
    assert halved == torch.cuda.is_bf16_supported(including_emulation=False)


def test_the_kernels_agree_with_dgl_forward_and_backward():
    torch.manual_seed(0)
    ends = torch.randint(50, (400,)), torch.randint(60, (400,))
    inputs = [torch.randn(shape) for shape in ((50, 2, 8), (60, 2, 8), (400, 2))]
    results = []
    for device in ("cpu", GPU):
        placed = [tensor.to(device).requires_grad_() for tensor in inputs]
        output = attend(connect(*(end.to(device) for end in ends), 50, 60), *placed)
        results.append((output, *torch.autograd.grad(output.square().sum(), placed)))
    torch.testing.assert_close(*results, atol=1e-4, rtol=1e-4, check_device=False)


def test_a_sum_over_a_hub_does_not_stall_in_mixed_precision():
    source = torch.zeros(100_000, dtype=torch.int64, device=GPU)
    ones = torch.ones(100_000, 1, dtype=torch.bfloat16, device=GPU)
    with mixed_precision(GPU):
        assert connect(source, source, 1, 1).sum(ones[:1, None], ones).item() == 100_000


@pytest.fixture(scope="module")
def check():
    return DeviceCheck(GPU, FIRMS, EPOCHS)


@pytest.mark.parametrize("name", checkable())
def test_it_passes_what_check_gpu_checks(check, name):
    assert {each.case: each.faults for each in check.outcomes(name) if each.faults} == {}


@pytest.mark.parametrize("model_type", MODELS)
def test_it_scores_the_same_a_layer_at_a_time(model_type, monkeypatch):
    model = fitted(model_type, PANEL, device=GPU)
    scores = model.predict(PANEL)
    monkeypatch.setitem(settings.WHOLE_GRAPH_LIMIT, "cuda", 1000)
    np.testing.assert_allclose(model.predict(PANEL), scores, atol=1e-4)


@pytest.mark.parametrize("model_type", MODELS)
def test_it_learns_without_edges(model_type):
    panel = random_panel(1000, 0)
    scores = fitted(model_type, panel, {"epochs": 30}, device=GPU).predict(panel)
    assert roc_auc_score(own_signal(panel)[500:], scores[500:]) > 0.9


@pytest.mark.parametrize("preset", HgnnEbp.presets)
def test_each_preset_trains(preset):
    model = fitted(HgnnEbp, PANEL, {"preset": preset, "epochs": 10}, device=GPU)
    assert roc_auc_score(own_signal(PANEL)[500:], model.predict(PANEL)[500:]) > 0.6
