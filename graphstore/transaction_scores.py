"""The active model's scores of transactions:

    (:Transaction)-[:SCORED]->(:TransactionScore)-[:OF]->(:Analysis {latest: true})-[:BY]->(:Model)

They are too many for one Neo4j transaction. So each scoring hangs from an `:Analysis` of its own,
which becomes the latest in the step that ends the publication.
"""

from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any

import pandas as pd

from graphstore import recovery, scores
from graphstore.audit import Decision
from graphstore.connection import Store
from graphstore.portfolios import Portfolio
from graphstore.results import Publication, publishing

KIND = "transaction_scoring"


def publish(
    store: Store,
    portfolio: Portfolio,
    record: Mapping[str, Any],
    table: pd.DataFrame,
    promotion: Decision | None = None,
) -> None:
    """Add the model if it is new. If it is, or becomes, the active one, replace the scores."""
    with publishing(store, portfolio) as publication:
        model = scores.model_node(publication, record)
        if not scores.becomes_active(publication, promotion, record["model_id"]):
            return
        publication.writer.run(
            "MATCH (model) WHERE id(model) = $model MATCH (new) WHERE id(new) = $scoring "
            "CREATE (new)-[:BY]->(model) WITH new "
            "MATCH (n:Analysis {_owner: $owner, kind: $kind}) SET n.latest = n = new",
            model=model,
            scoring=_write(publication, record["model_id"], table),
            kind=KIND,
        )
        scores.activate(publication, record, promotion)
    with recovery.locked(store, portfolio.name):
        for nodes in (
            "TransactionScore {_owner: $owner}",
            "Analysis {_owner: $owner, kind: $kind}",
        ):
            recovery.delete_nodes(
                store,
                f"MATCH (n:{nodes}) WHERE n._since < $number",
                owner=portfolio.owner,
                kind=KIND,
                number=publication.number,
            )


def _write(publication: Publication, model: str, table: pd.DataFrame) -> int:
    """Write the scores under a new analysis that is not yet the latest. Returns its ref."""
    scoring = publication.create(
        "Analysis",
        {
            "id": f"{KIND}-{publication.number}",
            "kind": KIND,
            "model": model,
            "created": datetime.now(UTC).isoformat(timespec="seconds"),
            "latest": False,
        },
    )
    ((ids, refs),) = publication.writer.run(
        "MATCH (n:Transaction {_owner: $owner}) RETURN collect(n.id), collect(id(n))"
    )
    publication.nodes = pd.Series(refs, index=pd.Index(ids, dtype="str"), dtype="int64")
    rows = table[["id", "pd", "review"]]
    publication.attach(rows, "SCORED", "Finding:TransactionScore", "OF", scoring)
    return scoring
