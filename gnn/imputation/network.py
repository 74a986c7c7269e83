"""The masked-reconstruction network."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from knockon.gnn.imputation.evidence import Evidence, EvidenceBatch

WIDTH = 160
BLOCKS = 3
NEIGHBOUR_VIEWS = 2


class Reconstructor(nn.Module):
    """Predicts the rank of every cell of a row from the evidence that is not blank.

    h = Σ Linear(each kind of evidence), then residual blocks h ← h + W₃(silu(W₁ĥ) ⊙ W₂ĥ) with ĥ
    the normalised h. The products let it follow ratios, and switch source when one is blank.
    """

    def __init__(self, evidence: Evidence) -> None:
        super().__init__()
        columns, channels = evidence.scores.shape[1], evidence.links.channels
        self.has_past, self.has_neighbours = evidence.has_past, channels > 0
        inputs = 3 * columns + 2 * evidence.profile.shape[1] + 4 * columns * self.has_past
        inputs += NEIGHBOUR_VIEWS * (columns + 2) * self.has_neighbours
        self.numbers = nn.Linear(inputs, WIDTH)
        self.categories = nn.Embedding(int(evidence.categories.max()) + 1, WIDTH)
        nn.init.zeros_(self.categories.weight)
        self.channel_weights = nn.Parameter(0.5 * torch.randn(NEIGHBOUR_VIEWS, channels))
        self.blocks = nn.Sequential(*(_Block() for _ in range(BLOCKS)))
        self.head = nn.Linear(WIDTH, 3 * columns)
        nn.init.zeros_(self.head.weight)
        nn.init.zeros_(self.head.bias)

    def forward(self, batch: EvidenceBatch) -> Tensor:
        """[3, rows, columns]: the expected rank, and its distances to the 5% and 95% quantiles."""
        cells, profile = batch.cells, batch.profile
        parts = [cells, 3.5 * (torch.special.ndtr(cells) - 0.5), cells.isnan()]
        parts += [profile, profile.isnan()]
        if self.has_past:
            change = torch.asinh(4 * (cells - batch.past))
            parts += [batch.past, batch.past.isnan(), batch.past_age.log1p(), change]
        if self.has_neighbours:
            parts += self._neighbourhood(batch)
        hidden = self.numbers(torch.cat(parts, dim=1).nan_to_num())
        hidden = self.blocks(hidden + self.categories(batch.categories).sum(dim=1))
        centre, below, above = self.head(hidden).float().chunk(3, dim=1)
        return torch.stack([0.5 + 0.2 * centre, (below - 2).sigmoid(), (above - 2).sigmoid()])

    def _neighbourhood(self, batch: EvidenceBatch) -> list[Tensor]:
        """Means over neighbours under learned weights of the channels, shrunk where few."""
        views = self.channel_weights.exp()
        sums, weights = views @ batch.neighbour_sums, views @ batch.neighbour_weights
        return [2 * (sums / (weights + 0.5)).flatten(1), weights[:, :, -1].log1p()]


class _Block(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(WIDTH)
        self.inward = nn.Linear(WIDTH, 2 * WIDTH)
        self.outward = nn.Linear(WIDTH, WIDTH)

    def forward(self, hidden: Tensor) -> Tensor:
        gate, value = self.inward(self.norm(hidden)).chunk(2, dim=1)
        return hidden + self.outward(functional.silu(gate) * value)
