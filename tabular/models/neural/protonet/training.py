"""Episodic training."""

import math
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from knockon.tabular.contract import Checkpoint, Monitor
from knockon.tabular.models.neural.epochs import Stopping, Training, Validation
from knockon.tabular.models.neural.members import dropout
from knockon.tabular.models.neural.protonet.network import EmbeddingNetwork
from knockon.tabular.models.neural.protonet.pools import Pool
from knockon.tabular.models.neural.protonet.settings import ProtoNetSettings

WARM_UP = 0.1
"""The share of the steps over which the learning rate rises. It then falls as a cosine."""
FEWEST_STEPS = 4


class EpisodeTrainer:
    """Each member meets its own episodes. A class too small for one is divided in proportion.

    `ways` has the pools of each way to divide the rows, and first the whole. An episode takes a
    way, one of its pools, and then rows of that pool alone.
    """

    def __init__(
        self,
        network: EmbeddingNetwork,
        rows: Tensor,
        ways: list[list[Pool]],
        settings: ProtoNetSettings,
        seed: int,
    ) -> None:
        self._network, self._rows, self._settings = network, rows, settings
        self._random = np.random.default_rng(seed)
        self._ways = ways
        wanted = settings.shots + settings.queries
        self._drawn = min(wanted, *map(len, ways[0][0]))
        self._shots = max(1, self._drawn * settings.shots // wanted)
        both = torch.eye(2, device=rows.device)
        self._shares = both.repeat_interleave(self._shots, dim=1) / self._shots
        self._truth = both[1].repeat_interleave(self._drawn - self._shots)

        one_pass = math.ceil(len(rows) / (2 * wanted))
        self._steps = min(settings.steps, max(FEWEST_STEPS, one_pass))
        total = self._steps * settings.epochs
        self._optimizer = torch.optim.AdamW(
            network.parameters(),
            settings.learning_rate,
            weight_decay=settings.weight_decay,
            fused=True,
        )
        self._schedule = torch.optim.lr_scheduler.LambdaLR(
            self._optimizer,
            lambda step: min(
                (step + 1) / (WARM_UP * total), (1 + math.cos(math.pi * step / total)) / 2
            ),
        )

    def fit(
        self, validate: Callable[[], Validation], monitor: Monitor, checkpoint: Checkpoint
    ) -> None:
        """Leave the network with the weights that `validate` judged best."""
        Training(
            kept=self._network,
            parts={
                "optimizer": self._optimizer,
                "schedule": self._schedule,
                "random": self._random,
            },
            train_epoch=self.train_epoch,
            validate=validate,
            stopping=Stopping(self._settings.epochs, self._settings.patience),
        ).run(monitor, checkpoint)

    def train_epoch(self) -> float:
        return torch.stack([*map(self._step, self._episodes())]).mean().item()

    def _step(self, episodes: Tensor) -> Tensor:
        settings = self._settings
        drawn = dropout(self._rows[episodes], settings.dropout)
        support, queries = self._network(
            drawn[:, :, :, : self._shots].flatten(2, 3),
            self._shares,
            drawn[:, :, :, self._shots :].flatten(2, 3),
        )
        prototypes = self._shares @ support
        logits = self._network.logits(prototypes, queries)
        metric = binary_cross_entropy_with_logits(logits, self._truth.expand_as(logits))
        loss = (
            metric
            + settings.compactness * compactness(support, prototypes)
            + settings.consistency * misalignment(support)
        )
        self._optimizer.zero_grad()
        loss.backward()
        self._optimizer.step()
        self._schedule.step()
        return metric.detach()

    def _episodes(self) -> Tensor:
        """An epoch's [steps, members, tasks, class, cases] rows, none twice in an episode."""
        shape = (self._steps, self._settings.members, self._settings.tasks, 2, self._drawn)
        drawn = self._draw(math.prod(shape[:3]))
        return torch.from_numpy(drawn.reshape(shape)).to(self._rows.device)

    def _draw(self, episodes: int) -> np.ndarray:
        """The rows of each episode's survivors, and then of its failures."""
        random = self._random
        ways = [self._ways[way] for way in random.integers(len(self._ways), size=episodes)]
        drawn = [rows for pools in ways for rows in pools[random.integers(len(pools))]]
        return np.array([random.choice(rows, self._drawn, replace=False) for rows in drawn])


def compactness(support: Tensor, prototypes: Tensor) -> Tensor:
    """The mean squared distance of each case to its prototype.

    Eq. 30 as printed is the distance of a class's mean to itself, which is always zero.
    """
    return (support.unflatten(2, (2, -1)) - prototypes[:, :, :, None]).square().mean()


def misalignment(support: Tensor) -> Tensor:
    """Eq. 31: the mean squared distance between the mean embeddings of two different tasks."""
    centres, tasks = support.mean(2), support.shape[1]
    pairs = (centres[:, :, None] - centres[:, None]).square()
    return pairs.mean() * tasks / max(tasks - 1, 1)
