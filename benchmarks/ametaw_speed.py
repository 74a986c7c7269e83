"""The cost of an AMetaW step over that of a plain one: `python -m benchmarks.ametaw_speed`.

The plain step is forward, backward and AdamW under autograd, on the same networks and batch size.
"""

import time
from functools import partial

import numpy as np
import torch
from torch.nn.functional import binary_cross_entropy_with_logits

from benchmarks.harness import Steps, timed
from knockon.tabular.models.neural.ametaw.network import Mlp
from knockon.tabular.models.neural.ametaw.settings import AMetaWSettings
from knockon.tabular.models.neural.ametaw.training import ReweightingTrainer

ROWS, INPUTS, REPEATS = 50_000, 100, 5
CASES = {
    "defaults": {},
    "one network": {"members": 1},
    "wide, meta batch as large as the batch": {"members": 1, "width": 512, "meta_batch": 256},
}


def compare(chosen: dict[str, int]) -> dict[str, float]:
    """CPU milliseconds a step, in the best of a few interleaved epochs."""
    settings, random = AMetaWSettings(**chosen), np.random.default_rng(0)
    rows, labels = torch.randn(ROWS, INPUTS), (random.random(ROWS) < 0.05).astype(np.int8)
    meta, targets = random.random((settings.members, ROWS)) < 0.2, torch.tensor(labels).float()
    hidden = [settings.width] * settings.layers
    network, other = (Mlp(settings.members, INPUTS, hidden, settings.dropout) for _ in range(2))
    trainer = ReweightingTrainer(network, rows, labels, meta, np.full(2, 0.5), settings, 0)
    optimizer = torch.optim.AdamW(other.parameters(), fused=True)

    def plain_epoch() -> None:
        for drawn in torch.randint(ROWS, (settings.steps, settings.members, settings.batch)):
            batch = rows.index_select(0, drawn.flatten()).unflatten(0, drawn.shape)
            optimizer.zero_grad()
            binary_cross_entropy_with_logits(other(batch), targets[drawn]).backward()
            optimizer.step()

    seconds = [
        [timed(epoch, time.process_time)[0] for epoch in (plain_epoch, trainer.train_epoch)]
        for _ in range(REPEATS)
    ]
    plain, ametaw = 1000 * np.min(seconds, axis=0) / settings.steps
    return {"plain_ms": plain, "ametaw_ms": ametaw, "ratio": ametaw / plain}


if __name__ == "__main__":
    steps = Steps("ametaw_speed")
    for name, chosen in CASES.items():
        steps.run(name, partial(compare, chosen))
