"""Every list is paged in the same way, and can be downloaded whole as CSV or XLSX."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Generic, Literal, TypeVar
from urllib.parse import quote

import pandas as pd
from fastapi import Depends, Query, Response
from pydantic import BaseModel

from graphstore.errors import InputError
from graphstore.table_files import csv_bytes, xlsx_bytes
from graphstore.views import Page, Span
from workers.plain import json_ready

LONGEST_PAGE = 1_000
LONGEST_DOWNLOAD = 1_000_000

_WRITERS = {
    "csv": (csv_bytes, "text/csv; charset=utf-8"),
    "xlsx": (xlsx_bytes, "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"),
}
_DATES = ("date", "as_of", "as_of_before", "available")

Item = TypeVar("Item")
Offset = Annotated[int, Query(ge=0, le=10**9)]
Limit = Annotated[int, Query(ge=1, le=LONGEST_PAGE)]
Format = Annotated[
    Literal["json", "csv", "xlsx"], Query(description="As a file, it is all rows and not a page.")
]


class Paged(BaseModel, Generic[Item]):
    items: list[Item]
    total: int
    offset: int
    limit: int


@dataclass(frozen=True)
class Wanted:
    """Which part of a list is wanted, and in what form."""

    span: Span
    format: str

    def of_page(self, page: Page, title: str, columns: Sequence[str] = ()) -> Any:
        """`columns` come first in a file, in this order."""
        if self.format == "json":
            return {"items": page.items, "total": page.total, **vars(self.span)}
        _check_length(page.total)
        frame = pd.DataFrame(page.items)
        frame = frame.reindex(columns=[*columns, *sorted(set(frame.columns) - set(columns))])
        for column in frame.columns.intersection(_DATES):
            frame[column] = pd.to_datetime(frame[column], format="ISO8601").astype("datetime64[s]")
        return download(frame, title, self.format)

    def of_rows(self, rows: list[dict[str, Any]], title: str) -> Any:
        shown = rows[self.span.offset : self.span.offset + self.span.limit]
        return self.of_page(Page(shown, len(rows)), title, list(rows[0]) if rows else ())

    def of_frame(self, frame: pd.DataFrame, title: str) -> Any:
        if self.format != "json":
            return download(frame, title, self.format)
        shown = frame.iloc[self.span.offset : self.span.offset + self.span.limit]
        return self.of_page(Page(json_ready(shown), len(frame)), title)


async def _wanted(offset: Offset = 0, limit: Limit = 100, format: Format = "json") -> Wanted:
    return Wanted(Span(offset, limit) if format == "json" else Span(0, LONGEST_DOWNLOAD), format)


Listing = Annotated[Wanted, Depends(_wanted)]


def download(frame: pd.DataFrame, title: str, format: str) -> Response:
    _check_length(len(frame))
    write, media_type = _WRITERS[format]
    name = quote(f"{title}.{format}", safe="")
    headers = {"Content-Disposition": f"attachment; filename*=UTF-8''{name}"}
    return Response(write(frame), headers=headers, media_type=media_type)


def _check_length(rows: int) -> None:
    if rows > LONGEST_DOWNLOAD:
        raise InputError(
            f"A download has at most {LONGEST_DOWNLOAD:,} rows, and this has {rows:,}. "
            "Narrow it, page through it, or use the command line."
        )
