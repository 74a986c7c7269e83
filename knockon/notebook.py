"""A portfolio in the forms that a notebook works with."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd

from knockon.graphstore import exchange, portfolios
from knockon.graphstore.results.models import outdated_notice, unvalidated
from knockon.graphstore.results.scores import stored_pds
from knockon.library import snapshot_of, warn
from knockon.modelling.feature_table import feature_table, featured
from knockon.modelling.study import Study
from knockon.portfolio.errors import InputError
from knockon.portfolio.snapshot import Snapshot
from knockon.portfolio.tables import ENTITY_TYPES, SPLITS
from knockon.portfolio.timeline import HORIZON_MONTHS
from knockon.portfolio.timeline.observations import labelled_types
from knockon.services.connect import open_store

if TYPE_CHECKING:
    import dgl
    import networkx as nx
    import py2neo


class DglGraph(NamedTuple):
    graph: "dgl.DGLGraph"
    nodes: pd.DataFrame
    """The `id` and `as_of` of each node, indexed by its `type` and its number, `node`."""
    features: list[str]
    """The names of the columns of `feat`."""


def features(
    portfolio: str,
    *,
    as_of: str | None = None,
    horizon: int = HORIZON_MONTHS,
    exclude: Sequence[str] = (),
) -> pd.DataFrame:
    """What models learn from: a row for each firm on each of its dates, with what was known then.

    The columns are `id`, `date`, `as_of`, `label` and `split`, and then the features, unscaled.
    """
    study = _study(horizon, exclude)
    rows, panel, notices = featured(_of_firms(portfolio, as_of, horizon), study)
    warn(notices)
    return feature_table(rows, panel)


def to_dgl(
    portfolio: str,
    *,
    as_of: str | None = None,
    horizon: int = HORIZON_MONTHS,
    exclude: Sequence[str] = (),
) -> DglGraph:
    """The heterograph that graph models learn from, with its `nodes` and `features`.

    A node is an entity as it was known at one moment, and no edge runs backward in time. Nodes
    have `feat` and `label`, NaN where unknown, and `train_mask`, `valid_mask` and `test_mask`.
    Edges have `amount`, in multiples of their relation's typical one, and `age` in years.
    """
    import torch

    from knockon.gnn.heterograph import to_heterograph

    study, snapshot = _study(horizon, exclude), _of_firms(portfolio, as_of, horizon)
    rows, panel, notices = featured(snapshot, study)
    warn(notices)
    # Statements that were published on one day share a state. The newest speaks for it.
    outcomes = rows[["label", "split"]].set_axis(panel.rows)
    outcomes = outcomes[~outcomes.index.duplicated(keep="last")].reindex(range(len(panel.entity)))
    of_states = {"feat": panel.values, "label": outcomes["label"].to_numpy(np.float32)}
    of_states |= {f"{name}_mask": (outcomes["split"] == name).to_numpy() for name in SPLITS}

    graph, ids, nodes = to_heterograph(panel), snapshot.entities["id"].array, {}
    for kind in ENTITY_TYPES:
        data = graph.nodes[kind].data
        states = data.pop("state").numpy()
        data.update({name: torch.from_numpy(values[states]) for name, values in of_states.items()})
        nodes[kind] = pd.DataFrame({"id": ids[panel.entity[states]], "as_of": panel.moment[states]})
    for relation in graph.canonical_etypes:
        data = graph.edges[relation].data
        edges = data.pop("row").numpy()
        data["amount"] = torch.from_numpy(panel.edges.amount[edges])
        data["age"] = torch.from_numpy(panel.edges.age[edges])
    names = [feature.name for feature in panel.features]
    return DglGraph(graph, pd.concat(nodes, names=["type", "node"]), names)


def to_networkx(portfolio: str, *, as_of: str | None = None) -> "nx.MultiDiGraph":
    """The portfolio's entities and relations, ended ones included.

    A node also has its `standing`, its `pd` from the active model, the items of its newest
    statement with their `statement_date`, and its newest `label` with its `label_date`.
    """
    snapshot = snapshot_of(portfolio, as_of)
    with open_store() as store:
        pds = stored_pds(store, snapshot.portfolio, snapshot.moment)
        head = portfolios.find(store, snapshot.portfolio)
        warn([outdated_notice(head.scored, snapshot.revision), unvalidated(store, head)])
    if as_of and len(pds):
        warn(["This is no backtest: the active model may have learned from later outcomes."])
    return exchange.to_networkx(snapshot, exchange.node_table(snapshot, pds))


def to_py2neo(portfolio: str, *, as_of: str | None = None) -> "py2neo.Subgraph":
    """The portfolio's entities and relations. Needs the `py2neo` extra."""
    return exchange.to_py2neo(snapshot_of(portfolio, as_of))


def _study(horizon: int, exclude: Sequence[str]) -> Study:
    names = (exclude,) if isinstance(exclude, str) else tuple(exclude)
    return Study(horizon_months=horizon, exclude=names)


def _of_firms(portfolio: str, as_of: str | None, horizon: int) -> Snapshot:
    snapshot = snapshot_of(portfolio, as_of, horizon=horizon)
    if snapshot.transactions["label"].notna().any() and not labelled_types(snapshot):
        raise InputError(
            f"The labels of {portfolio} are on its transactions, and this gives the features of "
            "firms. `knockon.tables` has the transactions."
        )
    return snapshot
