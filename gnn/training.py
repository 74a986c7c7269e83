"""How every graph model learns, and how an epoch of it is judged."""

import copy
import math
from collections.abc import Sequence
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits

from knockon.gnn.batches import Batch, Batches
from knockon.gnn.inputs import Inputs
from knockon.gnn.models.network import GraphNetwork
from knockon.gnn.models.settings import GraphSettings, TrainingPlan
from knockon.tabular.contract import Checkpoint, Monitor
from knockon.tabular.device import mixed_precision
from knockon.tabular.models.neural.epochs import (
    MovingAverage,
    Stopping,
    Training,
    Validation,
    valid_auc,
)

DECAY_EVERY_EPOCHS = 10
AVERAGING_SPAN = 4  # the average of the weights covers about the last quarter of the steps
LEAST_GAIN = 1e-4


class GraphTrainer:
    """Trains the members of an ensemble side by side, and judges them by their mean logit.

    Failures are rare, so the loss weighs the classes to the square root of their true odds:
    halfway to balance. A logit is learned on top of those odds, and so estimates the log of the
    likelihood ratio, whatever the weighting. Adding the true log-odds makes it a score.
    """

    def __init__(
        self,
        members: Sequence[GraphNetwork],
        inputs: Inputs,
        settings: GraphSettings,
        plan: TrainingPlan,
        log_odds: float,
        device: str,
    ) -> None:
        self._inputs, self._settings, self._plan, self._device = inputs, settings, plan, device
        self._weighted_log_odds = log_odds / 2
        self._kept = nn.ModuleList(members).eval()
        self._learners = [copy.deepcopy(member).train() for member in members]
        self._live = nn.ModuleList(self._learners)
        self._members = members
        self._optimizer = torch.optim.Adam(
            self._live.parameters(),
            plan.learning_rate,
            weight_decay=settings.weight_decay,
            fused=True,
        )
        self._schedule = torch.optim.lr_scheduler.StepLR(
            self._optimizer, DECAY_EVERY_EPOCHS, settings.learning_rate_decay
        )
        self._average = MovingAverage(
            self._kept.parameters(),
            self._live.parameters(),
            lambda step: AVERAGING_SPAN / (step + AVERAGING_SPAN - 1) if settings.averaging else 1,
        )

    def fit(
        self, batches: Batches, valid: Sequence[Batch], monitor: Monitor, checkpoint: Checkpoint
    ) -> None:
        """Leave the members with the weights that did best on `valid`."""
        Training(
            kept=self._kept,
            parts={
                "live": self._live,
                "optimizer": self._optimizer,
                "schedule": self._schedule,
                "average": self._average,
                "batches": batches,
            },
            train_epoch=partial(self.train_epoch, batches),
            validate=partial(self._validate, valid),
            stopping=Stopping(self._plan.epochs, self._plan.patience, LEAST_GAIN),
        ).run(monitor, checkpoint)

    def train_epoch(self, batches: Batches) -> float:
        """Take a step for each of an epoch's batches, and return their mean loss."""
        counts = batches.epoch_counts()
        losses = [self._step(batch, counts) for batch in batches.epoch()]
        self._schedule.step()
        return torch.stack(losses).mean().item()

    def _step(self, batch: Batch, counts: Sequence[int]) -> Tensor:
        values = self._inputs.gather(batch.around)
        self._optimizer.zero_grad()
        losses = []
        for learner in self._learners:
            with mixed_precision(self._device):
                embeddings, side_loss = learner(values, batch.around, self._settings.masking)
                logits = learner.score(embeddings).float()
            loss = self._loss(logits[batch.rows], batch.labels, counts)
            (loss + side_loss).backward()
            losses.append(loss.detach())
        self._optimizer.step()
        self._average.step()
        return torch.stack(losses).mean()

    @torch.no_grad()
    def _validate(self, valid: Sequence[Batch]) -> Validation:
        """A few failures can be ranked well by luck. The loss tells luck from learning."""
        logits = torch.cat([self._logits(batch) for batch in valid])
        labels = torch.cat([batch.labels for batch in valid])
        failures = int(labels.sum())
        loss = self._loss(logits, labels, (len(labels) - failures, failures)).item()
        auc = valid_auc(labels.cpu(), logits.cpu())
        return Validation(auc - loss, auc)

    def _logits(self, batch: Batch) -> Tensor:
        values = self._inputs.gather(batch.around)
        logits = [member.score(member(values, batch.around)[0]) for member in self._members]
        return torch.stack(logits).mean(0)[batch.rows]

    def _loss(self, logits: Tensor, labels: Tensor, counts: Sequence[int]) -> Tensor:
        """Cross-entropy of examples drawn from `counts` survivors and failures."""
        failing = 1 / (1 + math.exp(-self._weighted_log_odds))
        weights = torch.where(labels > 0, failing / counts[1], (1 - failing) / counts[0])
        return binary_cross_entropy_with_logits(
            logits + self._weighted_log_odds, labels, weights * sum(counts)
        )
