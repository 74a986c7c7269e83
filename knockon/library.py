"""Knockon from Python: data in and out. These functions use the same services as the commands."""

import inspect
import warnings
from collections.abc import Callable, Iterable, Mapping
from datetime import date
from os import PathLike
from typing import Any, TypeAlias, TypeVar

import pandas as pd

from knockon.graphstore import exchange
from knockon.graphstore.facts import loading
from knockon.graphstore.facts.loading import Loaded
from knockon.graphstore.facts.pull import pull
from knockon.graphstore.query import read_only
from knockon.portfolio.files import Summary, problems, read_tables
from knockon.portfolio.snapshot import Snapshot
from knockon.portfolio.timeline import HORIZON_MONTHS, asof
from knockon.services.connect import open_store
from knockon.workers.operations.data.loading import mode_of, what_is_stored
from knockon.workers.operations.data.options import LoadOptions
from knockon.workers.operations.data.overview import notices_for_query
from knockon.workers.operations.options import AS_OF, Flag, Options
from knockon.workers.operations.table import LOAD, Operation
from knockon.workers.runtime.cluster import Progress, unwatched

Function = TypeVar("Function", bound=Callable[..., Any])

Source: TypeAlias = str | PathLike[str] | pd.DataFrame | Mapping[str, pd.DataFrame]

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
    """`source` is a path, DataFrames by table name, or one flat DataFrame."""
    return load_source(source, portfolio, LoadOptions.of(**options))[1]


def load_source(
    source: Source, portfolio: str, options: LoadOptions, progress: Progress = unwatched
) -> tuple[Summary, Loaded]:
    stored = None
    if options.append:
        with open_store() as store:
            stored = what_is_stored(store, portfolio)
    reading = read_tables(source, options.reading(), stored)
    with open_store() as store:
        loaded = loading.load(
            store,
            portfolio,
            reading.tables,
            mode_of(replace=options.replace, append=options.append),
            dry_run=options.dry_run,
            progress=lambda stage: progress(stage, None, None),
        )
    return reading.summary, loaded


def cypher(query: str, /, **parameters: Any) -> pd.DataFrame:
    """The rows of a query that only reads. Dates come as ISO text."""
    with open_store() as store:
        answer = read_only(store, query, parameters)
        warn(notices_for_query(store, query, parameters))
    return pd.DataFrame(answer.rows, columns=answer.columns)


def tables(
    portfolio: str, *, as_of: str | None = None, revision: int | None = None
) -> dict[str, pd.DataFrame]:
    """The portfolio's tables that have rows, as known on a day or as of an earlier load."""
    snapshot = snapshot_of(portfolio, as_of, revision=revision)
    return {name: rows for name, rows in snapshot.frames() if len(rows)}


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
