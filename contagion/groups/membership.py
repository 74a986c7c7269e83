"""Who is in which group: a head, and all that its failure would reach along the links.

A link has a direction. A firm that depends on two unrelated clients is in the group of each, and
does not make them one risk.
"""

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from knockon.contagion.arrays import Numbers, Positions, spans, totals


def memberships(links: pd.DataFrame, assets: Numbers) -> pd.DataFrame:
    """Each `member` with each `group` that it is in, by its head, and that group's `size`.

    A head is tied to nobody, so a firm without links heads a group of one. Of firms that are tied
    only to each other, it is the one with most others tied to it, then the largest.
    """
    size = len(assets)
    firm, counterparty = (links[end].to_numpy(np.int64) for end in ("firm", "counterparty"))
    ones = np.ones(len(firm))
    graph = sparse.coo_array((ones, (firm, counterparty)), (size, size))
    _, circle_of = connected_components(graph, connection="strong")
    order = np.lexsort((-np.nan_to_num(assets), -totals(counterparty, ones, size), circle_of))
    leader = order[np.diff(circle_of[order], prepend=-1) != 0][circle_of]
    across = leader[firm] != leader[counterparty]
    above, below = leader[counterparty][across], leader[firm][across]
    head, reached = _reach(np.setdiff1d(leader, below), above, below, size)
    circles = pd.DataFrame({"member": np.arange(size), "leader": leader})
    pairs = circles.merge(pd.DataFrame({"group": head, "leader": reached})).drop(columns="leader")
    return pairs.assign(size=np.bincount(pairs["group"])[pairs["group"]])


def _reach(
    heads: Positions, above: Positions, below: Positions, size: int
) -> tuple[Positions, Positions]:
    """Each head with itself and with all below it, along edges that form no cycle."""
    below = below[np.argsort(above)]
    first, last = spans(above, size)
    found = [heads * size + heads]
    while len(found[-1]):
        head, node = np.divmod(found[-1], size)
        counts = last[node] - first[node]
        edges = np.repeat(last[node] - counts.cumsum(), counts) + np.arange(counts.sum())
        found.append(np.unique(np.repeat(head, counts) * size + below[edges]))
    return np.divmod(np.unique(np.concatenate(found)), size)
