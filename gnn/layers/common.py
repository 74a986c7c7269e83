"""Pieces that several graph networks share. `hidden` is [sources, width], targets first."""

import math

import torch
from torch import Tensor, nn

from knockon.gnn.layers.block import EDGE_FEATURES, Block


def coin_flips(like: Tensor, chance: float) -> Tensor:
    """True with the given chance, in the shape of `like`.

    Each 64-bit draw gives four flips. torch draws once a flip, a sixth of an epoch on a CPU.
    """
    words = like.new_empty(math.ceil(like.numel() / 4), dtype=torch.int64).random_(-(2**63), None)
    draws = words.view(torch.int16)[: like.numel()].view(like.shape)
    return draws < math.floor(chance * 2**16) - 2**15


class Dropout(nn.Dropout):
    def forward(self, rows: Tensor) -> Tensor:
        if not self.training or not self.p:
            return rows
        return rows * coin_flips(rows, self.p).logical_not_().to(rows.dtype).div_(1 - self.p)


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


def slot_mean(block: Block, hidden: Tensor) -> Tensor:
    """[slots, width] The weighted mean of each target's neighbours in each of its relations."""
    return block.to_slots.sum(hidden[:, None], block.slot_shares).flatten(1)


def fuse_slots(block: Block, per_slot: Tensor, gate: Gate) -> Tensor:
    """[targets, width] Σ_r softmax_r(gate(m_r)) m_r over the relations that each target has."""
    weights = block.from_slots.softmax(gate(per_slot))
    return block.from_slots.sum(per_slot[:, None], weights).flatten(1)


def sum_slots(block: Block, per_slot: Tensor) -> Tensor:
    """[targets, width] The sum over the relations that each target has."""
    totals = per_slot.new_zeros(block.targets, per_slot.shape[1], dtype=torch.float32)
    return totals.index_add_(0, block.from_slots.target, per_slot.float())
