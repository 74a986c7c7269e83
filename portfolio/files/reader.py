"""One file, sheet or DataFrame, read as one table."""

from collections.abc import Container, Mapping
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from knockon.portfolio.files.amounts import amounts_among, with_stated
from knockon.portfolio.files.conversion import Converter
from knockon.portfolio.files.fields import Field
from knockon.portfolio.files.headers import Headers
from knockon.portfolio.files.manifest import Manifest
from knockon.portfolio.files.margins import drop_empty_rows, drop_margins
from knockon.portfolio.files.options import ReadOptions
from knockon.portfolio.files.problems import Problems, listing
from knockon.portfolio.files.sheet import Column, Sheet, extent, ragged_message
from knockon.portfolio.files.sources import Candidate
from knockon.portfolio.files.table import Stated, Table
from knockon.portfolio.tables import Kind, Kinds, Layout


@dataclass(frozen=True)
class Reader:
    options: ReadOptions
    headers: Headers
    manifest: Manifest
    stored_kinds: Kinds
    problems: Problems

    def load(self, candidate: Candidate, table: str, layout: Layout) -> Sheet:
        """The rows that are data."""
        sheet = drop_empty_rows(candidate.load(partial(self.headers.is_header, table, layout)))
        if not self.manifest.escaped:
            sheet = drop_margins(sheet)
        if len(ragged := sheet.rows[np.isin(sheet.rows, sheet.ragged)]):
            message = ragged_message(extent(sheet.headers), sheet.delimiter)
            self.problems.add_garbled(sheet.origin, ragged, message)
        return sheet

    def convert(
        self, sheet: Sheet, columns: Mapping[str, Column], table: str, layout: Layout
    ) -> Table:
        for name in layout.required:
            if name not in columns:
                headers = listing(sheet.headers, most=30)
                self.problems.add(
                    sheet.origin,
                    f"has no {name!r} column. Its headers are {headers}. "
                    f"Rename one, or give --map {name}=HEADER.",
                )
        converter = Converter(sheet, layout, self.options, self.manifest.escaped)
        for name, column in columns.items():
            has_role = name in layout.columns or (name == "lgd" and "%" in column.header)
            field = Field(name, name if has_role else None, column, sheet, self.problems)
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
        )

    def with_amounts(
        self, table: Table, sheet: Sheet, columns: Mapping[str, Column], money: Container[str]
    ) -> Table:
        """The table with the unit of each column of `money`. An export's manifest gives it."""
        if not self.manifest.escaped:
            return with_stated(table, sheet, columns, money)
        names = amounts_among(table, money)
        return replace(table, amounts=dict.fromkeys(names, Stated(self.manifest.money.unit)))

    def _kind(self, field: Field, table: str, layout: Layout) -> Kind | None:
        """What a column must hold, or None if its cells are to decide."""
        asked = self.headers.kind(table, field.name, field.header)
        exported = self.manifest.kinds.get(table, {}).get(field.name)
        stored = self.stored_kinds.get(table, {}).get(field.name)
        if field.role == "time":
            # A portfolio without transactions also has timestamps as its stored kind.
            counts = asked or exported or (stored if stored is Kind.NUMBER else None)
            return counts if counts in (None, Kind.NUMBER) else Kind.TIMESTAMP
        fixed = layout.columns.get(field.name) or stored
        if fixed and asked and asked is not fixed:
            why = "always" if field.role else "already stored, and"
            field.refuse(f"is {why} of kind {fixed}, so --kind cannot make it {asked}.")
        return fixed or asked or exported
