"""How large input may be. Each limit is checked before the work that it guards."""

from knockon.portfolio.files.problems import refusal

FILE_BYTES = 4_000_000_000
"""Of one file, both as stored and unpacked."""

PACKING_RATIO = 200
PACKING_ALLOWANCE_BYTES = 100_000_000
"""A packed file may grow to the allowance, or by the ratio if that is more."""

ROWS = 20_000_000
COLUMNS = 2_000
CELLS = 400_000_000
CELL_CHARACTERS = 100_000

ROW_CHARACTERS = 4_000_000
RAGGED_ROWS = 1_000
"""A text file is read no further once this many of its rows do not fit the header."""

WORKBOOK_CELLS = 30_000_000
SPAN_RATIO = 50
SPAN_ALLOWANCE_CELLS = 2_000_000
"""A workbook's sheets may span the allowance, or the ratio times their filled cells."""

MANIFEST_BYTES = 10_000_000

ID_BYTES = 1_000
"""Of an id or key in UTF-8. An entry of a Neo4j index holds about 8,000 bytes."""

NAME_CHARACTERS = 200
"""Of a column's name, or of a relation's or event's type."""

RELATION_TYPES = 200


def check_stored(origin: str, size: int) -> None:
    if size > FILE_BYTES:
        raise refusal(
            origin,
            f"holds over {FILE_BYTES:,} bytes, which is the limit. "
            "Split it, and load the rest with --append.",
        )


def check_unpacked(origin: str, packed: int, unpacked: int) -> None:
    check_stored(origin, unpacked)
    if unpacked > max(PACKING_ALLOWANCE_BYTES, PACKING_RATIO * packed):
        raise refusal(
            origin,
            f"unpacks to over {PACKING_RATIO} times its size, which is the limit. "
            "If it is sound, save it as plain CSV.",
        )


def check_shape(origin: str, rows: int, columns: int) -> None:
    if columns > COLUMNS:
        raise refusal(
            origin, f"has {columns:,} columns, over the limit of {COLUMNS:,}. Leave some out."
        )
    for count, limit, unit in ((rows, ROWS, "rows"), (rows * columns, CELLS, "cells")):
        if count > limit:
            raise refusal(
                origin,
                f"has {count:,} {unit}, over the limit of {limit:,}. "
                "Split it, and load the rest with --append.",
            )


def check_span(origin: str, spanned: int, filled: int) -> None:
    """A worksheet spans all cells up to its last filled row and column."""
    limit = min(WORKBOOK_CELLS, max(SPAN_ALLOWANCE_CELLS, SPAN_RATIO * filled))
    if spanned > limit:
        raise refusal(
            origin,
            f"spans {spanned:,} cells, over the limit of {limit:,} for a workbook with "
            f"{filled:,} filled. Delete stray cells far from the tables, or save them as CSV.",
        )
