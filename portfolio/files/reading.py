"""From a source to validated tables."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, replace

import pandas as pd

from knockon.portfolio.codes import special_codes, written
from knockon.portfolio.files import flat, references
from knockon.portfolio.files.amounts import gives_currencies
from knockon.portfolio.files.balance import without_equity_in_liabilities
from knockon.portfolio.files.checks import check
from knockon.portfolio.files.dates import without_placeholders
from knockon.portfolio.files.denomination import denominate, denominate_side
from knockon.portfolio.files.everyday import with_own_words
from knockon.portfolio.files.headers import Headers, has_roles
from knockon.portfolio.files.names import is_contract_number, squash, table_resembled
from knockon.portfolio.files.options import ReadOptions, Stored
from knockon.portfolio.files.problems import Problems, counted, listing, quote, refusal
from knockon.portfolio.files.reader import Reader
from knockon.portfolio.files.sources import FLAT, Candidate, Finder, Source
from knockon.portfolio.files.table import Summary, Table
from knockon.portfolio.money import AMOUNTS, Unit
from knockon.portfolio.tables import LAYOUTS, Kind, Layout, Tables, conform

_NO_OPTIONS = ReadOptions()
_UNKNOWN = Unit()
_SIDE_AMOUNTS = ("loss", "amount")
_BY_KEY = Layout({}, LAYOUTS["relations"].columns)
"""Appended relations, whose keys may stand for their parties and type."""


@dataclass(frozen=True)
class Reading:
    tables: Tables
    summary: Summary


def read_tables(
    source: Source, options: ReadOptions = _NO_OPTIONS, stored: Stored | None = None
) -> Reading:
    """Read and validate a folder, a workbook, one file, one DataFrame, or DataFrames by table.

    With `stored`, the input is an addition to that portfolio. Raises `InvalidInput` with every
    problem found.
    """
    problems = Problems()
    finder = Finder(problems, options.encoding)
    candidates = finder.tables(source)
    all_found = not problems
    stored_kinds = stored.kinds if stored else {}
    headers = Headers(options, problems, finder.manifest.kinds or stored_kinds)
    reader = Reader(options, headers, finder.manifest, stored_kinds, problems)
    tables: dict[str, Table] = {}
    for name in (name for name in (*LAYOUTS, FLAT) if name in candidates):
        with problems.gathering():
            tables.update([_read(reader, candidates[name], name, appending=stored is not None)])
    if all_found and len(tables) == len(candidates):
        headers.report_unused()

    money = denominate(tables, options.default_unit, stored)
    if finder.manifest.escaped:
        money = money if stored else replace(money, converted=finder.manifest.money.converted)
    else:
        tables = {name: _as_meant(name, table) for name, table in tables.items()}
    described = _regroup(tables, FLAT in candidates)
    ids = stored.ids if stored else None
    if not finder.manifest.escaped:
        references.clear_placeholders(tables, ids)
    given = dict(tables)
    if "entities" not in tables and "entities" not in candidates:
        tables["entities"] = references.derive_entities(tables, described, ids, problems)
    if "id" in tables.get("entities", ()):
        references.check_references(tables, ids)
    all_listed = "entities" in given and ids is None and not problems
    notes = [] if all_listed else references.check_spellings(given, ids, problems)
    if "labels" in tables:
        tables["labels"] = _labelled(tables["labels"])
    for name, table in tables.items():
        check(name, table)
    if not problems and not any(len(table.frame) for table in tables.values()):
        problems.add(", ".join(c.origin for c in candidates.values()), "There are no rows to read.")
    problems.raise_any()

    tables["entities"] = references.with_default_type(tables["entities"], ids)
    frames = {name: table.frame for name, table in tables.items()}
    kinds = {name: table.kinds for name, table in tables.items()}
    validated = Tables.of(frames, kinds, synthetic=finder.manifest.synthetic, money=money)
    _note_codes(tables, validated)
    summaries = {name: tables[name].summary() for name in LAYOUTS if name in tables}
    notes += _note_own_book(validated, stored)
    notes += [f"Amounts are in {money.unit}."] if money.unit else []
    return Reading(validated, Summary(summaries, notes + finder.notes))


def read_side_table(
    source: str | os.PathLike[str] | pd.DataFrame,
    required: Mapping[str, Kind],
    optional: Mapping[str, Kind],
    options: ReadOptions = _NO_OPTIONS,
    *,
    others: bool = False,
    unit: Unit = _UNKNOWN,
) -> pd.DataFrame:
    """One table of these columns, such as a shock or a list of PDs, read like any other.

    The result has exactly these columns, in their dtypes; an optional one that the source lacks
    is all missing. A `share`, `lgd` or `pd` must be from 0 to 1. Ids may repeat. With `others`,
    the source's other columns follow, as text. A `loss` or `amount` that states its unit is
    converted to `unit`, the portfolio's.
    """
    problems, layout = Problems(), Layout(required, optional)
    finder = Finder(problems, options.encoding)
    candidate = finder.only_table(source)
    reader = Reader(options, Headers(options, problems, {}), finder.manifest, {}, problems)
    sheet = reader.load(candidate, FLAT, layout)
    columns = reader.headers.name(FLAT, layout, sheet)
    if others:
        names = [name for name in columns if name not in required and not gives_currencies(name)]
        layout = Layout(required, {**dict.fromkeys(names, Kind.TEXT), **optional})
    wanted = {name: column for name, column in columns.items() if name in layout.columns}
    table = reader.convert(sheet, wanted, FLAT, layout)
    table = reader.with_amounts(table, sheet, columns, _SIDE_AMOUNTS)
    table = denominate_side(table, options.default_unit, unit)
    reader.headers.report_unused()
    problems.raise_any()
    return conform(table.frame, layout.columns)


def _read(reader: Reader, candidate: Candidate, name: str, appending: bool) -> tuple[str, Table]:
    """The table, under the name of the one that it turned out to be."""
    layout = flat.FLAT_LAYOUT if name == FLAT else flat.widened(name)
    sheet = reader.load(candidate, name, layout)
    if name == FLAT and appending and _names_contracts(reader.headers, sheet.headers):
        name, layout = "relations", LAYOUTS["relations"]
    elif name == FLAT and (meant := _table_meant(reader.headers, candidate.title, sheet.headers)):
        name, layout = meant, LAYOUTS[meant]
    columns = reader.headers.name(name, layout, sheet)
    is_flat = name == FLAT
    if is_flat and not sheet.typed and flat.lacks_header(columns):
        raise refusal(
            sheet.origin,
            f"seems to start with data: {listing(sheet.headers, most=6)}. Add a row that names "
            "the columns, with one name for each. If these are the names, give --id or --label.",
        )
    if is_flat:
        name, layout = flat.flat_layout(set(columns))
    by_key = appending and name == "relations" and "key" in columns
    table = reader.convert(sheet, columns, name, _BY_KEY if by_key else layout)
    for column in layout.required if by_key else ():
        message = f"has no value. A row without a key needs its {column}."
        table.reject_empty(table["key"].isna() & table[column].isna(), column, message)
    table = reader.with_amounts(table, sheet, columns, AMOUNTS.get(name, ()))
    if not is_flat or "id" in table:
        return name, table
    if appending:
        raise refusal(sheet.origin, "has no id column, which --append needs. Name it with --id.")
    return name, flat.numbered(table)


def _as_meant(name: str, table: Table) -> Table:
    """Without the habits of other systems that would be taken at their word."""
    return without_equity_in_liabilities(without_placeholders(name, with_own_words(name, table)))


def _names_contracts(headers: Headers, titles: list[str]) -> bool:
    """Whether a lone file has a key, such as "Loan ID", and no firm's id."""
    has_key = any(squash(title) == "key" or is_contract_number(title) for title in titles)
    return has_key and not headers.is_header(FLAT, flat.FLAT_LAYOUT, titles)


def _note_own_book(tables: Tables, stored: Stored | None) -> list[str]:
    is_booked = any(
        "exposure" in tables.kinds[name] or (stored and "exposure" in stored.filled.get(name, ()))
        for name in ("entities", "statements")
    )
    debts = (tables.relations["type"] == "lends_to") | tables.relations["receivable"].notna()
    said = "The `exposure` column is the book: a firm without one has none, whatever its debts."
    return [said] if is_booked and debts.any() else []


def _note_codes(tables: dict[str, Table], validated: Tables) -> None:
    for name, columns in special_codes(validated).items():
        for column, codes in columns.items():
            tables[name].notes.append(
                f"Column {quote(tables[name].headers[column])} has special codes, which models "
                f"take as classes and not as amounts: {', '.join(map(written, codes))}."
            )


def _table_meant(headers: Headers, title: str, titles: list[str]) -> str | None:
    """The table that a lone file such as "loans.csv" or "events 2024.csv" is, if not a flat one.

    Beside an id or a label, "Lender" and "Borrower" are columns of a flat table.
    """
    resembled = table_resembled(title)
    has_features = not {squash(header) for header in titles} <= {"", *LAYOUTS["labels"].columns}
    possible = {
        "relations": not (has_roles(titles) and headers.is_header(FLAT, flat.FLAT_LAYOUT, titles)),
        "events": resembled == "events",
        "transactions": resembled == "transactions",
        "labels": not has_features,
    }
    fitting = (name for name in possible if headers.is_header(name, LAYOUTS[name], titles))
    return next((name for name in fitting if possible[name]), None)


def _regroup(tables: dict[str, Table], is_flat: bool) -> Table | None:
    """Move columns to the tables that they belong to. Returns what statements say of entities."""
    for name in ("statements", "entities"):
        if name in tables:
            flat.take_labels(name, tables)
    if "statements" not in tables:
        return None
    described = flat.take_descriptions(tables, is_flat)
    if "entities" in tables and "name" in described:
        tables["statements"].notes.append("Left out the names: they belong to the entities table.")
    return described


def _labelled(labels: Table) -> Table:
    blank = labels["label"].isna()
    if not blank.any():
        return labels
    labels.notes.append(
        f"Left out {counted(blank.sum(), 'row')} with a blank label, as unlabelled."
    )
    return replace(labels, frame=labels.frame[~blank])
