"""Enriching runs in the caller's process, where the registers' large files are."""

import os
from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from knockon.graphstore import portfolios
from knockon.graphstore.connection import Store
from knockon.graphstore.facts.changes import Change
from knockon.graphstore.facts.pull import pull
from knockon.portfolio.errors import InputError, NotFound
from knockon.portfolio.files import ReadOptions, Stored, read_side_table, read_tables
from knockon.portfolio.money import AMOUNTS, Unit
from knockon.portfolio.sources import downloads
from knockon.portfolio.sources.enrichment import DECISIONS, Enrichment
from knockon.portfolio.sources.rows import Frames
from knockon.portfolio.tables import REGISTER_COLUMNS, Kind, Tables
from knockon.tabular.features.ratios import ALIASES
from knockon.workers.operations.data.loading import Load, what_is_stored
from knockon.workers.operations.data.options import LoadOptions
from knockon.workers.operations.enrich.options import EnrichOptions
from knockon.workers.operations.options import as_source
from knockon.workers.runtime.cluster import Progress, unwatched

MOST_FILERS_UNASKED = 1_000
"""A mistyped portfolio must not start one from the whole bulk zip."""


@dataclass(frozen=True, eq=False)
class Enriched:
    """`matches` has each firm that has a record or may have. `notes` say what was left out."""

    portfolio: str
    revision: int
    changes: dict[str, Change]
    matches: pd.DataFrame
    notes: list[str]


def enrich(
    store: Store,
    name: str | None,
    paths: Sequence[str | os.PathLike[str]],
    options: EnrichOptions,
    progress: Progress = unwatched,
) -> Enriched:
    """Append what is new. A portfolio that does not exist is started from the SEC's filers."""
    if not paths:
        raise InputError("Give the files that you have downloaded from the SEC or GLEIF.")
    asked, unit, decisions = store.now(), ReadOptions(unit=options.unit).default_unit, None
    if options.decisions is not None:
        decisions = read_side_table(as_source(options.decisions), DECISIONS, {})
    with downloads.opened(paths) as files:
        name, exists = _target(store, name, files, options.add)
        stored = what_is_stored(store, name) if exists else None
        book = pull(store, name, tables=["entities", "statements", "relations"]) if exists else None
        found = Enrichment(
            book=book or Tables.of({}),
            unit=unit,
            has_amounts=bool(stored and any(map(stored.has_amounts, AMOUNTS))),
            add=options.add or not exists,
            decisions=decisions,
            progress=lambda stage: progress(stage, None, None),
        ).read(files)
    if not exists and "statements" not in found.frames:
        raise InputError(" ".join(["There are no accounts to start from.", *found.notes]))
    if not found.frames:
        return Enriched(name, portfolios.find(store, name).revision, {}, found.links, found.notes)
    load = _load(name, found.frames, found.unit, stored, options.dry_run)
    loaded = load.apply(store, progress, asked=asked)
    return Enriched(name, loaded.revision, loaded.changes, found.links, found.notes)


def _target(
    store: Store, name: str | None, files: list[downloads.Download], add: bool
) -> tuple[str, bool]:
    """The portfolio's name, and whether it exists."""
    try:
        return portfolios.find(store, name).name, True
    except NotFound as error:
        filers = sum(file.is_json for file in files)
        if not filers:
            raise
        if name is None:
            raise NotFound(f"{error} A new name, as in --portfolio filers, starts one.") from None
        if filers > MOST_FILERS_UNASKED and not add:
            raise NotFound(f"{error} To start it from {filers:,} filers, give --add.") from None
    portfolios.check_name(name)
    return name, False


def _load(name: str, frames: Frames, unit: Unit, stored: Stored | None, dry_run: bool) -> Load:
    """The ids are settled, so the rows are validated without matching names again."""
    if stored and "statements" in frames:
        frames = frames | {"statements": frames["statements"].rename(columns=_own_words(stored))}
    columns = {column for rows in frames.values() for column in rows}
    kinds = dict.fromkeys(columns.intersection(REGISTER_COLUMNS), Kind.TEXT)
    reading = ReadOptions(kinds=kinds, unit=str(unit) if "statements" in frames else None)
    options = LoadOptions(append=bool(stored), as_new=bool(stored), dry_run=dry_run)
    return Load(name, read_tables(frames, reading, stored), options)


def _own_words(stored: Stored) -> dict[str, str]:
    """Where the portfolio says `sales` for `revenue`, the filed figure goes into that column."""
    filled = stored.filled.get("statements", ())
    return {
        item: alias
        for item, aliases in ALIASES.items()
        for alias in reversed(aliases)
        if alias in filled and item not in filled
    }
