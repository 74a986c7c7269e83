"""HGNN-EBP's graph layers written in PyTorch Geometric, on the weights of Knockon's own.

There are two ways to do that. `by_relation` is the usual one, that of `HeteroConv`: a convolution
for each relation over all targets. `by_slot` keeps Knockon's layout and changes only the sparse
kernels. Whatever does not depend on the weights is computed once, on both sides.
"""

from functools import cache

import torch
from torch import Tensor, nn

from knockon.gnn.layers.block import Block
from knockon.gnn.layers.common import split_heads
from knockon.gnn.models.hgnn_ebp.external import RelationTransformer
from knockon.gnn.models.hgnn_ebp.internal import Convolution
from knockon.gnn.models.network import GraphNetwork, ReadingTower

# PyG 2.8 scripts some pooling classes as it is imported, and torch has since dropped TorchScript.
torch.jit.script = lambda unchanged: unchanged

from torch_geometric.nn import MessagePassing, SimpleConv  # noqa: E402
from torch_geometric.utils import scatter, softmax  # noqa: E402


def convert(network: GraphNetwork, layout: str) -> None:
    """Replace the network's graph layers. `layout` is "by_relation" or "by_slot"."""
    transformer = {"by_relation": ByRelation, "by_slot": BySlot}[layout]
    for tower in [each for each in network.modules() if isinstance(each, ReadingTower)]:
        for index, layer in enumerate(tower.layers):
            twin = PygConvolution if isinstance(layer, Convolution) else transformer
            tower.layers[index] = twin(layer)


@cache
def _edge_index(block: Block, to_slots: bool = False) -> Tensor:
    return torch.stack([block.source, block.to_slots.target if to_slots else block.target])


@cache
def _edges_per_relation(block: Block) -> list[int]:
    return torch.bincount(block.relation, minlength=block.relations).tolist()


@cache
def _relations(block: Block) -> tuple[list[Tensor], list[Tensor], Tensor]:
    """Each relation's edges, its mean edge features by target, and which targets have it."""
    edges = _edge_index(block).split(_edges_per_relation(block), 1)
    slot = block.slot_relation, block.from_slots.target
    features = torch.zeros(block.relations, block.targets, block.slot_features.shape[1])
    features[slot] = block.slot_features
    present = torch.zeros(block.relations, block.targets, 1, dtype=torch.bool)
    present[slot] = True
    return [part.contiguous() for part in edges], list(features), present


class PygConvolution(nn.Module):
    def __init__(self, ours: Convolution) -> None:
        super().__init__()
        self.ours, self.sum = ours, SimpleConv("sum")

    def forward(self, block: Block, hidden: Tensor) -> Tensor:
        own = hidden[: block.targets]
        mean = self.sum((hidden, own), _edge_index(block), self.ours.adjacency(block))
        return (self.ours.own(own) + self.ours.neighbours(mean)).relu()


class PygAttention(MessagePassing):
    def __init__(self, dropout: nn.Module) -> None:
        super().__init__("sum", node_dim=0)
        self.dropout = dropout

    def forward(
        self, edge_index: Tensor, query: Tensor, key: Tensor, value: Tensor, bias: Tensor
    ) -> Tensor:
        size = len(key), len(query)
        ends = {"query": (None, query), "key": (key, None), "value": (value, None)}
        return self.propagate(edge_index, size=size, bias=bias, **ends).flatten(1)

    def message(
        self,
        query_i: Tensor,
        key_j: Tensor,
        value_j: Tensor,
        bias: Tensor,
        index: Tensor,
        size_i: int,
    ) -> Tensor:
        scores = (query_i * key_j).sum(-1) / key_j.shape[-1] ** 0.5 + bias
        return value_j * self.dropout(softmax(scores, index, num_nodes=size_i)).unsqueeze(-1)


class PygTransformer(nn.Module):
    def __init__(self, ours: RelationTransformer) -> None:
        super().__init__()
        self.ours, self.attend = ours, PygAttention(ours.summarise.dropout)

    def forward(self, block: Block, hidden: Tensor) -> Tensor:
        ours, attention = self.ours, self.ours.summarise
        key = split_heads(attention.key(hidden), attention.heads)
        value = split_heads(attention.value(hidden), attention.heads)
        update = self.fused(block, hidden, key, value, attention.edge_bias(block))
        own = hidden[: block.targets] + ours.dropout(update)
        return own + ours.dropout(ours.feed_forward(own))


class ByRelation(PygTransformer):
    def fused(
        self, block: Block, hidden: Tensor, key: Tensor, value: Tensor, bias: Tensor
    ) -> Tensor:
        ours, ask, project = self.ours, self.ours.summarise.query, self.ours.project
        edges, features, present = _relations(block)
        messages = []
        for relation, edge_bias in enumerate(bias.split(_edges_per_relation(block))):
            weight = ask.shared + ask.offsets[relation]
            query = torch.addmm(ask.biases[relation], hidden[: block.targets], weight)
            query = split_heads(query, key.shape[1])
            summary = self.attend(edges[relation], query, key, value, edge_bias)
            summary = summary + ours.position(features[relation])
            weight = project.shared + project.offsets[relation]
            messages.append(torch.addmm(project.biases[relation], summary, weight))
        stacked = torch.stack(messages)
        weights = ours.gate(stacked).masked_fill(~present, -1e9).softmax(0) * present
        return (weights * stacked).sum(0)


class BySlot(PygTransformer):
    def fused(
        self, block: Block, hidden: Tensor, key: Tensor, value: Tensor, bias: Tensor
    ) -> Tensor:
        ours, target, counts = self.ours, block.from_slots.target, block.slots_per_relation
        query = ours.summarise.query(hidden.index_select(0, target), counts)
        query = split_heads(query, key.shape[1])
        summaries = self.attend(_edge_index(block, to_slots=True), query, key, value, bias)
        messages = ours.project(summaries + ours.position(block.slot_features), counts)
        weights = softmax(ours.gate(messages), target, num_nodes=block.targets)
        return scatter(weights * messages, target, dim_size=block.targets)
