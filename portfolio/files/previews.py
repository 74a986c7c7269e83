"""What each file or sheet would be read as, even where the input would be refused."""

from collections.abc import Mapping
from dataclasses import dataclass

from knockon.portfolio.files.cells import Distinct
from knockon.portfolio.files.flat import FLAT_LAYOUT, widened
from knockon.portfolio.files.names import FLAT, NAMED, to_name
from knockon.portfolio.files.sheet import Column, Sheet, Suggestion, spell
from knockon.portfolio.tables import INPUT_PREFIX, TRUSTED, Kind

ROWS_SHOWN = 5
CHARACTERS_SHOWN = 200
FEW_VALUES = 8
FEATURE = "feature"
_PROBE = 10_000


@dataclass(frozen=True)
class ColumnPreview:
    """A column without a `name` is left out. Mapped to `as_feature`, it has no other role.

    `values` are the distinct ones of its first rows, if they are few.
    """

    header: str
    name: str | None
    role: str | None
    kind: Kind | None
    as_feature: str
    values: list[str]
    suggestions: list[Suggestion]


@dataclass(frozen=True)
class SheetPreview:
    """A sheet without a `table` is not read. Its columns may be given any of the `roles`.

    The columns that are `skipped` as last time come back when mapped to their `as_feature`.
    """

    origin: str
    table: str | None
    flat: bool
    rows: int
    roles: list[str]
    columns: list[ColumnPreview]
    first_rows: list[list[str]]
    notes: list[str]
    skipped: list[ColumnPreview]


def sheet_preview(
    sheet: Sheet,
    table: str | None,
    named: Mapping[str, Column],
    kinds: Mapping[str, Kind],
    is_flat: bool,
    describing: tuple[str, ...],
) -> SheetPreview:
    """The sheet, as far as reading it has got."""
    roles = list((FLAT_LAYOUT if is_flat else widened(table, describing)).columns) if table else []
    names = {column: name for name, column in named.items()}
    shown = [c for c in sheet.columns if c.header.strip() or c in names or any(_first(c))]
    columns = []
    for column in shown:
        name = names.get(column)
        values = Distinct.of(column.first(_PROBE).text()).values
        columns.append(
            ColumnPreview(
                header=column.header,
                name=name,
                role=name if name is None or name in roles else FEATURE,
                kind=kinds.get(name or ""),
                as_feature=_as_feature(column.header),
                values=[v[:CHARACTERS_SHOWN] for v in values] if len(values) <= FEW_VALUES else [],
                suggestions=[s for s in sheet.suggestions if s.header == column.header],
            )
        )
    first_rows = [list(row) for row in zip(*map(_first, shown), strict=True)]
    return SheetPreview(
        sheet.origin,
        "entities" if table == FLAT else table,
        is_flat,
        len(sheet.rows),
        [*roles, "source", "target"] if is_flat else roles,
        columns,
        first_rows,
        list(sheet.notes),
        [
            ColumnPreview(header, None, None, None, _as_feature(header), [], [])
            for header in sheet.reused.get("skip", ())
        ],
    )


def _as_feature(header: str) -> str:
    own = to_name(header)
    return INPUT_PREFIX + own if own in (*NAMED, TRUSTED) else own


def _first(column: Column) -> list[str]:
    cells = column.cells[:ROWS_SHOWN].to_pylist()
    return [(spell(cell) or "")[:CHARACTERS_SHOWN] for cell in cells]
