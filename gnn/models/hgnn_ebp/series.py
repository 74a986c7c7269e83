"""The two modules in series, so that the GCN reads what the Transformer has completed."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from knockon.gnn.layers.block import Block
from knockon.gnn.models.hgnn_ebp.external import ExternalTower
from knockon.gnn.models.hgnn_ebp.internal import InternalTower
from knockon.gnn.models.network import Tower


class Completing(nn.Module):
    """The first Transformer layer, and the GCN's reading of the figures that it has completed."""

    def __init__(self, external: ExternalTower, internal: InternalTower) -> None:
        super().__init__()
        self.towers = external, internal  # in a tuple, so that torch holds their weights once

    def forward(self, block: Block, hidden: Tensor) -> Tensor:
        external, internal = self.towers
        encoded, values = hidden.split([external.width, len(internal.columns)], 1)
        attended, values = external.layers[0](block, encoded), values[: block.targets].detach()
        completed = external.complete(values, attended)
        return torch.cat([attended, internal.encode(values, completed)], 1)


class Alongside(nn.Module):
    """A further layer of each tower. One that has no more layers keeps its rows."""

    def __init__(self, external: ExternalTower, internal: InternalTower, depth: int) -> None:
        super().__init__()
        self.towers, self.depths = (external, internal), (depth, depth - 1)

    def forward(self, block: Block, hidden: Tensor) -> Tensor:
        halves = hidden.split([tower.width for tower in self.towers], 1)
        rows = [
            tower.layers[depth](block, half) if depth < len(tower.layers) else half[: block.targets]
            for tower, depth, half in zip(self.towers, self.depths, halves, strict=True)
        ]
        return torch.cat(rows, 1)


class InSeries(Tower):
    """Both towers, with the GCN a hop behind, so that it convolves completed figures.

    The internal tower's columns are the external one's first.
    """

    def __init__(self, external: ExternalTower, internal: InternalTower) -> None:
        depth = max(len(external.layers), 1 + len(internal.layers))
        later = (Alongside(external, internal, done) for done in range(1, depth))
        super().__init__(external.columns, [Completing(external, internal), *later])
        self.external, self.internal = external, internal
        self.outputs = external.outputs + internal.outputs

    def encode(self, values: Tensor) -> Tensor:
        return torch.cat([self.external.encode(values), values[:, : len(self.internal.columns)]], 1)

    def merge(self, values: Tensor, history: Sequence[Tensor]) -> Tensor:
        attended, convolved = self._apart(history)
        return torch.cat(
            [self.external.merge(values, attended), self.internal.merge(values, convolved)], 1
        )

    def side_loss(self, history: Sequence[Tensor], shown: Tensor, truth: Tensor) -> Tensor:
        return self.external.error(self._apart(history)[0], shown, truth)

    def _apart(self, history: Sequence[Tensor]) -> tuple[Sequence[Tensor], Sequence[Tensor]]:
        widths = [self.external.width, self.internal.width]
        attended, convolved = zip(*(rows.split(widths, 1) for rows in history[1:]), strict=True)
        return attended[: len(self.external.layers)], convolved[: 1 + len(self.internal.layers)]
