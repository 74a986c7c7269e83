"""A panel as a DGL heterograph, and the neighbourhoods that models read from it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray

from knockon.gnn.backend import dgl
from knockon.gnn.layers.block import Block
from knockon.portfolio.tables import ENTITY_TYPES
from knockon.tabular.panel import Panel, States

EVERY_NEIGHBOUR = -1


def to_heterograph(panel: Panel) -> dgl.DGLGraph:
    """The panel's states as nodes of the four entity types, with its edges typed by relation.

    `ndata["state"]` is each node's state in the panel and `edata["row"]` each edge's row in
    `panel.edges`. Isolated states are kept, and so are entity types without a member.
    """
    edges, types = panel.edges, len(ENTITY_TYPES)
    members, node = _number_within_types(panel)
    shape = (max(len(panel.relations), 1), types, types)
    kind = (edges.relation.astype(np.int32) * types + panel.entity_type[edges.source]) * types
    kind += panel.entity_type[edges.target]
    rows = {}
    for code in np.flatnonzero(np.bincount(kind)):
        relation, source, target = np.unravel_index(code, shape)
        name = (ENTITY_TYPES[source], panel.relations[relation], ENTITY_TYPES[target])
        rows[name] = np.flatnonzero(kind == code).astype(np.int32)
    # DGL cannot make a graph without an edge type.
    rows = rows or {(ENTITY_TYPES[0], "unrelated", ENTITY_TYPES[0]): np.empty(0, np.int32)}
    graph = dgl.heterograph(
        {
            name: tuple(torch.from_numpy(node[end[row]]) for end in (edges.source, edges.target))
            for name, row in rows.items()
        },
        num_nodes_dict={name: len(states) for name, states in members.items()},
        idtype=torch.int32,
    )
    for entity_type, states in members.items():
        graph.nodes[entity_type].data["state"] = torch.from_numpy(states)
    for name, row in rows.items():
        graph.edges[name].data["row"] = torch.from_numpy(row)
    return graph


def _number_within_types(panel: Panel) -> tuple[dict[str, States], NDArray[np.int32]]:
    """The states of each entity type, and each state's number among those of its type."""
    members = {
        name: np.flatnonzero(panel.entity_type == code) for code, name in enumerate(ENTITY_TYPES)
    }
    node = np.empty(len(panel.entity_type), np.int32)
    for states in members.values():
        node[states] = np.arange(len(states))
    return members, node


@dataclass(frozen=True, eq=False)
class Neighbourhood:
    """What a network needs to score some states: one block a hop, the farthest first."""

    states: torch.Tensor  # the first block's sources; every later block's are a prefix of them
    blocks: list[Block]


class Graph:
    """Draws blocks from a panel's heterograph on the CPU and puts them on `device`.

    Unless it is `typed`, its blocks show all relations as one.
    """

    def __init__(self, panel: Panel, device: str = "cpu", typed: bool = True) -> None:
        self.panel, self.device, self.typed = panel, device, typed
        self.in_degree = np.bincount(panel.edges.target, minlength=len(panel.entity))
        self._heterograph = to_heterograph(panel).formats("csc")
        _, self._node = _number_within_types(panel)
        self._position = np.empty(len(panel.entity), np.int64)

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

        Each target keeps at most `fanout` edges of each of the heterograph's edge types.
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
        rows, stands_for = [np.empty(0, np.int32)], [np.empty(0, np.float32)]
        if self.in_degree[targets].any():
            types = self.panel.entity_type[targets]
            seeds = {
                name: torch.from_numpy(self._node[targets[types == code]])
                for code, name in enumerate(ENTITY_TYPES)
            }
            sample = dgl.sampling.sample_neighbors(
                self._heterograph, seeds, fanout, copy_ndata=False
            )
            for name in sample.canonical_etypes:
                drawn = sample.edges[name].data["row"].numpy()
                rows.append(drawn)
                if fanout == EVERY_NEIGHBOUR or not len(drawn):
                    stands_for.append(np.ones(len(drawn), np.float32))
                else:
                    nodes = torch.from_numpy(self._node[self.panel.edges.target[drawn]])
                    degrees = self._heterograph.in_degrees(nodes, etype=name).numpy()
                    stands_for.append(np.maximum(degrees / fanout, 1, dtype=np.float32))
        return np.concatenate(rows), np.concatenate(stands_for)

    def _tensor(self, array: NDArray) -> torch.Tensor:
        return torch.from_numpy(array).to(self.device)


def relation_count(panel: Panel, typed: bool) -> int:
    """How many relations a network needs weights for."""
    return max(len(panel.relations), 1) if typed else 1
