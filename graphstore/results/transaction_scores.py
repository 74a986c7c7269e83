"""The active model's scores of transactions:

    (:Transaction)-[:SCORED]->(:TransactionScore)-[:OF]->(:Analysis {latest: true})-[:BY]->(:Model)

They are too many for one Neo4j transaction. So each scoring hangs from an `:Analysis` of its own,
which becomes the latest in the switch.
"""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from knockon.graphstore.results import findings, models
from knockon.graphstore.results.audit import Decision
from knockon.graphstore.results.publication import Publication
from knockon.graphstore.results.scores import listed_reasons

KIND = "transaction_scoring"
LABEL = "TransactionScore"


def add_transaction_scores(
    publication: Publication,
    record: Mapping[str, Any],
    table: pd.DataFrame,
    revision: int,
    promotion: Decision | None = None,
) -> bool:
    """Add the model if it is new. True if it is now the active one, and so has set the scores."""
    model, active = models.scoring_with(publication, record, revision, promotion)
    if not active:
        return False
    named = {"model": record["model_id"]}
    scoring = findings.create_analysis(publication, KIND, revision, named, of_now=True)
    ((ids, refs),) = publication.writer.run(
        "MATCH (model) WHERE id(model) = $model MATCH (new) WHERE id(new) = $scoring "
        "CREATE (new)-[:BY]->(model) WITH new "
        "MATCH (n:Transaction {_owner: $owner}) RETURN collect(n.id), collect(id(n))",
        model=model,
        scoring=scoring,
    )
    transactions = pd.Series(refs, index=pd.Index(ids, dtype="str"), dtype="int64")
    rows = table[["id", "pd", "review"]].assign(reasons=listed_reasons(table))
    publication.attach(rows, "SCORED", f"Finding:{LABEL}", "OF", scoring, transactions)
    findings.delete_all_but_the_latest(publication, KIND, [LABEL])
    return True
