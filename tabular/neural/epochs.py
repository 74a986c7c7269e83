"""Training epoch by epoch, until the validation rows stop improving."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np
import torch
from numpy.typing import NDArray
from sklearn.metrics import roc_auc_score
from torch import nn

from graphstore.errors import NotConverged
from tabular.contract import Monitor, Step

MOST_VALID_PER_CLASS = 5000


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Seeds torch's draws, and leaves the caller's CPU generator as it was."""
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        yield


def keep_best(
    module: nn.Module,
    train_epoch: Callable[[], float],
    valid_logits: Callable[[], NDArray[np.floating]],
    valid_labels: NDArray[np.int8],
    *,
    epochs: int,
    patience: int,
    monitor: Monitor,
) -> None:
    """Leave `module` as it was after the epoch that ranked the validation rows best.

    Where two epochs rank alike, as they do once a few rows are all in order, the later wins.
    """
    best_auc, last_gain, best_state = -math.inf, 0, {}
    for epoch in range(1, epochs + 1):
        module.train()
        loss = train_epoch()
        module.eval()
        logits = valid_logits()
        if not np.isfinite(logits).all():
            raise NotConverged("Training diverged. Set a lower learning_rate.")
        auc = float(roc_auc_score(valid_labels, logits))
        if auc >= best_auc:
            best_auc, last_gain = auc, epoch
            best_state = {name: value.clone() for name, value in module.state_dict().items()}
        if not monitor(Step(epoch, epochs, loss, auc)) or epoch - last_gain >= patience:
            break
    module.load_state_dict(best_state)
