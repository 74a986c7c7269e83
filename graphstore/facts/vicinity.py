"""The few stored rows that an append can bear on, so that it compares no others.

They are picked from the cached revision, and have their place in its table as `_row`. Only those
that the append retires are then looked up in the graph.
"""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from knockon.graphstore.connection import Store
from knockon.graphstore.facts.changes import partners
from knockon.graphstore.facts.reader import Frames, Reader, read_nodes, with_ids
from knockon.graphstore.facts.storing import NAMED_ENTITIES
from knockon.graphstore.portfolios import Portfolio, Revision
from knockon.portfolio.errors import KnockonError
from knockon.portfolio.files.references import looking_like
from knockon.portfolio.tables import Kind, among, beside

ENTITY_COLUMNS = {
    "entities": ["id"],
    "statements": ["id"],
    "relations": ["source", "target"],
    "events": ["id"],
    "labels": ["id"],
    "transactions": ["entity"],
}

Mask = NDArray[np.bool_]


def near(whole: Frames, appended: Frames) -> Frames:
    """The rows that `appended` may correct or be judged by, and the entities that either names."""
    found = {
        table: _taken(whole[table], _bearing_on(table, whole[table], rows))
        for table, rows in appended.items()
        if table != "entities"
    }
    named = pd.concat(
        rows[column].drop_duplicates()
        for table, rows in (*appended.items(), *found.items())
        for column in ENTITY_COLUMNS[table]
    )
    return {"entities": _taken(whole["entities"], among(whole["entities"]["id"], named)), **found}


def _taken(rows: pd.DataFrame, which: Mask) -> pd.DataFrame:
    at = np.flatnonzero(which)
    return beside(rows.take(at).reset_index(drop=True), _row=at)


def _bearing_on(table: str, stored: pd.DataFrame, appended: pd.DataFrame) -> Mask:
    if table == "relations":
        return _relations(stored, appended)
    found = among(stored["id"], appended["id"])
    if table == "events":
        found |= _with_key(stored, appended["key"])
    if table == "labels":
        found[:1] = True  # Any one tells whether the labels have dates.
    return found


def _relations(stored: pd.DataFrame, appended: pd.DataFrame) -> Mask:
    """Those with such a key or between such parties, in all their versions."""
    found = _with_key(stored, appended["key"])
    keys = appended["key"].dropna()
    if len(unseen := keys[~among(keys, stored["key"][found])]):
        found |= looking_like(stored["key"], unseen)
    ends = pd.concat([appended[["source", "target"]], stored.loc[found, ["source", "target"]]])
    owing = np.flatnonzero(among(stored["target"], ends["target"]))
    found[owing[among(stored["source"].take(owing), ends["source"])]] = True
    return found | _with_key(stored, stored["key"][found])


def _with_key(rows: pd.DataFrame, keys: pd.Series) -> Mask:
    return among(rows["key"], keys.dropna())


def located(
    store: Store, portfolio: Portfolio, latest: Revision, table: str, rows: pd.DataFrame
) -> pd.DataFrame:
    """These rows of the latest revision, each with its `_ref` in the graph."""
    if rows.empty:
        return beside(rows, _ref=0)
    held = _held(store, portfolio, latest, table, rows)
    found = partners(rows, held, held.columns.intersection(rows.columns))
    if (found < 0).any():
        raise KnockonError(
            f"Some {table} of revision {latest.number} of {portfolio.name} are not in the graph as "
            "they were loaded. It was changed outside Knockon: load the portfolio again, or "
            "restore a backup."
        )
    return beside(rows, _ref=held["_ref"].to_numpy()[found])


def _held(
    store: Store, portfolio: Portfolio, latest: Revision, table: str, rows: pd.DataFrame
) -> pd.DataFrame:
    """What the graph holds for the entities of `rows`. A loan is reached from its debtor."""
    ids = rows["target" if table == "relations" else ENTITY_COLUMNS[table][0]].drop_duplicates()
    if table == "transactions":
        match = f"{NAMED_ENTITIES} MATCH (n)-[:MADE]->(made) WITH made AS n"
        if ids.hasnans:
            match = "MATCH (n:Transaction {_owner: $owner})"
        return read_nodes(
            store,
            f"{match} WHERE n.id IN $made",
            {"id": Kind.TEXT},
            owner=portfolio.owner,
            ids=ids.dropna().tolist(),
            made=rows["id"].tolist(),
        )
    reader = Reader(store, portfolio, latest, bookkeeping=True)
    entities = reader.entity_refs("n.id IN $ids", ids=ids.tolist())
    if table != "relations":
        return reader.table(table, entities)
    return with_ids(reader, reader.relations(entities, incoming=True), reader.ids(entities))
