"""The model: meta-training, scoring, and adapting to confirmed cases."""

import copy
import json
from collections.abc import Callable
from typing import Any, ClassVar, Self

import numpy as np
import torch
from numpy.typing import NDArray
from safetensors import torch as safetensors
from torch import Tensor, nn

from knockon.portfolio.errors import NotConverged
from knockon.tabular.contract import Checkpoint, Examples, Files, Learner, Monitor, Run
from knockon.tabular.models.neural.design import Design
from knockon.tabular.models.neural.epochs import (
    MOST_VALID_PER_CLASS,
    MovingAverage,
    Stopping,
    Training,
    Validation,
    seeded,
    valid_auc,
)
from knockon.tabular.models.neural.maml import learner
from knockon.tabular.models.neural.maml.cases import crossed
from knockon.tabular.models.neural.maml.learner import TaskRows, Weights
from knockon.tabular.models.neural.maml.settings import PRESETS, MamlSettings
from knockon.tabular.models.neural.maml.tasks import Tasks, TaskSource
from knockon.tabular.models.neural.pretrained import AnyDesign, PriorDesign, load_design, suits
from knockon.tabular.models.reference import shipped
from knockon.tabular.panel import OWN_STATE, Panel, Reach, States
from knockon.tabular.sampling import in_batches, thinned

SETTINGS_FILE, WEIGHTS_FILE, MEMORY_FILE = "maml.json", "maml.safetensors", "memory.safetensors"
MOST_PER_CLASS = 100_000
FEW_DEFAULTS = 30
"""With fewer, the shipped start does better than one learned from the book."""
ENOUGH_FAILURES, MOST_SCARCITY = 200, 5
"""With fewer failures, `l2` grows in proportion, up to so many times."""
REMEMBERED_PER_CLASS = 2_000
FAILURES = {"failed": 0.5, "confirmed": 0.5}
SOUND = {"sound": 0.75, "cleared": 0.25}
"""How each class's share of the loss is divided between training rows and a user's cases."""
UPDATES_PER_EPOCH = 20
AVERAGED_UPDATES = 50
"""The weights that are kept are a moving average over about this many updates."""
LEAST_GAIN = 1e-12
JUDGING_BATCHES = 4
"""Of tasks, on which every epoch is judged."""


class Maml(Learner):
    """First-order MAML (Finn et al., 2017) under class-weighted cross-entropy and L2.

    It learns the start θ that minimises Σ L(θ'ᵢ, queryᵢ) + l2 / 2 · |θ|² over tasks i, where θ'ᵢ
    is θ after a few gradient steps on the task's support rows. It scores with θ after such steps
    on its memory: a sample of the training rows, and every case that `adapt` has been given.
    With few defaults, θ is the one that ships, which was learned across other portfolios.
    """

    settings_type = MamlSettings
    presets = PRESETS
    first_release: ClassVar[dict[str, Any]] = {"relabelled": 0, "crossing": 0}
    fewest_to_train = 2

    def _learn(self, panel: Panel, train: Examples, valid: Examples, run: Run) -> None:
        train, _ = thinned(train, MOST_PER_CLASS, self.seed)
        valid, _ = thinned(valid, MOST_VALID_PER_CLASS, self.seed)
        few = train.labels.sum() < FEW_DEFAULTS
        shipped_start = few and suits(panel, train, self.settings, {"adapt_steps", "adapt_rate"})
        self._design: AnyDesign = (
            PriorDesign.of(panel) if shipped_start else Design.fit(panel.values[train.states])
        )
        remembered, _ = thinned(train, REMEMBERED_PER_CLASS, self.seed)
        self._memory = self._by_class(panel, remembered, "failed", "sound")
        held_out = self._weighed(self._by_class(panel, valid, "failed", "sound"))
        if shipped_start:
            self._start = _weights_in(shipped.read(WEIGHTS_FILE), self.device)
        else:
            inputs = self._inputs(panel, train.states)
            tasks = Tasks(panel, train, inputs, self.settings, self.seed)
            start = learner.initial_weights(inputs.shape[1], self.settings.hidden, self.seed)
            self._meta_train([w.to(self.device) for w in start], tasks, held_out, *run)
        self._weights = self._learned(self._start)

    def adapt(self, panel: Panel, examples: Examples) -> Self:
        """A new model that has also learned these cases, which may all be of one class."""
        model = copy.copy(self)
        model._memory = dict(self._memory)
        for name, rows in self._by_class(panel, examples, "confirmed", "cleared").items():
            model._memory[name] = torch.cat([self._memory.get(name, rows[:0]), rows])
        model._weights = model._learned(self._start)
        return model

    @property
    def reach(self) -> Reach:
        return OWN_STATE

    def predict(self, panel: Panel) -> NDArray[np.float64]:
        def score(batch: States) -> np.ndarray:
            return (
                learner.log_odds(self._weights, self._inputs(panel, batch)[None])[0].cpu().numpy()
            )

        return in_batches(score, panel.rows)

    def save(self) -> Files:
        weights = {f"{index}": w for index, w in enumerate([*self._start, *self._weights])}
        return {
            SETTINGS_FILE: self.settings.model_dump_json().encode(),
            WEIGHTS_FILE: safetensors.save({name: w.clone() for name, w in weights.items()}),
            MEMORY_FILE: safetensors.save(self._memory),
            **self._design.save(),
        }

    @classmethod
    def load(cls, files: Files, device: str = "cpu") -> Self:
        model = cls(cls.first_release | json.loads(files[SETTINGS_FILE]), device=device)
        weights, memory = (
            _weights_in(files[WEIGHTS_FILE], device),
            safetensors.load(files[MEMORY_FILE]),
        )
        model._start, model._weights = weights[: len(weights) // 2], weights[len(weights) // 2 :]
        model._memory = {name: rows.to(device) for name, rows in memory.items()}
        model._design = load_design(files)
        return model

    def _meta_train(
        self,
        start: Weights,
        tasks: Tasks,
        held_out: TaskRows,
        monitor: Monitor,
        checkpoint: Checkpoint,
    ) -> None:
        """Keep the start that does best after adapting, both to the memory and to new tasks."""
        scarcity = np.clip(ENOUGH_FAILURES / len(self._memory["failed"]), 1, MOST_SCARCITY)
        settings = self.settings.model_copy(update={"l2": self.settings.l2 * float(scarcity)})
        judging = [tasks.draw() for _ in range(JUDGING_BATCHES)]
        inner = settings.inner_steps, settings.inner_rate

        def validate(candidate: Weights) -> Validation:
            scores = learner.log_odds(self._learned(candidate), held_out.inputs)
            loss = learner.cross_entropy(scores, held_out).item()
            for support, query in judging:
                loss += learner.query_loss(candidate, support, query, *inner) / len(judging)
            return Validation(-loss, valid_auc(held_out.labels.cpu(), scores[0].cpu()))

        with seeded(self.seed, self.device):
            self._start = meta_train(start, tasks, validate, settings, monitor, checkpoint)

    def _learned(self, start: Weights) -> Weights:
        """The start after gradient steps on the memory.

        `adapt_steps` count where they are news to it: once adapted, or from the shipped start.
        """
        settings, memory = self.settings, dict(self._memory)
        steps, rate = settings.inner_steps, settings.inner_rate
        if "confirmed" in self._memory or isinstance(self._design, PriorDesign):
            steps, rate = settings.adapting
        if (cases := memory.get("confirmed")) is not None and len(cases):
            random = np.random.default_rng(0)
            memory["confirmed"] = crossed(cases[None], settings.crossing, random)[0]
        weights = learner.adapted(start, self._weighed(memory), steps, rate)
        if not all(w.isfinite().all() for w in weights):
            raise NotConverged(
                "MAML diverged. Set a lower inner_rate, adapt_rate or learning_rate."
            )
        return weights

    def _weighed(self, kinds: dict[str, Tensor]) -> TaskRows:
        """Rows for one task. However few the cases are, each kind keeps its share of the loss."""
        inputs, labels, shares = [], [], []
        weight = self.settings.failure_weight
        for label, total, parts in ((1, weight, FAILURES), (0, 1 - weight, SOUND)):
            present = {name: part for name, part in parts.items() if len(kinds.get(name, ()))}
            for name, part in present.items():
                inputs.append(rows := kinds[name])
                share = total * part / sum(present.values()) / len(rows)
                labels.append(rows.new_full((len(rows),), label))
                shares.append(rows.new_full((len(rows),), share))
        return TaskRows(torch.cat(inputs)[None], torch.cat(labels), torch.cat(shares))

    def _by_class(
        self, panel: Panel, examples: Examples, failed: str, sound: str
    ) -> dict[str, Tensor]:
        return {
            name: self._inputs(panel, examples.states[examples.labels == label])
            for name, label in ((failed, 1), (sound, 0))
        }

    def _inputs(self, panel: Panel, states: States) -> Tensor:
        return torch.tensor(self._design.rows(panel.values[states]), device=self.device)


def _weights_in(file: bytes, device: str) -> Weights:
    saved = safetensors.load(file)
    return [saved[name].to(device, copy=True) for name in sorted(saved, key=int)]


def meta_train(
    start: Weights,
    tasks: TaskSource,
    validate: Callable[[Weights], Validation],
    settings: MamlSettings,
    monitor: Monitor,
    checkpoint: Checkpoint,
) -> Weights:
    """The start that `validate` judged best."""
    live, kept = (
        nn.ParameterList(nn.Parameter(weight.clone(), requires_grad=False) for weight in start)
        for _ in range(2)
    )
    weights: Weights = list(live)
    optimizer = torch.optim.Adam(
        weights, settings.learning_rate, weight_decay=settings.l2, fused=True
    )
    average = MovingAverage(kept, live, lambda step: max(1 / AVERAGED_UPDATES, 2 / (step + 1)))

    def train_epoch() -> float:
        mean_loss = weights[0].new_zeros(())
        for _ in range(UPDATES_PER_EPOCH):
            loss, gradients = learner.meta_gradients(
                weights, *tasks.draw(), settings.inner_steps, settings.inner_rate
            )
            for weight, gradient in zip(weights, gradients, strict=True):
                weight.grad = gradient
            optimizer.step()
            average.step()
            mean_loss += loss / UPDATES_PER_EPOCH
        return mean_loss.item()

    Training(
        kept=kept,
        parts={"live": live, "optimizer": optimizer, "average": average, "random": tasks.random},
        train_epoch=train_epoch,
        validate=lambda: validate(list(kept)),
        stopping=Stopping(settings.epochs, settings.patience, LEAST_GAIN),
    ).run(monitor, checkpoint)
    return [weight.detach() for weight in kept]
