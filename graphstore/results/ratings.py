"""The active model's newest PD and grade, as each `:Entity` carries them.

They may be too many for the one transaction that publishes the scores, so they follow it while
readers of scores wait. After an interruption, they are taken from the stored scores again.
"""

import pandas as pd

from knockon.evaluation.early_warning import latest
from knockon.graphstore.connection import Store
from knockon.graphstore.facts import positions
from knockon.graphstore.facts.reader import read_nodes
from knockon.graphstore.writer import Writer
from knockon.portfolio.tables import Kind

_RATING = {"pd": Kind.NUMBER, "grade": Kind.CATEGORY, "unrated": Kind.CATEGORY}
COLUMNS = {"id": Kind.TEXT, "date": Kind.DATE, "as_of": Kind.DATE, **_RATING}
"""What a rating needs of a score."""


def of(scores: pd.DataFrame) -> pd.DataFrame:
    """By id."""
    return latest(scores[list(COLUMNS)]).set_index("id")[list(_RATING)]


def restate(writer: Writer, store: Store) -> None:
    """Once only the scores that count are left. A model of transactions rates no entity."""
    writer.commit()
    match = "MATCH (n:Score)-[:BY]->(:Model {_owner: $owner, id: $model})"
    head = writer.portfolio
    scores = read_nodes(store, match, COLUMNS, owner=head.owner, model=head.active_model)
    if len(scores):
        positions.update(writer, of(scores))
