"""HGNN-EBP on a GPU against all of the same machine's cores: `python -m benchmarks.gpu`."""

import statistics
from functools import partial
from typing import Any

import numpy as np
import torch

from benchmarks.gnn_panel import random_portfolio
from benchmarks.harness import Steps, timed
from knockon.gnn.models.hgnn_ebp import HgnnEbp
from knockon.tabular.device import resolve_device

CASES = ((20_000, "full"), (200_000, "full"), (200_000, "sampled"))
EPOCHS = 3
SAMPLED_EXAMPLES = 4096


def compare(states: int, batching: str, gpu: str) -> dict[str, Any]:
    """Wall seconds for the median epoch, and for scoring every state with the same weights."""
    panel, train, _ = random_portfolio(states)
    settings = {"members": 1, "batching": batching, "examples_per_epoch": SAMPLED_EXAMPLES}
    epoch, predict, scores = {}, {}, {}
    torch.cuda.reset_peak_memory_stats(gpu)
    for device in ("cpu", gpu):
        model = HgnnEbp(settings, device=device)
        trainer, batches = model.prepare(panel, train)
        # An epoch ends by reading its loss, which waits for the GPU.
        work = partial(trainer.train_epoch, batches)
        epoch[device] = statistics.median(timed(work)[0] for _ in range(EPOCHS))
    for device in ("cpu", gpu):
        loaded = HgnnEbp.load(model.save(), device)
        predict[device], scores[device] = timed(partial(loaded.predict, panel))
    return {
        "machine": f"{torch.cuda.get_device_name(gpu)}, {torch.get_num_threads()} CPU threads",
        "edges": len(panel.edges.source),
        "epoch": {**epoch, "ratio": epoch["cpu"] / epoch[gpu]},
        "predict": {**predict, "ratio": predict["cpu"] / predict[gpu]},
        "difference": float(np.abs(scores["cpu"] - scores[gpu]).max()),
        "gpu_gigabytes": torch.cuda.max_memory_allocated(gpu) / 1e9,
    }


def main() -> None:
    gpu, steps = resolve_device("cuda"), Steps("gpu")
    for states, batching in CASES:
        steps.run(f"{states:,} states, {batching}", partial(compare, states, batching, gpu))


if __name__ == "__main__":
    main()
