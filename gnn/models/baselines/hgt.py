"""Heterogeneous graph transformer (Hu et al., 2020)."""

import torch
from torch import Tensor, nn
from torch.nn.functional import gelu

from knockon.gnn.layers.block import Block
from knockon.gnn.layers.common import Dropout, EdgeBias, TypedLinear, split_heads, sum_slots
from knockon.gnn.models.baselines.stack import Baseline
from knockon.portfolio.tables import ENTITY_TYPES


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
        heard = self._listen(block, hidden) if block.edges else torch.zeros_like(own)
        update = self.dropout(self.output.apply_to(gelu(heard), own_type))
        share = self.skip.sigmoid().index_select(0, own_type.long())
        return self.norm(share * update + (1 - share) * own)

    def _listen(self, block: Block, hidden: Tensor) -> Tensor:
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
    def layer(self, relations: int) -> nn.Module:
        return HgtLayer(relations, self.settings.width, self.settings.heads, self.settings.dropout)
