"""A networkx graph: its nodes are entities, and its edges relations."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import pandas as pd

from knockon.portfolio.errors import InputError
from knockon.portfolio.files.names import squash
from knockon.portfolio.files.problems import counted, listing
from knockon.portfolio.sources.rows import Frames, from_records
from knockon.portfolio.tables import INPUT_PREFIX

if TYPE_CHECKING:
    import networkx as nx

_DIRECTED = ("supplies", "lendsto", "owns", "guarantees")


def from_networkx(graph: "nx.Graph", relation_type: str | None = None) -> Frames:
    """Entities and relations to load, with a column for each attribute.

    `relation_type` is for edges without a `type`, and a `weight` is then the amount. Parallel
    edges stay apart; their keys, which count within one pair of nodes, are not read.
    """
    import networkx as nx

    if not isinstance(graph, nx.Graph):
        raise InputError(f"Give a networkx graph, not {type(graph).__name__}.")
    _check_types(graph, relation_type)
    nodes = (_record(attributes, id=node) for node, attributes in graph.nodes(data=True))
    edges = (
        _record(attributes, source=source, target=target)
        | {"type": _type(attributes, relation_type)}
        for source, target, attributes in graph.edges(data=True)
    )
    entities = from_records("the graph's nodes", ["id"], nodes)
    relations = from_records("the graph's edges", ["source", "target", "type"], edges)
    if relation_type and _is_weighted(relations):
        relations = relations.rename(columns={"weight": "amount"})
    return {"entities": entities, "relations": relations}


def _is_weighted(edges: pd.DataFrame) -> bool:
    """As in an edge list: the weights stand in for amounts, unless they are negative or stakes."""
    if "weight" not in edges or "amount" in edges:
        return False
    is_amount = pd.to_numeric(edges["weight"].dropna(), errors="coerce") >= 0
    return bool(is_amount.all()) and "owns" not in map(squash, map(str, edges["type"].unique()))


def _type(attributes: Mapping[Any, Any], otherwise: str | None) -> Any:
    given = attributes.get("type")
    return otherwise if given is None else given


def _check_types(graph: "nx.Graph", relation_type: str | None) -> None:
    types = [_type(attributes, relation_type) for *_, attributes in graph.edges(data=True)]
    if untyped := sum(kind is None for kind in types):
        raise InputError(
            f"The graph has {counted(untyped, 'edge')} without a `type`. Set that attribute, or "
            "give a relation_type, such as 'supplies'."
        )
    directed = sorted(kind for kind in set(map(str, types)) if squash(kind) in _DIRECTED)
    if directed and not graph.is_directed():
        raise InputError(
            f"An undirected graph does not say which way {listing(directed)} runs. Build a DiGraph "
            "or MultiDiGraph, or use a type of your own, such as 'trades_with'."
        )


def _record(attributes: Mapping[Any, Any], **structure: Any) -> dict[Any, Any]:
    """An attribute that is named like a part of the structure, and differs from it, steps aside."""
    clashing = {
        INPUT_PREFIX + name: attributes[name]
        for name, node in structure.items()
        if name in attributes and str(attributes[name]) != str(node)
    }
    return {**attributes, **clashing, **structure}
