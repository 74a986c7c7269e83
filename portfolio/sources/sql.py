"""Tables and queries of a SQL database."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import pandas as pd
import sqlalchemy as sa

from knockon.portfolio.errors import InputError, KnockonError, Unavailable
from knockon.portfolio.files.names import EVERYDAY_TITLES, squash, table_named, table_resembled
from knockon.portfolio.files.problems import listing, quote, refusal
from knockon.portfolio.sources import passwords
from knockon.portfolio.sources.rows import CHUNK_ROWS, Frames, check_table_names, from_rows
from knockon.portfolio.tables import LAYOUTS

_MYSQL = ("START TRANSACTION WITH CONSISTENT SNAPSHOT, READ ONLY",)
_READ_ONLY = {
    "postgresql": ("SET TRANSACTION READ ONLY",),
    "mysql": _MYSQL,
    "mariadb": _MYSQL,
    "oracle": ("SET TRANSACTION READ ONLY",),
    "sqlite": ("PRAGMA query_only = ON", "BEGIN"),
}
"""What makes a transaction see one state and change nothing. Every one is rolled back besides."""

_PACKAGES = {
    "psycopg": 'Knockon with "[postgres]"',
    "psycopg2": "psycopg2-binary",
    "mysqldb": "mysqlclient",
    "mysqlconnector": "mysql-connector-python",
    "mariadbconnector": "mariadb",
}
"""What to install for a driver, where that is not its name."""

_SECRET = re.compile(r"pass|pwd|secret|token|key|odbc_connect", re.IGNORECASE)
_STREAMED = {"stream_results": True, "max_row_buffer": CHUNK_ROWS}


def from_sql(
    database: str | sa.URL | sa.Engine,
    tables: Mapping[str, str] | str | None = None,
    queries: Mapping[str, str] | str | None = None,
) -> Frames | pd.DataFrame:
    """Tables to load, from a SQLAlchemy URL or engine.

    `tables` gives the database's table or view for each of Knockon's, and `queries` the SQL for
    each. One name or query alone is a flat table. With neither, the tables that have Knockon's
    names are read. The password may be in KNOCKON_SOURCE_PASSWORD.
    """
    named, asked = _by_table(tables), _by_table(queries)
    wanted = [*named, *asked]
    if len(set(wanted)) < len(wanted) or ("" in wanted and len(wanted) > 1):
        raise InputError("Give one table or query for each of Knockon's tables, or one flat one.")
    check_table_names(filter(None, wanted))
    engine = database if isinstance(database, sa.Engine) else _engine(_address(database))
    address, frames = engine.url, {}
    with _reading(engine) as connection:
        for table, name in (named if wanted else _own_tables(connection)).items():
            origin = f"table {quote(name)}"
            with _explaining(address, origin):
                everything = sa.select(sa.text("*")).select_from(_table(connection, name))
                result = connection.execute(everything, execution_options=_STREAMED)
                frames[table or table_named(name) or ""] = _frame(origin, result)
        for table, query in asked.items():
            origin = f"the query for {table}" if table else "the query"
            with _explaining(address, origin):
                as_typed = {**_STREAMED, "no_parameters": True}
                result = connection.exec_driver_sql(query, execution_options=as_typed)
                frames[table] = _frame(origin, result)
    return frames.get("", frames)


def _by_table(given: Mapping[str, str] | str | None) -> dict[str, str]:
    return {"": given} if isinstance(given, str) else dict(given or {})


def _address(url: str | sa.URL) -> sa.URL:
    passwords.check_address(str(url))
    try:
        address = sa.make_url(url)
    except (sa.exc.ArgumentError, ValueError):
        raise InputError(
            "That is no database's address. Write one like postgresql://user@host/database."
        ) from None
    if address.drivername in ("postgres", "postgresql"):
        query = {"connect_timeout": "15", **address.query}
        address = address.set(drivername="postgresql+psycopg", query=query)
    if address.get_backend_name() != "sqlite":
        return address.set(password=address.password or passwords.from_environment())
    if "uri" not in address.query and not Path(address.database or "").is_file():
        raise refusal(address.database or "", "There is no such SQLite file.")
    return address


def _engine(address: sa.URL) -> sa.Engine:
    try:
        return sa.create_engine(address, poolclass=sa.NullPool)
    except sa.exc.NoSuchModuleError:
        raise InputError(
            f"SQLAlchemy has no dialect {quote(address.drivername)}. Correct the address, or "
            "install the package that adds it."
        ) from None
    except ImportError:
        backend, driver = address.get_backend_name(), address.get_driver_name()
        package = _PACKAGES.get(driver, driver)
        raise InputError(f"Reading from {backend} needs its driver: install {package}.") from None
    except (sa.exc.ArgumentError, ValueError) as error:
        raise InputError(f"The address cannot be used: {_cause(address, error)}") from None


@contextmanager
def _reading(engine: sa.Engine) -> Iterator[sa.Connection]:
    address, backend = engine.url, engine.url.get_backend_name()
    try:
        connection = engine.connect()
    except Exception as error:  # drivers' errors share no base class
        raise Unavailable(f"Cannot open the {backend} database: {_cause(address, error)}") from None
    with connection, _explaining(address, "the database"):
        if backend == "postgresql":  # The caller's engine may commit each statement.
            connection.execution_options(isolation_level="REPEATABLE READ")
        try:
            for statement in _READ_ONLY.get(backend, ()):
                connection.exec_driver_sql(statement)
            yield connection
        finally:
            if backend == "sqlite":  # Its setting would outlast the transaction.
                connection.exec_driver_sql("PRAGMA query_only = OFF")


@contextmanager
def _explaining(address: sa.URL, origin: str) -> Iterator[None]:
    try:
        yield
    except KnockonError:
        raise
    except Exception as error:
        if getattr(error, "connection_invalidated", False):
            raise Unavailable(f"The database went away: {_cause(address, error)}") from None
        raise refusal(origin, f"cannot be read: {_cause(address, error)}") from None


def _cause(address: sa.URL, error: Exception) -> str:
    """The first line of the driver's own message."""
    in_query = (
        v for key, vs in address.normalized_query.items() if _SECRET.search(key) for v in vs
    )
    secrets = [address.password, *in_query]
    secrets += re.findall(r"(?i)(?:pwd|password)=\{?([^;}]+)", ";".join(filter(None, secrets)))
    message = passwords.hidden(str(getattr(error, "orig", None) or error), secrets)
    return message.strip().partition("\n")[0][:500]


def _table(connection: sa.Connection, name: str) -> sa.TableClause:
    """A name is looked up, as it stands or as `schema.table`, and is never read as SQL."""
    inspector = sa.inspect(connection)
    if inspector.has_table(name):
        return sa.table(name)
    schema, _, table = name.partition(".")
    if table and schema in inspector.get_schema_names() and inspector.has_table(table, schema):
        return sa.table(table, schema=schema)
    raise InputError(f"The database has no table {quote(name)}. {_offer(connection)}")


def _own_tables(connection: sa.Connection) -> dict[str, str]:
    """One that only looks like a table of Knockon's stops the load, as a file would."""
    names, found = _names(connection), dict[str, str]()
    for name in names:
        if (table := table_named(name)) and found.setdefault(table, name) != name:
            raise InputError(f"Both {listing([found[table], name])} are {table}. Name the tables.")
    for name in names:
        table = EVERYDAY_TITLES.get(squash(name)) or table_resembled(name)
        if table and table not in found:
            raise InputError(
                f"The table {quote(name)} looks like {table}. Name each table to read, as in "
                f"--table {table}={name}. {_offer(connection)}"
            )
    if not found:
        raise InputError(
            f"No table is called {', '.join(LAYOUTS)}. Name each table to read, as in "
            f"--table entities=NAME. {_offer(connection)}"
        )
    return found


def _names(connection: sa.Connection) -> list[str]:
    inspector = sa.inspect(connection)
    return sorted({*inspector.get_table_names(), *inspector.get_view_names()})


def _offer(connection: sa.Connection) -> str:
    return f"The database has {listing(_names(connection), most=30) or 'no tables'}."


def _frame(origin: str, result: sa.CursorResult) -> pd.DataFrame:
    with result:
        if not result.returns_rows:
            raise refusal(origin, "gives no rows. Write a SELECT.")
        rows = (row for chunk in result.partitions(CHUNK_ROWS) for row in chunk)
        return from_rows(origin, list(result.keys()), rows)
