"""The graph networks that HGNN-EBP has to answer to, on its inputs and with its trainer."""

from abc import abstractmethod
from collections.abc import Sequence

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn.functional import elu, gelu, leaky_relu

from knockon.gnn.layers.block import Block
from knockon.gnn.layers.common import (
    Dropout,
    EdgeBias,
    Gate,
    TypedLinear,
    fuse_slots,
    slot_mean,
    split_heads,
    sum_slots,
)
from knockon.gnn.models.model import GraphLayout, GraphModel
from knockon.gnn.models.network import ReadingTower, Tower
from knockon.gnn.models.settings import GraphSettings
from knockon.portfolio.tables import ENTITY_TYPES
from knockon.tabular.panel import HOPS


class BaselineSettings(GraphSettings):
    layers: int = Field(2, ge=1, le=HOPS)


class Stack(ReadingTower):
    """The MLP sees the firm's own encoding beside the last layer, so that no layer can blur it."""

    def __init__(self, columns: Sequence[int], width: int, layers: Sequence[nn.Module]) -> None:
        super().__init__(columns, width, layers)
        self.outputs = 2 * width

    def merge(self, values: Tensor, history: Sequence[Tensor]) -> Tensor:
        return torch.cat([history[0], history[-1]], 1)


class Baseline(GraphModel):
    """All features through a stack of one kind of layer."""

    settings_type = BaselineSettings

    @abstractmethod
    def layer(self, relations: int) -> nn.Module: ...

    def towers(self, layout: GraphLayout) -> list[Tower]:
        layers = [self.layer(layout.relations) for _ in range(self.settings.layers)]
        return [Stack(layout.columns, self.settings.width, layers)]


class GcnLayer(nn.Module):
    """h_i' = ReLU(W (h_i + Σ_j w_ij h_j) / (1 + Σ_j w_ij)), whatever the relation."""

    def __init__(self, width: int, dropout: float) -> None:
        super().__init__()
        self.update = nn.Sequential(Dropout(dropout), nn.Linear(width, width), nn.ReLU())

    def forward(self, block: Block, hidden: Tensor) -> Tensor:
        mean = hidden[: block.targets]
        if block.edges:
            weights = block.log_weight.exp()
            total = block.to_targets.sum(hidden[:, None], weights).flatten(1)
            mass = weights.new_ones(block.targets, 1).index_add_(0, block.target, weights)
            mean = (mean + total) / mass
        return self.update(mean)


class Gcn(Baseline):
    """Graph convolutional network (Kipf and Welling, 2017)."""

    @property
    def typed(self) -> bool:
        return False

    def layer(self, relations: int) -> nn.Module:
        return GcnLayer(self.settings.width, self.settings.dropout)


class AdditiveAttention(nn.Module):
    """[slots, width] Σ_j softmax_j(LeakyReLU(a_r · z_i + b_r · z_j) + bias_ij) z_j, by head."""

    def __init__(self, relations: int, width: int, heads: int, dropout: float) -> None:
        super().__init__()
        self.heads = heads
        self.score = nn.Linear(width, relations * 2 * heads, bias=False)
        self.edge_bias = EdgeBias(heads)
        self.dropout = Dropout(dropout)

    def forward(self, block: Block, projected: Tensor) -> Tensor:
        halves = self.score(projected).view(-1, self.heads)  # by state, relation and end

        def half(states: Tensor, end: int) -> Tensor:
            return halves.index_select(0, (states * block.relations + block.relation) * 2 + end)

        scores = leaky_relu(half(block.source, 0) + half(block.target, 1), 0.2)
        weights = self.dropout(block.to_slots.softmax(scores + self.edge_bias(block)))
        return block.to_slots.sum(split_heads(projected, self.heads), weights).flatten(1)


class GatLayer(nn.Module):
    """h_i' = ELU(U h_i + attention over z_j = W h_j), whatever the relation."""

    def __init__(self, width: int, heads: int, dropout: float) -> None:
        super().__init__()
        self.dropout = Dropout(dropout)
        self.own = nn.Linear(width, width)
        self.project = nn.Linear(width, width, bias=False)
        self.attend = AdditiveAttention(1, width, heads, dropout)

    def forward(self, block: Block, hidden: Tensor) -> Tensor:
        hidden = self.dropout(hidden)
        update = self.own(hidden[: block.targets])
        if block.edges:
            update = update + sum_slots(block, self.attend(block, self.project(hidden)))
        return elu(update)


class Gat(Baseline):
    """Graph attention network (Veličković et al., 2018)."""

    @property
    def typed(self) -> bool:
        return False

    def layer(self, relations: int) -> nn.Module:
        return GatLayer(self.settings.width, self.settings.heads, self.settings.dropout)


class RgcnLayer(nn.Module):
    """h_i' = ReLU(U h_i + Σ_r W_r · the weighted mean of i's neighbours in relation r)"""

    def __init__(self, relations: int, width: int, dropout: float) -> None:
        super().__init__()
        self.dropout = Dropout(dropout)
        self.own = nn.Linear(width, width)
        self.project = TypedLinear(relations, width, width)

    def forward(self, block: Block, hidden: Tensor) -> Tensor:
        hidden = self.dropout(hidden)
        update = self.own(hidden[: block.targets])
        if block.edges:
            messages = self.project(slot_mean(block, hidden), block.slots_per_relation)
            update = update + sum_slots(block, messages)
        return update.relu()


class Rgcn(Baseline):
    """Relational graph convolutional network (Schlichtkrull et al., 2018)."""

    def layer(self, relations: int) -> nn.Module:
        return RgcnLayer(relations, self.settings.width, self.settings.dropout)


class HanLayer(nn.Module):
    """Attention over the neighbours in each relation, then over the relations.

    HAN averages a relation's importance over all nodes. Here each state weighs its own relations,
    since a score must not depend on which other firms, or which later years, are in the panel.
    """

    def __init__(self, relations: int, width: int, heads: int, dropout: float) -> None:
        super().__init__()
        self.dropout = Dropout(dropout)
        self.own = nn.Linear(width, width)
        self.attend = AdditiveAttention(relations, width, heads, dropout)
        self.project = TypedLinear(relations, width, width)
        self.gate = Gate(width)

    def forward(self, block: Block, hidden: Tensor) -> Tensor:
        hidden = self.dropout(hidden)
        update = self.own(hidden[: block.targets])
        if block.edges:
            messages = elu(self.project(self.attend(block, hidden), block.slots_per_relation))
            update = update + fuse_slots(block, messages, self.gate)
        return elu(update)


class Han(Baseline):
    """Heterogeneous graph attention network (Wang et al., 2019). A relation is a meta-path."""

    def layer(self, relations: int) -> nn.Module:
        return HanLayer(relations, self.settings.width, self.settings.heads, self.settings.dropout)


class PerEntityType(TypedLinear):
    """A linear map for each entity type, on rows in any order."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(len(ENTITY_TYPES), inputs, outputs)

    def apply_to(self, rows: Tensor, entity_type: Tensor) -> Tensor:
        order = entity_type.argsort(stable=True)
        counts = torch.bincount(entity_type, minlength=len(ENTITY_TYPES)).tolist()
        mapped = self(rows.index_select(0, order), counts)
        return torch.empty_like(mapped).index_copy(0, order, mapped)


class HgtLayer(nn.Module):
    """Keys, queries and values by entity type, and attention and messages by relation.

    One softmax runs over all of a target's edges. The relation's matrices act on the query and on
    the summed values, once a slot, which spares applying them to each edge's key and value.
    """

    def __init__(self, relations: int, width: int, heads: int, dropout: float) -> None:
        super().__init__()
        self.heads = heads
        self.query = PerEntityType(width, width)
        self.key_and_value = PerEntityType(width, 2 * width)
        self.output = PerEntityType(width, width)
        self.relation_attention = TypedLinear(relations, width, width)
        self.relation_message = TypedLinear(relations, width, width)
        self.edge_bias = EdgeBias(heads)
        self.skip = nn.Parameter(torch.zeros(len(ENTITY_TYPES), 1))
        self.dropout = Dropout(dropout)
        self.norm = nn.LayerNorm(width)

    def forward(self, block: Block, hidden: Tensor) -> Tensor:
        own, own_type = hidden[: block.targets], block.entity_type[: block.targets]
        messages = self._aggregate(block, hidden) if block.edges else torch.zeros_like(own)
        update = self.dropout(self.output.apply_to(gelu(messages), own_type))
        share = self.skip.sigmoid().index_select(0, own_type.long())
        return self.norm(share * update + (1 - share) * own)

    def _aggregate(self, block: Block, hidden: Tensor) -> Tensor:
        targets, per_relation = block.targets, block.slots_per_relation
        queries = self.query.apply_to(hidden[:targets], block.entity_type[:targets])
        queries = queries.index_select(0, block.from_slots.target)
        queries = split_heads(self.relation_attention(queries, per_relation), self.heads)
        keys, values = (
            split_heads(half.contiguous(), self.heads)
            for half in self.key_and_value.apply_to(hidden, block.entity_type).chunk(2, 1)
        )
        scores = block.to_slots.dot(keys, queries) / keys.shape[-1] ** 0.5 + self.edge_bias(block)
        summed = block.to_slots.sum(values, block.to_targets.softmax(scores)).flatten(1)
        return sum_slots(block, self.relation_message(summed, per_relation))


class Hgt(Baseline):
    """Heterogeneous graph transformer (Hu et al., 2020)."""

    def layer(self, relations: int) -> nn.Module:
        return HgtLayer(relations, self.settings.width, self.settings.heads, self.settings.dropout)
