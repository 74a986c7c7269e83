"""A panel's scaled features, kept where the network computes."""

import torch
from torch import Tensor

from gnn.graph import Neighbourhood
from gnn.network import Network
from tabular.panel import Panel
from tabular.scaling import Scaler

CHUNK_STATES = 1 << 16


class Inputs:
    """The columns of each of a network's towers, with NaN in the gaps.

    Scaled values are of order one, so they are stored in half precision, at half the memory.
    """

    def __init__(self, panel: Panel, scaler: Scaler, network: Network, device: str) -> None:
        states = len(panel.values)
        self._depths = [len(tower.layers) for tower in network.towers]
        self.per_tower = [
            torch.empty(states, len(tower.columns), dtype=torch.float16, device=device)
            for tower in network.towers
        ]
        for start in range(0, states, CHUNK_STATES):
            chunk = slice(start, start + CHUNK_STATES)
            scaled = torch.from_numpy(scaler.transform(panel.values[chunk]))
            for stored, tower in zip(self.per_tower, network.towers, strict=True):
                stored[chunk] = scaled[:, tower.columns]

    def gather(self, around: Neighbourhood) -> list[Tensor]:
        """Each tower's values, for as much of the neighbourhood as its layers reach."""
        return [
            stored.index_select(0, around.states[: around.blocks[-depth].sources]).float()
            for stored, depth in zip(self.per_tower, self._depths, strict=True)
        ]
