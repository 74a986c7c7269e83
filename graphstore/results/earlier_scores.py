"""A model's scores as they stood before the data last changed."""

import pandas as pd

from knockon.graphstore.connection import Store
from knockon.graphstore.facts.reader import read_nodes
from knockon.graphstore.portfolios import Portfolio
from knockon.graphstore.results.scores import COLUMNS


def before_this_revision(store: Store, portfolio: Portfolio) -> tuple[int, pd.DataFrame] | None:
    """The last earlier revision that the active model scored, and its scores at that time."""
    whose = {"owner": portfolio.owner, "model": portfolio.active_model}
    found = store.run(
        "MATCH (a:Analysis {_owner: $owner, kind: 'scoring', model_id: $model}) "
        "WHERE a.revision < $scored RETURN a.revision, a._since ORDER BY a._since DESC LIMIT 1",
        scored=portfolio.scored,
        **whose,
    )
    if not found:
        return None
    ((revision, publication),) = found
    matches = (
        "MATCH (n:Score)-[:BY]->(:Model {_owner: $owner, id: $model}) WHERE n._since <= $then",
        "MATCH (n:History:PastScore {_owner: $owner, model: $model}) "
        "WHERE n._since <= $then < n._until",
    )
    parts = [read_nodes(store, match, COLUMNS, then=publication, **whose) for match in matches]
    return revision, pd.concat(parts, ignore_index=True)
