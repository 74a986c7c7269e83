"""Stored provisions: `(:Entity)-[:HAS]->(:Provision)-[:OF]->(:Analysis {kind: 'provisions'})`."""

import json
from collections.abc import Mapping
from typing import Any

import pandas as pd

from knockon.graphstore.connection import Store
from knockon.graphstore.facts.reader import read_nodes
from knockon.graphstore.portfolios import Portfolio
from knockon.portfolio.tables import Kind

KIND, TRIAL = "provisions", "trial_provisions"


def runs(store: Store, portfolio: Portfolio) -> dict[str, dict[str, Any]]:
    """The summary of each that was no trial, with its `revision`, by id. The last comes last."""
    found = store.run(
        "MATCH (n:Analysis {_owner: $owner, kind: $kind}) WHERE n._since <= $published "
        "RETURN n.id, n.revision, n.summary ORDER BY n.as_of, n._rank, n._since",
        owner=portfolio.owner,
        kind=KIND,
        published=portfolio.publications,
    )
    return {id: json.loads(summary) | {"revision": revision} for id, revision, summary in found}


def facilities_of(
    store: Store, portfolio: Portfolio, analysis: str, columns: Mapping[str, Kind]
) -> pd.DataFrame:
    match = "MATCH (n:Provision)-[:OF]->(:Analysis {_owner: $owner, id: $analysis})"
    return read_nodes(store, match, columns, owner=portfolio.owner, analysis=analysis)
