"""What the baselines share: all features through a stack of one kind of layer."""

from abc import abstractmethod
from collections.abc import Sequence

import torch
from pydantic import Field
from torch import Tensor, nn

from knockon.gnn.models.model import GraphModel, Layout
from knockon.gnn.models.network import Tower
from knockon.gnn.models.settings import GraphSettings
from knockon.tabular.panel import HOPS


class BaselineSettings(GraphSettings):
    layers: int = Field(2, ge=1, le=HOPS)


class Stack(Tower):
    """The MLP sees the firm's own encoding beside the last layer, so that no layer can blur it."""

    def __init__(self, columns: Sequence[int], width: int, layers: Sequence[nn.Module]) -> None:
        super().__init__(columns, width, layers)
        self.outputs = 2 * width

    def merge(self, values: Tensor, history: Sequence[Tensor]) -> Tensor:
        return torch.cat([history[0], history[-1]], 1)


class Baseline(GraphModel):
    settings_type = BaselineSettings

    @abstractmethod
    def layer(self, relations: int) -> nn.Module: ...

    def towers(self, layout: Layout) -> list[Tower]:
        layers = [self.layer(layout.relations) for _ in range(self.settings.layers)]
        return [Stack(layout.columns, self.settings.width, layers)]
