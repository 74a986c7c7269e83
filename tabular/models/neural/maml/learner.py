"""A small network as a function of its weights, so that each task can have a copy of its own.

Every tensor starts with an axis of tasks. One batched product then serves all of them.
"""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

Weights = list[Tensor]
"""The matrix [tasks, in, out] and the bias [tasks, 1, out] of each layer in turn."""


class TaskRows(NamedTuple):
    """Support rows or query rows."""

    inputs: Tensor  # [tasks, rows, features]
    labels: Tensor  # [rows], the same in every task
    shares: Tensor  # [rows] of the loss; they add up to one


def initial_weights(features: int, hidden: int, seed: int) -> Weights:
    random, weights = torch.Generator().manual_seed(seed), []
    for into, out in ((features, hidden), (hidden, hidden), (hidden, 1)):
        weights.append(torch.randn(1, into, out, generator=random) / into**0.5)
        weights.append(torch.zeros(1, 1, out))
    return weights


def log_odds(weights: Weights, inputs: Tensor) -> Tensor:
    """[tasks, rows] from inputs [tasks, rows, features]."""
    *hidden, (matrix, bias) = zip(weights[::2], weights[1::2], strict=True)
    for layer in hidden:
        inputs = torch.baddbmm(layer[1], inputs, layer[0]).relu_()
    return torch.baddbmm(bias, inputs, matrix).squeeze(2)


def cross_entropy(scores: Tensor, rows: TaskRows) -> Tensor:
    """Weighted by the rows' shares, and summed over tasks."""
    return functional.binary_cross_entropy_with_logits(
        scores, rows.labels.expand_as(scores), rows.shares, reduction="sum"
    )


def loss_and_gradients(weights: Weights, rows: TaskRows) -> tuple[Tensor, tuple[Tensor, ...]]:
    """The loss of all tasks, and each task's own gradient."""
    weights = [w.detach().expand(len(rows.inputs), -1, -1).requires_grad_() for w in weights]
    loss = cross_entropy(log_odds(weights, rows.inputs), rows)
    return loss.detach(), torch.autograd.grad(loss, weights)


def adapted(weights: Weights, support: TaskRows, steps: int, rate: float) -> Weights:
    """The inner loop: θ' = θ - α ∇L(θ, support), repeated."""
    for _ in range(steps):
        _, gradients = loss_and_gradients(weights, support)
        weights = [w.sub(g, alpha=rate) for w, g in zip(weights, gradients, strict=True)]
    return weights


def query_loss(
    weights: Weights, support: TaskRows, query: TaskRows, steps: int, rate: float
) -> float:
    """The mean over tasks of L(θ', query)."""
    weights = [w.expand(len(query.inputs), -1, -1) for w in adapted(weights, support, steps, rate)]
    scores = log_odds(weights, query.inputs)
    return cross_entropy(scores, query).item() / len(query.inputs)


def meta_gradients(
    weights: Weights, support: TaskRows, query: TaskRows, steps: int, rate: float
) -> tuple[Tensor, Weights]:
    """The mean query loss, and its first-order gradient: the mean of ∇L(θ', query) over tasks."""
    loss, gradients = loss_and_gradients(adapted(weights, support, steps, rate), query)
    return loss / len(query.inputs), [gradient.mean(0, keepdim=True) for gradient in gradients]
