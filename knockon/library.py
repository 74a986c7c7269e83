"""Knockon from Python. These functions use the same services as the command line."""

from collections.abc import Callable, Mapping
from os import PathLike
from typing import TYPE_CHECKING, Any, TypeAlias

import pandas as pd

from graphstore import exchange, loading
from graphstore.errors import InputError
from graphstore.inputs import ReadOptions, Summary, problems, read_tables
from graphstore.loading import Loaded, Mode
from graphstore.pull import pull
from graphstore.snapshot import Snapshot
from graphstore.timeline import asof
from knockon.services.connect import open_store
from workers.portfolios import what_is_stored

if TYPE_CHECKING:
    import networkx as nx
    import py2neo

Source: TypeAlias = str | PathLike[str] | pd.DataFrame | Mapping[str, pd.DataFrame]

from_py2neo = exchange.from_py2neo
InvalidInput = problems.InvalidInput


def load(
    source: Source,
    portfolio: str,
    *,
    append: bool = False,
    replace: bool = False,
    dry_run: bool = False,
    **options: Any,
) -> Loaded:
    """Load a path, DataFrames by table name, or one flat DataFrame, as `knockon load` does.

    `options` say how to read it: `id`, `date`, `label`, `positive`, `columns`, `kinds`,
    `encoding`, `decimal` and `date_order`.
    """
    reading = ReadOptions(**options)
    _, loaded = load_source(
        source, portfolio, reading, append=append, replace=replace, dry_run=dry_run
    )
    return loaded


def load_source(
    source: Source,
    portfolio: str,
    options: ReadOptions,
    *,
    append: bool,
    replace: bool,
    dry_run: bool,
    say: Callable[[str], None] = lambda stage: None,
) -> tuple[Summary, Loaded]:
    if append and replace:
        raise InputError("Choose one: --append merges, and --replace makes the portfolio equal.")
    stored = None
    if append:
        with open_store() as store:
            stored = what_is_stored(store, portfolio)
    reading = read_tables(source, options, stored)
    mode = Mode.APPEND if append else Mode.REPLACE if replace else Mode.MATCH
    with open_store() as store:
        loaded = loading.load(store, portfolio, reading.tables, mode, dry_run=dry_run, progress=say)
    return reading.summary, loaded


def tables(
    portfolio: str, *, as_of: str | None = None, revision: int | None = None
) -> dict[str, pd.DataFrame]:
    """The portfolio's tables that have rows, as known on a day or as of an earlier load."""
    return {
        name: rows for name, rows in _snapshot(portfolio, as_of, revision).frames() if len(rows)
    }


def to_networkx(portfolio: str, *, as_of: str | None = None) -> "nx.MultiDiGraph":
    """The portfolio's entities and relations."""
    return exchange.to_networkx(_snapshot(portfolio, as_of))


def to_py2neo(portfolio: str, *, as_of: str | None = None) -> "py2neo.Subgraph":
    """The portfolio's entities and relations. Needs the `py2neo` extra."""
    return exchange.to_py2neo(_snapshot(portfolio, as_of))


def _snapshot(portfolio: str, as_of: str | None, revision: int | None = None) -> Snapshot:
    with open_store() as store:
        snapshot = pull(store, portfolio, revision=revision)
    return snapshot if as_of is None else asof.as_of(snapshot, pd.Timestamp(as_of))
