"""Meta-training across portfolios, which gives the start that ships."""

from collections.abc import Sequence

import numpy as np
import torch
from safetensors import torch as safetensors

from knockon.tabular.contract import NO_CHECKPOINT, unwatched
from knockon.tabular.models.neural.epochs import Validation, seeded, valid_auc
from knockon.tabular.models.neural.maml import learner
from knockon.tabular.models.neural.maml.learner import TaskRows, Weights
from knockon.tabular.models.neural.maml.model import meta_train
from knockon.tabular.models.neural.maml.settings import MamlSettings
from knockon.tabular.models.neural.pretrained import draw_tasks
from knockon.tabular.models.reference.pretraining import Book
from knockon.tabular.models.reference.prior import Prior

TASKS, HELD_TASKS, SHOTS, QUERIES = 4000, 200, 5, 25
EPOCHS = 20


class DrawnTasks:
    """`inputs` is [tasks, survivors and failures, support and then query cases, inputs]."""

    def __init__(self, inputs: torch.Tensor, settings: MamlSettings, seed: int) -> None:
        self._inputs, self._settings = inputs, settings
        self.random = np.random.default_rng(seed)

    def draw(self) -> tuple[TaskRows, TaskRows]:
        return self.sides(self.random.integers(len(self._inputs), size=self._settings.batch))

    def sides(self, tasks: np.ndarray) -> tuple[TaskRows, TaskRows]:
        support, query = map(self._rows, self._inputs[tasks].split([SHOTS, QUERIES], dim=2))
        return support, query

    def _rows(self, side: torch.Tensor) -> TaskRows:
        cases, weight = side.shape[2], self._settings.failure_weight
        labels = torch.arange(2.0).repeat_interleave(cases)
        return TaskRows(
            side.flatten(1, 2), labels, torch.where(labels > 0, weight, 1 - weight) / cases
        )


def pretrain(books: Sequence[Book], prior: Prior, epochs: int = EPOCHS, seed: int = 0) -> bytes:
    settings = MamlSettings(epochs=epochs)
    drawn = torch.tensor(draw_tasks(books, prior, TASKS, SHOTS + QUERIES, seed))
    support, query = DrawnTasks(drawn, settings, seed).sides(np.arange(HELD_TASKS))

    def validate(start: Weights) -> Validation:
        weights = learner.adapted(start, support, *settings.adapting)
        scores = learner.log_odds(weights, query.inputs)
        auc = valid_auc(query.labels.repeat(HELD_TASKS), scores.flatten())
        return Validation(-learner.cross_entropy(scores, query).item(), auc)

    start = learner.initial_weights(drawn.shape[-1], settings.hidden, seed)
    tasks = DrawnTasks(drawn[HELD_TASKS:], settings, seed)
    with seeded(seed, "cpu"):
        start = meta_train(start, tasks, validate, settings, unwatched, NO_CHECKPOINT)
    return safetensors.save({f"{index}": weight for index, weight in enumerate(start)})
