"""Exact scores: from every neighbour, in float32, and in bounded memory on a large graph."""

from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch import Tensor

from knockon.gnn.graph import EVERY_NEIGHBOUR, Graph
from knockon.gnn.inputs import Inputs
from knockon.gnn.models.network import GraphNetwork, Tower
from knockon.gnn.models.settings import whole_graph_limit
from knockon.tabular.panel import States

CHUNKS_IN_LIMIT = 4


def embeddings(
    members: Sequence[GraphNetwork], graph: Graph, inputs: Inputs, states: States
) -> Iterator[Iterator[Tensor]]:
    """For each member in turn, the embeddings of distinct `states`, in consecutive chunks."""
    hops = members[0].hops
    if graph.size(states, hops) <= whole_graph_limit(graph):
        around = graph.neighbourhood(states, [EVERY_NEIGHBOUR] * hops)
        values = inputs.gather(around)
        return (iter([member(values, around)[0]]) for member in members)
    return (_layer_by_layer(member, graph, inputs, states) for member in members)


def _layer_by_layer(
    network: GraphNetwork, graph: Graph, inputs: Inputs, states: States
) -> Iterator[Tensor]:
    """Finish each layer for all states before the next, so that no state is computed twice."""
    outputs = [tower_outputs(tower, inputs, graph, states) for tower in network.towers]
    for chunk in _chunks(graph, states):
        yield network.embed(torch.cat([output[chunk] for output in outputs], 1))


def tower_outputs(tower: Tower, inputs: Inputs, graph: Graph, states: States) -> Tensor:
    """[states, tower.outputs] for distinct `states`."""
    depth, count = len(tower.layers), len(graph.in_degree)
    history: list[Tensor] = []

    def rows(table: Tensor, wanted: States) -> Tensor:
        return table.index_select(0, torch.as_tensor(wanted, device=graph.device))

    def values(wanted: States) -> Tensor:
        return inputs.of(tower, torch.from_numpy(wanted))

    def advance(done: int, targets: States) -> Tensor:
        sources, block = graph.block(targets)
        return tower.layers[done](block, rows(history[done], sources))

    for done in range(depth):
        needed = graph.reach(states, depth - done)
        for chunk in _chunks(graph, needed):
            targets = needed[chunk]
            hidden = advance(done - 1, targets) if done else tower.encode(values(targets))
            if len(history) == done:
                history.append(hidden.new_empty(count, hidden.shape[1]))
            history[done][targets] = hidden
    output = torch.empty(len(states), tower.outputs, device=graph.device)
    for chunk in _chunks(graph, states):
        targets = states[chunk]
        earlier = [rows(hidden, targets) for hidden in history]
        output[chunk] = tower.merge(values(targets), [*earlier, advance(depth - 1, targets)])
    return output


def _chunks(graph: Graph, states: States) -> list[slice]:
    """Runs of `states` with about the same number of states and edges. A hub is never split."""
    load = np.cumsum(graph.in_degree[states] + 1) // (whole_graph_limit(graph) // CHUNKS_IN_LIMIT)
    starts = np.flatnonzero(np.diff(load, prepend=-1)).tolist()
    return [slice(*ends) for ends in zip(starts, [*starts[1:], len(states)], strict=True)]
