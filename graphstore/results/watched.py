"""What the last watch list compared undated firms with, so that scoring again loses no rise."""

import numpy as np
import pandas as pd

from knockon.graphstore.connection import Store
from knockon.graphstore.facts.reader import read_nodes
from knockon.graphstore.portfolios import Portfolio
from knockon.graphstore.results.scores import SAME_PD
from knockon.portfolio.tables import Kind, for_each

_COLUMNS = {
    "id": Kind.TEXT,
    "pd": Kind.NUMBER,
    "pd_before": Kind.NUMBER,
    "grade_before": Kind.CATEGORY,
}


def before_the_rise(
    store: Store, portfolio: Portfolio, model: str, table: pd.DataFrame, stored: pd.DataFrame
) -> pd.DataFrame:
    """The `stored` scores, with the earlier one for each undated firm that is watched already.

    An undated score replaces the one before it. So a firm whose PD in `table` is still the one
    that put it on the list would otherwise be compared with itself.
    """
    undated = table[table["as_of"].isna()]
    if undated.empty:
        return stored
    watched = read_nodes(
        store,
        "MATCH (n:Watch)-[:OF]->"
        "(:Analysis {_owner: $owner, kind: 'scoring', latest: true, model_id: $model})",
        _COLUMNS,
        owner=portfolio.owner,
        model=model,
    ).merge(undated[["id", "pd"]], on="id", suffixes=("", "_now"))
    unmoved = watched[np.isclose(watched["pd"], watched["pd_now"], rtol=SAME_PD, atol=0)]
    before = for_each(stored, unmoved.set_index("id"))
    return stored.assign(
        pd=before["pd_before"].fillna(stored["pd"]),
        grade=before["grade_before"].fillna(stored["grade"]),
    )
