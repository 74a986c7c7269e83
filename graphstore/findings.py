"""The results of analyses: `(:Entity)-[:HAS]->(:Finding)-[:OF]->(:Analysis)`."""

import json
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any

import pandas as pd

from graphstore import recovery
from graphstore.connection import Store
from graphstore.portfolios import Portfolio
from graphstore.reader import read_nodes
from graphstore.results import publishing
from graphstore.schema import quote
from graphstore.tables import Kind


def save_analysis(
    store: Store,
    portfolio: Portfolio,
    kind: str,
    *,
    revision: int,
    as_of: pd.Timestamp | None,
    summary: Mapping[str, Any],
    findings: Mapping[str, pd.DataFrame],
    keep_earlier: bool = True,
) -> str:
    """Store an analysis and return its id, such as `stress-4`.

    Each frame of `findings` gives nodes with that label, linked to the entity in its `id` column
    if it has one. A cell may hold a flat list. Scalars of `summary` become properties of the
    `:Analysis`, and the whole of it a JSON property. The newest of each kind has `latest: true`.
    """
    with publishing(store, portfolio) as publication:
        analysis = f"{kind}-{publication.number}"
        scalars = {
            key: value for key, value in summary.items() if isinstance(value, str | int | float)
        }
        parent = publication.create(
            "Analysis",
            {
                **scalars,
                "id": analysis,
                "kind": kind,
                "revision": revision,
                "as_of": None if as_of is None else as_of.date(),
                "created": datetime.now(UTC).isoformat(timespec="seconds"),
                "summary": json.dumps(summary),
            },
        )
        for label, rows in findings.items():
            publication.attach(rows, "HAS", f"Finding:{quote(label)}", "OF", parent)
        publication.writer.run(
            "MATCH (n:Analysis {_owner: $owner, kind: $kind}) SET n.latest = n.id = $id",
            kind=kind,
            id=analysis,
        )
    if not keep_earlier:
        _delete_earlier(store, portfolio, kind)
    return analysis


def _delete_earlier(store: Store, portfolio: Portfolio, kind: str) -> None:
    with recovery.locked(store, portfolio.name):
        ((earlier,),) = store.run(
            "MATCH (n:Analysis {_owner: $owner, kind: $kind, latest: false}) "
            "RETURN collect(n._since)",
            owner=portfolio.owner,
            kind=kind,
        )
        for label in ("Finding", "Analysis") if earlier else ():
            match = f"MATCH (n:{label} {{_owner: $owner}}) WHERE n._since IN $earlier"
            recovery.delete_nodes(store, match, owner=portfolio.owner, earlier=earlier)


def latest_findings(
    store: Store, portfolio: Portfolio, kind: str, revision: int, columns: Mapping[str, Kind]
) -> pd.DataFrame:
    """These columns of the findings of the newest analysis of a kind, if of that revision."""
    return read_nodes(
        store,
        "MATCH (n:Finding)-[:OF]->"
        "(:Analysis {_owner: $owner, kind: $kind, revision: $revision, latest: true})",
        columns,
        owner=portfolio.owner,
        kind=kind,
        revision=revision,
    )
