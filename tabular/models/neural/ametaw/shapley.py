"""Shapley values of a network, estimated along random orders of the features."""

from collections.abc import Callable

import torch
from torch import Tensor

BATCH_CELLS = 1 << 20


def shapley_values(
    function: Callable[[Tensor], Tensor], rows: Tensor, background: Tensor, sources: Tensor
) -> Tensor:
    """[rows, features] For each row they add up to its output less the background's mean output.

    A walk turns a background row into the explained row one feature at a time, and credits each
    feature with the change that it makes. Every background row walks one random order and its
    reverse, which is exact for interactions of two features. `sources` is the feature of each
    input; a feature's inputs change together.
    """
    features, generator = int(sources.max()) + 1, torch.Generator().manual_seed(0)
    turns = torch.rand(len(background), features, generator=generator).argsort(1).to(rows.device)
    turns, starts = torch.cat([turns, features - 1 - turns]), background.repeat(2, 1)[:, None]
    stages = torch.arange(features + 1, device=rows.device)
    changed = turns[:, None, sources] < stages[:, None]  # [walks, stages, inputs]
    values = []
    for batch in rows.split(max(1, BATCH_CELLS // changed.numel())):
        walks = torch.where(changed, batch[:, None, None], starts)
        steps = function(walks.flatten(0, 2)).view(walks.shape[:3]).double().diff(dim=2)
        values.append(steps.gather(2, turns.expand_as(steps)).mean(1))
    return torch.cat(values)
