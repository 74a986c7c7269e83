"""Relational graph convolutional network (Schlichtkrull et al., 2018)."""

from torch import Tensor, nn

from knockon.gnn.layers.block import Block
from knockon.gnn.layers.common import Dropout, TypedLinear, slot_mean, sum_slots
from knockon.gnn.models.baselines.stack import Baseline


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
    def layer(self, relations: int) -> nn.Module:
        return RgcnLayer(relations, self.settings.width, self.settings.dropout)
