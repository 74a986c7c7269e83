"""Headers that take two or three rows."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate

import numpy as np

from knockon.portfolio.files import synonyms
from knockon.portfolio.files.cells import (
    NO_VALUE,
    among,
    blank,
    filled,
    is_numeric,
    is_text,
    to_text,
    trim,
)
from knockon.portfolio.files.dates import read_dates
from knockon.portfolio.files.everyday import item_named
from knockon.portfolio.files.margins import is_row_of_units
from knockon.portfolio.files.names import squash
from knockon.portfolio.files.numbers import read_numbers
from knockon.portfolio.files.sheet import Sheet, caption, spell
from knockon.portfolio.tables import Kind

MOST_ROWS = 3
_PROBE = 20
_ID_HEADERS = frozenset({"id"}).union(*synonyms.IDS)


def with_whole_headers(sheet: Sheet) -> Sheet:
    """The sheet, already without empty rows, with one header for each column."""
    if sheet.typed:
        return sheet
    sheet = _with_groups_above(sheet)
    for _ in range(MOST_ROWS - 1):
        if len(sheet.rows) < 2 or not _names_figures(sheet):
            break
        cells = _row(sheet, 0)
        first = next(at for at, header in enumerate(sheet.headers) if header or cells[at])
        if is_row_of_units(cells[first:]):
            break
        if not cells[first] or not sheet.headers[first]:
            spread = _spread(sheet.headers, cells)
            headers = [" ".join(filter(None, pair)) for pair in zip(spread, cells, strict=True)]
            columns = [replace(c, header=h) for c, h in zip(sheet.columns, headers, strict=True)]
            note = f"Read row {sheet.rows[0]} as the rest of the header."
        elif squash(cells[first]) in _ID_HEADERS or is_row_of_units(_row(sheet, 1)[first:]):
            pairs = zip(sheet.columns, cells, strict=True)
            columns = [replace(c, aliases=(*c.aliases, cell)) for c, cell in pairs]
            note = f"Read row {sheet.rows[0]} as other names for the columns."
        else:
            break
        sheet = replace(sheet, columns=columns).without(sheet.rows == sheet.rows[0], note)
    return sheet


def _with_groups_above(sheet: Sheet) -> Sheet:
    """The row above the header is part of it, if it tells headers apart or completes an item."""
    above = [cell.strip() for cell in sheet.above[: len(sheet.columns)]]
    above += [""] * (len(sheet.columns) - len(above))
    if not any(above[1:]):
        return sheet
    pairs = zip(_spread(above, sheet.headers), sheet.headers, strict=True)
    headers = [f"{group} {header}".strip() if header else "" for group, header in pairs]
    if _distinct(headers) <= _distinct(sheet.headers) and _items(headers) <= _items(sheet.headers):
        return sheet
    kept = {"date", *_ID_HEADERS}.union(*synonyms.DATES)
    columns = [
        column if squash(column.header) in kept else replace(column, header=header)
        for column, header in zip(sheet.columns, headers, strict=True)
    ]
    captions = [text for text in sheet.captions if text != caption(above)]
    notes = [*sheet.notes, "Read the row above the header as the start of it."]
    return replace(sheet, columns=columns, captions=captions, notes=notes)


def _spread(groups: Sequence[str], below: Sequence[str]) -> list[str]:
    """A group's name also holds for the unnamed columns after it that have a word below."""
    pairs = zip(map(str.strip, groups), below, strict=True)
    return [
        group
        for group, _ in accumulate(
            pairs,
            lambda left, own: own if own[0] or not (own[1] and left[1]) else (left[0], own[1]),
        )
    ]


def _distinct(headers: Sequence[str]) -> int:
    return len({header.strip().casefold() for header in headers} - {""})


def _items(headers: Sequence[str]) -> int:
    return len({item_named(header) for header in headers} - {None})


def _row(sheet: Sheet, at: int) -> list[str]:
    return [(spell(column.cells[at].as_py()) or "").strip() for column in sheet.columns]


def _names_figures(sheet: Sheet) -> bool:
    """Whether the first row has words, or nothing, above every column of figures."""
    worded = False
    for column in sheet.columns:
        if not is_text(column.cells):
            if is_numeric(column.cells):
                return False
            continue
        text = trim(to_text(replace(column, cells=column.cells[:_PROBE]).array()))
        text = blank(text, among(text, NO_VALUE))
        given = filled(text)
        if not given[0]:
            continue
        figures = read_numbers(text).readable() | read_dates(text, Kind.DATE).readable()
        if figures[0]:
            return False
        worded |= bool(2 * np.count_nonzero(figures) >= max(1, np.count_nonzero(given[1:])))
    return worded
