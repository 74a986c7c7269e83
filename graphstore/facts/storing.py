"""Rows of the six tables, written as nodes and relationships.

A current fact carries `_since`, the revision that added it. Retiring it leaves a `:History`
node with its values and `_until`, the first revision without it. History is attached to
nothing, so no pattern that starts from an entity can meet it.

Facts are addressed by `_ref`, Neo4j's internal id. That is safe only under the portfolio's
lock, while nothing else deletes any, and several times faster than an index lookup.
"""

import pandas as pd

from knockon.graphstore.columns import Columns
from knockon.graphstore.schema import (
    ENTITY_OUTPUTS,
    LINKED_FACTS,
    PAST_LABELS,
    SHADOWED,
    quote,
    relationship_type,
)
from knockon.graphstore.writer import Writer
from knockon.portfolio.tables import ENTITY_TYPES, TYPE_SEPARATOR

_OWNED = ["_owner: $owner", "portfolio: $portfolio"]
_ENTITY_LABELS = ":".join(["Entity", *map(str.capitalize, ENTITY_TYPES)])


def entity_refs(writer: Writer) -> pd.Series:
    """The node of each entity by id, retired entities included."""
    ids, refs = [], []
    for match in (
        "MATCH (n:Entity {_owner: $owner}) WHERE n.id IS NOT NULL",
        "MATCH (n:RetiredEntity {_owner: $owner})",
    ):
        ((found_ids, found_refs),) = writer.run(f"{match} RETURN collect(n.id), collect(id(n))")
        ids += found_ids
        refs += found_refs
    return pd.Series(refs, index=pd.Index(ids, dtype="str"), dtype="int64")


def node_at(variable: str, columns: Columns, ref: str) -> str:
    return f"MATCH ({variable}) WHERE id({variable}) = {columns[ref]}"


def _map(*entries: str) -> str:
    return "{" + ", ".join(entries) + "}"


def add(
    writer: Writer,
    table: str,
    rows: pd.DataFrame,
    nodes: pd.Series,
    outputs: pd.DataFrame | None = None,
) -> None:
    """Make `rows`, which have a `_since` column, current. `nodes` is from `entity_refs`.

    `outputs`, by id, are further properties for the entities that are new to the graph.
    """
    if table == "entities":
        _add_entities(writer, rows.rename(columns=SHADOWED), nodes, outputs)
    elif table == "relations":
        _add_relations(writer, rows, nodes)
    elif table == "transactions":
        _add_transactions(writer, rows, nodes)
    else:
        link, label = LINKED_FACTS[table]
        columns = Columns(rows.assign(_entity=rows["id"].map(nodes)))
        values = _map(*_OWNED, *columns.properties(without=["_entity"]))
        query = f"{node_at('e', columns, '_entity')} CREATE (e)-[:{link}]->(:{label} {values})"
        writer.for_each(columns, query)


def _add_entities(
    writer: Writer, rows: pd.DataFrame, nodes: pd.Series, outputs: pd.DataFrame | None
) -> None:
    """An entity that had a node before gets it back, with its scores still attached."""
    for (types, revived), group in rows.groupby(["type", rows["id"].isin(nodes.index)]):
        labels = ":".join(["Entity", *map(quote, types.title().split(TYPE_SEPARATOR))])
        if revived:
            columns = Columns(group.assign(_ref=group["id"].map(nodes)))
            entries = columns.properties(without=["_ref"])
            rating = (f"{name}: n.{name}" for name in ENTITY_OUTPUTS)
            values = _map(*_OWNED, *entries, *rating)
            query = f"{node_at('n', columns, '_ref')} REMOVE n:RetiredEntity "
            query += f"SET n = {values}, n:{labels}"
        else:
            columns = Columns(group if outputs is None else group.join(outputs, on="id"))
            query = f"CREATE (:{labels} {_map(*_OWNED, *columns.properties())})"
        writer.for_each(columns, query)


def _add_relations(writer: Writer, rows: pd.DataFrame, nodes: pd.Series) -> None:
    ends = rows.assign(source=rows["source"].map(nodes), target=rows["target"].map(nodes))
    for relation_type, group in ends.sort_values(["source", "target"]).groupby("type"):
        columns = Columns(group.drop(columns="type"))
        values = _map(*columns.properties(without=["source", "target"]))
        writer.for_each(
            columns,
            f"{node_at('a', columns, 'source')} {node_at('b', columns, 'target')} "
            f"CREATE (a)-[:{quote(relationship_type(relation_type))} {values}]->(b)",
        )


def _add_transactions(writer: Writer, rows: pd.DataFrame, nodes: pd.Series) -> None:
    for linked, group in rows.groupby(rows["entity"].notna()):
        columns = Columns(group.assign(_entity=group["entity"].map(nodes)))
        node = f"(:Transaction {_map(*_OWNED, *columns.properties(without=['_entity']))})"
        start = f"{node_at('e', columns, '_entity')} CREATE (e)-[:MADE]->" if linked else "CREATE "
        writer.for_each(columns, start + node)


def retire(writer: Writer, table: str, rows: pd.DataFrame, revision: int) -> None:
    """Move current facts, as read with their `_ref`, into history from `revision` on."""
    ends = ["source", "target", "type"] if table == "relations" else []
    columns = Columns(rows[["_ref", *ends]])
    extra = _map(*_OWNED, "_until: $revision", *columns.properties(without=["_ref"]))
    keep = f"CREATE (past:History:{PAST_LABELS[table]}) SET past = properties(n), past += {extra}"
    writer.for_each(columns, f"{_find(table, columns)} {keep} {_remove(table)}", revision=revision)


def discard(writer: Writer, table: str, rows: pd.DataFrame) -> None:
    """Remove facts, as read with their `_ref`, and keep no history of them."""
    columns = Columns(rows[["_ref"]])
    writer.for_each(columns, f"{_find(table, columns)} {_remove(table)}")


def _find(table: str, columns: Columns) -> str:
    if table == "relations":
        return f"MATCH ()-[n]->() WHERE id(n) = {columns['_ref']}"
    return node_at("n", columns, "_ref")


def _remove(table: str) -> str:
    if table == "entities":
        return f"REMOVE n:{_ENTITY_LABELS} SET n:RetiredEntity"
    return "DELETE n" if table == "relations" else "DETACH DELETE n"
