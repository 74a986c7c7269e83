"""Every list is paged in the same way, and can be downloaded whole as CSV or XLSX."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Annotated, Any, Generic, Literal, TypeVar
from urllib.parse import quote

import pandas as pd
from fastapi import Depends, HTTPException, Query, Response
from pydantic import BaseModel, Field

from knockon.graphstore.views import Page, Span
from knockon.portfolio.errors import InputError
from knockon.portfolio.files.writing import csv_bytes, xlsx_bytes
from knockon.portfolio.plain import json_ready


class Turns:
    """Costly requests take turns, so that they leave memory and threads for the others."""

    def __init__(self, at_once: int, of_what: str) -> None:
        self._free = threading.BoundedSemaphore(at_once)
        self._refusal = f"{at_once} {of_what} are under way. Try again when one has ended."

    @contextmanager
    def one(self) -> Iterator[None]:
        if not self._free.acquire(blocking=False):
            raise HTTPException(429, self._refusal)
        try:
            yield
        finally:
            self._free.release()


LONGEST_PAGE = 1_000
LONGEST_DOWNLOAD = 300_000

_DOWNLOADS = Turns(2, "downloads")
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
    outdated: str | None = Field(None, description="Set if its PDs are older than the data.")
    unvalidated: str | None = Field(None, description="Set if their level is not validated here.")


@dataclass(frozen=True)
class Wanted:
    """Which part of a list is wanted, and in what form."""

    span: Span
    format: str

    def of_view(self, view: Callable[[Span], Page], title: str, columns: Sequence[str] = ()) -> Any:
        """`columns` come first in a file, in this order."""
        if self.format == "json":
            return self._paged(view(self.span))

        whole_list = view(Span(0, 0))
        _check_length(whole_list.total)

        def whole() -> pd.DataFrame:
            frame = pd.DataFrame(view(Span(0, LONGEST_DOWNLOAD)).items)
            frame = frame.reindex(columns=[*columns, *sorted(set(frame.columns) - set(columns))])
            for column in frame.columns.intersection(_DATES):
                frame[column] = frame[column].astype("datetime64[s]")
            return frame

        title += " (PDs older than the data)" * bool(whole_list.outdated)
        title += " (level not validated on this book)" * bool(whole_list.unvalidated)
        return download(whole, title, self.format)

    def of_rows(self, rows: list[dict[str, Any]], title: str) -> Any:
        def view(span: Span) -> Page:
            return Page(rows[span.offset : span.offset + span.limit], len(rows))

        return self.of_view(view, title, list(rows[0]) if rows else ())

    def of_frame(self, frame: pd.DataFrame, title: str) -> Any:
        if self.format != "json":
            return download(lambda: frame, title, self.format)
        shown = frame.iloc[self.span.offset : self.span.offset + self.span.limit]
        return self._paged(Page(json_ready(shown), len(frame)))

    def _paged(self, page: Page) -> dict[str, Any]:
        return vars(page) | vars(self.span)


async def _wanted(offset: Offset = 0, limit: Limit = 100, format: Format = "json") -> Wanted:
    return Wanted(Span(offset, limit), format)


Listing = Annotated[Wanted, Depends(_wanted)]


def download(rows: Callable[[], pd.DataFrame], title: str, format: str) -> Response:
    write, media_type = _WRITERS[format]
    with _DOWNLOADS.one():
        _check_length(len(frame := rows()))
        content = write(frame)
    name = quote(f"{title}.{format}", safe="")
    headers = {"Content-Disposition": f"attachment; filename*=UTF-8''{name}"}
    return Response(content, headers=headers, media_type=media_type)


def _check_length(rows: int) -> None:
    if rows > LONGEST_DOWNLOAD:
        raise InputError(
            f"A download has at most {LONGEST_DOWNLOAD:,} rows, and this has {rows:,}. "
            "Narrow it, page through it, or use the command line."
        )
