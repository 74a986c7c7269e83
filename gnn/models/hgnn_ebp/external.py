"""The external module: a Transformer over each relation, which completes missing features."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn.functional import linear

from knockon.gnn.layers.block import EDGE_FEATURES, Block
from knockon.gnn.layers.common import (
    Dropout,
    EdgeBias,
    Gate,
    TypedLinear,
    fuse_slots,
    slot_mean,
    split_heads,
)
from knockon.gnn.layers.kernels import connect
from knockon.gnn.models.hgnn_ebp.settings import HgnnEbpSettings
from knockon.gnn.models.network import ReadingTower, Tower


class NeighbourAttention(nn.Module):
    """Scaled dot-product attention over a target's neighbours in one relation: [slots, width].

    m_ir = Σ_j softmax_j(Q_r x_i · K x_j / √d + bias(amount_ij, age_ij)) V x_j, for each head.
    """

    def __init__(self, relations: int, width: int, heads: int, dropout: float) -> None:
        super().__init__()
        self.heads = heads
        self.query = TypedLinear(relations, width, width)
        self.key = nn.Linear(width, width, bias=False)
        self.value = nn.Linear(width, width, bias=False)
        self.edge_bias = EdgeBias(heads)
        self.dropout = Dropout(dropout)

    def forward(self, block: Block, hidden: Tensor) -> Tensor:
        weights = hidden.new_ones(block.edges, self.heads, dtype=torch.float32)
        edges, rivals = block.contested
        if rivals.edges:
            weights = weights.index_copy(0, edges, self._attention(rivals, hidden))
        values = split_heads(self.value(hidden), self.heads)
        return block.to_slots.sum(values, self.dropout(weights)).flatten(1)

    def _attention(self, block: Block, hidden: Tensor) -> Tensor:
        asking = hidden.index_select(0, block.from_slots.target)
        queries = split_heads(self.query(asking, block.slots_per_relation), self.heads)
        keys = split_heads(self.key(hidden), self.heads)
        scores = block.to_slots.dot(keys, queries) / keys.shape[-1] ** 0.5 + self.edge_bias(block)
        return block.to_slots.softmax(scores)


class RelationTransformer(nn.Module):
    """A Transformer layer that attends within each relation and then across them.

    Each relation's summary is projected by its own matrix, together with the mean amount and age
    of its edges. Attention over the target's relations fuses them into one update.
    Neighbours are not normalised first, since the size of a row says how unusual a firm is.
    """

    def __init__(self, relations: int, settings: HgnnEbpSettings) -> None:
        super().__init__()
        width, dropout = settings.width, settings.dropout
        self.summarise = (
            NeighbourAttention(relations, width, settings.heads, dropout)
            if settings.transformer
            else slot_mean
        )
        self.position = nn.Linear(EDGE_FEATURES, width, bias=False)
        self.project = TypedLinear(relations, width, width)
        self.gate = Gate(width)
        self.dropout = Dropout(dropout)
        self.feed_forward = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, width), nn.ReLU(), nn.Linear(width, width)
        )

    def forward(self, block: Block, hidden: Tensor) -> Tensor:
        own = hidden[: block.targets]
        if block.edges:
            summaries = self.summarise(block, hidden)
            summaries = summaries.addmm(block.slot_features, self.position.weight.T)
            messages = self.project(summaries, block.slots_per_relation)
            own = own + self.dropout(fuse_slots(block, messages, self.gate))
        return own + self.dropout(self.feed_forward(own))


class ExternalTower(ReadingTower):
    """Completes a state's features from its neighbours' and embeds them.

    It learns to complete by reconstructing observed cells that training hides from it.
    """

    def __init__(self, columns: Sequence[int], relations: int, settings: HgnnEbpSettings) -> None:
        layers = [
            RelationTransformer(relations, settings) for _ in range(settings.transformer_layers)
        ]
        super().__init__(columns, settings.width, layers)
        self.outputs = 2 * settings.width
        self.reconstruction = settings.reconstruction
        self.decode = nn.Linear(settings.width, len(columns))
        self.read_completed = nn.Linear(len(columns), settings.width)

    @torch.no_grad()
    def complete(self, values: Tensor, hidden: Tensor) -> Tensor:
        """`values` of its first columns, with estimates in the gaps and nowhere else."""
        if not self.reconstruction:
            return values.nan_to_num()
        first = slice(values.shape[1])
        estimates = linear(hidden, self.decode.weight[first], self.decode.bias[first])
        return torch.where(values.isnan(), estimates, values)

    def merge(self, values: Tensor, history: Sequence[Tensor]) -> Tensor:
        completed = self.read_completed(self.complete(values, history[-1]))
        return torch.cat([completed, history[-1]], 1)

    def side_loss(self, history: Sequence[Tensor], shown: Tensor, truth: Tensor) -> Tensor:
        """The mean squared error of the last layer's estimates, on the cells that were hidden."""
        return self.error(history[-1:], shown, truth)

    def error(self, layers: Sequence[Tensor], shown: Tensor, truth: Tensor) -> Tensor:
        """The same over these layers' rows. Few cells are hidden, so only those are decoded."""
        rows, columns = (shown.isnan() ^ truth.isnan()).nonzero().T.contiguous()
        if not len(rows):
            return truth.new_zeros(())
        cells = connect(columns, rows, len(self.columns), len(truth))
        decoders = self.decode.weight[:, None].expand(-1, len(layers), -1)
        estimates = cells.dot(decoders, torch.stack(list(layers), 1))
        wanted = truth[rows, columns] - self.decode.bias.index_select(0, columns)
        return self.reconstruction * (estimates - wanted[:, None]).square().mean()


class Completion(Tower):
    """An external tower whose output is the completed features themselves."""

    def __init__(self, external: ExternalTower) -> None:
        super().__init__(external.columns, list(external.layers))
        self.external, self.outputs = external, len(external.columns)

    def encode(self, values: Tensor) -> Tensor:
        return self.external.encode(values)

    def merge(self, values: Tensor, history: Sequence[Tensor]) -> Tensor:
        return self.external.complete(values, history[-1])
