"""Scenarios and credit memos from Python."""

from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd

from knockon.contagion.result import Result
from knockon.library import documented, warn
from knockon.services.connect import acting_person, open_cluster, open_store
from knockon.workers.operations import table
from knockon.workers.operations.contagion.orders import result_of
from knockon.workers.operations.scenarios import keeping

Rows: TypeAlias = str | Path | pd.DataFrame | list[dict[str, Any]]


@documented(table.SAVE_SCENARIO)
def save_scenario(
    name: str, rows: Rows | None = None, portfolio: str | None = None, **options: Any
) -> dict[str, Any]:
    """Gives the scenario as it was understood."""
    whole = Path(rows) if isinstance(rows, str) else rows
    chosen = table.SAVE_SCENARIO.options.of(name=name, rows=whole, **options)
    with open_store() as store:
        return keeping.save(store, portfolio, chosen, acting_person(store))


@documented(table.SCENARIOS)
def scenarios(portfolio: str | None = None, **options: Any) -> pd.DataFrame:
    table.SCENARIOS.options.of(**options)
    with open_store() as store:
        return pd.DataFrame(keeping.listed(store, portfolio), columns=keeping.LISTED)


@documented(table.SCENARIO)
def scenario(name: str, portfolio: str | None = None, **options: Any) -> dict[str, Any]:
    """`save_scenario` takes its `rows` back."""
    chosen = table.SCENARIO.options.of(name=name, **options)
    with open_store() as store:
        return keeping.shown(store, portfolio, chosen.name)


@documented(table.DELETE_SCENARIO)
def delete_scenario(name: str, portfolio: str | None = None, **options: Any) -> None:
    chosen = table.DELETE_SCENARIO.options.of(name=name, **options)
    with open_store() as store:
        keeping.delete(store, portfolio, chosen.name)


@documented(table.RUN_SCENARIO)
def run_scenario(name: str, portfolio: str | None = None, **options: Any) -> Result:
    """Gives the tables `firms`, `migration` and `industries`, and a summary."""
    operation = table.RUN_SCENARIO
    chosen = operation.options.of(name=name, **options)
    with open_cluster() as cluster, cluster.run(operation.order(cluster, portfolio, chosen)) as job:
        result = result_of(job)
    warn([result.summary["unvalidated"], *result.summary["notices"]])
    return result


@documented(table.MEMO)
def memo(firm: str, portfolio: str | None = None, **options: Any) -> str:
    """Gives the page's HTML."""
    chosen = table.MEMO.options.of(firm=firm, **options)
    with (
        open_cluster() as cluster,
        cluster.run(table.MEMO.order(cluster, portfolio, chosen)) as job,
    ):
        warn(job.result["notices"])
        return str(job.result["html"])
