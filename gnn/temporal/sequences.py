"""What a recurrent network reads of a state: its trailing statements and their neighbours."""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import torch
from numpy.typing import NDArray
from pydantic import BaseModel
from torch import Tensor

from knockon.gnn.graph import Graph
from knockon.gnn.layers.block import Block
from knockon.gnn.temporal.decomposition import multiscale, trailing
from knockon.gnn.temporal.hearing import PEER_RELATIONS, has_peers, peers_in, with_edges
from knockon.gnn.temporal.settings import TgcnSettings
from knockon.gnn.temporal.similarity import PEERS, WINDOW
from knockon.tabular.features import keys
from knockon.tabular.panel import Edges, Floats, Panel, States, taken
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
    first_release: bool = True
    """A model of 0.1.0 hears the nearest peers, and of their defaults only the events."""

    @classmethod
    def fit(cls, panel: Panel, train: States, settings: TgcnSettings) -> tuple[Self, Scaler]:
        """The layout and the scale, from the training states and what they read."""
        seen = np.zeros(len(panel.entity), bool)
        windows = trailing(panel.previous, train, settings.window)
        seen[windows[windows >= 0]] = True
        incoming = seen[panel.edges.target] & settings.relations
        peers = has_peers(panel, np.flatnonzero(seen))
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
            first_release=False,
        )
        return layout, Scaler.fit(_sample(panel, seen))

    @property
    def inputs(self) -> int:
        """The width of `Steps.inputs`."""
        own = 2 * self.features + len(self.gaps) + 1 + len(self.levels)
        return own + self.peers * PEER_SUMMARIES


def _sample(panel: Panel, chosen: NDArray[np.bool_]) -> Floats:
    return panel.values[evenly_spaced(np.flatnonzero(chosen), MOST_ROWS)]


@dataclass(frozen=True, eq=False)
class Steps:
    """A batch of windows, oldest step first. A short history is padded in front."""

    inputs: Tensor  # [steps, rows, inputs]
    present: Tensor  # [steps, rows, 1]
    around: "Around | None"


@dataclass(frozen=True, eq=False)
class Around:
    """The edges into the states of a batch. A relation's number is its place in the layout, and
    the peers' is the last. An edge's weight is its `amount`.
    """

    block: Block
    features: Tensor  # [sources, features]
    places: Tensor  # [steps, rows] among the block's targets


class Sequences:
    """A panel on a device, ready to be cut into `Steps` for any of the `wanted` states.

    With z the scaled features, a step holds z and |z|, the marks of its gaps, the years since the
    step before, the fast part z - z̃ of each indicator (see `multiscale`), and the peers' total
    weight, age, failures and uncertainty. DGL draws the edges into each batch from one graph of
    similarity edges and business relations.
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
        scaled = scaler.transform(panel.values)
        windows = trailing(panel.previous, wanted, settings.window)
        read = keys.distinct(windows[windows >= 0])
        levels = np.ascontiguousarray(scaled[:, layout.levels])
        detail = np.zeros_like(levels)
        if layout.levels:
            detail[read] = levels[read] - multiscale(levels, trailing(panel.previous, read, WINDOW))
        extras = [np.isnan(scaled[:, layout.gaps]), _years_since_previous(panel), detail]

        heard = [_business_edges(panel.edges, layout.relations)]
        if layout.peers:
            similar, summaries = _peer_edges(panel, layout, settings)
            heard.append(similar)
            extras.append(summaries)
        self._graph = None
        if layout.relations or layout.peers:
            names = tuple(panel.relations[relation] for relation in layout.relations)
            named = replace(panel, relations=names)
            self._graph = Graph(with_edges(named, *heard, relations=PEER_RELATIONS[:1]), device)
        self._features = self._tensor(np.nan_to_num(scaled, copy=False))
        self._extras = self._tensor(np.nan_to_num(np.column_stack(extras).astype(np.float32)))

    def steps(self, states: States) -> Steps:
        windows = trailing(self._previous, states, self._window).T
        windows = windows[(windows >= 0).any(axis=1)]
        index = self._tensor(windows)
        own = self._features[index]
        inputs = torch.cat([own, own.abs() - MEAN_MAGNITUDE, self._extras[index]], dim=-1)
        return Steps(inputs, (index >= 0)[..., None], self._around(windows))

    def _around(self, windows: States) -> Around | None:
        if self._graph is None:
            return None
        targets = keys.distinct(windows[windows >= 0])
        sources, block = self._graph.block(targets)
        places = self._tensor(targets.searchsorted(windows))
        return Around(block, self._features.index_select(0, self._tensor(sources)), places)

    def _tensor(self, array: np.ndarray) -> Tensor:
        return torch.from_numpy(array).to(self._device)


def _business_edges(edges: Edges, relations: list[int]) -> Edges:
    kept = taken(edges, np.isin(edges.relation, relations))
    return replace(
        kept,
        relation=np.searchsorted(relations, kept.relation).astype(np.int16),
        amount=np.log2(2 + np.nan_to_num(kept.amount, nan=1)),
    )


def _peer_edges(
    panel: Panel, layout: SequenceLayout, settings: TgcnSettings
) -> tuple[Edges, np.ndarray]:
    """The edges, and [states, PEER_SUMMARIES]."""
    peers = peers_in(panel, nearest=layout.first_release or not settings.correction)
    weight, count = peers.weight if settings.correction else peers.kernel, len(panel.entity)
    strength = np.bincount(peers.target, weight, count)

    def mean(fact: np.ndarray) -> np.ndarray:
        return np.bincount(peers.target, weight * fact, count) / (1 + strength)

    # Few peers fail, so they are counted: their share is too faint an input beside the others.
    failed = (
        mean(peers.had_default_event)
        if layout.first_release
        else np.bincount(peers.target, peers.failed & settings.failures, count)
    )
    means = mean(peers.age), failed, mean(peers.uncertainty * settings.correction)
    relation = np.full(len(weight), len(layout.relations), np.int16)
    edges = Edges(peers.source, peers.target, relation, weight, peers.age)
    return edges, np.column_stack([strength / PEERS, *means])


def _years_since_previous(panel: Panel) -> np.ndarray:
    day = keys.days(panel.moment, keys.UNDATED)
    return keys.years_between(keys.take(day, panel.previous, keys.ALWAYS), day)
