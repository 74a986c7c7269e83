"""Layers for several small networks that train side by side, as one batched product each."""

import torch
from torch import Tensor, nn


class Linear(nn.Module):
    """[members, rows, inputs] to [members, rows, outputs]. Each member has its own weights."""

    def __init__(self, members: int, inputs: int, outputs: int) -> None:
        super().__init__()
        bound = inputs**-0.5
        self.weight = nn.Parameter(torch.empty(members, inputs, outputs).uniform_(-bound, bound))
        self.bias = nn.Parameter(torch.empty(members, 1, outputs).uniform_(-bound, bound))

    def forward(self, rows: Tensor) -> Tensor:
        return torch.baddbmm(self.bias, rows, self.weight)


def dropout(rows: Tensor, share: float) -> Tensor:
    """As torch's, whose Bernoulli draws take a CPU several times as long as uniform ones."""
    return rows * torch.rand_like(rows).ge_(share).div_(1 - share) if share else rows
