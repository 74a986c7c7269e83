"""A panel's scaled features, put where the network computes."""

from collections.abc import Sequence

import torch
from torch import Tensor

from knockon.gnn.graph import Neighbourhood
from knockon.gnn.models.network import Tower
from knockon.tabular.panel import Panel
from knockon.tabular.scaling import Scaler

CHUNK_STATES = 1 << 16


class Inputs:
    """Scales rows when they are asked for, so that scoring holds no second copy of the panel.

    Scaled values are of order one, so they are kept in half precision. Gaps are NaN.
    """

    def __init__(self, panel: Panel, scaler: Scaler, towers: Sequence[Tower], device: str) -> None:
        self._values, self._scaler, self._towers = panel.values, scaler, towers
        self._device = device

    def of(self, tower: Tower, states: Tensor) -> Tensor:
        """[states, the tower's columns]"""
        return _columns(self._rows(states), tower)

    def gather(self, around: Neighbourhood) -> list[Tensor]:
        """Each tower's values, for as much of the neighbourhood as its layers reach."""
        rows = self._rows(around.states)
        return [
            _columns(rows[: around.blocks[-len(tower.layers)].sources], tower)
            for tower in self._towers
        ]

    def _rows(self, states: Tensor) -> Tensor:
        shape = len(states), self._values.shape[1]
        rows = torch.empty(shape, dtype=torch.float16, device=self._device)
        for part, chunk in zip(rows.split(CHUNK_STATES), states.split(CHUNK_STATES), strict=True):
            part.copy_(torch.from_numpy(self._scaler.transform(self._values[chunk.cpu().numpy()])))
        return rows


class StoredInputs(Inputs):
    """Scales every row once, for training, which reads the same rows many times."""

    def __init__(self, panel: Panel, scaler: Scaler, towers: Sequence[Tower], device: str) -> None:
        super().__init__(panel, scaler, towers, device)
        self._stored = super()._rows(torch.arange(len(panel.values)))

    def _rows(self, states: Tensor) -> Tensor:
        return self._stored.index_select(0, states)


def _columns(rows: Tensor, tower: Tower) -> Tensor:
    reads_all = tower.columns == list(range(rows.shape[1]))
    return (rows if reads_all else rows[:, tower.columns]).float()
