"""What was read as what."""

from dataclasses import asdict, dataclass, field
from typing import Any

from knockon.portfolio.files.problems import counted
from knockon.portfolio.tables import Kind


@dataclass(frozen=True)
class ColumnSummary:
    header: str
    name: str
    kind: Kind


@dataclass(frozen=True)
class TableSummary:
    """`notes` tell of everything skipped or reinterpreted. Only text files have an `encoding`."""

    origin: str
    rows: int
    encoding: str | None
    columns: list[ColumnSummary]
    notes: list[str]


@dataclass(frozen=True)
class Summary:
    """The tables that were read or derived. `notes` name the files and sheets that were not."""

    tables: dict[str, TableSummary]
    notes: list[str] = field(default_factory=list)

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    def __str__(self) -> str:
        lines = []
        for name, table in self.tables.items():
            encoding = f" ({table.encoding})" if table.encoding else ""
            lines.append(f"{name}: {counted(table.rows, 'row')} from {table.origin}{encoding}")
            for kind in Kind:
                columns = [
                    c.name
                    if c.header.casefold() in (c.name, "")
                    else f"{c.name} (from {c.header!r})"
                    for c in table.columns
                    if c.kind is kind
                ]
                if columns:
                    lines.append(f"  {kind}: {', '.join(columns)}")
            lines += [f"  note: {note}" for note in table.notes]
        return "\n".join(lines + [f"note: {note}" for note in self.notes])
