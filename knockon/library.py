"""Knockon from Python: data in and out. These functions use the same services as the commands."""

import inspect
import warnings
from collections.abc import Callable, Iterable
from datetime import date
from typing import Any, TypeAlias, TypeVar

import pandas as pd

from knockon import sources
from knockon.graphstore import exchange, foreign
from knockon.graphstore.facts.loading import Loaded
from knockon.graphstore.facts.pull import pull
from knockon.graphstore.facts.undoing import Undone
from knockon.graphstore.query import read_only
from knockon.portfolio.files import problems
from knockon.portfolio.snapshot import Snapshot
from knockon.portfolio.sources import graphs
from knockon.portfolio.timeline import HORIZON_MONTHS, asof
from knockon.services.connect import acting_person, open_cluster, open_store
from knockon.workers.operations.data.options import LoadOptions
from knockon.workers.operations.data.overview import notices_for_query
from knockon.workers.operations.options import AS_OF, Flag, Options
from knockon.workers.operations.table import LOAD, UNDO, Operation

Function = TypeVar("Function", bound=Callable[..., Any])

Source: TypeAlias = sources.Source

from_sql, from_neo4j = sources.from_sql, foreign.from_neo4j
from_networkx = graphs.from_networkx
from_py2neo = exchange.from_py2neo
InvalidInput = problems.InvalidInput


def documented(operation: Operation[Any]) -> Callable[[Function], Function]:
    """Spell out a function's `**options`, in its signature and its docstring. It runs as before."""

    def document(function: Function) -> Function:
        signature = inspect.signature(function)
        *own, _ = signature.parameters.values()
        fields = operation.options.listed()
        keywords = [
            inspect.Parameter(
                name,
                inspect.Parameter.KEYWORD_ONLY,
                default=inspect.Parameter.empty if field.is_required() else field.default,
                annotation=field.annotation,
            )
            for name, field in fields.items()
            if name not in signature.parameters and not Flag.of(field).positional
        ]
        whole = signature.replace(parameters=[*own, *keywords])
        helps = [
            f"{name}: {fields[name].description}" for name in whole.parameters if name in fields
        ]
        parts = [operation.help, inspect.getdoc(function), "\n".join(helps)]
        function.__doc__ = "\n\n".join(filter(None, parts))
        function.__signature__ = whole  # type: ignore[attr-defined]
        return function

    return document


@documented(LOAD)
def load(source: Source, portfolio: str, **options: Any) -> Loaded:
    """`source` is a path, DataFrames by table name, one flat DataFrame, a SQLAlchemy URL or
    engine, or a networkx graph. For queries, see `from_sql` and `from_neo4j`.
    """
    read = sources.read_for(portfolio, source, LoadOptions.of(**options))
    with open_store() as store:
        return read.apply(store, by=acting_person(store))


@documented(UNDO)
def undo(revision: int, portfolio: str | None = None, **options: Any) -> Undone:
    chosen = UNDO.options.of(revision=revision, **options)
    with open_cluster() as cluster, cluster.run(UNDO.order(cluster, portfolio, chosen)) as job:
        return Undone.from_dict(job.result)


def cypher(query: str, /, **parameters: Any) -> pd.DataFrame:
    """The rows of a query that only reads. Dates come as ISO text."""
    with open_store() as store:
        answer = read_only(store, query, parameters)
        warn([*answer.warnings, *notices_for_query(store, query, parameters)])
    return pd.DataFrame(answer.rows, columns=answer.columns)


def tables(
    portfolio: str, *, as_of: str | None = None, revision: int | None = None
) -> dict[str, pd.DataFrame]:
    """The portfolio's tables that have rows, as known on a day or as of an earlier load."""
    snapshot = snapshot_of(portfolio, as_of, revision=revision)
    return {name: rows.copy() for name, rows in snapshot.frames() if len(rows)}


def warn(notices: Iterable[str | None], depth: int = 1) -> None:
    """What a command would print as a warning, attributed to the user's line, `depth` calls up."""
    for notice in filter(None, notices):
        warnings.warn(notice, stacklevel=2 + depth)


class _Day(Options, frozen=True):
    as_of: date | None = AS_OF


def snapshot_of(
    portfolio: str, as_of: str | None, revision: int | None = None, horizon: int = HORIZON_MONTHS
) -> Snapshot:
    day = _Day.of(as_of=as_of).as_of
    with open_store() as store:
        snapshot = pull(store, portfolio, revision=revision)
    return snapshot if day is None else asof.as_of(snapshot, pd.Timestamp(day), horizon)
