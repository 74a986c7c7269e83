"""A matrix of exposures, with a row and a column for each party, as one row for each relation."""

import re
from dataclasses import replace

import numpy as np
import pyarrow as pa

from knockon.portfolio.files import limits, synonyms
from knockon.portfolio.files.cells import NO_VALUE, among, filled, matches, to_series
from knockon.portfolio.files.everyday import item_named
from knockon.portfolio.files.margins import has_value, is_total
from knockon.portfolio.files.names import squash, to_name
from knockon.portfolio.files.numbers import read_numbers
from knockon.portfolio.files.options import MATRIX_ROWS
from knockon.portfolio.files.parties import parties
from knockon.portfolio.files.problems import counted, listing, refusal
from knockon.portfolio.files.sheet import STRING, Column, Sheet

_BETWEEN_ROLES = re.compile(r" *[\\/|] *")
_TITLES = {
    "lenders": {"exposure", "exposures", "claims", "lending"},
    "borrowers": {"liability", "liabilities", "obligations"},
}
"""By custom, a row holds its party's claims in the one kind of matrix, and debts in the other."""
_ZERO = r"^-?0*[.,]?0*([eE][-+]?\d+)?$"
_PROBE = 50


def is_matrix(sheet: Sheet, holds_relations: bool) -> bool:
    """Whether one column and the header both list parties, with figures between them."""
    if len(columns := _filled(sheet)) < 3 or parties(sheet.headers):
        return False
    square = _square_corner(columns)
    corner = square or columns[0]
    if not square and not _by_corner(corner.header, both=True):
        is_counter = to_series(corner.first(_PROBE).text()).dropna().str.isdigit().all()
        if not holds_relations or corner.header.strip() or is_counter:
            return False
    return _has_figures(Column.joined("", [c.first(_PROBE) for c in columns if c is not corner]))


def edge_list(sheet: Sheet, rows_are: str | None, kind: str | None, title: str) -> Sheet:
    """A relation for each cell that is not empty or 0. `rows_are` is a key of `MATRIX_ROWS`."""
    columns = _filled(sheet)
    if len(columns) < 2:
        raise refusal(sheet.origin, "is no matrix: it has one column. Leave out --matrix-rows.")
    corner = _square_corner(columns) or columns[0]
    if kind is None or rows_are:
        rows_are = rows_are or _by_corner(corner.header) or _by_title([title, *sheet.captions])
        if rows_are is None:
            raise refusal(
                sheet.origin,
                "is a matrix that does not say which way its figures run. If each row lends to "
                "the columns, give --matrix-rows lenders. If it owes them, give --matrix-rows "
                "borrowers. Rows may also be suppliers, customers, owners or subsidiaries.",
            )
    usual, is_source = MATRIX_ROWS[rows_are or "lenders"]
    kind = kind or usual
    names = set(to_series(corner.text()).dropna())
    spellings = {name.casefold(): name for name in names}
    columns = [column for column in columns if column is not corner]
    others = [c for c in columns if c.header.strip().casefold() not in spellings and _describes(c)]
    if others and others != columns:
        note = f"Left out {listing([column.header for column in others], most=6)}: no parties."
        sheet = replace(sheet, notes=[*sheet.notes, note])
        columns = [column for column in columns if column not in others]
    across_top = [column.header.strip() for column in columns]
    across_top = [h if h in names else spellings.get(h.casefold(), h) for h in across_top]
    amount = Column.joined("amount", columns)
    text = amount.text()
    at = np.flatnonzero(filled(text) & ~among(text, NO_VALUE) & ~matches(text, _ZERO))
    limits.check_shape(sheet.origin, len(at), 4)
    across, down = np.divmod(at, max(1, len(sheet.rows)))
    headers = Column("the header", pa.array(across_top, STRING)).take(across)
    ends = [replace(corner.take(down), header="the first column"), headers]
    source, target = ends if is_source else reversed(ends)
    edges = [
        replace(source, role="source"),
        replace(target, role="target"),
        replace(Column.repeating("type", kind, len(at)), role="type"),
        replace(amount.take(at), role="amount"),
    ]
    way = "row {} the column" if is_source else "column {} the row"
    note = f"Read a matrix as {counted(len(at), 'relation')}: the {way.format(to_name(kind))}."
    return replace(
        sheet,
        columns=edges,
        rows=np.arange(len(at)),
        places={None: sheet.rows[down]},
        notes=[*sheet.notes, note],
        captions=[*sheet.captions, corner.header],
    )


def _square_corner(columns: list[Column]) -> Column | None:
    """The first or last column, if its cells are mostly the other columns' headers."""
    headers = {column.header.strip().casefold() for column in columns}
    for corner in (columns[0], columns[-1]) if len(columns[0].cells) < 2 * len(headers) else ():
        names = to_series(corner.text()).dropna().str.casefold()
        if 2 * len(headers.intersection(names)) > max(len(headers) - 1, len(names)):
            return corner
    return None


def _describes(column: Column) -> bool:
    """Whether a column is a total, an item such as "Equity", or words."""
    header = column.header.strip()
    return bool(is_total(header) or item_named(header)) or not _has_figures(column.first(_PROBE))


def _has_figures(column: Column) -> bool:
    text = column.text()
    given = filled(text) & ~among(text, NO_VALUE)
    return bool(2 * read_numbers(text).readable().sum() >= given.sum())


def _filled(sheet: Sheet) -> list[Column]:
    return [column for column in sheet.columns if column.header.strip() or has_value(column).any()]


def _by_corner(header: str, both: bool = False) -> str | None:
    r"""What the rows are, by a first header such as "Lender" or "Lender \ Borrower"."""
    roles = [squash(part).removesuffix("s") for part in _BETWEEN_ROLES.split(header)]
    for rows_are, (kind, is_source) in MATRIX_ROWS.items():
        own, other = synonyms.PARTIES[kind][:: 1 if is_source else -1]
        has_other = len(roles) == 2 and roles[1] in other[0]
        if roles[0] in own[0] - {"bank"} and (has_other or not both):
            return rows_are
    return None


def _by_title(titles: list[str]) -> str | None:
    said = {word for title in titles for word in to_name(title).split("_")}
    fitting = [rows_are for rows_are, words in _TITLES.items() if said & words]
    return fitting[0] if len(fitting) == 1 else None
