"""Headers that take two or three rows."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from knockon.portfolio.files import synonyms
from knockon.portfolio.files.cells import (
    NO_VALUE,
    among,
    blank,
    filled,
    is_numeric,
    is_text,
)
from knockon.portfolio.files.dates import read_dates
from knockon.portfolio.files.everyday import item_named
from knockon.portfolio.files.margins import is_row_of_units
from knockon.portfolio.files.names import squash
from knockon.portfolio.files.numbers import read_numbers
from knockon.portfolio.files.reshaping import is_period
from knockon.portfolio.files.sheet import Column, Sheet, caption, extent, spell
from knockon.portfolio.tables import Kind

MOST_ROWS = 3
_PROBE = 20
_ID_HEADERS = frozenset({"id"}).union(*synonyms.IDS)
_KEY_HEADERS = _ID_HEADERS.union({"date"}, *synonyms.DATES)


def with_whole_headers(sheet: Sheet) -> Sheet:
    """The sheet, already without empty rows, with one header for each column."""
    if sheet.typed:
        return sheet
    sheet = _with_groups_above(_below_groups(sheet))
    for _ in range(MOST_ROWS - 1):
        if len(sheet.rows) < 2 or not any(cells := _row(sheet, 0)):
            break
        first = next(at for at, header in enumerate(sheet.headers) if header or cells[at])
        ids = (at for at, column in enumerate(sheet.columns) if column.is_called(_ID_HEADERS))
        has_no_id = not cells[next(ids, first)]
        is_id = squash(cells[first]) in _ID_HEADERS
        has_years = has_no_id and sum(map(is_period, cells)) == sum(map(bool, cells)) > 1
        if is_row_of_units(cells[first:]) or not (has_years or _names_figures(sheet)):
            break
        if has_no_id or (is_id and not sheet.headers[first]):
            columns = _headed(sheet, _continued(sheet.headers, cells))
            note = f"Read row {sheet.rows[0]} as the rest of the header."
        elif is_id or is_row_of_units(_row(sheet, 1)[first:]):
            pairs = zip(sheet.columns, cells, strict=True)
            columns = [replace(c, aliases=(*c.aliases, cell)) for c, cell in pairs]
            note = f"Read row {sheet.rows[0]} as other names for the columns."
        else:
            break
        sheet = replace(sheet, columns=columns).without(sheet.rows == sheet.rows[0], note)
    return sheet


def _below_groups(sheet: Sheet) -> Sheet:
    """Where a row of groups, with gaps, was taken for the header, the next row is the header."""
    if len(sheet.rows) < 2 or all(sheet.headers[1 : extent(sheet.headers)]):
        return sheet
    cells = _row(sheet, 0)
    if not all(cells) or _ID_HEADERS.isdisjoint(map(squash, cells)) or not _names_figures(sheet):
        return sheet
    captions = [*sheet.captions, caption(sheet.headers)]
    below = replace(sheet, columns=_headed(sheet, cells), above=sheet.headers, captions=captions)
    return below.without(sheet.rows == sheet.rows[0], f"Read row {sheet.rows[0]} as the header.")


def _continued(top: Sequence[str], below: Sequence[str]) -> list[str]:
    """Under a group such as "Balance sheet", an item keeps its own name."""
    groups = _spread(top, below)
    sizes, counts = Counter(groups), Counter(below)
    return [
        own
        if sizes[group] > 1 and counts[own] == 1 and item_named(own) and not _needs(group, own)
        else f"{group} {own}".strip()
        for group, own in zip(groups, below, strict=True)
    ]


def _with_groups_above(sheet: Sheet) -> Sheet:
    """The row above the header is part of it, if it tells headers apart or completes them."""
    above = [*sheet.above, *[""] * len(sheet.columns)][: len(sheet.columns)]
    if not any(map(str.strip, above[1:])):
        return sheet
    own = [header.strip() for header in sheet.headers]
    counts = Counter(header.casefold() for header in own if header)
    has_repeats = max(counts.values(), default=0) > 1

    def whole(group: str, header: str) -> str:
        if not header:
            return group if squash(group) in _KEY_HEADERS else ""
        is_needed = _needs(group, header) and (has_repeats or not is_period(group))
        if squash(header) not in _KEY_HEADERS and (is_needed or counts[header.casefold()] > 1):
            return f"{group} {header}".strip()
        return header

    headers = list(map(whole, _spread(above, own), own))
    if any(new and not old for new, old in zip(headers, own, strict=True)):
        headers = _continued(above, own)
    if headers == own:
        return sheet
    notes = [*sheet.notes, "Read the row above the header as the start of it."]
    return replace(sheet, columns=_headed(sheet, headers), notes=notes)


def _needs(group: str, header: str) -> bool:
    """Whether the header means something else without its group."""
    return is_period(group) or item_named(f"{group} {header}") not in (None, item_named(header))


def _spread(groups: Sequence[str], below: Sequence[str]) -> list[str]:
    """A group's name also holds for the unnamed columns after it that have a word below."""
    spread: list[str] = []
    for at, group in enumerate(map(str.strip, groups)):
        goes_on = not group and at and below[at] and below[at - 1]
        spread.append(spread[-1] if goes_on else group)
    return spread


def _headed(sheet: Sheet, headers: Sequence[str]) -> list[Column]:
    return [replace(c, header=header) for c, header in zip(sheet.columns, headers, strict=True)]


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
        text = column.first(_PROBE).text()
        text = blank(text, among(text, NO_VALUE))
        given = filled(text)
        if not given[0]:
            continue
        figures = read_numbers(text).readable() | read_dates(text, Kind.DATE).readable()
        if figures[0]:
            return False
        worded |= bool(figures.any() and 2 * figures.sum() >= given[1:].sum())
    return worded
