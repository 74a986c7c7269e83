"""What the command line and Python can load: files, DataFrames, databases and graphs.

Only these two doors reach a database. The server and the workers never import this module.
"""

import os
import re
import sys
from collections.abc import Mapping
from typing import TYPE_CHECKING, TypeAlias

import pandas as pd

from knockon.graphstore import foreign
from knockon.portfolio.errors import InputError
from knockon.portfolio.files import sources as files
from knockon.portfolio.sources.graphs import from_networkx
from knockon.services.connect import has_store, open_store
from knockon.workers.operations.data.loading import Load
from knockon.workers.operations.data.options import LoadOptions, TablesFormat

if TYPE_CHECKING:
    from networkx import Graph
    from sqlalchemy import URL, Engine

Source: TypeAlias = "files.Source | URL | Engine | Graph"
ByTable: TypeAlias = Mapping[str, str] | str | None
Frames: TypeAlias = Mapping[str, pd.DataFrame] | pd.DataFrame

_ADDRESS = re.compile(r"://|^[\w+]{2,}:.*@|\b(password|pwd)\s*=", re.IGNORECASE)
"""A mistyped one too, since "there is no such file" would repeat its password."""


def read_for(portfolio: str, source: Source, options: TablesFormat) -> Load:
    """Read and check a source. This stores nothing, and on first use starts no service."""
    given = options.model_dump(include=set(LoadOptions.model_fields))
    if (networkx := sys.modules.get("networkx")) and isinstance(source, networkx.Graph):
        source = from_networkx(source, given.pop("relation_type", None))
    chosen, tables = LoadOptions.of(**given), _as_tables(source)
    if not (chosen.append or has_store()):
        return Load.read(None, portfolio, tables, chosen)
    with open_store() as store:
        return Load.read(store, portfolio, tables, chosen)


def is_address(text: str) -> bool:
    return bool(_ADDRESS.search(text)) and not os.path.exists(text)  # noqa: PTH110


def from_address(url: str, tables: ByTable = None, queries: ByTable = None) -> Frames:
    if url.partition(":")[0].lower() not in foreign.SCHEMES:
        return from_sql(url, tables, queries)
    if tables:
        raise InputError("Neo4j has no tables to name. Give a --query for each of Knockon's.")
    return foreign.from_neo4j(url, queries or {})


def from_sql(
    database: "str | URL | Engine", tables: ByTable = None, queries: ByTable = None
) -> Frames:
    """Tables to load, from a SQLAlchemy URL or engine.

    `tables` gives the database's table or view for each of Knockon's, and `queries` the SQL for
    each. One name or query alone is a flat table. With neither, the tables that have Knockon's
    names are read. The password may be in KNOCKON_SOURCE_PASSWORD.
    """
    from knockon.portfolio.sources import sql

    return sql.from_sql(database, tables, queries)


def _as_tables(source: Source) -> files.Source:
    """Whoever holds an engine has imported its library, and nobody else need."""
    if isinstance(source, str | os.PathLike) and is_address(os.fspath(source)):
        return from_address(os.fspath(source))
    if (sql := sys.modules.get("sqlalchemy")) and isinstance(source, sql.Engine | sql.URL):
        return from_sql(source)
    return source
