"""The masked-reconstruction network, trained by hiding reported cells and asking for them back."""

import math
from collections import deque
from collections.abc import Callable
from copy import deepcopy
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from knockon.gnn.imputation.evidence import Evidence, EvidenceBatch
from knockon.gnn.imputation.rows import NO_ROW, Indices
from knockon.tabular.contract import Checkpoint, Monitor
from knockon.tabular.device import mixed_precision
from knockon.tabular.models.neural.epochs import (
    MovingAverage,
    Stopping,
    Training,
    Validation,
    seeded,
)

WIDTH = 160
BLOCKS = 3
NEIGHBOUR_VIEWS = 2

COVERAGE = 0.9
BATCH_ROWS = 256
SCORING_ROWS = 4096
LEARNING_RATE = 6e-3
WEIGHT_DECAY = 0.05
ROUNDS = 20
PATIENCE = 4
AVERAGED_STEPS = 100
MOST_EPOCHS, FEWEST_EPOCHS = 200, 1
ROWS_SHOWN = 600_000
"""How many rows training shows the network, where the bounds on epochs allow."""
MOST_HIDDEN = 0.4
BLANK_ROWS = 0.02
SQUARED_UP_TO = 0.1
"""Larger errors of rank count linearly, so that a few wild cells do not steer training."""


class Reconstructor(nn.Module):
    """Predicts the rank of every cell of a row from the evidence that is not blank.

    h = Σ Linear(each kind of evidence), then residual blocks h ← h + W₃(silu(W₁ĥ) ⊙ W₂ĥ) with ĥ
    the normalised h. The products let it follow ratios, and switch source when one is blank.
    The rank is a weighted mean of its own guess and the formulas' offers, under weights from h.
    """

    operands: Tensor

    def __init__(self, evidence: Evidence) -> None:
        super().__init__()
        columns, channels = evidence.scores.shape[1], evidence.links.channels
        self.has_past, self.has_neighbours = evidence.has_past, channels > 0
        inputs = 5 * columns + 2 * evidence.profile.shape[1] + 4 * columns * self.has_past
        inputs += NEIGHBOUR_VIEWS * (columns + 2) * self.has_neighbours
        self.numbers = nn.Linear(inputs, WIDTH)
        self.categories = nn.Embedding(int(evidence.categories.max()) + 1, WIDTH)
        nn.init.zeros_(self.categories.weight)
        self.channel_weights = nn.Parameter(0.5 * torch.randn(NEIGHBOUR_VIEWS, channels))
        self.blocks = nn.Sequential(*(_Block() for _ in range(BLOCKS)))
        self.head = nn.Linear(WIDTH, 3 * columns)
        nn.init.zeros_(self.head.weight)
        nn.init.zeros_(self.head.bias)
        formulas = evidence.offers.ranks.shape[1]
        self.register_buffer("operands", torch.tensor(evidence.offers.operands), persistent=False)
        self.precedence = nn.Parameter(-0.5 * torch.arange(formulas)[:, None].repeat(1, columns))
        self.trust = nn.Linear(WIDTH, formulas * columns)
        nn.init.zeros_(self.trust.weight)
        nn.init.constant_(self.trust.bias, -2)

    def forward(self, batch: EvidenceBatch) -> Tensor:
        """[3, rows, columns]: the expected rank, and its distances to the 5% and 95% quantiles."""
        cells, profile = batch.cells, batch.profile
        blank = cells.isnan()
        ranks = (torch.special.ndtr(cells) - 0.5).nan_to_num()
        offers, offered = self._offers(batch)
        weights = self.precedence.exp() * offered
        mean = (weights * offers).sum(dim=1) / (weights.sum(dim=1) + 1e-3)
        disagreement = torch.tanh(20 * (mean - ranks)) * offered.amax(dim=1) * ~blank
        parts = [cells, 3.5 * ranks, blank, 3.5 * mean * blank, disagreement]
        parts += [profile, profile.isnan()]
        if self.has_past:
            change = torch.asinh(4 * (cells - batch.past))
            parts += [batch.past, batch.past.isnan(), batch.past_age.log1p(), change]
        if self.has_neighbours:
            parts += self._neighbourhood(batch)
        hidden = self.numbers(torch.cat(parts, dim=1).nan_to_num())
        hidden = self.blocks(hidden + self.categories(batch.categories).sum(dim=1))
        guess, below, above = self.head(hidden).float().chunk(3, dim=1)
        trust = self.trust(hidden).float().view_as(offers).clamp(-15, 15).exp() * offered
        centre = (0.2 * guess + (trust * offers).sum(dim=1)) / (1 + trust.sum(dim=1))
        return torch.stack([0.5 + centre, (below - 2).sigmoid(), (above - 2).sigmoid()])

    def _offers(self, batch: EvidenceBatch) -> tuple[Tensor, Tensor]:
        """The offered ranks less a half, and 1 for those that come from cells which are shown."""
        shown, offers = (~batch.cells.isnan()).float(), batch.offers.float()
        first, second = (
            shown.gather(1, side.flatten().expand(len(shown), -1)) for side in self.operands
        )
        offered = (first * second).view_as(offers).masked_fill(offers.isnan(), 0)
        return (offers - 0.5).nan_to_num(), offered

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


def train(
    evidence: Evidence,
    check: Callable[[Reconstructor], float],
    seed: int,
    device: str,
    monitor: Monitor,
    checkpoint: Checkpoint,
) -> Reconstructor:
    """The running average of the weights, from the round in which `check` was lowest."""
    rng = np.random.default_rng(seed)
    usable = np.flatnonzero(~np.isnan(evidence.scores).all(axis=1))
    shown = np.clip(ROWS_SHOWN, FEWEST_EPOCHS * len(usable), MOST_EPOCHS * len(usable))
    steps = math.ceil(shown / min(BATCH_ROWS, len(usable)) / ROUNDS)
    deck = _BatchSampler(usable, rng)
    with seeded(seed, device):
        network = Reconstructor(evidence).to(device)
        kept = deepcopy(network)
        optimizer = torch.optim.AdamW(
            network.parameters(), betas=(0.9, 0.98), weight_decay=WEIGHT_DECAY, fused=True
        )
        schedule = torch.optim.lr_scheduler.OneCycleLR(
            optimizer,
            LEARNING_RATE,
            steps * ROUNDS,
            pct_start=0.05,
            anneal_strategy="linear",
            cycle_momentum=False,
        )
        average = MovingAverage(
            kept.parameters(), network.parameters(), lambda _: 1 / min(steps, AVERAGED_STEPS)
        )

        def step() -> Tensor:
            loss = _loss(network, evidence.batch(deck.deal(), device), rng, device)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            schedule.step()
            average.step()
            return loss.detach()

        Training(
            kept=kept,
            parts={
                "network": network,
                "optimizer": optimizer,
                "schedule": schedule,
                "average": average,
                "deck": deck,
                "random": rng,
            },
            train_epoch=lambda: torch.stack([step() for _ in range(steps)]).mean().item(),
            validate=lambda: Validation(merit=-check(kept), auc=math.nan),
            stopping=Stopping(ROUNDS, PATIENCE),
        ).run(monitor, checkpoint)
    return kept


@torch.no_grad()
def predict(
    network: Reconstructor, evidence: Evidence, row: Indices, column: Indices, device: str
) -> NDArray[np.float64]:
    """[3, cells]: the network's outputs for these cells, which are sorted by row.

    The gaps of a row share one pass. A reported cell has its own, in which it alone is blank.
    """
    reported = ~np.isnan(evidence.scores[row, column])
    opens = reported | np.roll(reported, 1) | (np.diff(row, prepend=NO_ROW) != 0)
    rows, position = row[opens], opens.cumsum() - 1
    outputs = np.empty((3, len(row)))
    for first in range(0, len(rows), SCORING_ROWS):
        batch = evidence.batch(rows[first : first + SCORING_ROWS], device)
        cells = slice(*np.searchsorted(position, [first, first + SCORING_ROWS]))
        asked = torch.from_numpy(position[cells] - first), torch.from_numpy(column[cells])
        batch.cells[asked] = math.nan
        outputs[:, cells] = network(batch)[:, *asked].cpu().numpy()
    return outputs


class _BatchSampler:
    """Deals the rows out in batches, and shuffles them whenever all have been dealt."""

    def __init__(self, rows: Indices, rng: np.random.Generator) -> None:
        self._rows, self._rng = rows, rng
        self._batches: deque[Indices] = deque()

    def deal(self) -> Indices:
        if not self._batches:
            count = math.ceil(len(self._rows) / BATCH_ROWS)
            self._batches.extend(np.array_split(self._rng.permutation(self._rows), count))
        return self._batches.popleft()

    def state_dict(self) -> dict[str, Any]:
        return {"batches": [torch.from_numpy(batch) for batch in self._batches]}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._batches = deque(batch.numpy() for batch in state["batches"])


def _loss(
    network: Reconstructor, batch: EvidenceBatch, rng: np.random.Generator, device: str
) -> Tensor:
    """On the hidden cells: a robust error of the rank, and the pinball loss of its two bounds."""
    hidden = torch.from_numpy(_hide(batch.cells.shape, rng)).to(device) & ~batch.cells.isnan()
    with mixed_precision(device):
        outputs = network(batch._replace(cells=batch.cells.masked_fill(hidden, math.nan)))
    centre, below, above = outputs
    miss = torch.special.ndtr(batch.cells.nan_to_num()) - centre
    tail, fixed = (1 - COVERAGE) / 2, miss.detach()
    bounds = tail * (below + above) + (-fixed - below).relu() + (fixed - above).relu()
    error = functional.smooth_l1_loss(
        miss, torch.zeros_like(miss), reduction="none", beta=SQUARED_UP_TO
    )
    return ((error + 0.5 * bounds) * hidden).sum() / hidden.sum().clamp(min=1)


def _hide(shape: tuple[int, ...], rng: np.random.Generator) -> NDArray[np.bool_]:
    """At least one cell of each row, at a rate of the row's own. A few rows lose every cell."""
    rate = rng.uniform(0, MOST_HIDDEN, (shape[0], 1))
    rate[rng.random(shape[0]) < BLANK_ROWS] = 1
    draws = rng.random(shape)
    return draws <= np.maximum(rate, draws.min(axis=1, keepdims=True))
