"""Stored analyses from Python: reopening, rerunning and comparing them, and retention."""

from typing import Any

import pandas as pd

from knockon.analysis import analysed
from knockon.contagion.result import Result
from knockon.graphstore.portfolios import find
from knockon.library import documented, warn
from knockon.services.connect import acting_person, model_store, open_store
from knockon.workers.operations import table
from knockon.workers.operations.analyses import keeping, reading


@documented(table.ANALYSES)
def analyses(portfolio: str | None = None, **options: Any) -> pd.DataFrame:
    chosen = table.ANALYSES.options.of(**options)
    with open_store() as store:
        rows = reading.listing(store, find(store, portfolio), chosen.kind)
    return pd.DataFrame(rows, columns=reading.LISTED)


@documented(table.REOPEN)
def reopen(analysis: str, portfolio: str | None = None, **options: Any) -> Result:
    chosen = table.REOPEN.options.of(analysis=analysis, **options)
    with open_store() as store:
        return reading.Reopened.of(store, model_store(), portfolio, chosen.analysis).result()


@documented(table.RERUN)
def rerun(analysis: str, portfolio: str | None = None, **options: Any) -> Result:
    """Gives what `stress` gives."""
    return analysed(table.RERUN, portfolio, analysis=analysis, **options)


@documented(table.COMPARE_STRESS)
def compare_stress(first: str, second: str, portfolio: str | None = None, **options: Any) -> Result:
    """Gives the table `entities`, and the totals as `summary["figures"]`."""
    chosen = table.COMPARE_STRESS.options.of(first=first, second=second, **options)
    with open_store() as store:
        result = reading.compare(store, model_store(), portfolio, chosen)
    warn(result.summary["cautions"])
    return result


@documented(table.MARK_ANALYSIS)
def mark_analysis(analysis: str, portfolio: str | None = None, **options: Any) -> dict[str, Any]:
    """Gives its row of `analyses`."""
    chosen = table.MARK_ANALYSIS.options.of(analysis=analysis, **options)
    with open_store() as store:
        return keeping.mark(store, portfolio, chosen)


@documented(table.DELETE_ANALYSIS)
def delete_analysis(analysis: str, portfolio: str | None = None, **options: Any) -> None:
    chosen = table.DELETE_ANALYSIS.options.of(analysis=analysis, **options)
    with open_store() as store:
        keeping.delete_analysis(store, model_store(), portfolio, chosen, acting_person(store))


@documented(table.DELETE_MODEL)
def delete_model(model: str, portfolio: str | None = None, **options: Any) -> None:
    chosen = table.DELETE_MODEL.options.of(model=model, **options)
    with open_store() as store:
        keeping.delete_model(store, model_store(), portfolio, chosen, acting_person(store))


@documented(table.RETENTION)
def retention(portfolio: str | None = None, **options: Any) -> dict[str, Any]:
    table.RETENTION.options.of(**options)
    with open_store() as store:
        return keeping.policy(find(store, portfolio))


@documented(table.SET_RETENTION)
def set_retention(portfolio: str | None = None, **options: Any) -> dict[str, Any]:
    """Gives the policy as it now is."""
    chosen = table.SET_RETENTION.options.of(**options)
    with open_store() as store:
        return keeping.set_policy(store, portfolio, chosen, acting_person(store))


@documented(table.PRUNE)
def prune(portfolio: str | None = None, **options: Any) -> list[str]:
    """Gives their ids."""
    chosen = table.PRUNE.options.of(**options)
    with open_store() as store:
        return keeping.prune(store, model_store(), portfolio, chosen, acting_person(store))[
            "expired"
        ]
