"""The three sparse operations behind every graph layer: by DGL on a CPU, by torch on a GPU.

DGL's CPU kernels never hold a vector for each edge, which makes them fast and small. Its wheel
has no CUDA, so a GPU gathers and scatters. Both compute in float32 under mixed precision too: a
sum over a hub's neighbours would stall in bfloat16.
"""

from abc import ABC, abstractmethod
from functools import cached_property

import dgl
from torch import Tensor


class Links(ABC):
    """Directed links from `sources` rows to `targets` rows: link e is source[e] -> target[e]."""

    def __init__(self, source: Tensor, target: Tensor, sources: int, targets: int) -> None:
        self.source, self.target = source, target
        self.sources, self.targets = sources, targets

    @abstractmethod
    def sum(self, values: Tensor, weights: Tensor) -> Tensor:
        """out[t] = Σ weights[e] · values[source[e]] over the links into t; zero without any.

        [sources, heads, width], [links, heads] -> [targets, heads, width]
        """

    @abstractmethod
    def dot(self, keys: Tensor, queries: Tensor) -> Tensor:
        """out[e] = keys[source[e]] · queries[target[e]]

        [sources, heads, width], [targets, heads, width] -> [links, heads]
        """

    @abstractmethod
    def softmax(self, scores: Tensor) -> Tensor:
        """Weights that add up to one over each target's links. [links, heads] -> the same"""


class DglLinks(Links):
    @cached_property
    def _graph(self) -> dgl.DGLGraph:
        return dgl.create_block((self.source, self.target), self.sources, self.targets)

    def sum(self, values: Tensor, weights: Tensor) -> Tensor:
        return dgl.ops.u_mul_e_sum(self._graph, values, weights.unsqueeze(-1))

    def dot(self, keys: Tensor, queries: Tensor) -> Tensor:
        return dgl.ops.u_dot_v(self._graph, keys, queries).squeeze(-1)

    def softmax(self, scores: Tensor) -> Tensor:
        return dgl.ops.edge_softmax(self._graph, scores)


class TorchLinks(Links):
    def sum(self, values: Tensor, weights: Tensor) -> Tensor:
        sent = values.float().index_select(0, self.source)
        return self._add_up(sent * weights.float().unsqueeze(-1))

    def dot(self, keys: Tensor, queries: Tensor) -> Tensor:
        sent = keys.float().index_select(0, self.source)
        return (sent * queries.float().index_select(0, self.target)).sum(-1)

    def softmax(self, scores: Tensor) -> Tensor:
        scores = scores.float()
        highest = scores.new_zeros(self.targets, scores.shape[1]).scatter_reduce_(
            0, self.target[:, None].expand_as(scores), scores.detach(), "amax", include_self=False
        )
        powers = (scores - highest.index_select(0, self.target)).exp()
        return powers / self._add_up(powers).index_select(0, self.target)

    def _add_up(self, per_link: Tensor) -> Tensor:
        totals = per_link.new_zeros(self.targets, *per_link.shape[1:])
        return totals.index_add_(0, self.target, per_link)


def connect(source: Tensor, target: Tensor, sources: int, targets: int) -> Links:
    """Links with the kernels that suit the device that `source` and `target` are on."""
    kind = TorchLinks if source.is_cuda else DglLinks
    return kind(source, target, sources, targets)
