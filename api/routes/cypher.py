"""A user's own Cypher."""

from typing import Any

import pandas as pd
from pydantic import BaseModel, Field, JsonValue

from knockon.api import routing
from knockon.api.isolation import ask_apart
from knockon.api.lists import Format, Turns, download
from knockon.api.routing import Services
from knockon.graphstore.parameters import Type, typed
from knockon.graphstore.query import LONGEST_QUERY, Limits
from knockon.graphstore.views import PATIENCE_SECONDS
from knockon.workers.operations.data.overview import notices_for_query
from knockon.workers.operations.options import Options

MOST_ROWS = 100_000
MOST_BYTES = 16 * 2**20

_QUERIES = Turns(4, "queries")

router = routing.router("Cypher")


class Question(Options, frozen=True):
    query: str = Field(max_length=LONGEST_QUERY, examples=["MATCH (e:Entity) RETURN count(e)"])
    parameters: dict[str, JsonValue] = Field({})
    types: dict[str, Type] = Field({}, description="Of those parameters that JSON cannot type.")
    timeout: int = Field(30, ge=1, le=120, description="In seconds.")


class Node(BaseModel):
    key: str
    labels: list[str]
    properties: dict[str, Any]


class Relationship(BaseModel):
    source: str = Field(description="A node's `key`. The node need not be in the answer.")
    target: str
    type: str
    properties: dict[str, Any]


class Answer(BaseModel):
    """In `rows`, a node or a relationship is its properties."""

    columns: list[str]
    rows: list[list[Any]]
    nodes: list[Node]
    relationships: list[Relationship]
    warnings: list[str] = Field(description="Such as of a label or property that nothing has.")


@router.post("/cypher", response_model=Answer, openapi_extra=routing.STORES_NOTHING)
def cypher(body: Question, cluster: Services, format: Format = "json") -> Any:
    """Run a query that only reads the graph. It needs the right to read in every portfolio."""
    limits = Limits(MOST_ROWS, MOST_BYTES, body.timeout, PATIENCE_SECONDS)
    parameters = typed(body.parameters, body.types)
    with _QUERIES.one():
        answer = ask_apart(cluster.store.address, body.query, parameters, limits)
    if format != "json":
        rows = pd.DataFrame(answer.rows, columns=answer.columns, dtype=object)
        return download(rows.convert_dtypes, "cypher", format)
    answer.warnings += notices_for_query(cluster.store, body.query, parameters)
    drawn = {"nodes": answer.nodes.values(), "relationships": answer.relationships.values()}
    return vars(answer) | {name: list(values) for name, values in drawn.items()}
