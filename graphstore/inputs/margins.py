"""Rows that frame a table without being part of it: gaps, units, totals and footnotes."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from graphstore.inputs.cells import (
    NO_VALUE,
    among,
    blank,
    filled,
    flags,
    is_text,
    matches,
    to_text,
    trim,
)
from graphstore.inputs.numbers import CURRENCY, read_numbers
from graphstore.inputs.problems import Mask, counted, listing, quote
from graphstore.inputs.sheet import Column, Sheet, spell

_TOTAL = re.compile(
    r"((grand )?totals?|sum|summe|gesamt|razem|celkem|spolu|合计|总计) ?[:：]?", re.IGNORECASE
)
_FOOTNOTE = re.compile(r"(sources?|notes?) ?:|[#*] |\(?\d+ (rows?|records?)\b", re.IGNORECASE)
_UNIT = rf"^(-|%|[(\[]\D+[)\]]|(in )?[kmM]?({CURRENCY}) ?([kmM]|mn|bn|'?000s?)?)$"
_FOOTER_ROWS = 20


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
    """The sheet, already without empty rows, less units, repeated headers and what follows."""
    repeats = np.full(len(sheet.rows), len(sheet.columns) > 1)
    for column in sheet.columns:
        if column.header and repeats.any():
            repeats &= is_text(column.cells) and flags(
                pc.equal(to_text(column.cells), column.header)
            )
    sheet = sheet.without(repeats, f"Skipped {counted(repeats.sum(), 'repeat')} of the header.")
    if len(sheet.columns) > 1:
        sheet = _drop_total(_drop_footnotes(_drop_units(sheet)))
    return sheet


def _drop_units(sheet: Sheet) -> Sheet:
    if len(sheet.rows) < 2:
        return sheet
    first, *rest = _row(sheet, 0)
    units = [cell for cell in rest if cell]
    if first or not units or not matches(pa.array(units), _UNIT).all():
        return sheet
    note = f"Skipped the units in row {sheet.rows[0]}, without applying them: {listing(units)}."
    return sheet.without(sheet.rows == sheet.rows[0], note)


def _drop_footnotes(sheet: Sheet) -> Sheet:
    """Closing rows with one cell are notes if they say so, or are sentences below a gap."""
    count = len(sheet.rows)
    start = count
    for at in range(count - 1, max(0, count - _FOOTER_ROWS), -1):
        first, *rest = _row(sheet, at)
        if any(rest):
            break
        after_gap = sheet.rows[at] - sheet.rows[at - 1] > 1
        if _FOOTNOTE.match(first) or (after_gap and len(first.split()) > 2):
            start = at
    if start == count:
        return sheet
    note = f"Skipped the notes from row {sheet.rows[start]} on: {quote(_row(sheet, start)[0])}."
    return sheet.without(np.arange(count) >= start, note)


def _drop_total(sheet: Sheet) -> Sheet:
    """A firm may be called Total, so the last row must also add up, or have no figure at all."""
    last = len(sheet.rows) - 1
    if last < 1:
        return sheet
    cells = [(c, cell) for c, cell in zip(sheet.columns, _row(sheet, last), strict=True) if cell]
    if not cells or not _TOTAL.fullmatch(cells[0][1]):
        return sheet
    if cells[1:] and not any(_adds_up(column) for column, _ in cells[1:]):
        note = f"Row {sheet.rows[last]}, {quote(cells[0][1])}, adds up no column, so it is data."
        sheet.notes.append(note)
        return sheet
    return sheet.without(
        np.arange(last + 1) == last, f"Skipped the total in row {sheet.rows[last]}."
    )


def _adds_up(column: Column) -> bool:
    text = trim(to_text(column.array()))
    readings = read_numbers(blank(text, among(text, NO_VALUE)))
    return any(
        values[-1] != 0 and np.isclose(np.nansum(values[:-1]), values[-1], rtol=0.005)
        for values in readings.by_convention.values()
    )


def _row(sheet: Sheet, at: int) -> list[str]:
    return [(spell(column.cells[at].as_py()) or "").strip() for column in sheet.columns]
