"""Reading a user's own Neo4j graph, which need not be on Knockon's server."""

from collections.abc import Mapping
from typing import Any
from urllib.parse import unquote, urlsplit

import neo4j
import pandas as pd
from neo4j.exceptions import (
    AuthError,
    BrokenRecordError,
    ClientError,
    ConfigurationError,
    DriverError,
    Neo4jError,
)
from neo4j.graph import Entity
from neo4j.time import Date, DateTime

from knockon.portfolio.errors import InputError, Unavailable
from knockon.portfolio.files.problems import quote, refusal
from knockon.portfolio.sources import passwords
from knockon.portfolio.sources.rows import CHUNK_ROWS, Frames, check_table_names, from_records

SCHEMES = tuple(name + tls for name in ("neo4j", "bolt") for tls in ("", "+s", "+ssc"))

_NO_ADDRESS = "That is no Neo4j address. Write one like neo4j://user@host:7687/database."


def from_neo4j(url: str, queries: Mapping[str, str] | str) -> Frames | pd.DataFrame:
    """Tables to load, from the graph at an address like neo4j://user@host:7687/database.

    `queries` gives the Cypher for each of Knockon's tables; one alone is a flat table. A returned
    node, relationship or map gives a column for each property. The password may be in
    KNOCKON_SOURCE_PASSWORD.
    """
    asked = {"": queries} if isinstance(queries, str) else dict(queries or {})
    if not asked:
        raise InputError(
            "Give a query for each table, as in "
            "--query 'entities=MATCH (c:Company) RETURN c.number AS id, c.name AS name'."
        )
    check_table_names(filter(None, asked))
    uri, user, password, database = _address(url)
    try:
        with (
            neo4j.GraphDatabase.driver(
                uri,
                auth=(user, password) if password else None,
                connection_timeout=15,
                notifications_min_severity="OFF",
                telemetry_disabled=True,
            ) as driver,
            driver.session(
                database=database, default_access_mode=neo4j.READ_ACCESS, fetch_size=CHUNK_ROWS
            ) as session,
        ):
            transaction = session.begin_transaction()  # never committed
            frames = {table: _frame(transaction, table, query) for table, query in asked.items()}
    except AuthError:
        raise Unavailable(
            f"Neo4j at {uri} refused the login. Check the user, and {passwords.PASSWORD}."
        ) from None
    except ConfigurationError:
        raise InputError(_NO_ADDRESS) from None
    except (DriverError, Neo4jError, ValueError) as error:
        cause = error.message if isinstance(error, Neo4jError) else str(error)
        cause = passwords.hidden(cause, [password]).strip().rpartition("\n")[2]
        raise Unavailable(f"Cannot read from Neo4j at {uri}: {cause}") from None
    return frames.get("", frames)


def _address(url: str) -> tuple[str, str, str | None, str | None]:
    """The server without the login, the user, the password and the database."""
    passwords.check_address(url)
    try:
        parts = urlsplit(url)
        port = parts.port
    except ValueError:
        raise InputError(_NO_ADDRESS) from None
    astray = "@" in parts.path or parts.query or parts.fragment
    if parts.scheme not in SCHEMES or not parts.hostname or astray or port == 0:
        raise InputError(_NO_ADDRESS)
    return (
        f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}",
        unquote(parts.username or "neo4j"),
        unquote(parts.password or "") or passwords.from_environment(),
        unquote(parts.path.strip("/")) or None,
    )


def _frame(transaction: neo4j.Transaction, table: str, query: str) -> pd.DataFrame:
    origin = f"the query for {table}" if table else "the query"
    try:
        if transaction.run(f"EXPLAIN {query}").consume().query_type != "r":
            raise refusal(origin, "would change the database. Give one that only reads.")
        result = transaction.run(query)
        headers = [] if result.peek() else list(result.keys())
        return from_records(origin, headers, (_flat(origin, record) for record in result))
    except ClientError as error:
        if isinstance(error, AuthError):
            raise
        cause = (error.message or "").strip().partition("\n")[0].partition(" (line ")[0]
        raise refusal(origin, f"was refused by Neo4j: {cause}") from None
    except (BrokenRecordError, OverflowError, ValueError) as error:
        cause = str(error.__cause__ or error)
        raise refusal(origin, f"gives a value that cannot be read: {cause}") from None


def _flat(origin: str, record: neo4j.Record) -> dict[str, Any]:
    """A column that the query names comes before a property of that name."""
    named, properties = {}, dict[str, Any]()
    for header, value in zip(record.keys(), record, strict=True):
        if not isinstance(value, Entity | dict):
            named[header] = value
        elif shared := properties.keys() & value.keys():
            message = f"gives two properties called {quote(min(shared))}. Return each with AS."
            raise refusal(origin, message)
        else:
            properties.update(value.items())
    return {
        header: value.to_native() if isinstance(value, Date | DateTime) else value
        for header, value in (properties | named).items()
    }
