"""Graph convolutional network (Kipf and Welling, 2017)."""

from torch import Tensor, nn

from knockon.gnn.layers.block import Block
from knockon.gnn.layers.common import Dropout
from knockon.gnn.models.baselines.stack import Baseline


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
    @property
    def typed(self) -> bool:
        return False

    def layer(self, relations: int) -> nn.Module:
        return GcnLayer(self.settings.width, self.settings.dropout)
