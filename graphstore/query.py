"""A user's own Cypher, allowed to read the graph and to do nothing else.

Neo4j's read mode alone would let `LOAD CSV` fetch files and URLs, and let administration commands
and procedures through. So the query is planned first, and judged by what Neo4j says it would do.
"""

import difflib
import re
import time
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import neo4j
from neo4j.exceptions import ClientError, DatabaseError, TransientError
from neo4j.graph import Node, Path, Relationship
from neo4j.spatial import Point
from neo4j.time import Date, DateTime, Duration, Time

from knockon.graphstore import portfolios, recovery
from knockon.graphstore.connection import Store
from knockon.graphstore.mismatches import mismatches, stored_columns
from knockon.portfolio.errors import InputError, Transient

LONGEST_QUERY = 100_000

_REFUSED_OPERATORS = re.compile(r"LoadCSV|Show|Terminate|Administration|Procedure")
_SCHEMA_PROCEDURES = re.compile(r"db\.(labels|relationshipTypes|propertyKeys|schema\.\w+)\(")
_UNKNOWN = {
    "01N50": ("label", "db.labels"),
    "01N51": ("relationship type", "db.relationshipTypes"),
    "01N52": ("property", "db.propertyKeys"),
}
"""By Neo4j's status code: what it does not know, and the procedure that lists those it does."""


@dataclass(frozen=True)
class Limits:
    """`bytes` is about the answer as JSON. `patience` is how long to wait for a write to end."""

    rows: int = 1_000_000
    bytes: int = 256 * 2**20
    seconds: float = 120
    patience: float | None = None

    def too_large(self) -> InputError:
        return InputError(f"The query gives over {self.bytes:,} bytes. Ask for less.")

    def too_slow(self) -> InputError:
        return InputError(f"The query was stopped after {self.seconds:g} seconds.")


_WIDEST = Limits()


@dataclass
class Answer:
    """Values fit JSON: dates as ISO text, and nodes and relationships as their properties.

    `nodes` and `relationships` are those that the rows hold, once each, for drawing.
    `warnings` tell of what can make an answer wrong without failing, such as a misspelt label.
    """

    columns: list[str]
    rows: list[list[Any]] = field(default_factory=list)
    nodes: dict[str, dict[str, Any]] = field(default_factory=dict)
    relationships: dict[str, dict[str, Any]] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)

    def records(self) -> list[dict[str, Any]]:
        return [dict(zip(self.columns, row, strict=True)) for row in self.rows]

    def plain(self, value: Any) -> Any:
        match value:
            case str() | int() | float() | None:
                return value
            case Node():
                drawn = {"labels": sorted(value.labels), "properties": public(value)}
                self.nodes[value.element_id] = {"key": value.element_id, **drawn}
                return drawn["properties"]
            case Relationship():
                source, target = (getattr(node, "element_id", None) for node in value.nodes)
                drawn = {"type": value.type, "properties": public(value)}
                self.relationships[value.element_id] = {"source": source, "target": target, **drawn}
                return drawn["properties"]
            case Path():
                steps = [self.plain(value.start_node)]
                for hop, node in zip(value.relationships, value.nodes[1:], strict=True):
                    self.plain(hop)
                    steps += [hop.type, self.plain(node)]
                return steps
            case dict():
                return {key: self.plain(item) for key, item in value.items()}
            case list():
                return [self.plain(item) for item in value]
        return _plain_property(value)


def public(properties: Mapping[str, Any] | Node | Relationship) -> dict[str, Any]:
    """Properties as plain values, without Knockon's own."""
    return {key: _plain_property(item) for key, item in properties.items() if key[:1] != "_"}


def _plain_property(value: Any) -> Any:
    match value:
        case Date() | DateTime() | Time() | Duration():
            return value.iso_format()
        case list() | bytes() | bytearray() | Point():
            return [_plain_property(item) for item in value]
    return value


def read_only(
    store: Store,
    query: str,
    parameters: Mapping[str, Any] | None = None,
    limits: Limits = _WIDEST,
) -> Answer:
    """The answer from a try that no load and no write of scores overlapped."""
    if len(query) > LONGEST_QUERY:
        raise InputError(f"A query has at most {LONGEST_QUERY:,} characters.")
    deadline = time.monotonic() + limits.seconds
    while True:
        before = recovery.settle_all(store, limits.patience)
        answer = _ask(store, query, dict(parameters or {}), limits)
        if _versions(portfolios.heads(store)) <= _versions(before):
            return answer
        if time.monotonic() > deadline:
            raise Transient("Portfolios kept changing while the query ran. Try again.")


def _versions(heads: Iterable[portfolios.Portfolio]) -> set[tuple[str, int, int]]:
    return {(head.owner, head.loads, head.scorings) for head in heads}


def _ask(store: Store, query: str, parameters: dict[str, Any], limits: Limits) -> Answer:
    plugins = store.run("SHOW USER DEFINED FUNCTIONS YIELD name RETURN collect(name)")[0][0]
    check_names(query, plugins)
    with store.session(read_only=True) as session:
        try:
            explaining = neo4j.Query(f"EXPLAIN\n{query}", timeout=limits.seconds)
            _check_plan(store, planned := session.run(explaining, parameters).consume())
            with session.begin_transaction(timeout=limits.seconds) as transaction:
                answer = _gather(transaction.run(query, parameters), limits)
        except (ClientError, DatabaseError, TransientError) as error:
            if error.code.startswith("Neo.ClientError.Security.Unauth") or (
                isinstance(error, TransientError) and not re.search("Memory|Stack", error.code)
            ):
                raise
            raise _explained(error.code, error.message or "", limits) from None
        except (OverflowError, RecursionError, ValueError) as error:
            raise InputError(f"A value cannot pass to or from Neo4j: {error}") from None
    answer.warnings = [
        *dict.fromkeys(_unknown_names(store, planned)),
        *mismatches(query, parameters, stored_columns(store)),
    ]
    return answer


def _unknown_names(store: Store, summary: neo4j.ResultSummary) -> Iterator[str]:
    for status in summary.gql_status_objects:
        if status.gql_status in _UNKNOWN:
            what, procedure = _UNKNOWN[status.gql_status]
            name = status.status_description.partition("`")[2].rpartition("`")[0]
            listed = [each for (each,) in store.run(f"CALL {procedure}()")]
            if name in listed:  # the plan was cached before a load brought it
                continue
            known = {each.casefold(): each for each in listed if not each.startswith("_")}
            close = difflib.get_close_matches(name.casefold(), known, n=1, cutoff=0.75)
            advice = f" Did you mean `{known[close[0]]}`?" if close else ""
            yield f"Nothing in the graph has the {what} `{name}`.{advice}"


def _gather(result: neo4j.Result, limits: Limits) -> Answer:
    answer, size = Answer(list(result.keys())), 0
    for record in result:
        size += _size(record, limits.bytes - size)
        if len(answer.rows) == limits.rows:
            raise InputError(f"The query gives over {limits.rows:,} rows. Add a LIMIT.")
        if size > limits.bytes:
            raise limits.too_large()
        answer.rows.append([answer.plain(value) for value in record])
    return answer


def _size(value: Any, most: int) -> int:
    """About its length as JSON. Counting stops once that is known to pass `most`."""
    match value:
        case str():
            return len(value.encode()) + 3
        case int() | float() | None:
            return len(str(value)) + 1
        case Path():
            parts: Iterable[Any] = (*value.nodes, *value.relationships)
        case Node() | Relationship() | dict():
            parts = value.items()
        case list() | tuple():
            parts = value
        case _:
            return len(str(value)) + 3
    size = 2
    for part in parts:
        if (size := size + _size(part, most - size)) > most:
            break
    return size


def _explained(code: str, message: str, limits: Limits) -> InputError:
    if code == "Neo.ClientError.Statement.AccessMode":
        return _refusal("changes the store")
    if "TransactionTimedOut" in code:
        return limits.too_slow()
    # Positions in the message count the line that EXPLAIN stands on.
    message = re.sub(r"\(line (\d+), (column \d+).*?\)\)", _own_position, message)
    return InputError(f"Neo4j refused the query: {message}")


def _own_position(match: re.Match[str]) -> str:
    return f"(line {int(match[1]) - 1}, {match[2]})"


def check_names(query: str, plugin_functions: Iterable[str]) -> None:
    """A plugin's function can run Cypher of its own, and no plan shows that."""
    unescaped = re.sub(r"\\u+([0-9a-fA-F]{4})", lambda code: chr(int(code[1], 16)), query)
    words = set(re.findall(r"\w+", unescaped.casefold()))
    for function in plugin_functions:
        if words.issuperset(re.findall(r"\w+", function.casefold())):
            raise _refusal(f"names {function}, which belongs to a plugin")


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
