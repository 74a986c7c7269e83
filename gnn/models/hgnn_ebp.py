"""HGNN-EBP: bankruptcy prediction on a heterogeneous graph. See docs/methods/graph-networks.md."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import torch
from pydantic import Field
from torch import Tensor, nn

from knockon.gnn.layers.block import EDGE_FEATURES, Block
from knockon.gnn.layers.common import (
    Dropout,
    EdgeBias,
    Gate,
    TypedLinear,
    fuse_slots,
    neighbour_mean,
    slot_mean,
    split_heads,
)
from knockon.gnn.models.model import GraphLayout, GraphModel
from knockon.gnn.models.network import Tower
from knockon.gnn.models.settings import GraphSettings
from knockon.portfolio.errors import InputError
from knockon.tabular.panel import HOPS


class HgnnEbpSettings(GraphSettings):
    transformer_layers: int = Field(2, ge=1, le=HOPS)
    gcn_layers: int = Field(3, ge=1, le=HOPS)
    gcn_width: int = Field(32, ge=1, le=1024)
    reconstruction: float = Field(0.5, ge=0)
    complete_internal: bool = True
    heterogeneous: bool = True
    transformer: bool = True
    internal: bool = True


class NeighbourAttention(nn.Module):
    """Scaled dot-product attention over a target's neighbours in one relation: [slots, width].

    m_ir = Σ_j softmax_j(Q_r x_i · K x_j / √d + bias(amount_ij, age_ij)) V x_j, for each head.
    """

    def __init__(self, relations: int, width: int, heads: int, dropout: float) -> None:
        super().__init__()
        self.heads = heads
        self.query = TypedLinear(relations, width, width)
        self.key = nn.Linear(width, width, bias=False)
        self.value = nn.Linear(width, width, bias=False)
        self.edge_bias = EdgeBias(heads)
        self.dropout = Dropout(dropout)

    def forward(self, block: Block, hidden: Tensor) -> Tensor:
        asking = hidden.index_select(0, block.from_slots.target)
        queries = split_heads(self.query(asking, block.slots_per_relation), self.heads)
        keys = split_heads(self.key(hidden), self.heads)
        scores = block.to_slots.dot(keys, queries) / keys.shape[-1] ** 0.5 + self.edge_bias(block)
        weights = self.dropout(block.to_slots.softmax(scores))
        return block.to_slots.sum(split_heads(self.value(hidden), self.heads), weights).flatten(1)


class RelationTransformer(nn.Module):
    """A Transformer layer that attends within each relation and then across them.

    Each relation's summary is projected by its own matrix, together with the mean amount and age
    of its edges. Attention over the target's relations fuses them into one update.
    Neighbours are not normalised first, since the size of a row says how unusual a firm is.
    """

    def __init__(self, relations: int, settings: HgnnEbpSettings) -> None:
        super().__init__()
        width, dropout = settings.width, settings.dropout
        self.summarise = (
            NeighbourAttention(relations, width, settings.heads, dropout)
            if settings.transformer
            else slot_mean
        )
        self.position = nn.Linear(EDGE_FEATURES, width, bias=False)
        self.project = TypedLinear(relations, width, width)
        self.gate = Gate(width)
        self.dropout = Dropout(dropout)
        self.feed_forward = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, width), nn.ReLU(), nn.Linear(width, width)
        )

    def forward(self, block: Block, hidden: Tensor) -> Tensor:
        own = hidden[: block.targets]
        if block.edges:
            summaries = self.summarise(block, hidden)
            summaries = summaries + self.position(block.slot_features)
            messages = self.project(summaries, block.slots_per_relation)
            own = own + self.dropout(fuse_slots(block, messages, self.gate))
        return own + self.dropout(self.feed_forward(own))


class ExternalTower(Tower):
    """Completes a state's features from its neighbours' and embeds them.

    It learns to complete by reconstructing observed cells that training hides from it.
    """

    def __init__(self, columns: Sequence[int], relations: int, settings: HgnnEbpSettings) -> None:
        layers = [
            RelationTransformer(relations, settings) for _ in range(settings.transformer_layers)
        ]
        super().__init__(columns, settings.width, layers)
        self.outputs = 2 * settings.width
        self.reconstruction = settings.reconstruction
        self.decode = nn.Linear(settings.width, len(columns))
        self.read_completed = nn.Linear(len(columns), settings.width)

    def complete(self, values: Tensor, hidden: Tensor) -> Tensor:
        """`values` with estimates in its gaps. An observed value is never changed."""
        if not self.reconstruction:
            return values.nan_to_num()
        return torch.where(values.isnan(), self.decode(hidden).detach(), values)

    def merge(self, values: Tensor, history: Sequence[Tensor]) -> Tensor:
        completed = self.read_completed(self.complete(values, history[-1]))
        return torch.cat([completed, history[-1]], 1)

    def side_loss(self, history: Sequence[Tensor], shown: Tensor, truth: Tensor) -> Tensor:
        """The mean squared error on the cells that were hidden."""
        hidden_cells = shown.isnan() & ~truth.isnan()
        errors = (self.decode(history[-1]) - truth.nan_to_num()).square() * hidden_cells
        return self.reconstruction * errors.sum() / hidden_cells.sum().clamp(min=1)


class Convolution(nn.Module):
    """h_i' = ReLU(W h_i + U Σ_j a_ij h_j), where a is the weighted adjacency with rows of sum 1."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.own = nn.Linear(width, width)
        self.neighbours = nn.Linear(width, width, bias=False)

    def forward(self, block: Block, hidden: Tensor) -> Tensor:
        update = self.own(hidden[: block.targets])
        if block.edges:
            update = update + self.neighbours(neighbour_mean(block, hidden))
        return update.relu()


class InternalTower(Tower):
    """Graph convolutions over the financial features, with attention over their depths."""

    def __init__(self, columns: Sequence[int], settings: HgnnEbpSettings) -> None:
        width = settings.gcn_width
        super().__init__(columns, width, [Convolution(width) for _ in range(settings.gcn_layers)])
        self.outputs = width
        self.gate = Gate(width)

    def merge(self, values: Tensor, history: Sequence[Tensor]) -> Tensor:
        """Σ_k softmax_k(gate(h_k)) h_k, where depth 0 is the firm alone."""
        depths = torch.stack(list(history))
        return (self.gate(depths).softmax(0) * depths).sum(0)


class HgnnEbp(GraphModel):
    """External features through a relation Transformer and internal ones through a GCN."""

    settings_type = HgnnEbpSettings
    presets: ClassVar[Mapping[str, Mapping[str, Any]]] = {
        "paper": {
            "width": 768,
            "heads": 6,
            "gcn_width": 128,
            "dropout": 0.5,
            "weight_decay": 5e-4,
            "learning_rate": 1e-3,
            "learning_rate_decay": 0.9,
            "batching": "sampled",
            "batch_size": 64,
            "epochs": 50,
            "patience": 50,
            "members": 1,
            "averaging": False,
            "complete_internal": False,
        },
        "no-heterogeneous": {"heterogeneous": False},
        "no-transformer": {"transformer": False, "reconstruction": 0.0},
        "no-internal": {"internal": False},
    }

    @property
    def typed(self) -> bool:
        return self.settings.heterogeneous

    def towers(self, layout: GraphLayout) -> list[Tower]:
        towers: list[Tower] = []
        everything = self.settings.internal and self.settings.complete_internal
        if columns := layout.columns if everything else layout.external:
            towers.append(ExternalTower(columns, layout.relations, self.settings))
        if layout.internal and self.settings.internal:
            towers.append(InternalTower(layout.internal, self.settings))
        if not towers:
            raise InputError("This data has only internal features, so it needs internal=true.")
        return towers
