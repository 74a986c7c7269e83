"""Pieces that several graph networks share. `hidden` is [sources, width], targets first."""

import math

import torch
from torch import Tensor, nn

from gnn.block import EDGE_FEATURES, Block


class TypedLinear(nn.Module):
    """x (W + Δ_t) + b_t for a row x of type t.

    Δ and b start at zero and weight decay holds them there, so a rare type, or one that training
    never met, behaves like the average type.
    """

    def __init__(self, types: int, inputs: int, outputs: int) -> None:
        super().__init__()
        self.shared = nn.Parameter(nn.init.xavier_uniform_(torch.empty(inputs, outputs)))
        self.offsets = nn.Parameter(torch.zeros(types, inputs, outputs))
        self.biases = nn.Parameter(torch.zeros(types, outputs))

    def forward(self, rows: Tensor, rows_per_type: list[int]) -> Tensor:
        """`rows` are sorted by type."""
        parts = zip(rows.split(rows_per_type), self.shared + self.offsets, self.biases, strict=True)
        return torch.cat([torch.addmm(bias, part, weight) for part, weight, bias in parts])


class EdgeBias(nn.Module):
    """What an edge's amount and age add to its attention scores: [edges, heads].

    It starts as the log of the edge's weight, so untrained attention is the weighted mean.
    """

    def __init__(self, heads: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.zeros(EDGE_FEATURES, heads))

    def forward(self, block: Block) -> Tensor:
        return torch.addmm(block.log_weight, block.edge_features, self.weight)


class Gate(nn.Module):
    """The score q · tanh(W x + b) with which attention chooses among summaries: [..., 1]."""

    def __init__(self, width: int) -> None:
        super().__init__()
        inner = math.ceil(width / 4)
        self.score = nn.Sequential(nn.Linear(width, inner), nn.Tanh(), nn.Linear(inner, 1, False))

    def forward(self, summaries: Tensor) -> Tensor:
        return self.score(summaries)


def split_heads(rows: Tensor, heads: int) -> Tensor:
    return rows.unflatten(1, (heads, -1))


def neighbour_mean(block: Block, hidden: Tensor) -> Tensor:
    """[targets, width] The weighted mean of each target's neighbours; zero without any."""
    return block.to_targets.sum(hidden[:, None], block.target_shares).flatten(1)


def slot_mean(block: Block, hidden: Tensor) -> Tensor:
    """[slots, width] The weighted mean of each target's neighbours in each of its relations."""
    return block.to_slots.sum(hidden[:, None], block.slot_shares).flatten(1)


def fuse_slots(block: Block, per_slot: Tensor, gate: Gate) -> Tensor:
    """[targets, width] Σ_r softmax_r(gate(m_r)) m_r over the relations that each target has."""
    weights = block.from_slots.softmax(gate(per_slot))
    return block.from_slots.sum(per_slot[:, None], weights).flatten(1)
