import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from knockon.gnn.layers.kernels import DglLinks, TorchLinks

HEADS, WIDTH = 2, 3


def attend(links, values, queries, bias):
    return links.sum(values, links.softmax(links.dot(values, queries) + bias))


@pytest.mark.parametrize("kind", [DglLinks, TorchLinks])
def test_the_operations_by_hand(kind):
    links = kind(torch.tensor([0, 1, 1]), torch.tensor([0, 0, 2]), sources=2, targets=3)
    values = torch.tensor([[[1.0, 2.0]], [[10.0, 20.0]]])
    weights = torch.tensor([[1.0], [3.0], [2.0]])
    assert links.sum(values, weights).tolist() == [[[31, 62]], [[0, 0]], [[20, 40]]]
    assert links.dot(values, torch.ones(3, 1, 2)).tolist() == [[3], [30], [30]]
    assert links.softmax(weights.log()).flatten().tolist() == pytest.approx([0.25, 0.75, 1])


@pytest.mark.parametrize("kind", [DglLinks, TorchLinks])
def test_softmax_survives_extreme_scores(kind):
    links = kind(torch.arange(4), torch.tensor([0, 0, 1, 1]), sources=4, targets=2)
    scores = torch.tensor([[1e4], [1e4], [-1e4], [-2e4]])
    assert links.softmax(scores).flatten().tolist() == [0.5, 0.5, 1, 0]


@given(st.integers(1, 9), st.integers(1, 9), st.integers(1, 40), st.integers(0, 99))
def test_dgl_and_torch_agree_forward_and_backward(sources, targets, count, seed):
    torch.manual_seed(seed)
    ends = torch.randint(sources, (count,)), torch.randint(targets, (count,))
    inputs = [
        torch.randn(shape, requires_grad=True)
        for shape in ((sources, HEADS, WIDTH), (targets, HEADS, WIDTH), (count, HEADS))
    ]
    upstream = torch.randn(targets, HEADS, WIDTH)
    results = []
    for kind in (DglLinks, TorchLinks):
        output = attend(kind(*ends, sources, targets), *inputs)
        results.append((output, *torch.autograd.grad(output, inputs, upstream)))
    torch.testing.assert_close(*results, atol=1e-4, rtol=1e-4)
