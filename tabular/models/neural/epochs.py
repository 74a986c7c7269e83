"""The one training loop of every network: it stops early, and resumes from a checkpoint."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import astuple, dataclass, field
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import ArrayLike
from sklearn.metrics import roc_auc_score
from torch import Tensor, nn

from knockon.portfolio.errors import NotConverged
from knockon.tabular.contract import Checkpoint, Monitor, Step
from knockon.tabular.models.neural.resuming import Part, RunState

MOST_VALID_PER_CLASS = 5000


class Validation(NamedTuple):
    """How an epoch did on the validation rows. The epoch of the highest `merit` is kept."""

    merit: float
    auc: float


class Stopping(NamedTuple):
    """Training ends after `epochs`, or after `patience` epochs in a row without a gain in merit.

    With no `least_gain`, the later of two equal epochs wins. Epochs tie in AUC once a few
    validation rows are all in order.
    """

    epochs: int
    patience: int
    least_gain: float = 0


@dataclass(frozen=True, eq=False)
class Training:
    """`parts` is all that an epoch changes, besides `kept` and torch's own generators."""

    kept: nn.Module
    parts: Mapping[str, Part]
    train_epoch: Callable[[], float]  # returns the mean loss
    validate: Callable[[], Validation]
    stopping: Stopping

    def run(self, monitor: Monitor, checkpoint: Checkpoint) -> None:
        """Leave `kept` as it was after its best epoch, ready to score.

        Call it under `seeded`: a checkpoint is known by how its run began, generators included.
        """
        kept, stopping, progress = self.kept, self.stopping, _Progress()
        state = RunState(
            {**self.parts, **_generators(kept), "kept": kept, "progress": progress}, checkpoint
        )
        state.resume()
        answers = [monitor(step) for step in progress.steps]
        in_time = all(answers)
        while in_time and not progress.is_over(stopping):
            kept.train()
            loss = self.train_epoch()
            kept.eval()
            merit, auc = self.validate()
            _require_finite(merit)
            step = Step(len(progress.steps) + 1, stopping.epochs, loss, auc)
            progress.steps.append(step)
            if merit >= progress.best_merit + stopping.least_gain:
                progress.best_merit, progress.best_epoch = merit, step.done
                progress.best_weights = {name: w.clone() for name, w in kept.state_dict().items()}
            state.save_if_due()
            in_time = monitor(step)
        kept.eval().load_state_dict(progress.best_weights)


@contextmanager
def seeded(seed: int, device: str) -> Iterator[None]:
    """Seeds torch's draws, and gives the caller's generators back as they were."""
    with torch.random.fork_rng([] if device == "cpu" else [device]):
        torch.manual_seed(seed)
        yield


def valid_auc(labels: ArrayLike, logits: ArrayLike) -> float:
    _require_finite(logits)
    return float(roc_auc_score(labels, logits))


def judged_by_auc(labels: ArrayLike, logits: ArrayLike) -> Validation:
    auc = valid_auc(labels, logits)
    return Validation(auc, auc)


@dataclass
class _Progress:
    steps: list[Step] = field(default_factory=list)
    best_merit: float = -math.inf
    best_epoch: int = 0
    best_weights: dict[str, Tensor] = field(default_factory=dict)

    def is_over(self, stopping: Stopping) -> bool:
        done = len(self.steps)
        return done >= min(stopping.epochs, self.best_epoch + stopping.patience)

    def state_dict(self) -> dict[str, Any]:
        return vars(self) | {"steps": [astuple(step) for step in self.steps]}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        vars(self).update(state, steps=[Step(*step) for step in state["steps"]])


def _generators(module: nn.Module) -> dict[str, torch.Generator]:
    """Those that draw for this module's dropout."""
    device = next(module.parameters()).device
    on_gpu = {"cuda": torch.cuda.default_generators[device.index]} if device.type == "cuda" else {}
    return {"cpu": torch.default_generator, **on_gpu}


def _require_finite(values: ArrayLike) -> None:
    if not np.isfinite(np.asarray(values)).all():
        raise NotConverged("Training diverged. Set a lower learning_rate.")


class MovingAverage:
    """An average of weights, which scores more steadily than the weights that learn.

    After step t, counted from one, each `kept` tensor moves `share(t)` of the way to `live`.
    """

    def __init__(
        self, kept: Iterable[Tensor], live: Iterable[Tensor], share: Callable[[int], float]
    ) -> None:
        self._pairs, self._share = list(zip(kept, live, strict=True)), share
        self._steps = 0

    @torch.no_grad()
    def step(self) -> None:
        self._steps += 1
        share = self._share(self._steps)
        for kept, live in self._pairs:
            kept.lerp_(live, share)

    def state_dict(self) -> dict[str, Any]:
        return {"steps": self._steps}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._steps = state["steps"]
