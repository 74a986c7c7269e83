"""What `load` and `run` read: a path, or a database."""

import re
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument

from knockon.portfolio.errors import InputError
from knockon.workers.operations.data.options import TablesFormat
from knockon.workers.operations.options import Options, option

if TYPE_CHECKING:
    from knockon.workers.operations.data.loading import Load

Input = Annotated[
    str,
    Argument(
        help="A folder of tables, a workbook, one flat table, or the URL of a SQL database or of "
        "Neo4j. Its password may be in KNOCKON_SOURCE_PASSWORD."
    ),
]

_of_database = partial(option, (), panel="Reading a database")


class Database(Options, frozen=True):
    """These are no operation's options, so that no request or job can hold them."""

    tables: tuple[str, ...] = _of_database(
        "The database's table or view for one of Knockon's.", "--table", metavar="TABLE=NAME"
    )
    queries: tuple[str, ...] = _of_database(
        "The SQL or Cypher that gives one of Knockon's tables.", "--query", metavar="TABLE=QUERY"
    )


def read_input(
    path: str, portfolio: str | None, options: TablesFormat, database: Database
) -> "Load":
    """Nothing is stored yet."""
    from knockon import sources
    from knockon.workers.operations.data.portfolios import name_after

    tables, queries = _by_table("--table", database.tables), _by_table("--query", database.queries)
    if not sources.is_address(path):
        if tables or queries:
            raise InputError("--table and --query need a database's URL in place of the path.")
        return sources.read_for(portfolio or name_after(Path(path)), path, options)
    if portfolio is None:
        raise InputError("Name the portfolio that the database is loaded into, with --portfolio.")
    return sources.read_for(portfolio, sources.from_address(path, tables, queries), options)


def _by_table(flag: str, given: tuple[str, ...]) -> dict[str, str] | str | None:
    """TABLE=VALUE pairs, or one bare value for a flat table."""
    if not given:
        return None
    named = [re.fullmatch(r"\s*(\w+)\s*=(.*)", each, re.DOTALL) for each in given]
    if named == [None]:
        return given[0]
    by_table = {match[1]: match[2] for match in named if match}
    if len(by_table) < len(given):
        raise InputError(f"Give {flag} once for each table, as TABLE=…, or once for a flat one.")
    return by_table
