"""Episodic training across portfolios, which gives the network that ships."""

from collections.abc import Sequence

import numpy as np
import torch
from safetensors import torch as safetensors

from knockon.tabular.models.neural.epochs import seeded
from knockon.tabular.models.neural.pretrained import draw_tasks
from knockon.tabular.models.neural.protonet.groups import feature_groups
from knockon.tabular.models.neural.protonet.network import EmbeddingNetwork
from knockon.tabular.models.neural.protonet.pools import pool
from knockon.tabular.models.neural.protonet.settings import ProtoNetSettings
from knockon.tabular.models.neural.protonet.training import EpisodeTrainer
from knockon.tabular.models.reference.pretraining import Book
from knockon.tabular.models.reference.prior import Prior
from knockon.tabular.panel import Feature, Group

TASKS, SHOTS = 4000, 5
EPOCHS = 10


class TaskTrainer(EpisodeTrainer):
    """Its rows are tasks that were drawn beforehand, one after another. Each is an episode."""

    def _draw(self, episodes: int) -> np.ndarray:
        tasks = np.arange(len(self._rows)).reshape(-1, 2, self._drawn)
        return self._random.choice(tasks, episodes)


def pretrain(books: Sequence[Book], prior: Prior, epochs: int = EPOCHS, seed: int = 0) -> bytes:
    settings = ProtoNetSettings(shots=SHOTS, epochs=epochs)
    cases = settings.shots + settings.queries
    rows = torch.tensor(draw_tasks(books, prior, TASKS, cases, seed)).flatten(0, 2)
    labels = np.tile(np.repeat(np.arange(2, dtype=np.int8), cases), TASKS)
    features = [Feature(term, Group.INTERNAL) for term in prior.terms]
    groups = torch.tensor(feature_groups(features, rows.numpy()))
    with seeded(seed, "cpu"):
        network = EmbeddingNetwork(rows.shape[1], settings, groups)
        if network.spectral:
            network.spectral.fit_basis(rows, settings.explained)
        trainer = TaskTrainer(network, rows, [[pool(labels)]], settings, seed)
        for _ in range(epochs):
            trainer.train_epoch()
    return safetensors.save(network.state_dict())
