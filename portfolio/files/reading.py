"""From a source to validated tables."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import pandas as pd
import pyarrow as pa

from knockon.portfolio.codes import special_codes, written
from knockon.portfolio.files import flat, memory, references
from knockon.portfolio.files.amounts import gives_currencies
from knockon.portfolio.files.balance import without_equity_in_liabilities
from knockon.portfolio.files.checks import check
from knockon.portfolio.files.dates import without_placeholders
from knockon.portfolio.files.denomination import denominate, denominate_side
from knockon.portfolio.files.everyday import with_own_words
from knockon.portfolio.files.headers import Headers
from knockon.portfolio.files.names import FLAT
from knockon.portfolio.files.netting import netted, with_signed_credit, without_self_links
from knockon.portfolio.files.options import ReadOptions, Stored
from knockon.portfolio.files.problems import Problems, counted, quote
from knockon.portfolio.files.reader import Reader, Watcher
from knockon.portfolio.files.relisting import as_history
from knockon.portfolio.files.reshaping import with_earlier_items
from knockon.portfolio.files.roles import Setting
from knockon.portfolio.files.sheet import Column
from knockon.portfolio.files.sources import Candidate, Finder, Source
from knockon.portfolio.files.table import Summary, Table
from knockon.portfolio.matching.known import NOTHING_KNOWN, Known, Matches
from knockon.portfolio.money import Unit
from knockon.portfolio.tables import LAYOUTS, Kind, Kinds, Layout, Tables, conform

_NO_OPTIONS = ReadOptions()
_UNKNOWN = Unit()
_SIDE_AMOUNTS = ("loss", "amount")
_IN_PER_CENT = re.compile(r"%|\b(per ?cent(age)?|pct|bps?)\b", re.IGNORECASE)


@dataclass(frozen=True)
class Reading:
    """`remembered` is JSON. As `ReadOptions.remembered`, it has later files read alike."""

    tables: Tables
    summary: Summary
    matches: Matches = field(default_factory=Matches)
    remembered: list[memory.Form] = field(default_factory=list)


def read_tables(
    source: Source,
    options: ReadOptions = _NO_OPTIONS,
    stored: Stored | None = None,
    known: Known = NOTHING_KNOWN,
    *,
    watch: Watcher | None = None,
) -> Reading:
    """Read and validate a folder, a workbook, one file, one DataFrame, or DataFrames by table.

    With `stored`, the input is an addition to that portfolio. Raises `InvalidInput` with every
    problem found. `watch` is shown each file or sheet, even if the input is then refused.
    """
    problems = Problems()
    finder = Finder(problems, options)
    found = finder.candidates(source)
    settled = finder.manifest.kinds or (stored.kinds if stored else options.features)
    headers = Headers(options, problems, settled)
    reader = Reader(options, headers, finder.manifest, stored, problems, watch)
    candidates = finder.tables(found, reader.table_of)
    reader = replace(
        reader, describing=flat.descriptions(candidates, settled.get("statements", ()))
    )
    tables = _read_each(reader, candidates)
    for candidate in found if watch else ():
        if memory.left_out(candidate.origin) in finder.left_out:
            reader.table_of(candidate)

    money = denominate(tables, options.default_unit, stored)
    if finder.manifest.escaped:
        money = money if stored else replace(money, converted=finder.manifest.money.converted)
    else:
        tables = {name: _as_meant(name, table) for name, table in tables.items()}
    described = _regroup(tables, reader.describing, settled)
    ids = stored.ids if stored else None
    matches, notes = references.link(
        tables,
        described,
        ids,
        known,
        problems,
        has_entities="entities" in candidates,
        exported=finder.manifest.escaped,
    )
    if "statements" in tables:
        tables["statements"] = with_earlier_items(tables["statements"])
    if "labels" in tables:
        tables["labels"] = _labelled(tables["labels"])
    if "relations" in tables:
        relations = without_self_links(tables["relations"])
        if not finder.manifest.escaped:
            relations = as_history(with_signed_credit(relations))
        tables["relations"] = netted(relations, stored is not None)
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
    origins = (candidate.origin for candidate in candidates.values())
    remembered = memory.merged(options.remembered, [*reader.forms, *finder.left_out], origins)
    return Reading(validated, Summary(summaries, notes + finder.notes), matches, remembered)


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
    the source's other columns follow, as text, and a % in such a header ends its name in `_pct`.
    A `loss` or `amount` that states its unit is converted to `unit`, the portfolio's.
    """
    problems, layout = Problems(), Layout(required, optional)
    finder = Finder(problems, options)
    candidate = finder.only_table(source)
    reader = Reader(options, Headers(options, problems, {}), finder.manifest, None, problems)
    sheet = reader.load(candidate, FLAT, layout)
    columns = reader.headers.name(FLAT, layout, sheet)
    loss = columns.get("loss") if "loss" in layout.columns else None
    if loss is not None and _IN_PER_CENT.search(loss.header):
        fault = "`loss` is a sum of money. Put percentages in a column named `share`."
        problems.add(sheet.origin, fault, loss.header)
    if others:
        columns = {_marked(name, columns, layout): column for name, column in columns.items()}
        names = [name for name in columns if name not in required and not gives_currencies(name)]
        layout = Layout(required, {**dict.fromkeys(names, Kind.TEXT), **optional})
    wanted = {name: column for name, column in columns.items() if name in layout.columns}
    table = reader.convert(sheet, wanted, FLAT, layout)
    table = reader.with_amounts(table, sheet, columns, _SIDE_AMOUNTS)
    table = denominate_side(table, options.default_unit, unit)
    reader.headers.report_unused()
    problems.raise_any()
    return conform(table.frame, layout.columns)


def _marked(name: str, columns: Mapping[str, Column], layout: Layout) -> str:
    is_settled = name in layout.columns or name.endswith("_pct") or f"{name}_pct" in columns
    return name if is_settled or "%" not in columns[name].header else f"{name}_pct"


def _read_each(reader: Reader, candidates: dict[str, Candidate]) -> dict[str, Table]:
    options, stored, problems = reader.options, reader.stored, reader.problems
    setting = Setting(
        stored_ids=stored.ids if stored else None,
        has_statements=bool(stored and stored.filled.get("statements")),
        has_labels="labels" in candidates,
        has_events="events" in candidates,
        positive=options.positive,
    )
    all_found = not problems
    tables: dict[str, Table] = {}
    for name in (name for name in (*LAYOUTS, FLAT) if name in candidates):
        with problems.gathering():
            tables.update([reader.read(candidates[name], name, setting)])
        pa.default_memory_pool().release_unused()
    if all_found and len(tables) == len(candidates):
        reader.headers.report_unused()
        if (options.relation_type or options.matrix_rows) and "relations" not in tables:
            problems.add("", "There are no relations. Leave out --relation-type and --matrix-rows.")
    return tables


def _as_meant(name: str, table: Table) -> Table:
    """Without the habits of other systems that would be taken at their word."""
    return without_equity_in_liabilities(without_placeholders(name, with_own_words(name, table)))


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


def _regroup(tables: dict[str, Table], describing: tuple[str, ...], settled: Kinds) -> Table | None:
    """Move columns to the tables that they belong to. Returns what statements say of entities."""
    for name in ("statements", "entities"):
        if name in tables:
            flat.take_labels(name, tables, settled)
    if "statements" not in tables:
        return None
    described = flat.take_descriptions(tables, describing)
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
