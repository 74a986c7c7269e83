"""Moving superseded scores to history, however many they are.

They may be too many for the one transaction that publishes their successors. So they are first
marked with that publication's number, as `_until`, and move once it counts. Readers of scores
wait meanwhile. After an interruption, the marks say which way to finish.
"""

import pandas as pd

from knockon.graphstore.columns import Columns
from knockon.graphstore.facts.storing import node_at
from knockon.graphstore.writer import Writer

_MOVE = (
    "MATCH (n)-[:BY]->(model) CREATE (past:History:PastScore) "
    "SET past = properties(n), past.model = model.id DETACH DELETE n"
)


def mark(writer: Writer, refs: pd.Series, publication: int) -> None:
    _change(writer, refs, "SET n._until = $publication", publication=publication)


def move(writer: Writer, refs: pd.Series) -> None:
    _change(writer, refs, _MOVE)


def settle(writer: Writer) -> None:
    """Move the marked scores whose successors were published, and keep the others."""
    for comparison, change in (("<=", _MOVE), (">", "REMOVE n._until")):
        ((refs,),) = writer.run(
            f"MATCH (n:Score {{_owner: $owner}}) WHERE n._until {comparison} $published "
            "RETURN collect(id(n))",
            published=writer.portfolio.publications,
        )
        _change(writer, pd.Series(refs, dtype="int64"), change)


def _change(writer: Writer, refs: pd.Series, change: str, **parameters: int) -> None:
    columns = Columns(refs.to_frame("_ref"))
    writer.for_each(columns, f"{node_at('n', columns, '_ref')} {change}", **parameters)
