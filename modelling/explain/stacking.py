"""Many variants of one firm's panel as one panel, so that a model scores them in one run.

A state that only speaks, and says what it does in the original, is held once for all of them.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from knockon.gnn.temporal.peers import PeerEdges, PeerPanel
from knockon.tabular.features import keys
from knockon.tabular.panel import Edges, Panel, concatenated, moved, taken

LARGEST_STACK = 300_000
"""In states and edges."""

_OF_STATES = ("entity", "entity_type", "moment", "values", "lots")


def stacks(original: Panel, variants: Iterable[Panel]) -> Iterator[Panel]:
    """Their rows are those of the `variants`, in order."""
    stack = _Stack(original)
    for variant in variants:
        stack.add(variant)
        if stack.size > LARGEST_STACK:
            yield stack.panel()
            stack = _Stack(original)
    if stack.rows:
        yield stack.panel()


class _Stack:
    def __init__(self, original: Panel) -> None:
        self._original, self._keys = original, _keys_of(original)
        self._states = {
            name: [column] for name in _OF_STATES if (column := getattr(original, name)) is not None
        }
        self.size = self._count = len(original.entity)
        self._previous = [np.full(self._count, -1, np.int32)]
        self.rows: list[np.ndarray] = []
        self._edges: list[Edges] = []
        self._peers: list[PeerEdges] = []

    def add(self, variant: Panel) -> None:
        place, own = self._places(variant)
        for name, columns in self._states.items():
            columns.append(getattr(variant, name)[own])
        self._previous.append(keys.take(place, variant.previous[own], -1))
        self.rows.append(place[variant.rows])
        self._edges.append(moved(variant.edges, place))
        if isinstance(variant, PeerPanel):
            self._peers.append(moved(variant.peers, place))
        self._count += own.sum()
        self.size += own.sum() + len(variant.edges.source)

    def panel(self) -> Panel:
        edges = concatenated(self._edges)
        order = np.argsort(edges.relation, kind="stable")
        parts: dict[str, Any] = {name: np.concatenate(each) for name, each in self._states.items()}
        if self._peers:
            parts["peers"] = concatenated(self._peers)
        return replace(
            self._original,
            previous=np.concatenate(self._previous),
            edges=taken(edges, order),
            rows=np.concatenate(self.rows).astype(np.int64),
            financial=None,
            **parts,
        )

    def _places(self, variant: Panel) -> tuple[np.ndarray, np.ndarray]:
        """Where each state goes, and which of them the variant needs for itself."""
        states = _keys_of(variant)
        place = self._keys.searchsorted(states).clip(max=len(self._keys) - 1)
        bits = [each.view(np.uint32) for each in (variant.values, self._original.values[place])]
        own = (self._keys[place] != states) | (bits[0] != bits[1]).any(axis=1)
        own |= variant.entity == variant.entity[variant.rows[0]]
        own[variant.edges.target] = True
        place[own] = self._count + np.arange(own.sum())
        return place.astype(np.int32), own


def _keys_of(panel: Panel) -> np.ndarray:
    return keys.pack(panel.entity, keys.days(panel.moment, keys.UNDATED))
