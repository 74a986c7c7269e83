"""Rows of the six tables, written as nodes and relationships.

A current fact carries `_since`, the revision that added it. Retiring it leaves a `:History`
node with its values and `_until`, the first revision without it. History is attached to
nothing, so no pattern that starts from an entity can meet it.

Facts are addressed by `_ref`, Neo4j's internal id. That is safe only under the portfolio's
lock, while nothing else deletes any, and several times faster than an index lookup.
"""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from knockon.graphstore.columns import MOST_NAMED, Columns
from knockon.graphstore.schema import (
    ENTITY_OUTPUTS,
    LINKED_FACTS,
    PAST_LABELS,
    SHADOWED,
    quote,
    relationship_type,
)
from knockon.graphstore.writer import Writer
from knockon.portfolio.tables import ENTITY_TYPES, TYPE_SEPARATOR, among, beside

ALL_ENTITIES = "MATCH (n:Entity {_owner: $owner}) WHERE n.id IS NOT NULL"
NAMED_ENTITIES = "UNWIND $ids AS id MATCH (n:Entity {_owner: $owner, id: id})"
MOST_LOOKED_UP = 20_000
"""More entities than this are found sooner by going through all."""

_OWNED = ["_owner: $owner", "portfolio: $portfolio"]
_ENTITY_LABELS = ":".join(["Entity", *map(str.capitalize, ENTITY_TYPES)])


def entity_refs(writer: Writer, ids: pd.Series | pd.Index | None = None) -> pd.Series:
    """The node of each entity by id, retired entities included. `ids` are all that are needed."""
    if ids is not None and len(ids) <= MOST_LOOKED_UP:
        nodes = _refs(writer, NAMED_ENTITIES, ids=ids.tolist())
        if len(nodes) == len(ids):
            return nodes
    else:
        nodes = _refs(writer, ALL_ENTITIES)
    return pd.concat([nodes, _refs(writer, "MATCH (n:RetiredEntity {_owner: $owner})")])


def _refs(writer: Writer, match: str, **parameters: list[str]) -> pd.Series:
    ((ids, refs),) = writer.run(f"{match} RETURN collect(n.id), collect(id(n))", **parameters)
    return pd.Series(refs, index=pd.Index(ids, dtype="str"), dtype="int64")


def _refs_of(ids: pd.Series, nodes: pd.Series) -> pd.Series:
    """`ids.map(nodes)`, without a Python string for each."""
    at = pc.index_in(pa.array(ids), pa.array(nodes.index))
    return pd.Series(np.asarray(pa.array(nodes).take(at)), ids.index)


def node_at(variable: str, columns: Columns, ref: str) -> str:
    return f"MATCH ({variable}) WHERE id({variable}) = {columns[ref]}"


def _map(*entries: str) -> str:
    return "{" + ", ".join(entries) + "}"


def _columns(rows: pd.DataFrame) -> Columns:
    """A wide table's own numbers and words are packed. They follow those of its layout."""
    dtypes = rows.dtypes.iloc[MOST_NAMED:].items()
    return Columns(rows, {name for name, dtype in dtypes if dtype.kind != "M" and name[0] != "_"})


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
        columns = _columns(beside(rows, _entity=_refs_of(rows["id"], nodes)))
        values = _map(*_OWNED, *columns.properties(without=["_entity"]))
        query = f"{node_at('e', columns, '_entity')} CREATE (e)-[:{link}]->(n:{label} {values})"
        writer.in_bulk(columns, f"{query} {columns.unpack('n')}")


def _add_entities(
    writer: Writer, rows: pd.DataFrame, nodes: pd.Series, outputs: pd.DataFrame | None
) -> None:
    """An entity that had a node before gets it back, with its scores still attached."""
    for (types, revived), group in rows.groupby(["type", among(rows["id"], nodes.index)]):
        labels = ":".join(["Entity", *map(quote, types.title().split(TYPE_SEPARATOR))])
        if revived:
            columns = _columns(beside(group, _ref=_refs_of(group["id"], nodes)))
            entries = columns.properties(without=["_ref"])
            rating = (f"{name}: n.{name}" for name in ENTITY_OUTPUTS)
            values = _map(*_OWNED, *entries, *rating)
            query = f"{node_at('n', columns, '_ref')} REMOVE n:RetiredEntity "
            query += f"SET n = {values}, n:{labels} {columns.unpack('n')}"
            writer.for_each(columns, query)
        else:
            columns = _columns(group if outputs is None else group.join(outputs, on="id"))
            values = _map(*_OWNED, *columns.properties())
            writer.in_bulk(columns, f"CREATE (n:{labels} {values}) {columns.unpack('n')}")


def _add_relations(writer: Writer, rows: pd.DataFrame, nodes: pd.Series) -> None:
    rows = rows.assign(**{end: _refs_of(rows[end], nodes) for end in ("source", "target")})
    order = rows[["source", "target", "type"]].reset_index(drop=True)
    for relation_type, group in order.sort_values(["source", "target"]).groupby("type"):
        columns = _columns(rows.drop(columns="type").take(group.index))
        values = _map(*columns.properties(without=["source", "target"]))
        writer.in_bulk(
            columns,
            f"{node_at('a', columns, 'source')} {node_at('b', columns, 'target')} "
            f"CREATE (a)-[n:{quote(relationship_type(relation_type))} {values}]->(b) "
            f"{columns.unpack('n')}",
        )


def _add_transactions(writer: Writer, rows: pd.DataFrame, nodes: pd.Series) -> None:
    for linked, group in rows.groupby(rows["entity"].notna()):
        columns = _columns(beside(group, _entity=_refs_of(group["entity"].dropna(), nodes)))
        node = f"(n:Transaction {_map(*_OWNED, *columns.properties(without=['_entity']))})"
        start = f"{node_at('e', columns, '_entity')} CREATE (e)-[:MADE]->" if linked else "CREATE "
        writer.in_bulk(columns, f"{start}{node} {columns.unpack('n')}")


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
