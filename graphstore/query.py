"""A user's own Cypher, allowed to read the graph and to do nothing else.

Neo4j's read mode alone would let `LOAD CSV` fetch files and URLs, and let administration commands
and procedures through. So the query is planned first, and judged by what Neo4j says it would do.
"""

import re
from collections.abc import Iterator, Mapping
from itertools import islice
from typing import Any

import neo4j
from neo4j.exceptions import ClientError, DatabaseError
from neo4j.graph import Node, Path, Relationship
from neo4j.spatial import Point
from neo4j.time import Date, DateTime, Duration, Time

from graphstore import recovery
from graphstore.connection import Store
from graphstore.errors import InputError

LONGEST_QUERY = 100_000
MOST_ROWS = 1_000_000
TIMEOUT_SECONDS = 120

_REFUSED_OPERATORS = re.compile(r"LoadCSV|Show|Terminate|Administration|Procedure")
_SCHEMA_PROCEDURES = re.compile(r"db\.(labels|relationshipTypes|propertyKeys|schema\.\w+)\(")


def read_only(
    store: Store, query: str, parameters: Mapping[str, Any] | None = None
) -> list[dict[str, Any]]:
    """Rows that fit JSON: dates as ISO text, nodes and relationships as their properties."""
    if len(query) > LONGEST_QUERY:
        raise InputError(f"A query has at most {LONGEST_QUERY:,} characters.")
    recovery.settle_all(store)
    try:
        with store.session(read_only=True) as session:
            _check_plan(store, session.run(f"EXPLAIN\n{query}", dict(parameters or {})).consume())
            with session.begin_transaction(timeout=TIMEOUT_SECONDS) as transaction:
                result = transaction.run(query, dict(parameters or {}))
                rows = [_plain(dict(record)) for record in islice(result, MOST_ROWS + 1)]
                if len(rows) > MOST_ROWS:
                    raise InputError(f"The query gives over {MOST_ROWS:,} rows. Add a LIMIT.")
                return rows
    except (ClientError, DatabaseError) as error:
        if error.code == "Neo.ClientError.Statement.AccessMode":
            raise _refusal("changes the store") from None
        if "TransactionTimedOut" in error.code:
            raise InputError(f"The query was stopped after {TIMEOUT_SECONDS} seconds.") from None
        # Positions in the message count the line that EXPLAIN stands on.
        message = re.sub(r"\(line (\d+), (column \d+).*?\)\)", _own_position, error.message or "")
        raise InputError(f"Neo4j refused the query: {message}") from None


def _own_position(match: re.Match[str]) -> str:
    return f"(line {int(match[1]) - 1}, {match[2]})"


def _check_plan(store: Store, summary: neo4j.ResultSummary) -> None:
    if summary.query_type != "r":
        raise _refusal("changes the store or administers the server")
    if summary.plan is None or summary.database != store.address.database:
        raise _refusal("uses another database")
    for step in _steps(summary.plan):
        operator = step["operatorType"].split("@")[0]
        if operator == "ProcedureCall" and _SCHEMA_PROCEDURES.match(step["args"]["Details"]):
            continue
        if _REFUSED_OPERATORS.search(operator):
            raise _refusal(f"needs {operator}")


def _steps(plan: Mapping[str, Any]) -> Iterator[Mapping[str, Any]]:
    yield plan
    for child in plan.get("children", []):
        yield from _steps(child)


def _refusal(reason: str) -> InputError:
    return InputError(f"Cypher is read-only here, for the graph alone, and this query {reason}.")


def _plain(value: Any) -> Any:
    match value:
        case Node() | Relationship():
            return {key: _plain(item) for key, item in value.items() if not key.startswith("_")}
        case Path():
            hops = zip(value.relationships, value.nodes[1:], strict=True)
            rest = [part for hop, node in hops for part in (hop.type, node)]
            return _plain([value.start_node, *rest])
        case Date() | DateTime() | Time() | Duration():
            return value.iso_format()
        case dict():
            return {key: _plain(item) for key, item in value.items()}
        case list() | Point():
            return [_plain(item) for item in value]
    return value
