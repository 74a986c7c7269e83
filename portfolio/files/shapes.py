"""Which table a sheet is, by its columns, and whether it must be reshaped to become that."""

from knockon.portfolio.files import flat, synonyms
from knockon.portfolio.files.cells import Distinct
from knockon.portfolio.files.everyday import is_with_unit, item_named
from knockon.portfolio.files.headers import Headers
from knockon.portfolio.files.matrices import edge_list, is_matrix
from knockon.portfolio.files.names import FLAT, is_contract_number, squash, table_resembled
from knockon.portfolio.files.parties import has_plainest_roles, parties
from knockon.portfolio.files.problems import flag, listing, pair, quote, refusal
from knockon.portfolio.files.reshaping import Long, melted, periods_across, pivoted
from knockon.portfolio.files.roles import share_repeated
from knockon.portfolio.files.sheet import Column, Sheet
from knockon.portfolio.tables import LAYOUTS, TRUSTED

EDGE_LIST_COLUMNS = 8
"""In a wider table, "Source" and "Target" are more likely a feature and a label."""

_PROBE = 200
_RESULTS = {"pd", "grade", "finalgrade", "loss", "score", "expectedloss"}
_DESCRIBES = synonyms.FIRM_NAMES | {"industry", "sector", "region"}


def table_alone(headers: Headers, sheet: Sheet, title: str, appending: bool) -> str:
    """The table that a lone file such as "suppliers.csv" or "events 2024.csv" is.

    Beside an id or a label, "Lender" and "Borrower" are columns of a flat table.
    """
    options, titles = headers.options, sheet.headers
    is_of_firms = headers.is_header(FLAT, flat.FLAT_LAYOUT, titles)
    has_key = any(squash(title) == "key" or is_contract_number(title) for title in titles)
    if options.relation_type or options.matrix_rows or _holds_relations(headers, sheet):
        return "relations"
    if "table" in sheet.recalled and not (options.id or options.label):
        return str(sheet.recalled["table"])
    if not is_of_firms and ((appending and has_key) or is_matrix(sheet, holds_relations=False)):
        return "relations"
    resembled = table_resembled(title)
    possible = {
        "events": resembled == "events",
        "transactions": resembled == "transactions",
        "labels": {squash(header) for header in titles}
        <= {"", *flat.widened("labels", ()).columns},
    }
    fitting = (name for name in possible if headers.is_header(name, LAYOUTS[name], titles))
    return next((name for name in fitting if possible[name]), FLAT)


def table_among_others(headers: Headers, sheet: Sheet, title: str) -> str | None:
    """The table that a file of no known name is, if its columns leave no doubt."""
    if sheet.recalled.get("table") in LAYOUTS:
        return str(sheet.recalled["table"])
    if not _RESULTS.isdisjoint(map(squash, sheet.headers)):
        return None
    if _holds_relations(headers, sheet) or is_matrix(sheet, holds_relations=False):
        return "relations"
    resembled = table_resembled(title)
    if resembled and headers.is_header(resembled, LAYOUTS[resembled], sheet.headers):
        return resembled
    id, date, label = (headers.column_for(role, FLAT, sheet) for role in ("id", "date", "label"))
    others = [c for c in sheet.columns if c not in (id, date, label) and c.header.strip()]
    if id is None:
        return None
    if any(column.is_called(synonyms.OF_EVENTS["type"]) for column in others):
        return "events"
    if label and all(column.is_called(["split", TRUSTED]) for column in others):
        return "labels"
    has_items = any(item_named(column.header) for column in others)
    if (date and has_items) or any(map(_lists_items, _called(sheet, synonyms.ITEM_NAMES))):
        return "statements"
    describes = has_items or any(column.is_called(_DESCRIBES) for column in others)
    return "entities" if describes and not date else None


def _holds_relations(headers: Headers, sheet: Sheet) -> bool:
    titles = sheet.headers
    if {"source", "target"} <= headers.mapped("relations", sheet).keys():
        return True
    if headers.has_required("relations", LAYOUTS["relations"], titles):
        return True
    ends = parties(titles)
    if ends is None or headers.is_header(FLAT, flat.FLAT_LAYOUT, titles):
        return False
    if has_plainest_roles(titles):
        return True
    if any(item_named(c.header) or c.is_called(synonyms.OUTCOMES) for c in sheet.columns):
        return False
    is_named = squash(titles[ends.source]) != "from" or _called(sheet, synonyms.RELATION_TYPES)
    return bool(ends.type or (is_named and len(titles) <= EDGE_LIST_COLUMNS))


def reshaped(headers: Headers, sheet: Sheet, table: str, title: str) -> Sheet:
    """The sheet with one row for each relation, statement or firm."""
    options = headers.options
    if table == "relations":
        is_listed = not {"source", "target"}.isdisjoint(headers.mapped(table, sheet))
        rows_are = None if is_listed else sheet.answer("matrix_rows", options.matrix_rows)
        if rows_are or (not is_listed and is_matrix(sheet, holds_relations=True)):
            kind = sheet.answer("relation_type", options.relation_type)
            return edge_list(sheet, rows_are, kind, title)
    elif table in (FLAT, "statements", "entities") and (long := _long(headers, sheet, table)):
        return pivoted(long)
    return sheet


def _long(headers: Headers, sheet: Sheet, table: str) -> Long | None:
    id, date = (headers.column_for(role, table, sheet) for role in ("id", "date"))
    chosen = {part: headers.chosen(part, sheet) for part in ("item", "value")}
    items = [chosen["item"]] if chosen["item"] else _called(sheet, synonyms.ITEM_NAMES)
    across = {} if date or chosen["value"] or table == "entities" else periods_across(sheet)
    across = {column: period for column, period in across.items() if column not in (id, *items)}
    if across and not items and not any(item_named(rest) for _, rest in across.values()):
        items = [c for c in sheet.columns if c not in across and _lists_items(c)]
    item = items[0] if len(items) == 1 and items[0] not in (id, date) else None
    is_meant = any(chosen.values()) or (item is not None and _lists_items(item))
    if id is None:
        if is_meant and (across or any(chosen.values())):
            raise refusal(
                sheet.origin,
                "lists items, but does not say whose they are. Add a column `id`, or name it with "
                f"--id HEADER. Its headers are {listing(sheet.headers, most=30)}.",
            )
        return None
    is_meant |= table == "statements" or id.is_called(["id"])
    if across and (
        table == "statements" or chosen["item"] or (item and is_meant and share_repeated([id]))
    ):
        _check_across(headers, sheet, table, item, across)
        return melted(sheet, across, id, item)
    if len(across) > 1 and all(item_named(rest) for _, rest in across.values()):
        option = pair("--read", sheet.origin, "statements")
        sheet.notes.append(f"To read each year in the headers as a statement, give {option}.")
    values = [chosen["value"]] if chosen["value"] else _values(sheet)
    if any(chosen.values()) and (item is None or len(values) != 1 or values[0] in (id, date, item)):
        raise refusal(
            sheet.origin,
            "needs both --item HEADER and --value HEADER, for two columns other than its id. Its "
            f"headers are {listing(sheet.headers, most=30)}.",
        )
    if item is None or len(values) != 1 or values[0] in (id, date, item) or not is_meant:
        return None
    keys = {"id": id, "date": date, "available": headers.column_for("available", table, sheet)}
    present = {role: column for role, column in keys.items() if column}
    if not any(chosen.values()) and not _lists_items(item) and not share_repeated(present.values()):
        return None
    return Long(sheet, present, item, values[0])


def _check_across(
    headers: Headers,
    sheet: Sheet,
    table: str,
    item: Column | None,
    across: dict[Column, tuple[str, str]],
) -> None:
    if item is None and not all(rest for _, rest in across.values()):
        raise refusal(
            sheet.origin,
            "has a column for each period, but does not say what the figures are. Name the column "
            "of items with --item HEADER, or write headers such as 'Revenue 2023'.",
        )
    for role in ("label", "available"):
        if column := headers.column_for(role, table, sheet):
            raise refusal(
                sheet.origin,
                f"has one {quote(column.header)} for all its periods, and it cannot hold for "
                f"each. Leave it out with {flag('--skip', column.header)}, and give it as an item "
                "with a value for each period, or in a table of its own.",
            )


def _called(sheet: Sheet, words: frozenset[str]) -> list[Column]:
    return [column for column in sheet.columns if column.is_called(words)]


def _values(sheet: Sheet) -> list[Column]:
    return [c for c in sheet.columns if is_with_unit(c.header, synonyms.ITEM_VALUES)]


def _lists_items(column: Column) -> bool:
    return any(map(item_named, Distinct.of(column.first(_PROBE).text()).values))
