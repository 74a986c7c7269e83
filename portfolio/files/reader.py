"""One file, sheet or DataFrame, read as one table."""

from collections.abc import Callable, Container, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

import numpy as np

from knockon.portfolio.facilities import words
from knockon.portfolio.files import flat, memory, shapes
from knockon.portfolio.files.amounts import amounts_among, with_stated
from knockon.portfolio.files.conversion import Converter
from knockon.portfolio.files.fields import Field
from knockon.portfolio.files.headers import Headers
from knockon.portfolio.files.manifest import Manifest
from knockon.portfolio.files.margins import drop_empty_rows, drop_margins
from knockon.portfolio.files.names import FLAT, NAMED, squash
from knockon.portfolio.files.options import ReadOptions, Stored, map_option
from knockon.portfolio.files.previews import SheetPreview, sheet_preview
from knockon.portfolio.files.problems import (
    InvalidInput,
    Problems,
    flag,
    listing,
    pair,
    quote,
    refusal,
)
from knockon.portfolio.files.roles import Setting
from knockon.portfolio.files.sheet import Column, Sheet, extent, ragged_message
from knockon.portfolio.files.sources import Candidate
from knockon.portfolio.files.stacked import with_whole_headers
from knockon.portfolio.files.synonyms import IDENTIFIERS
from knockon.portfolio.files.table import Stated, Table
from knockon.portfolio.money import AMOUNTS
from knockon.portfolio.tables import LAYOUTS, TRUSTED, Kind, Layout

Watcher = Callable[[SheetPreview], None]
"""Is shown each sheet again whenever reading it has got further."""

_BY_KEY = Layout({}, LAYOUTS["relations"].columns)
"""Appended relations, whose keys may stand for their parties and type."""
_TERMS = {name for names in words.COLUMNS.values() for name in names}


@dataclass(frozen=True)
class Reader:
    """`forms` gathers how each table was read."""

    options: ReadOptions
    headers: Headers
    manifest: Manifest
    stored: Stored | None
    problems: Problems
    watch: Watcher | None = None
    forms: list[memory.Form] = field(default_factory=list)
    describing: tuple[str, ...] = ("name",)
    """The columns of statements that belong to the entities."""

    def table_of(self, candidate: Candidate) -> str | None:
        """The table that one of several files or sheets is, by its columns."""
        try:
            sheet, _ = self._open(candidate, FLAT, flat.FLAT_LAYOUT)
        except InvalidInput:
            return None
        self._show(sheet, None)
        return shapes.table_among_others(self.headers, sheet, candidate.title)

    def read(self, candidate: Candidate, name: str, setting: Setting) -> tuple[str, Table]:
        """The table, under the name of the one that it turned out to be."""
        layout = flat.FLAT_LAYOUT if name == FLAT else flat.widened(name, self.describing)
        sheet, form = self._open(candidate, name, layout)
        self._report_ragged(sheet)
        if name == FLAT:
            name = shapes.table_alone(self.headers, sheet, candidate.title, self.stored is not None)
            layout = flat.FLAT_LAYOUT if name == FLAT else flat.widened(name, self.describing)
        form["table"], is_flat = name, name == FLAT
        self._show(sheet, name)
        sheet = self.headers.narrowed(sheet)
        if not self.manifest.escaped:
            sheet = shapes.reshaped(self.headers, sheet, name, candidate.hint or candidate.title)
            self.problems.relocate(sheet.origin, sheet.places)
        columns = self.headers.name(name, layout, sheet, setting)
        if is_flat:
            name, layout = flat.flat_layout(set(columns))
            self._check_has_header(sheet, columns)
        if TRUSTED in columns and flat.keeps_trusted(name, self.headers.settled):
            layout = flat.without_trusted(layout)
            sheet.notes.append(
                f"{quote(columns[TRUSTED].header)} stays a column of the {name}, as the portfolio "
                "has it, and marks no label as sure."
            )
        by_key = self.stored is not None and name == "relations" and "key" in columns
        table = self.convert(sheet, columns, name, _BY_KEY if by_key else layout)
        for column in layout.required if by_key else ():
            message = f"has no value. A row without a key needs its {column}."
            table.reject_empty(table["key"].isna() & table[column].isna(), column, message)
        if by_key:
            self._check_amount_is_known(table, sheet)
        table = self._with_usual_unit(
            self.with_amounts(table, sheet, columns, AMOUNTS.get(name, ())), sheet
        )
        if doubt := memory.doubt(sheet):
            self.problems.add(sheet.origin, doubt)
        if sheet.reused:
            sheet.notes.append(f"Read as last time, with {memory.as_options(sheet.reused)}.")
        self.forms.append(memory.completed(form, sheet.recalled))
        self._show(sheet, name, columns, table.kinds, is_flat)
        if not is_flat or "id" in table:
            return name, table
        if self.stored is not None:
            advice = _suggested(sheet, "id") or "Name it with --id HEADER."
            raise refusal(sheet.origin, f"has no id column, which --append needs. {advice}")
        return name, flat.numbered(table)

    def load(self, candidate: Candidate, table: str, layout: Layout) -> Sheet:
        """The rows that are data."""
        sheet, _ = self._open(candidate, table, layout)
        self._report_ragged(sheet)
        return sheet

    def convert(
        self, sheet: Sheet, columns: Mapping[str, Column], table: str, layout: Layout
    ) -> Table:
        for name in layout.required:
            if name not in columns:
                self.problems.add(sheet.origin, _lacking(name, table, sheet))
        converter = Converter(sheet, layout, self.options, self.manifest.escaped)
        for name, column in columns.items():
            has_role = name in layout.columns or (name == "lgd" and "%" in column.header)
            is_fixed = has_role or (self.stored and name in self.stored.kinds.get(table, {}))
            key = f"{table}.{name}" if name in NAMED else name
            option = None if is_fixed else pair("--kind", key, Kind.CATEGORY)
            field = Field(name, name if has_role else None, column, sheet, self.problems, option)
            converter.add(field, self._kind(field, table, layout))
        frame = converter.finish()
        headers_by_name = {name: column.header for name, column in columns.items()}
        return Table(
            sheet.origin,
            frame,
            converter.kinds,
            self.problems,
            headers_by_name,
            sheet.notes,
            sheet.encoding,
            suggestions=sheet.suggestions,
            reshaped=bool(sheet.places),
        )

    def with_amounts(
        self, table: Table, sheet: Sheet, columns: Mapping[str, Column], money: Container[str]
    ) -> Table:
        """The table with the unit of each column of `money`. An export's manifest gives it."""
        if not self.manifest.escaped:
            return with_stated(table, sheet, columns, money)
        names = amounts_among(table, money)
        return replace(table, amounts=dict.fromkeys(names, Stated(self.manifest.money.unit)))

    def _open(self, candidate: Candidate, table: str, layout: Layout) -> tuple[Sheet, memory.Form]:
        """The sheet without its margins, and with what is recalled of its form."""
        forms = () if self.manifest.escaped else self.options.remembered

        def is_header(cells: Sequence[str]) -> bool:
            return self.headers.is_header(table, layout, cells) or memory.knows(forms, cells)

        def recalling(sheet: Sheet) -> tuple[Sheet, memory.Form]:
            form = memory.form_of(sheet, candidate.title, "" if table == FLAT else table)
            old = memory.closest(forms, form)
            return replace(sheet, recalled=memory.recalled(old, form) if old else {}), form

        sheet, form = recalling(candidate.load(is_header))
        if self.options.encoding and sheet.encoding:
            sheet.answer("encoding", self.options.encoding)
        elif candidate.load_as and sheet.has_guessed_encoding:
            for encoding in {each["answers"].get("encoding") for each in forms} - {None}:
                with suppress(InvalidInput):
                    recoded = recalling(candidate.load_as(is_header, encoding))
                    if recoded[0].recalled.get("encoding") == encoding:
                        sheet, form = recoded
                        sheet.answer("encoding", None)
        sheet = drop_empty_rows(sheet)
        return sheet if self.manifest.escaped else drop_margins(with_whole_headers(sheet)), form

    def _report_ragged(self, sheet: Sheet) -> None:
        if len(ragged := sheet.rows[np.isin(sheet.rows, sheet.ragged)]):
            message = ragged_message(extent(sheet.headers), sheet.delimiter)
            self.problems.add_garbled(sheet.origin, ragged, message)

    def _show(
        self,
        sheet: Sheet,
        table: str | None,
        named: Mapping[str, Column] | None = None,
        kinds: Mapping[str, Kind] | None = None,
        is_flat: bool = False,
    ) -> None:
        if self.watch:
            is_flat = is_flat or table == FLAT
            self.watch(
                sheet_preview(sheet, table, named or {}, kinds or {}, is_flat, self.describing)
            )

    @staticmethod
    def _check_has_header(sheet: Sheet, columns: Mapping[str, Column]) -> None:
        if not sheet.typed and flat.lacks_header(columns):
            first = next(iter(columns.values())).header
            raise refusal(
                sheet.origin,
                f"seems to start with data: {listing(sheet.headers, most=6)}. Add a row that names "
                "the columns, with one name for each. If these are the names, say which is the "
                f"id, as with {flag('--id', first)}.",
            )

    def _check_amount_is_known(self, table: Table, sheet: Sheet) -> None:
        """If a tape's balance comes under a new header, its loans would keep their old amounts."""
        filled = self.stored.filled.get("relations", ()) if self.stored else ()
        figures = {"amount", "receivable"}
        if figures.isdisjoint(filled) or figures & {*table.kinds} or "target" not in table:
            return
        known = {*filled, *sheet.answers.get("columns", ()), *LAYOUTS["relations"].columns}
        numbers = [name for name, kind in table.kinds.items() if kind is Kind.NUMBER]
        new = [n for n in numbers if n not in known and n.removesuffix("_pct") not in _TERMS]
        if new:
            role, header = min(figures.intersection(filled)), table.headers[new[0]]
            self.problems.add(
                sheet.origin,
                f"has no {role}, so the stored ones would stay. If {quote(header)} is the {role}, "
                f"give {map_option('relations', role, header)}. If it is not, give "
                f"{map_option('relations', new[0], header)}.",
            )

    def _with_usual_unit(self, table: Table, sheet: Sheet) -> Table:
        """A recalled --unit holds while the sheet itself says just what it said then."""
        said = sorted({f"{each.unit}, else {each.otherwise}" for each in table.amounts.values()})
        if not said or not (self.options.unit or said == sheet.recalled.get("units stated")):
            return table
        sheet.answers["units stated"] = said
        unit = ReadOptions(unit=sheet.answer("unit", self.options.unit)).default_unit
        amounts = {name: replace(each, otherwise=unit) for name, each in table.amounts.items()}
        return replace(table, amounts=amounts)

    def _kind(self, field: Field, table: str, layout: Layout) -> Kind | None:
        """What a column must hold, or None if its cells are to decide."""
        asked = self.headers.kind(table, field.name, field.header)
        exported = self.manifest.kinds.get(table, {}).get(field.name)
        stored = self.stored.kinds.get(table, {}).get(field.name) if self.stored else None
        fixed = None if field.role == "time" else layout.columns.get(field.name) or stored
        usual = field.sheet.recalled.get("kinds", {}).get(field.name)
        if usual and not asked and not fixed:
            asked = Kind(usual)
            field.sheet.reused.setdefault("kinds", {})[field.name] = usual
        if asked:
            field.sheet.answers.setdefault("kinds", {})[field.name] = asked.value
        if field.role == "time":
            # A portfolio without transactions also has timestamps as its stored kind.
            counts = asked or exported or (stored if stored is Kind.NUMBER else None)
            return counts if counts in (None, Kind.NUMBER) else Kind.TIMESTAMP
        if fixed and asked and asked is not fixed:
            why = "always" if field.role else "already stored, and"
            field.refuse(f"is {why} of kind {fixed}, so --kind cannot make it {asked}.")
        before = self.options.features.get(table, {}).get(field.name)
        is_identifier = squash(field.name) in IDENTIFIERS and before in (None, Kind.TEXT)
        is_identifier &= table != "transactions"
        return fixed or asked or exported or (Kind.TEXT if is_identifier else None)


def _suggested(sheet: Sheet, name: str) -> str:
    return " ".join(str(each) for each in sheet.suggestions if each.name == name)


def _lacking(name: str, table: str, sheet: Sheet) -> str:
    advice = _suggested(sheet, name) or f"Rename one, or give --map {name}=HEADER."
    if (table, name) == ("relations", "type"):
        advice = (
            "Give the type of every row, as with --relation-type lends_to (or supplies, owns or "
            "guarantees), or name the column that holds it with --map type=HEADER."
        )
    return f"has no {name!r} column. Its headers are {listing(sheet.headers, most=30)}. {advice}"
