"""Names from Python: finding firms by them, and deciding which are one firm."""

from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd

from knockon.library import documented, warn
from knockon.portfolio.files import ReadOptions
from knockon.services.connect import open_cluster, open_store
from knockon.workers.operations import table
from knockon.workers.operations.names import deciding, matching
from knockon.workers.operations.names.options import MatchOptions
from knockon.workers.operations.options import as_source

Rows: TypeAlias = str | Path | pd.DataFrame | list[dict[str, Any]]


@documented(table.MATCH)
def match(
    names: Rows, portfolio: str | None = None, *, against: Rows | None = None, **options: Any
) -> pd.DataFrame:
    """Gives a row for each row of `names`. With `against`, it needs no service."""
    chosen = MatchOptions.of(names=_whole(names), against=_whole(against), **options)
    found = matched(chosen, portfolio, ReadOptions())
    is_aligned = isinstance(names, pd.DataFrame) and len(names) == len(found)
    return found.set_axis(names.index) if is_aligned else found  # type: ignore[union-attr]


def matched(options: MatchOptions, portfolio: str | None, reading: ReadOptions) -> pd.DataFrame:
    """`reading` says how to read the names, and not the table that they are looked for in."""
    names = matching.read_firms(as_source(options.names), reading)
    if options.against is not None:
        return matching.in_table(names, matching.read_firms(as_source(options.against)))
    with open_store() as store:
        return matching.in_portfolio(store, portfolio, names)


@documented(table.ALIASES)
def aliases(portfolio: str | None = None, **options: Any) -> pd.DataFrame:
    """Change a `decision` to match or new, and give the rows to `decide_aliases`."""
    chosen = table.ALIASES.options.of(**options)
    with open_store() as store:
        return deciding.listed(store, portfolio, chosen.decision)


@documented(table.DECIDE_ALIASES)
def decide_aliases(
    answers: Rows | None = None, portfolio: str | None = None, **options: Any
) -> dict[str, Any]:
    """Gives what was `decided`, how many firms were `merged`, and the `revision`."""
    return _result(table.DECIDE_ALIASES, portfolio, answers=_whole(answers), **options)


@documented(table.UNDO_ALIAS)
def undo_alias(name: str, portfolio: str | None = None, **options: Any) -> dict[str, Any]:
    """Facts that were merged stay so until the files are loaded again."""
    return _result(table.UNDO_ALIAS, portfolio, name=name, **options)


def _result(
    operation: table.JobOperation[Any], portfolio: str | None, /, **options: Any
) -> dict[str, Any]:
    chosen = operation.options.of(**options)
    with open_cluster() as cluster, cluster.run(operation.order(cluster, portfolio, chosen)) as job:
        warn(job.result["notes"], depth=2)
        return job.result


def _whole(rows: Rows | None) -> Rows | None:
    return Path(rows) if isinstance(rows, str) else rows
