"""What a recurrent network reads of a state: its trailing statements and their neighbours."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from numpy.typing import NDArray
from pydantic import BaseModel
from torch import Tensor

from knockon.gnn.layers.kernels import connect
from knockon.gnn.temporal.decomposition import multiscale, trailing
from knockon.gnn.temporal.peers import PeerPanel
from knockon.gnn.temporal.settings import TgcnSettings
from knockon.gnn.temporal.similarity import PEERS, WINDOW
from knockon.tabular.features import keys
from knockon.tabular.panel import Floats, Panel, States
from knockon.tabular.sampling import evenly_spaced
from knockon.tabular.scaling import MOST_ROWS, Scaler, gap_marks

LEVELS = ("statements.", "ratio.")
"""The features that are decomposed. Changes and ages are not series of their own."""
PEER_SUMMARIES = 4
MEAN_MAGNITUDE = math.sqrt(2 / math.pi)
"""Of a normal score."""


class SequenceLayout(BaseModel):
    """Which inputs there are. It is fixed in training: what training never saw is not read."""

    features: int
    gaps: list[int]  # features whose absence is an input, one of each set that goes together
    levels: list[int]
    relations: list[int]
    peers: bool

    @classmethod
    def fit(cls, panel: Panel, train: States, settings: TgcnSettings) -> tuple[Self, Scaler]:
        """The layout and the scale, from the training states and what they read."""
        seen = np.zeros(len(panel.entity), bool)
        windows = trailing(panel.previous, train, settings.window)
        seen[windows[windows >= 0]] = True
        incoming = seen[panel.edges.target] & settings.relations
        peers = isinstance(panel, PeerPanel) and bool(seen[panel.peers.target].any())
        gaps = gap_marks(_sample(panel, seen))
        seen[panel.edges.source[incoming]] = True
        layout = cls(
            features=len(panel.features),
            gaps=gaps.tolist(),
            levels=[
                column
                for column, feature in enumerate(panel.features)
                if settings.decomposition
                and feature.name.startswith(LEVELS)
                and not (feature.name.endswith(".years_ago") or "=" in feature.name)
            ],
            relations=np.unique(panel.edges.relation[incoming]).tolist(),
            peers=peers and settings.peers,
        )
        return layout, Scaler.fit(_sample(panel, seen))

    @property
    def inputs(self) -> int:
        """The width of `Steps.inputs`."""
        own = 2 * self.features + len(self.gaps) + 1 + len(self.levels)
        return own + self.peers * (PEER_SUMMARIES + self.features)


def _sample(panel: Panel, chosen: NDArray[np.bool_]) -> Floats:
    return panel.values[evenly_spaced(np.flatnonzero(chosen), MOST_ROWS)]


@dataclass(frozen=True, eq=False)
class Steps:
    """A batch of windows, oldest step first. A short history is padded in front."""

    inputs: Tensor  # [steps, rows, inputs]
    related: Tensor  # [relations, steps, rows, features] the counterparties' weighted mean
    present: Tensor  # [steps, rows, 1]


class Sequences:
    """A panel on a device, ready to be cut into `Steps` for any of the `wanted` states.

    With z the scaled features, a step holds z and |z|, the marks of its gaps, the years since the
    step before, the fast part z - z̃ of each indicator (see `multiscale`), a summary of the peers,
    and Âz - z, where Â is the row-normalised matrix of peer weights with self-loops.
    """

    def __init__(
        self,
        panel: Panel,
        wanted: States,
        layout: SequenceLayout,
        scaler: Scaler,
        settings: TgcnSettings,
        device: str,
    ) -> None:
        self._previous, self._window, self._device = panel.previous, settings.window, device
        self._layout, self._states = layout, len(panel.entity)
        scaled = scaler.transform(panel.values)
        windows = trailing(panel.previous, wanted, settings.window)
        read = keys.distinct(windows[windows >= 0])
        levels = np.ascontiguousarray(scaled[:, layout.levels])
        detail = np.zeros_like(levels)
        if layout.levels:
            detail[read] = levels[read] - multiscale(levels, trailing(panel.previous, read, WINDOW))
        extras = [np.isnan(scaled[:, layout.gaps]), _years_since_previous(panel), detail]

        if layout.peers:
            if not isinstance(panel, PeerPanel):
                raise TypeError("This model was trained with peers, so it needs a PeerPanel.")
            peers = panel.peers
            weight = peers.weight if settings.correction else peers.kernel
            facts = (peers.age, peers.defaulted, peers.uncertainty * settings.correction)
            strength = np.bincount(peers.target, weight, self._states)
            means = [np.bincount(peers.target, weight * fact, self._states) for fact in facts]
            extras += [strength / PEERS, np.column_stack(means) / (1 + strength[:, None])]
            self._peers = _Incoming(peers.source, peers.target, weight, self._states)

        edges, self._relations = panel.edges, []
        for relation in layout.relations:
            rows = slice(*edges.relation.searchsorted([relation, relation + 1]))
            weight = np.log2(2 + np.nan_to_num(edges.amount[rows], nan=1))
            self._relations.append(
                _Incoming(edges.source[rows], edges.target[rows], weight, self._states)
            )
        self._features = self._tensor(np.nan_to_num(scaled, copy=False))
        self._extras = self._tensor(np.nan_to_num(np.column_stack(extras).astype(np.float32)))

    def steps(self, states: States, edge_dropout: float = 0) -> Steps:
        windows = trailing(self._previous, states, self._window).T
        windows = windows[(windows >= 0).any(axis=1)]
        flat = windows.ravel()
        index = self._tensor(flat)
        own = self._features[index]
        inputs = [own, own.abs() - MEAN_MAGNITUDE, self._extras[index]]
        if self._layout.peers:
            total, strength = self._hear([self._peers], flat, edge_dropout)
            inputs.append(((total - strength * own) / (1 + strength))[0])
        related = own.new_empty(0, *own.shape)
        if self._relations:
            total, strength = self._hear(self._relations, flat, edge_dropout)
            related = total / (1 + strength)
        return Steps(
            torch.cat(inputs, dim=1).unflatten(0, windows.shape),
            related.unflatten(1, windows.shape),
            (index >= 0).view(*windows.shape, 1),
        )

    def _hear(
        self, kinds: list["_Incoming"], states: States, dropout: float
    ) -> tuple[Tensor, Tensor]:
        """Σ weight · z[source] and Σ weight, over each kind of edge into each state."""
        parts = [kind.into(states, first=slot * len(states)) for slot, kind in enumerate(kinds)]
        source, target, weight = (self._tensor(np.concatenate(p)) for p in zip(*parts, strict=True))
        if dropout:
            weight = weight * (torch.rand_like(weight) >= dropout)
        slots = len(kinds) * len(states)
        links = connect(source, target, self._states, slots)
        total = links.sum(self._features[:, None], weight[:, None])
        strength = weight.new_zeros(slots).index_add_(0, target, weight)
        return total.view(len(kinds), len(states), -1), strength.view(len(kinds), -1, 1)

    def _tensor(self, array: np.ndarray) -> Tensor:
        return torch.from_numpy(array).to(self._device)


class _Incoming:
    """Weighted edges that are sorted by target."""

    def __init__(self, source: np.ndarray, target: np.ndarray, weight: np.ndarray, states: int):
        self._source, self._weight = source, weight
        # The padding, state -1, gets the empty range at the end.
        self._starts = target.searchsorted(np.arange(states + 1))
        self._stops = np.append(self._starts[1:], len(target))

    def into(self, states: States, first: int) -> tuple[States, States, np.ndarray]:
        """Sources, targets and weights. Targets are positions in `states`, counted from `first`."""
        target, rows = keys.spread(self._starts[states], self._stops[states])
        return self._source[rows].astype(np.int64), first + target, self._weight[rows]


def _years_since_previous(panel: Panel) -> np.ndarray:
    day = keys.days(panel.moment, keys.UNDATED)
    return keys.years_between(keys.take(day, panel.previous, keys.ALWAYS), day)
