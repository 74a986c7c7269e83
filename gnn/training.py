"""The one training loop of every graph model."""

import copy
import math
from collections.abc import Sequence

import torch
from sklearn.metrics import roc_auc_score
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits

from gnn.batches import Batch, Batches
from gnn.inputs import Inputs
from gnn.network import Network
from gnn.settings import GraphSettings, Plan
from graphstore.errors import NotConverged
from tabular.contract import Monitor, Step
from tabular.device import mixed_precision

DECAY_EVERY_EPOCHS = 10
AVERAGING_SPAN = 4  # the average of the weights covers about the last quarter of the steps
LEAST_GAIN = 1e-4


class Trainer:
    """Trains the members of an ensemble side by side, and judges them by their mean logit.

    Failures are rare, so the loss weighs the classes to the square root of their true odds:
    halfway to balance. A logit is learned on top of those odds, and so estimates the log of the
    likelihood ratio, whatever the weighting. Adding the true log-odds makes it a score.
    """

    def __init__(
        self,
        members: Sequence[Network],
        inputs: Inputs,
        settings: GraphSettings,
        plan: Plan,
        log_odds: float,
        device: str,
    ) -> None:
        self._inputs, self._settings, self._plan, self._device = inputs, settings, plan, device
        self._weighted_log_odds = log_odds / 2
        self._kept = nn.ModuleList(members).eval()
        self._learners = [copy.deepcopy(member).train() for member in members]
        self._kept_weights = list(self._kept.parameters())
        self._weights = [weight for member in self._learners for weight in member.parameters()]
        self._members = members
        self._optimizer = torch.optim.Adam(
            self._weights, plan.learning_rate, weight_decay=settings.weight_decay, fused=True
        )
        self._steps = 0

    def fit(self, batches: Batches, valid: Sequence[Batch], monitor: Monitor) -> None:
        """Leave the members with the weights that did best on `valid`."""
        plan = self._plan
        schedule = torch.optim.lr_scheduler.StepLR(
            self._optimizer, DECAY_EVERY_EPOCHS, self._settings.learning_rate_decay
        )
        best_merit, best_epoch, best_weights = -math.inf, 0, {}
        for epoch in range(1, plan.epochs + 1):
            train_loss = self.train_epoch(batches)
            schedule.step()
            valid_loss, valid_auc = self._validate(valid)
            # A few failures can be ranked well by luck. The loss tells luck from learning.
            merit = valid_auc - valid_loss
            if merit > best_merit + LEAST_GAIN:
                best_merit, best_epoch = merit, epoch
                best_weights = copy.deepcopy(self._kept.state_dict())
            go_on = monitor(Step(epoch, plan.epochs, train_loss, valid_auc))
            if not go_on or epoch - best_epoch >= plan.patience:
                break
        self._kept.load_state_dict(best_weights)

    def train_epoch(self, batches: Batches) -> float:
        """Take a step for each of an epoch's batches, and return their mean loss."""
        counts = batches.epoch_counts()
        losses = [self._step(batch, counts) for batch in batches.epoch()]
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
        self._steps += 1
        self._average_weights()
        return torch.stack(losses).mean()

    @torch.no_grad()
    def _average_weights(self) -> None:
        span = AVERAGING_SPAN
        share = span / (self._steps + span - 1) if self._settings.averaging else 1.0
        for kept, weight in zip(self._kept_weights, self._weights, strict=True):
            kept.lerp_(weight, share)

    @torch.no_grad()
    def _validate(self, valid: Sequence[Batch]) -> tuple[float, float]:
        """The ensemble's loss and AUC."""
        logits = torch.cat([self._logits(batch) for batch in valid])
        if not logits.isfinite().all():
            raise NotConverged("Training diverged. Set a lower learning_rate.")
        labels = torch.cat([batch.labels for batch in valid])
        failures = int(labels.sum())
        loss = self._loss(logits, labels, (len(labels) - failures, failures))
        return loss.item(), float(roc_auc_score(labels.cpu(), logits.cpu()))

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
