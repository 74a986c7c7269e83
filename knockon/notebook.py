"""A portfolio in the forms that a notebook works with."""

from typing import TYPE_CHECKING

import pandas as pd

from knockon.graphstore import exchange
from knockon.graphstore.facts.pull import pull
from knockon.portfolio.snapshot import Snapshot
from knockon.portfolio.timeline import asof
from knockon.services.connect import open_store

if TYPE_CHECKING:
    import networkx as nx
    import py2neo


def to_networkx(portfolio: str, *, as_of: str | None = None) -> "nx.MultiDiGraph":
    """The portfolio's entities and relations."""
    return exchange.to_networkx(_snapshot(portfolio, as_of))


def to_py2neo(portfolio: str, *, as_of: str | None = None) -> "py2neo.Subgraph":
    """The portfolio's entities and relations. Needs the `py2neo` extra."""
    return exchange.to_py2neo(_snapshot(portfolio, as_of))


def _snapshot(portfolio: str, as_of: str | None) -> Snapshot:
    with open_store() as store:
        snapshot = pull(store, portfolio)
    return snapshot if as_of is None else asof.as_of(snapshot, pd.Timestamp(as_of))
