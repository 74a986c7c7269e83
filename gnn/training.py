"""How every graph model learns: what an epoch sees, how that is weighted, and how it is judged."""

import copy
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits

from knockon.gnn.graph import Graph, Neighbourhood
from knockon.gnn.inputs import Inputs
from knockon.gnn.models.network import GraphNetwork
from knockon.gnn.models.settings import GraphSettings, TrainingPlan
from knockon.tabular.contract import Checkpoint, Examples, Monitor
from knockon.tabular.device import mixed_precision
from knockon.tabular.models.neural.epochs import (
    MovingAverage,
    Stopping,
    Training,
    Validation,
    valid_auc,
)

MAJORITY_RATIO = 10
VALIDATION_BATCH = 2048

DECAY_EVERY_EPOCHS = 10
AVERAGING_SPAN = 4  # the average of the weights covers about the last quarter of the steps
LEAST_GAIN = 1e-4


@dataclass(frozen=True, eq=False)
class Batch:
    around: Neighbourhood
    rows: Tensor  # [examples] each example's place among the neighbourhood's targets
    labels: Tensor  # [examples]


class Batches:
    """The batches of each training epoch, and the validation batches that stay the same."""

    def __init__(
        self, graph: Graph, train: Examples, settings: GraphSettings, plan: TrainingPlan, seed: int
    ) -> None:
        self._graph, self._settings, self._plan = graph, settings, plan
        self._random = np.random.default_rng(seed)
        self._train = in_order(train)
        self._whole = None if plan.sampled else self._batch(self._train)
        self._epochs = 0

    def epoch(self) -> Iterator[Batch]:
        self._epochs += 1
        if self._whole is not None:
            yield self._whole
        else:
            drawn = self._draw(self._train, self._settings.examples_per_epoch)
            yield from self._split(drawn, self._settings.batch_size)

    def validation(self, valid: Examples) -> list[Batch]:
        """All of `valid` if the plan samples nothing, else one draw of up to half an epoch."""
        valid = in_order(valid)
        if not self._plan.sampled:
            return [self._batch(valid)]
        drawn = self._draw(valid, max(self._settings.examples_per_epoch // 2, VALIDATION_BATCH))
        return list(self._split(drawn, VALIDATION_BATCH))

    def epoch_counts(self) -> list[int]:
        """How many survivors and failures an epoch has."""
        counts = np.bincount(self._train.labels, minlength=2).tolist()
        return _quotas(counts, self._settings.examples_per_epoch) if self._plan.sampled else counts

    def state_dict(self) -> dict[str, Any]:
        return {"epochs": self._epochs}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Draw the earlier epochs again, since the state of DGL's sampler cannot be read or set."""
        while self._epochs < state["epochs"]:
            for _ in self.epoch():
                pass

    def _draw(self, examples: Examples, most: int) -> Examples:
        classes = [np.flatnonzero(examples.labels == label) for label in (0, 1)]
        quotas = _quotas([len(members) for members in classes], most)
        drawn = [
            self._random.choice(members, quota, replace=False)
            for members, quota in zip(classes, quotas, strict=True)
        ]
        return _take(examples, self._random.permutation(np.concatenate(drawn)))

    def _split(self, examples: Examples, size: int) -> Iterator[Batch]:
        count = len(examples.states)
        for part in np.array_split(np.arange(count), -(-count // size)):
            yield self._batch(_take(examples, part))

    def _batch(self, examples: Examples) -> Batch:
        targets, rows = np.unique(examples.states, return_inverse=True)
        return Batch(
            self._graph.neighbourhood(targets, self._plan.fanouts),
            torch.as_tensor(rows, device=self._graph.device),
            torch.as_tensor(examples.labels, dtype=torch.float32, device=self._graph.device),
        )


def _quotas(counts: list[int], most: int) -> list[int]:
    """How many of each class to draw: the rare one first, and no more than `most` in all."""
    rare, common = sorted(counts)
    rare = min(rare, max(most // 4, most - common, 1))
    common = min(common, most - rare, max(MAJORITY_RATIO * rare, VALIDATION_BATCH))
    return [rare, common] if counts[0] < counts[1] else [common, rare]


def in_order(examples: Examples) -> Examples:
    """Sorted, so that the order in which a caller lists examples changes nothing."""
    return _take(examples, np.lexsort((examples.labels, examples.states)))


def _take(examples: Examples, rows: NDArray[np.int64]) -> Examples:
    return Examples(examples.states[rows], examples.labels[rows])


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
