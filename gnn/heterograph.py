"""A panel as a DGL heterograph, for users' own models."""

import numpy as np
import torch
from numpy.typing import NDArray

from knockon.gnn.backend import dgl
from knockon.portfolio.tables import ENTITY_TYPES
from knockon.tabular.panel import Panel, States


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
