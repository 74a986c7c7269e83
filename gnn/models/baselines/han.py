"""Heterogeneous graph attention network (Wang et al., 2019), with each relation as a meta-path."""

from torch import Tensor, nn
from torch.nn.functional import elu

from knockon.gnn.layers.block import Block
from knockon.gnn.layers.common import Dropout, Gate, TypedLinear, fuse_slots
from knockon.gnn.models.baselines.gat import AdditiveAttention
from knockon.gnn.models.baselines.stack import Baseline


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
    def layer(self, relations: int) -> nn.Module:
        return HanLayer(relations, self.settings.width, self.settings.heads, self.settings.dropout)
