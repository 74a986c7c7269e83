"""A panel as a DGL graph, and the neighbourhoods that models read from it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray

from knockon.gnn.backend import dgl
from knockon.gnn.layers.block import Block
from knockon.portfolio.tables import ENTITY_TYPES
from knockon.tabular.features import keys
from knockon.tabular.panel import Panel, States

EVERY_NEIGHBOUR = -1


@dataclass(frozen=True, eq=False)
class Neighbourhood:
    """What a network needs to score some states: one block a hop, the farthest first."""

    states: torch.Tensor  # the first block's sources; every later block's are a prefix of them
    blocks: list[Block]


class Graph:
    """Draws blocks from a panel on the CPU and puts them on `device`.

    In its DGL graph, edges run into *groups*: one for each target, relation and type of source.
    That samples as a heterograph does, without DGL's cost for each type of edge in each draw.
    Unless it is `typed`, its blocks show all relations as one.
    """

    def __init__(self, panel: Panel, device: str = "cpu", typed: bool = True) -> None:
        self.panel, self.device, self.typed = panel, device, typed
        self.in_degree = np.bincount(panel.edges.target, minlength=len(panel.entity))
        self._degree = _degrees(panel)
        self._group_edges()
        self._position = np.empty(len(panel.entity), np.int64)

    def _group_edges(self) -> None:
        edges, count = self.panel.edges, len(self.in_degree)
        kinds = relation_count(self.panel, typed=True) * len(ENTITY_TYPES)
        key = edges.target * np.int64(kinds) + edges.relation * np.int64(len(ENTITY_TYPES))
        key += self.panel.entity_type[edges.source]
        order = np.argsort(key, kind="stable").astype(np.int32)
        key = key[order]
        bounds = np.append(np.flatnonzero(keys.run_starts(key)), len(key)).astype(np.int32)
        self._first_group = key[bounds[:-1]].searchsorted(np.arange(count + 1) * kinds)
        self._group_size = np.diff(bounds)
        columns = tuple(
            map(torch.from_numpy, (bounds, edges.source[order].astype(np.int32), order))
        )
        self._groups = dgl.heterograph(
            {("state", "into", "group"): ("csc", columns)},
            {"state": count, "group": len(self._group_size)},
            idtype=torch.int32,
        )

    def reach(self, states: States, hops: int) -> States:
        """These states and all that they hear from within `hops`, in ascending order."""
        reached = np.zeros(len(self.in_degree), bool)
        reached[states] = True
        for _ in range(hops):
            reached[self.panel.edges.source[reached[self.panel.edges.target]]] = True
        return np.flatnonzero(reached)

    def size(self, states: States, hops: int) -> int:
        """The states and edges in the largest block of these states' whole neighbourhood."""
        targets = self.reach(states, hops - 1)
        return len(targets) + int(self.in_degree[targets].sum())

    def neighbourhood(self, targets: States, fanouts: Sequence[int]) -> Neighbourhood:
        """The blocks that lead to distinct `targets`, with a fanout for each hop, nearest first."""
        blocks = []
        for fanout in fanouts:
            targets, block = self.block(targets, fanout)
            blocks.append(block)
        return Neighbourhood(self._tensor(targets), blocks[::-1])

    def block(self, targets: States, fanout: int = EVERY_NEIGHBOUR) -> tuple[States, Block]:
        """The edges into distinct `targets`, and the states that its sources stand for.

        Each target keeps at most `fanout` edges of each of its groups.
        """
        edges, position = self.panel.edges, self._position
        rows, stands_for = self._edges_into(targets, fanout)
        source = edges.source[rows]
        position[source] = -1
        position[targets] = np.arange(len(targets))
        others = np.sort(source[position[source] < 0])
        others = others[np.diff(others, prepend=-1) > 0]  # many times faster than np.unique
        position[others] = len(targets) + np.arange(len(others))
        states = np.concatenate([targets, others])

        target = position[edges.target[rows]]
        relation = edges.relation[rows].astype(np.int64) * self.typed
        # DGL shuffles a target's edges even when it takes them all, and sums depend on their order.
        order = np.argsort((relation * len(targets) + target) * len(edges.source) + rows)
        return states, Block(
            targets=len(targets),
            relations=relation_count(self.panel, self.typed),
            entity_type=self._tensor(self.panel.entity_type[states]),
            degree=self._tensor(self._degree[states]),
            source=self._tensor(position[source[order]]),
            target=self._tensor(target[order]),
            relation=self._tensor(relation[order]),
            amount=self._tensor(edges.amount[rows[order]]),
            age=self._tensor(edges.age[rows[order]]),
            stands_for=self._tensor(stands_for[order]),
        )

    def _edges_into(
        self, targets: States, fanout: int
    ) -> tuple[NDArray[np.int32], NDArray[np.float32]]:
        """Rows of `panel.edges`, and how many edges each of them was drawn in place of."""
        _, groups = keys.spread(self._first_group[targets], self._first_group[targets + 1])
        if not len(groups):
            return np.empty(0, np.int32), np.empty(0, np.float32)
        seeds = {"group": torch.from_numpy(groups.astype(np.int32))}
        sample = dgl.sampling.sample_neighbors(self._groups, seeds, fanout)
        size = self._group_size[sample.edges()[1].numpy()]
        # A fanout of -1 takes every edge, and each then stands for itself.
        return sample.edata[dgl.EID].numpy(), np.maximum(size / fanout, 1, dtype=np.float32)

    def _tensor(self, array: NDArray) -> torch.Tensor:
        return torch.from_numpy(array).to(self.device)


def _degrees(panel: Panel) -> NDArray[np.float32]:
    """From the features, since a panel lacks the edges into the states at the end of its reach."""
    degrees = np.zeros(len(panel.entity), np.float32)
    for feature, column in zip(panel.features, panel.values.T, strict=True):
        if feature.name.startswith("degree."):
            degrees += np.nan_to_num(column)
    return degrees.clip(1)


def relation_count(panel: Panel, typed: bool) -> int:
    """How many relations a network needs weights for."""
    return max(len(panel.relations), 1) if typed else 1
