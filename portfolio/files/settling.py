"""Choosing each column's decimal mark or date order, and checking what then comes out.

An option decides; else the cells of the column and of the rest of the file, if they agree; else
what held for the last file of this form; else the customs of the format. The rest is refused.
"""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from knockon.portfolio.files.cells import filled, matches, to_text
from knockon.portfolio.files.conventions import Readings
from knockon.portfolio.files.dates import SERIAL, may_be_year_first
from knockon.portfolio.files.fields import Field
from knockon.portfolio.files.numbers import currencies
from knockon.portfolio.files.options import ReadOptions
from knockon.portfolio.files.problems import listing
from knockon.portfolio.files.sheet import Sheet

FRACTIONS = ("share", "lgd", "pd")

_CONVENTIONS = {
    ".": "with a decimal point",
    ",": "with a decimal comma",
    "dmy": "day first",
    "mdy": "month first",
}


@dataclass(frozen=True, eq=False)
class Spelled:
    """Numbers or dates, and the text that they were read from. Plain text is bare numbers."""

    field: Field
    text: pa.Array | pa.ChunkedArray
    readings: Readings
    plain: bool = False

    @property
    def numeric(self) -> bool:
        return "." in set(self.readings.by_convention)


def settle(sheet: Sheet, columns: list[Spelled], options: ReadOptions) -> dict[str, NDArray[Any]]:
    """The values of each column, by name."""
    evidence = {column: column.readings.evidence() for column in columns}
    values, worth_a_note = {}, defaultdict(list)
    for column in columns:
        readings = column.readings.by_convention
        option = "decimal" if column.numeric else "date_order"
        in_file = set(evidence.values()) & set(readings)
        given = getattr(options, option)
        is_open = not in_file and column.readings.disputed().any()
        if given or is_open or (not column.numeric and may_be_year_first(column.text)):
            if given or in_file <= {sheet.recalled.get(option)}:
                given = sheet.answer(option, given)
        elif len(in_file) == 1:
            sheet.answers[option] = next(iter(in_file))
        convention = given or evidence[column]
        # Where columns disagree, one typo may be all the evidence: 12,34 among 1,200 and 3,400.
        in_doubt = not given and (convention is None or len(in_file) > 1)
        if in_doubt and column.readings.disputed().any():
            convention = _from_context(column, in_file)
            if convention is None:
                _refuse_ambiguous(column)
                values[column.field.name] = np.full_like(next(iter(readings.values())), None)
                continue
        if not given and not column.numeric and may_be_year_first(column.text):
            column.field.refuse(
                "has two-digit years, which may come first or last. Write the years in full, or "
                "if they come last, give --date-order dmy or --date-order mdy."
            )
            values[column.field.name] = np.full_like(readings["dmy"], None)
            continue
        if convention and (convention != "." or evidence[column] is None) and not given:
            worth_a_note[convention].append(column.field.header)
        check = _checked_numbers if column.numeric else _checked_dates
        values[column.field.name] = check(column, convention or next(iter(readings)))
    for convention, headers in worth_a_note.items():
        sheet.notes.append(f"Read {_CONVENTIONS[convention]}: {listing(headers, most=6)}.")
    return values


def bounded(field: Field, values: NDArray[np.float64], cells: pa.Array) -> NDArray[np.float64]:
    """Finite numbers, and in a column of fractions, numbers from 0 to 1."""
    if (infinite := np.isinf(values)).any():
        field.reject(infinite, "is not finite. Correct it, or empty the cell.", cells)
        values = np.where(infinite, np.nan, values)
    if field.role not in FRACTIONS:
        return values
    if "%" in field.header and not matches(to_text(cells), "%").any():
        if (values > 1).any():
            field.note("read as percentages.")
            values = values / 100
        elif (values > 0).any():
            field.refuse(
                "may hold percentages or fractions of one: 0.6 may be 0.6% or 60%. Write % in the "
                "cells as text, or for fractions take it out of the header."
            )
    field.reject(
        (values < 0) | (values > 1),
        f"is not between 0 and 1. Write 60% or 0.6; for bare percentages, add % to the header, "
        f"as in '{field.name} %'.",
        cells,
    )
    return values


def _from_context(column: Spelled, in_file: set[str | None]) -> str | None:
    if in_file:
        return next(iter(in_file)) if len(in_file) == 1 else None
    if column.numeric:
        return "." if column.field.sheet.delimiter == "," else None
    dotted = matches(column.text, r"^\d+\.")
    return "dmy" if dotted[column.readings.disputed()].all() else None


def _refuse_ambiguous(column: Spelled) -> None:
    disputed = column.readings.disputed()
    first = np.arange(len(disputed)) == disputed.argmax()
    message = (
        "may hold a decimal mark or a thousands separator. Give --decimal . or --decimal ,"
        " to name the decimal mark."
        if column.numeric
        else "may be day first or month first. Give --date-order dmy or --date-order mdy."
    )
    column.field.reject(first, message, column.text)


def _checked_dates(column: Spelled, order: str) -> NDArray[Any]:
    field, text, values = column.field, column.text, column.readings.by_convention[order]
    unread, readable = filled(text) & np.isnat(values), column.readings.readable()
    fix = "Write it like 2023-12-31" + (
        f", or give {field.as_category}." if field.as_category else "."
    )
    field.reject(unread & ~readable, f"is not a date. {fix}", text)
    field.reject(unread & readable, f"is not a date when read {_CONVENTIONS[order]}. {fix}", text)
    if matches(text, SERIAL).any():
        field.note("five-digit numbers were read as Excel's day numbers.")
    return values


def _checked_numbers(column: Spelled, mark: str) -> NDArray[np.float64]:
    field, text, values = column.field, column.text, column.readings.by_convention[mark]
    unread, readable = filled(text) & np.isnan(values), column.readings.readable()
    field.reject(
        unread & readable,
        f"is not a number when read {_CONVENTIONS[mark]}. Use one decimal mark, and check any "
        "--decimal.",
        text,
    )
    if not column.plain:
        fix = f" If it is no mistake, give {field.as_category}." if field.as_category else ""
        field.reject(
            unread & ~readable, f"is not a number. Correct it, or empty the cell.{fix}", text
        )
        _check_units(field, text, values)
    return bounded(field, values, text)


def _check_units(field: Field, text: pa.Array, values: NDArray[np.float64]) -> None:
    if not matches(text, r"[^-+\d.,() ]").any():
        return
    if len(signs := currencies(text)) > 1:
        field.refuse(f"mixes the currencies {listing(signs)}. Convert the amounts to one.")
    if (percent := matches(text, "%")).any():
        field.note("percentages were read as fractions, so 12% is 0.12.")
        if field.role not in FRACTIONS:
            bare = ~percent & (np.abs(values) > 1)
            field.reject(bare, "has no % sign, unlike others. Write them all one way.", text)
