"""Peers as edges of the graph that a network reads."""

from dataclasses import replace

import numpy as np

from knockon.gnn.temporal.peers import PeerEdges, PeerPanel
from knockon.tabular.panel import Edges, Panel, Reach, States, concatenated, taken

PEER_RELATIONS = ("(similar)", "(similar, failed)")


def peers_in(panel: Panel, nearest: bool = False) -> PeerEdges:
    """Those of the highest corrected weight, or else the `nearest`."""
    if not isinstance(panel, PeerPanel):
        raise TypeError("This model was trained with peers, so it needs a PeerPanel.")
    heard = panel.peers.nearest if nearest else panel.peers.chosen
    if len(heard) and not heard.any():
        raise TypeError("This model hears the nearest peers: build its edges with `nearest_too`.")
    return taken(panel.peers, heard)


def has_peers(panel: Panel, states: States) -> bool:
    return isinstance(panel, PeerPanel) and bool(np.isin(panel.peers.target, states).any())


def with_edges(panel: Panel, *more: Edges, relations: tuple[str, ...] = ()) -> Panel:
    """A plain panel with just these edges, put in order, and with further `relations`."""
    edges = concatenated(more)
    order = np.lexsort((edges.source, edges.target, edges.relation))
    parts = {name: part for name, part in vars(panel).items() if name != "peers"}
    return replace(Panel(**parts), edges=taken(edges, order), relations=panel.relations + relations)


def peers_as_relations(panel: Panel) -> Panel:
    """A panel whose `rows` stand for the same states, and also hear the `PEER_RELATIONS`.

    Only an observed state's peers are known, and a score must not depend on which others are
    observed. So each scored state becomes a copy that nobody hears, and each of its peers a copy
    that hears nobody. Counterparties stay as they are.
    """
    targets, rows = np.unique(panel.rows, return_inverse=True)
    peers, edges, count = peers_in(panel), panel.edges, len(panel.entity)
    copy = np.full(count, -1, np.int32)
    copy[targets] = count + np.arange(len(targets))
    similar, related = copy[peers.target] >= 0, copy[edges.target] >= 0
    speakers, speaker = np.unique(peers.source[similar], return_inverse=True)
    original = np.concatenate([np.arange(count), targets, speakers])
    into_copies = taken(edges, related)
    copied = replace(
        panel,
        **panel.identities(original),
        previous=np.full(len(original), -1, np.int32),
        values=original[:, None],  # so that only the rows within reach are ever copied
        rows=count + rows,
    )
    joined = with_edges(
        copied,
        edges,
        replace(into_copies, target=copy[into_copies.target]),
        Edges(
            source=(count + len(targets) + speaker).astype(np.int32),
            target=copy[peers.target[similar]],
            relation=(len(panel.relations) + peers.failed[similar]).astype(np.int16),
            amount=peers.weight[similar],
            age=peers.age[similar],
        ),
        relations=PEER_RELATIONS,
    ).within(Reach(history=False))
    return replace(joined, values=panel.values[joined.values[:, 0].astype(np.int64)])
