"""The internal module: graph convolutions over the financial features."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from knockon.gnn.layers.block import Block
from knockon.gnn.layers.common import Gate
from knockon.gnn.models.hgnn_ebp.settings import HgnnEbpSettings
from knockon.gnn.models.network import ReadingTower


class Convolution(nn.Module):
    """h_i' = ReLU(W h_i + U Σ_j a_ij h_j), where a is the weighted adjacency with rows of sum 1.

    If it is `symmetric`, a_ij is also multiplied by √(d_i / d_j) for the degrees d. Without amounts
    that is the paper's D^-½ A D^-½.
    """

    def __init__(self, width: int, symmetric: bool) -> None:
        super().__init__()
        self.symmetric = symmetric
        self.own = nn.Linear(width, width)
        self.neighbours = nn.Linear(width, width, bias=False)

    def forward(self, block: Block, hidden: Tensor) -> Tensor:
        update = self.own(hidden[: block.targets])
        if block.edges:
            heard = block.to_targets.sum(hidden[:, None], self.adjacency(block)).flatten(1)
            update = update + self.neighbours(heard)
        return update.relu()

    def adjacency(self, block: Block) -> Tensor:
        return block.symmetric_shares if self.symmetric else block.target_shares


class InternalTower(ReadingTower):
    """Graph convolutions over the financial features, with attention over their depths."""

    def __init__(self, columns: Sequence[int], settings: HgnnEbpSettings) -> None:
        width = settings.gcn_width
        layers = [Convolution(width, settings.symmetric) for _ in range(settings.gcn_layers)]
        super().__init__(columns, width, layers)
        self.outputs = width
        self.gate = Gate(width)

    def merge(self, values: Tensor, history: Sequence[Tensor]) -> Tensor:
        """Σ_k softmax_k(gate(h_k)) h_k, where depth 0 is the firm alone."""
        depths = torch.stack(list(history))
        return (self.gate(depths).softmax(0) * depths).sum(0)
