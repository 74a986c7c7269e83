"""A portfolio's entities and relations in other graph libraries' forms."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from knockon.graphstore.schema import relationship_type
from knockon.portfolio.errors import InputError
from knockon.portfolio.exposure import pds_in_use
from knockon.portfolio.snapshot import Snapshot
from knockon.portfolio.standing import standing
from knockon.portfolio.tables import ENTITY_TYPES, INPUT_PREFIX, TYPE_SEPARATOR, Tables, for_each
from knockon.portfolio.timeline.asof import latest_statements
from knockon.portfolio.timeline.observations import labelled_types, observe

if TYPE_CHECKING:
    import networkx as nx
    import py2neo

_NOT_IN_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def node_table(snapshot: Snapshot, pds: pd.Series) -> pd.DataFrame:
    """The entities, each with its standing, its PD in use, and its newest statement and label.

    Where names meet, a statement's column gets `statement_` in front, and an entity's `input_`.
    """
    entities, standings, labels = snapshot.entities, standing(snapshot), snapshot.labels
    if labels.empty and labelled_types(snapshot):
        labels = observe(snapshot).dropna(subset="label")
    labels = labels.sort_values("date", na_position="first").drop_duplicates("id", keep="last")
    label = for_each(entities, labels.set_index("id")[["label", "date"]])
    results = pd.DataFrame(
        {
            "standing": standings,
            "pd": pds_in_use(standings, for_each(entities, pds)),
            "label": label["label"],
            "label_date": label["date"],
        }
    )
    statement = for_each(entities, latest_statements(snapshot))
    shared = statement.columns.intersection([*entities, *results, "date", "available"])
    added = results.join(statement.rename(columns={name: f"statement_{name}" for name in shared}))
    return entities.rename(columns={name: INPUT_PREFIX + name for name in added}).join(added)


def to_networkx(tables: Tables, nodes: pd.DataFrame | None = None) -> "nx.MultiDiGraph":
    """An edge for each relation, between `nodes` or else the entities. Dates are ISO text."""
    import networkx as nx

    graph, nodes = nx.MultiDiGraph(), tables.entities if nodes is None else nodes
    graph.add_nodes_from((row.pop("id"), row) for row in _rows(nodes))
    graph.add_edges_from(
        (row.pop("source"), row.pop("target"), number, row)
        for number, row in enumerate(_rows(tables.relations))
    )
    return graph


def write_graphml(tables: Tables, path: Path) -> None:
    """Control characters, which XML cannot hold, become U+FFFD."""
    import networkx as nx

    frames = {
        table: getattr(tables, table).replace(_NOT_IN_XML, "\ufffd", regex=True)
        for table in ("entities", "relations")
    }
    path.parent.mkdir(parents=True, exist_ok=True)
    nx.write_graphml(to_networkx(Tables.of(frames, tables.kinds)), path)


def to_py2neo(tables: Tables) -> "py2neo.Subgraph":
    """Nodes and relationships, bound to no database, with the labels and types of the store."""
    try:
        from py2neo import Node, Relationship, Subgraph
    except ImportError:
        raise InputError('py2neo is an extra: install Knockon with "[py2neo]".') from None

    nodes = {}
    for row in _rows(tables.entities):
        node = nodes[row["id"]] = Node("Entity", *row.pop("type").title().split(TYPE_SEPARATOR))
        node.update(row)

    class Parallel(Relationship):
        """py2neo takes relationships of one type between the same nodes for one. Loans are not."""

        __eq__, __hash__ = object.__eq__, object.__hash__

    kinds = {
        name: type(relationship_type(name), (Parallel,), {})
        for name in tables.relations["type"].unique()
    }
    relationships = []
    for row in _rows(tables.relations):
        relationships.append(
            kinds[row.pop("type")](nodes[row.pop("source")], nodes[row.pop("target")])
        )
        relationships[-1].update(row)
    return Subgraph(nodes.values(), relationships)


def from_py2neo(subgraph: "py2neo.Subgraph") -> dict[str, pd.DataFrame]:
    """Entities and relations to load. Each node needs an `id`; its labels give its types."""
    entities = []
    for node in subgraph.nodes:
        types = [name for name in ENTITY_TYPES if node.has_label(name.title())]
        entities.append({**node, **({"type": TYPE_SEPARATOR.join(types)} if types else {})})
    relations = [
        {
            **relationship,
            "source": relationship.start_node["id"],
            "target": relationship.end_node["id"],
            "type": type(relationship).__name__,
        }
        for relationship in subgraph.relationships
    ]
    frames = {"entities": pd.DataFrame(entities), "relations": pd.DataFrame(relations)}
    return {table: frame for table, frame in frames.items() if len(frame)}


def _rows(frame: pd.DataFrame) -> Iterator[dict[str, Any]]:
    """Each row without its missing values."""
    dates = frame.select_dtypes("datetime")
    plain = frame.dropna(axis="columns", how="all").assign(
        **dates.astype("str").where(dates.notna())
    )
    for values in plain.itertuples(index=False, name=None):
        yield {
            name: value for name, value in zip(plain.columns, values, strict=True) if value == value
        }
