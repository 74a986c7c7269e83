"""Training on perturbed views of thinned examples, with early stopping."""

import copy
import math
from functools import partial

import numpy as np
import torch
from sklearn.metrics import log_loss
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy, normalize

from knockon.gnn.temporal.network import SequenceNetwork
from knockon.gnn.temporal.sequences import Sequences
from knockon.gnn.temporal.settings import TgcnSettings
from knockon.tabular.contract import Checkpoint, Examples, Monitor
from knockon.tabular.device import mixed_precision
from knockon.tabular.features import keys
from knockon.tabular.models.neural.epochs import (
    MovingAverage,
    Stopping,
    Training,
    Validation,
    valid_auc,
)
from knockon.tabular.panel import Panel, States
from knockon.tabular.sampling import thinned

FEWEST_BATCHES = 4
ROWS_AT_ONCE = 1024
AVERAGE_OVER = 1 / 3
"""The kept weights are a moving average over about this share of the steps so far."""
LEAST_GAIN = 1e-4
SURVIVES, FAILS, FAILS_LATER = range(3)


def info_nce(states: Tensor, perturbed: Tensor, temperature: float) -> Tensor:
    """-log softmax_j(cos(h_i, h'_j) / τ) at j = i, averaged. Both are [members, rows, width]."""
    similarity = normalize(states, dim=-1) / temperature @ normalize(perturbed, dim=-1).mT
    own = torch.arange(states.shape[1], device=states.device).repeat(len(states))
    return cross_entropy(similarity.flatten(0, 1), own)


def with_foresight(panel: Panel, train: Examples, years: float) -> Examples:
    """Survivors become `FAILS_LATER` if their firm has a failing example within so many years.

    Firms decline for years, so these rows multiply the few failures that there are to learn from.
    Only the training labels are read.
    """
    day = keys.days(panel.moment[train.states], keys.UNDATED)
    rows = keys.pack(panel.entity[train.states], day)
    failures = np.sort(rows[train.labels == FAILS])
    # Half a month of slack, since a firm does not publish on the same day each year.
    reach = np.minimum(rows + int(years * (keys.YEAR + 15)), rows | keys.UNDATED)
    later = failures.searchsorted(reach, "right") > failures.searchsorted(rows, "right")
    labels = np.where(later & (train.labels == SURVIVES), FAILS_LATER, train.labels)
    return Examples(train.states, labels.astype(np.int8))


@torch.no_grad()
def logits_of(
    network: SequenceNetwork, sequences: Sequences, states: States, masks: list[Tensor | None]
) -> np.ndarray:
    """[masks × members, states]"""
    batches = []
    for low in range(0, len(states), ROWS_AT_ONCE):
        steps = sequences.steps(states[low : low + ROWS_AT_ONCE])
        batches.append(torch.cat([network(steps, mask)[0][..., 0] for mask in masks]))
    return torch.cat(batches, dim=1).double().cpu().numpy()


class SequenceTrainer:
    """An epoch draws at most so many examples of each class, which keeps all rare failures.

    A logit is learned on top of the log-odds of that draw, so it estimates the log of the
    likelihood ratio, however the classes were thinned. For that, survivors that fail later are
    weighed down to their true share. A second output learns them as failures, in training only.
    """

    def __init__(
        self, network: SequenceNetwork, sequences: Sequences, settings: TgcnSettings, device: str
    ) -> None:
        self._kept, self._learner = network, copy.deepcopy(network).train()
        self._sequences, self._settings, self._device = sequences, settings, device
        self._optimizer = torch.optim.AdamW(
            self._learner.parameters(),
            settings.learning_rate,
            weight_decay=settings.weight_decay,
            fused=True,
        )
        self._average = MovingAverage(
            network.parameters(),
            self._learner.parameters(),
            lambda step: 1 / (1 + AVERAGE_OVER * (step - 1)),
        )

    def fit(
        self, train: Examples, valid: Examples, seed: int, monitor: Monitor, checkpoint: Checkpoint
    ) -> None:
        """Leave the network with the weights that did best on `valid`."""
        settings, random = self._settings, np.random.default_rng(seed)
        valid, _ = thinned(valid, settings.examples_per_class, seed)
        Training(
            kept=self._kept,
            parts={
                "learner": self._learner,
                "optimizer": self._optimizer,
                "average": self._average,
                "random": random,
            },
            train_epoch=partial(self._train_epoch, train, random),
            validate=partial(self._validate, valid),
            stopping=Stopping(settings.epochs, settings.patience, LEAST_GAIN),
        ).run(monitor, checkpoint)

    def _train_epoch(self, train: Examples, random: np.random.Generator) -> float:
        settings = self._settings
        drawn, stands_for = thinned(train, settings.examples_per_class, int(random.integers(2**31)))
        count, failed = len(drawn.states), drawn.labels == FAILS
        weight = np.where(failed, 1, stands_for / stands_for[~failed].max())
        offset = math.log(failed.sum() / weight[~failed].sum())
        targets = np.column_stack([failed, drawn.labels != SURVIVES])
        weights = np.column_stack([weight, np.full(count, settings.foresight > 0)])
        batches = min(count, max(FEWEST_BATCHES, math.ceil(count / settings.batch_size)))
        losses = [
            self._step(drawn.states[rows], targets[rows], weights[rows], offset)
            for rows in np.array_split(random.permutation(count), batches)
        ]
        return torch.stack(losses).mean().item()

    def _step(
        self, states: States, targets: np.ndarray, weights: np.ndarray, offset: float
    ) -> Tensor:
        """Each view hides some inputs and cuts some edges. Both are judged by the label."""
        settings, views = self._settings, 2 if self._settings.contrast else 1
        steps, learner = self._sequences.steps(states), self._learner
        with mixed_precision(self._device):
            seen = [
                learner(steps, learner.mask(settings.masking, len(states)), settings.edge_dropout)
                for _ in range(views)
            ]
        logits, hidden = (torch.cat(each, dim=1) for each in zip(*seen, strict=True))
        target, weight = torch.from_numpy(np.tile([targets, weights], (views, 1))).to(logits)
        loss = total = 2 * binary_cross_entropy_with_logits(
            logits + offset, target.expand_as(logits), weight
        )
        if settings.contrast:
            one, other = hidden.chunk(2, dim=1)
            total = loss + settings.contrast * info_nce(one, other, settings.temperature)
        self._optimizer.zero_grad()
        total.backward()
        self._optimizer.step()
        self._average.step()
        return loss.detach()

    def _validate(self, valid: Examples) -> Validation:
        """The merit of the members' mean logit is its AUC less its log loss."""
        logits = logits_of(self._kept, self._sequences, valid.states, [None]).mean(axis=0)
        auc = valid_auc(valid.labels, logits)
        risk = torch.from_numpy(logits + valid.log_odds).sigmoid()
        return Validation(auc - float(log_loss(valid.labels, risk)), auc)
