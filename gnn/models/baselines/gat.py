"""Graph attention network (Veličković et al., 2018)."""

from torch import Tensor, nn
from torch.nn.functional import elu, leaky_relu

from knockon.gnn.layers.block import Block
from knockon.gnn.layers.common import Dropout, EdgeBias, split_heads, sum_slots
from knockon.gnn.models.baselines.stack import Baseline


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
    @property
    def typed(self) -> bool:
        return False

    def layer(self, relations: int) -> nn.Module:
        return GatLayer(self.settings.width, self.settings.heads, self.settings.dropout)
