"""The outer loop of MAML."""

from collections.abc import Callable

import torch
from torch import nn

from knockon.tabular.contract import Checkpoint, Monitor
from knockon.tabular.models.neural.averaging import MovingAverage
from knockon.tabular.models.neural.epochs import Stopping, Training, Verdict
from knockon.tabular.models.neural.maml import learner
from knockon.tabular.models.neural.maml.learner import Weights
from knockon.tabular.models.neural.maml.settings import MamlSettings
from knockon.tabular.models.neural.maml.tasks import Tasks

UPDATES_PER_EPOCH = 20
AVERAGED_UPDATES = 50
"""The weights that are kept are a moving average over about this many updates."""
LEAST_GAIN = 1e-12


def meta_train(
    start: Weights,
    tasks: Tasks,
    validate: Callable[[Weights], Verdict],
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
