"""A moving average of weights, which scores more steadily than the weights that learn."""

from collections.abc import Callable, Iterable
from typing import Any

import torch
from torch import Tensor


class MovingAverage:
    """After step t, counted from one, each `kept` tensor moves `share(t)` of the way to `live`."""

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
