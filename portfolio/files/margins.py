"""Rows that frame a table without being part of it: gaps, units, totals and footnotes."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import dropwhile

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray

from knockon.portfolio.files.cells import (
    NO_VALUE,
    among,
    blank,
    filled,
    flags,
    is_numeric,
    is_text,
    matches,
    to_text,
    trim,
)
from knockon.portfolio.files.numbers import read_numbers
from knockon.portfolio.files.problems import Mask, counted, listing, quote
from knockon.portfolio.files.sheet import Column, Sheet, spell
from knockon.portfolio.files.units import unit_of, units_in

_SUMMARY = re.compile(
    r"((grand )?totals?|sum|summe|gesamt|razem|celkem|spolu|合计|总计|(?P<mean>average|mean|平均))"
    r"( \(.*\))? ?[:：]?",
    re.IGNORECASE,
)
_SUBTOTAL = r"(?i)^\s*(sub[- ]?total|zwischensumme|小计)([\s:：]|$)"
_FOOTNOTE = re.compile(r"(sources?|notes?) ?:|[#*] |\(?\d+ (rows?|records?)\b", re.IGNORECASE)
_OTHER_UNIT = re.compile(r"-|%|x|days|months|years|[(\[]\D+[)\]]")
_NO_UNIT = ("", "no unit", "没有单位")
_FIGURE = re.compile(r"[-(\d.,' )]*[1-9][\d.,' )]*|.*[€$£¥] ?1.*|1[\d.,' ]* ?\D+")
_FOOTER_ROWS = 20
_SUMMARY_ROWS = 3
_ROUNDING = 0.005


def drop_empty_rows(sheet: Sheet) -> Sheet:
    empty = np.ones(len(sheet.rows), dtype=bool)
    for column in sheet.columns:
        if empty.any():
            empty &= ~has_value(column)
    return sheet.without(empty, f"Skipped {counted(np.count_nonzero(empty), 'empty row')}.")


def has_value(column: Column) -> Mask:
    cells = column.cells
    return filled(trim(to_text(cells)) if is_text(cells) else cells)


def drop_margins(sheet: Sheet) -> Sheet:
    """The sheet, already without empty rows, less units, repeated headers, totals and notes."""
    if len(_columns(sheet)) < 2:
        return sheet
    for drop in (_drop_repeats, _drop_units, _drop_subtotals, _drop_footnotes, _drop_totals):
        sheet = drop(sheet)
    return sheet


def _drop_repeats(sheet: Sheet) -> Sheet:
    named = [column for column in sheet.columns if column.header]
    repeats = np.full(len(sheet.rows), bool(named))
    for column in named:
        if repeats.any():
            cells = column.cells
            repeats &= is_text(cells) and flags(pc.equal(to_text(cells), column.header))
    return sheet.without(repeats, f"Skipped {counted(repeats.sum(), 'repeat')} of the header.")


def _drop_units(sheet: Sheet) -> Sheet:
    if len(sheet.rows) < 2:
        return sheet
    cells = _row(sheet, 0)
    if not is_row_of_units(cells):
        return sheet
    units = [cell for cell in cells[1:] if cell.casefold() not in _NO_UNIT]
    columns = [replace(c, unit=spell(c.cells[0].as_py()) or "") for c in sheet.columns]
    note = f"Read row {sheet.rows[0]} as the columns' units: {listing(units)}."
    return replace(sheet, columns=columns).without(sheet.rows == sheet.rows[0], note)


def is_row_of_units(cells: Sequence[str]) -> bool:
    units = [cell for cell in cells[1:] if cell.casefold() not in _NO_UNIT]
    is_led = cells[0].casefold() in (*_NO_UNIT, "unit", "units")
    return is_led and bool(units) and all(map(_is_unit, units))


def is_total(caption: str) -> bool:
    return bool(_SUMMARY.fullmatch(caption))


def _is_unit(cell: str) -> bool:
    """A bare 1000 is a figure, whatever it means in a header."""
    return bool(_OTHER_UNIT.fullmatch(cell) or (unit_of(cell) and not _FIGURE.fullmatch(cell)))


def _drop_subtotals(sheet: Sheet) -> Sheet:
    cells = _columns(sheet)[0].cells
    if not is_text(cells):
        return sheet
    subtotals = matches(to_text(cells), _SUBTOTAL)
    return sheet.without(subtotals, f"Skipped {counted(subtotals.sum(), 'subtotal')}.")


def _drop_footnotes(sheet: Sheet) -> Sheet:
    """Closing rows with one cell are notes if they say so, or are sentences below a gap."""
    count = len(sheet.rows)
    start = count
    for at in range(count - 1, max(0, count - _FOOTER_ROWS), -1):
        first, *rest = _row(sheet, at)
        if any(rest):
            break
        after_gap = sheet.rows[at] - sheet.rows[at - 1] > 1
        if _FOOTNOTE.match(first) or (after_gap and (units_in(first) or _is_sentence(sheet, at))):
            start = at
    if start == count:
        return sheet
    note = f"Skipped the notes from row {sheet.rows[start]} on: {quote(_row(sheet, start)[0])}."
    captions = [*sheet.captions, *(_row(sheet, at)[0] for at in range(start, count))]
    return replace(sheet, captions=captions).without(np.arange(count) >= start, note)


def _is_sentence(sheet: Sheet, at: int) -> bool:
    """Whether a row starts with more words than those above it, which may be names of firms."""
    above = (len(_row(sheet, i)[0].split()) for i in range(max(0, at - _FOOTER_ROWS), at))
    return len(_row(sheet, at)[0].split()) > max(2, *above)


def _drop_totals(sheet: Sheet) -> Sheet:
    """A firm may be called Total, so a closing row must also add up, or have no figure at all.

    A last row without a caption is a total if all its cells add up.
    """
    count = len(sheet.rows)
    start = count
    while start > max(1, count - _SUMMARY_ROWS) and _SUMMARY.fullmatch(_caption(sheet, start - 1)):
        start -= 1
    totals = np.zeros(count, dtype=bool)
    for at in range(start, count):
        figures = _filled_columns(sheet, at)[1:]
        mean = bool((caption := _SUMMARY.fullmatch(_caption(sheet, at))) and caption["mean"])
        totals[at] = not figures or any(_sums_up(column, start, at, mean) for column in figures)
        if not totals[at]:
            row = f"Row {sheet.rows[at]}, {quote(_caption(sheet, at))},"
            sheet.notes.append(f"{row} adds up no column, so it is data.")
    if start == count > 2 and not _row(sheet, last := count - 1)[0]:
        figures = _filled_columns(sheet, last)
        totals[last] = bool(figures) and all(_sums_up(column, last, last) for column in figures)
    rows = " and ".join(f"row {row}" for row in sheet.rows[totals])
    return sheet.without(totals, f"Skipped the total in {rows}.")


def _sums_up(column: Column, data_rows: int, at: int, mean: bool = False) -> bool:
    """Whether the cell in row `at` is the sum, or the mean, of the column's first rows."""
    if not is_text(column.cells) and not is_numeric(column.cells):
        return False
    text = trim(to_text(column.array()))
    readings = read_numbers(blank(text, among(text, NO_VALUE))).by_convention.values()
    return any(_is_summary(values[at], values[:data_rows], mean) for values in readings)


def _is_summary(figure: float, parts: NDArray[np.float64], mean: bool) -> bool:
    """A 0, or a 1 below a single other 1, proves nothing: it may be a label."""
    parts = parts[np.isfinite(parts)]
    if not len(parts) or figure == 0 or (figure == 1 and np.count_nonzero(parts) == 1):
        return False
    return bool(np.isclose(parts.mean() if mean else parts.sum(), figure, rtol=_ROUNDING))


def _columns(sheet: Sheet) -> list[Column]:
    """The columns, without empty ones to the left of the table."""
    return list(
        dropwhile(lambda c: not c.header and c.cells.null_count == len(c.cells), sheet.columns)
    )


def _row(sheet: Sheet, at: int) -> list[str]:
    return [(spell(column.cells[at].as_py()) or "").strip() for column in _columns(sheet)]


def _caption(sheet: Sheet, at: int) -> str:
    return next(filter(None, _row(sheet, at)), "")


def _filled_columns(sheet: Sheet, at: int) -> list[Column]:
    return [column for column, cell in zip(_columns(sheet), _row(sheet, at), strict=True) if cell]
