"""Firms that guarantee each other, directly or round a circle, so that the cover is hollow."""

from collections.abc import Iterator
from itertools import chain, islice, pairwise

import networkx as nx
import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from knockon.contagion.arrays import Positions
from knockon.contagion.network import Network

MOST_PER_WEB = 200
SHORT = 5
MOST_STEPS = 200_000
"""Where the search of a crowded web for short circles ends. It may have none to find."""
COLUMNS = {"web": "int64", "length": "int64", "firms": "object", "amount": "float64"}


def circles_of(network: Network) -> tuple[pd.DataFrame, Positions, bool]:
    """The circles, each entity's web or 0, and whether some web had too many circles to list.

    A web is a set of firms that all reach each other along guarantees. A circle has its `web`, its
    `firms`, each guaranteeing the next, and the `amount` guaranteed round it. A crowded web lists
    all its mutual pairs and then some short circles; its membership is always complete.
    """
    guarantees, size = network.guarantees, network.size
    pairs = guarantees.groupby(["guarantor", "debtor"])["promised"].sum(skipna=False)
    guarantor, debtor = (pairs.index.get_level_values(level).to_numpy() for level in (0, 1))
    matrix = sparse.coo_array((np.ones(len(pairs)), (guarantor, debtor)), (size, size))
    _, component = connected_components(matrix, connection="strong")
    in_web = np.bincount(component)[component] > 1
    web_of = np.zeros(size, np.int64)
    web_of[in_web] = pd.factorize(component[in_web])[0] + 1
    inside = pairs[component[guarantor] == component[debtor]].to_dict()
    webs: dict[int, nx.DiGraph] = {}
    for pair in inside:
        webs.setdefault(int(web_of[pair[0]]), nx.DiGraph()).add_edge(*pair)
    rows, cut, ids = [], False, network.ids.to_numpy()
    for web, graph in sorted(webs.items()):
        circles, crowded = _listed(graph)
        cut |= crowded
        for circle in circles:
            amount = sum(inside[pair] for pair in pairwise([*circle, circle[0]]))
            rows.append((web, len(circle), ids[list(circle)].tolist(), amount))
    return pd.DataFrame(rows, columns=list(COLUMNS)).astype(COLUMNS), web_of, cut


def _listed(web: nx.DiGraph) -> tuple[list[tuple[int, ...]], bool]:
    circles = list(islice(nx.simple_cycles(web), MOST_PER_WEB + 1))
    crowded = len(circles) > MOST_PER_WEB
    if crowded:
        mutual = ([one, other] for one, other in web.edges if web.has_edge(other, one))
        steps = islice(chain.from_iterable(_steps(web, [start]) for start in web), MOST_STEPS)
        short = islice((path for path, firm in steps if firm == path[0]), MOST_PER_WEB)
        circles = list(chain(mutual, short, [min(circles, key=len)]))
    distinct = {tuple(np.roll(circle, -np.argmin(circle)).tolist()) for circle in circles}
    return sorted(distinct, key=lambda circle: (len(circle), circle)), crowded


def _steps(web: nx.DiGraph, path: list[int]) -> Iterator[tuple[list[int], int]]:
    """Each short path that starts at its lowest firm, with each firm that its last one backs."""
    for firm in web[path[-1]]:
        yield path, firm
        if len(path) < SHORT and firm > path[0] and firm not in path:
            yield from _steps(web, [*path, firm])
