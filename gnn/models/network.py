"""The shape that every graph network has: towers of graph layers, side by side under one MLP.

Spelling the shape out lets one trainer run any network on sampled blocks, and one scorer run it
a layer at a time.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from knockon.gnn.graph import Neighbourhood
from knockon.gnn.layers.common import Dropout, coin_flips

HEAD_WIDTHS = (128, 64)


class Tower(nn.Module, ABC):
    """Reads some columns of the scaled features and passes them through its `layers`.

    A layer is called with a block and [sources, width], and returns [targets, width].
    """

    outputs: int

    def __init__(self, columns: Sequence[int], layers: Sequence[nn.Module]) -> None:
        super().__init__()
        self.columns = list(columns)
        self.layers = nn.ModuleList(layers)

    @abstractmethod
    def encode(self, values: Tensor) -> Tensor:
        """[states, columns], NaN where unknown -> [states, width]"""

    @abstractmethod
    def merge(self, values: Tensor, history: Sequence[Tensor]) -> Tensor:
        """[states, outputs], from the states' values and their rows before and after each layer."""

    def side_loss(self, history: Sequence[Tensor], shown: Tensor, truth: Tensor) -> Tensor:
        """What the tower adds to the training loss. `shown` is `truth` with cells hidden."""
        return truth.new_zeros(())


class ReadingTower(Tower):
    """A tower that begins with a linear reading of each value, and of each gap."""

    def __init__(self, columns: Sequence[int], width: int, layers: Sequence[nn.Module]) -> None:
        super().__init__(columns, layers)
        self.width = width
        self.read_values = nn.Linear(len(columns), width)
        self.read_gaps = nn.Parameter(torch.zeros(len(columns), width))

    def encode(self, values: Tensor, completed: Tensor | None = None) -> Tensor:
        """Without the `completed` values, a gap reads as the median."""
        known = self.read_values(values.nan_to_num() if completed is None else completed)
        return torch.addmm(known, values.isnan().to(known.dtype), self.read_gaps)


class GraphNetwork(nn.Module):
    """The towers' outputs, concatenated, through an MLP to one logit."""

    def __init__(self, towers: Sequence[Tower], dropout: float) -> None:
        super().__init__()
        self.towers = list(towers)
        self.tower = nn.ModuleList(towers)  # the same, where torch finds their weights
        first, second = HEAD_WIDTHS
        self.embed = nn.Sequential(
            Dropout(dropout),
            nn.Linear(sum(tower.outputs for tower in towers), first),
            nn.ReLU(),
            Dropout(dropout),
            nn.Linear(first, second),
        )
        self.score = nn.Sequential(nn.ReLU(), nn.Linear(second, 1), nn.Flatten(0))

    @property
    def hops(self) -> int:
        return max(len(tower.layers) for tower in self.towers)

    def forward(
        self, values: Sequence[Tensor], around: Neighbourhood, masking: float = 0.0
    ) -> tuple[Tensor, Tensor]:
        """The embeddings of the neighbourhood's targets, and the towers' side losses.

        `values` holds each tower's columns for `around`'s states, as far as that tower reaches.
        The share `masking` of their cells is hidden at random.
        """
        targets = around.blocks[-1].targets
        outputs, side_losses = [], []
        for tower, truth in zip(self.towers, values, strict=True):
            shown = _hide_cells(truth, masking)
            hidden = tower.encode(shown)
            history = [hidden[:targets]]
            for layer, block in zip(tower.layers, around.blocks[-len(tower.layers) :], strict=True):
                hidden = layer(block, hidden)
                history.append(hidden[:targets])
            outputs.append(tower.merge(shown[:targets], history))
            if masking:
                side_losses.append(tower.side_loss(history, shown[:targets], truth[:targets]))
        embeddings = self.embed(torch.cat(outputs, 1))
        return embeddings, sum(side_losses, embeddings.new_zeros(()))


def _hide_cells(values: Tensor, share: float) -> Tensor:
    if not share:
        return values
    return values.masked_fill(coin_flips(values, share), torch.nan)
