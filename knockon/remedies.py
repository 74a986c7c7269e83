"""From Python: what to do about a shock, and networks that are known only by their totals."""

from typing import Any

from knockon.analysis import OneTable, analysed
from knockon.contagion.result import Result
from knockon.library import documented
from knockon.workers.operations import table


@documented(table.REVERSE)
def reverse(target: str, portfolio: str | None = None, **options: Any) -> Result:
    """Gives the tables `shock`, which `stress` takes, `route` and `entities`."""
    return analysed(table.REVERSE, portfolio, target=target, **options)


@documented(table.SUPPORT)
def support(shock: OneTable, portfolio: str | None = None, **options: Any) -> Result:
    """Gives the tables `plan` and `entities`."""
    return analysed(table.SUPPORT, portfolio, shock=shock, **options)


@documented(table.MITIGATE)
def mitigate(lender: str, borrower: str, portfolio: str | None = None, **options: Any) -> Result:
    """Gives the table `entities`."""
    return analysed(table.MITIGATE, portfolio, lender=lender, borrower=borrower, **options)


@documented(table.RECONSTRUCT)
def reconstruct(shock: OneTable, portfolio: str | None = None, **options: Any) -> Result:
    """Gives the tables `entities`, `networks` and `estimated_loans`."""
    return analysed(table.RECONSTRUCT, portfolio, shock=shock, **options)
