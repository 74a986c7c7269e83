"""The tables of jobs and of stored analyses: filtered, sorted, and then paged or downloaded."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any

import pandas as pd
from fastapi import Depends, Query

from knockon.api.lists import Listing
from knockon.contagion.reports.wording import origin
from knockon.portfolio.errors import InputError


@dataclass(frozen=True)
class WantedRows:
    wanted: Listing
    order: Annotated[str | None, Query(description="A column; with a `-`, descending.")] = None
    having: Annotated[
        str | None, Query(description="Only rows that have a value in this column.")
    ] = None
    equal: Annotated[
        str | None,
        Query(description="With `having`: only rows with this value there, such as true."),
    ] = None

    def of(self, rows: pd.DataFrame, title: str, summary: Mapping[str, Any]) -> Any:
        """A file leaves the page behind, so its last column says what it is the result of."""
        rows = self._chosen(rows)
        if self.wanted.format != "json" and summary.get("description"):
            rows = rows.assign(result_of=f"{summary['description']} For {origin(dict(summary))}.")
        return self.wanted.of_frame(rows, title)

    def _chosen(self, rows: pd.DataFrame) -> pd.DataFrame:
        order, having = self.order, self.having
        for column in filter(None, (order and order.removeprefix("-"), having)):
            if column not in rows:
                raise InputError(f"There is no column {column!r}. There are: {', '.join(rows)}.")
        if having:
            rows = rows[rows[having].notna()]
        if having and self.equal is not None:
            rows = rows[rows[having].map(_as_text) == self.equal]
        if not order or order == "-":
            return rows
        try:
            by, ascending = order.removeprefix("-"), order[0] != "-"
            return rows.sort_values(by, ascending=ascending, kind="stable")
        except (TypeError, ValueError):
            raise InputError(f"The values of {order!r} have no order.") from None


Rows = Annotated[WantedRows, Depends()]


def titled(portfolio: str, summary: Mapping[str, Any], table: str) -> str:
    """The name of the file of a stored analysis's table."""
    return " ".join(filter(None, [portfolio, summary["analysis"], summary["name"], table]))


def _as_text(value: object) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)
