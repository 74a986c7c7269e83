"""The three sparse operations behind every graph layer: by DGL on a CPU, by torch on a GPU.

The CPU kernels never hold a vector for each edge, which makes them fast and small. DGL's wheel
has no CUDA, so a GPU gathers and scatters. Both compute in float32 under mixed precision too: a
sum over a hub's neighbours would stall in bfloat16.
"""

from abc import ABC, abstractmethod
from functools import cached_property
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import embedding_bag

from knockon.gnn.backend import dgl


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
    """The gradient of a sum is a sum and a dot product, and that of a dot product two sums."""

    @cached_property
    def graph(self) -> dgl.DGLGraph:
        return dgl.create_block((self.source, self.target), self.sources, self.targets)

    @cached_property
    def forwards(self) -> "_Bags":
        return _Bags(self.source, self.target, self.targets)

    @cached_property
    def backwards(self) -> "_Bags":
        return _Bags(self.target, self.source, self.sources)

    def sum(self, values: Tensor, weights: Tensor) -> Tensor:
        return _Sum.apply(self, values, weights)

    def dot(self, keys: Tensor, queries: Tensor) -> Tensor:
        return _Dot.apply(self, keys, queries)

    def softmax(self, scores: Tensor) -> Tensor:
        return dgl.ops.edge_softmax(self.graph, scores)


class _Bags:
    """Weighted sums by torch's `embedding_bag`, which is vectorised where DGL's are not."""

    def __init__(self, sender: Tensor, receiver: Tensor, receivers: int) -> None:
        self._order = receiver.argsort(stable=True)
        self._sender = sender[self._order]
        sizes = torch.bincount(receiver, minlength=receivers)
        self._starts = sizes.cumsum(0) - sizes

    def sum(self, values: Tensor, weights: Tensor) -> Tensor:
        heads, rows = values.shape[1], values.detach().flatten(0, 1).contiguous()
        sums = [
            embedding_bag(
                self._sender * heads + head,
                rows,
                self._starts,
                mode="sum",
                per_sample_weights=weights.detach()[:, head].index_select(0, self._order),
            )
            for head in range(heads)
        ]
        return sums[0][:, None] if heads == 1 else torch.stack(sums, 1)


class _Sum(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, links: DglLinks, values: Tensor, weights: Tensor) -> Tensor:
        context.links = links
        context.save_for_backward(values, weights)
        return links.forwards.sum(values, weights)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[None, Tensor, Tensor | None]:
        links, (values, weights) = context.links, context.saved_tensors
        of_weights = links.dot(values, gradient) if context.needs_input_grad[2] else None
        return None, links.backwards.sum(gradient, weights), of_weights


class _Dot(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, links: DglLinks, keys: Tensor, queries: Tensor) -> Tensor:
        context.links = links
        context.save_for_backward(keys, queries)
        return dgl.ops.u_dot_v(links.graph, keys.contiguous(), queries.contiguous()).squeeze(-1)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[None, Tensor, Tensor]:
        links, (keys, queries) = context.links, context.saved_tensors
        return None, links.backwards.sum(queries, gradient), links.forwards.sum(keys, gradient)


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
