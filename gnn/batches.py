"""Which examples an epoch sees, how they are weighted, and their neighbourhoods."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from knockon.gnn.graph import Graph, Neighbourhood
from knockon.gnn.models.settings import GraphSettings, TrainingPlan
from knockon.tabular.contract import Examples

MAJORITY_RATIO = 10
VALIDATION_BATCH = 2048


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
        self._train = _in_order(train)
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
        valid = _in_order(valid)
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


def _in_order(examples: Examples) -> Examples:
    """Sorted, so that the order in which a caller lists examples changes nothing."""
    return _take(examples, np.lexsort((examples.labels, examples.states)))


def _take(examples: Examples, rows: NDArray[np.int64]) -> Examples:
    return Examples(examples.states[rows], examples.labels[rows])
