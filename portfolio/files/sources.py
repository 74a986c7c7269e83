"""Which file, sheet or DataFrame is which table."""

import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import TypeAlias

import pandas as pd

from knockon.portfolio.errors import InputError
from knockon.portfolio.files import limits, memory
from knockon.portfolio.files.delimited import read_delimited
from knockon.portfolio.files.manifest import MANIFEST, Manifest
from knockon.portfolio.files.names import (
    EVERYDAY_TITLES,
    FLAT,
    squash,
    table_named,
    table_resembled,
)
from knockon.portfolio.files.options import NO_TABLE, ReadOptions
from knockon.portfolio.files.problems import Problems, listing, pair, refusal
from knockon.portfolio.files.sheet import HeaderTest, Sheet
from knockon.portfolio.files.typed_sources import read_frame, read_parquet
from knockon.portfolio.files.workbooks import open_worksheets, read_worksheet
from knockon.portfolio.tables import LAYOUTS

Source: TypeAlias = str | os.PathLike[str] | pd.DataFrame | Mapping[str, pd.DataFrame]

_TEXT = {".csv", ".tsv", ".tab", ".txt", ".gz"}
_WORKBOOKS = {".xlsx", ".xlsm"}
_OTHER_WORKBOOKS = {".xls", ".xlsb", ".ods", ".numbers"}
"""Refused, since their size in memory is not known until they are open."""
_PARQUET = {".parquet", ".pq"}
_MAY_HOLD_TABLES = _TEXT | _WORKBOOKS | _OTHER_WORKBOOKS | _PARQUET
_PROSE = {"readme", "license", "licence", "notes", "note", "about", "info", "cover", "legend"}
_FORMATS = "CSV, TSV, gzip, XLSX or Parquet"
_NOTES_SHOWN = 6
_TABLE_NAMES = ", ".join(LAYOUTS)


@dataclass(frozen=True)
class Candidate:
    """Something that may be a table. Its `title` may say which.

    A text file can be loaded in another encoding too. A folder's only file has both their names
    as its `hint`.
    """

    title: str
    origin: str
    load: Callable[[HeaderTest], Sheet]
    load_as: Callable[[HeaderTest, str], Sheet] | None = None
    hint: str = ""


Recogniser: TypeAlias = Callable[[Candidate], str | None]


@dataclass
class Finder:
    """Finds the tables of a source, and accounts for everything else that it holds."""

    problems: Problems
    options: ReadOptions
    manifest: Manifest = field(default_factory=Manifest)
    notes: list[str] = field(default_factory=list)
    left_out: list[memory.Form] = field(default_factory=list)

    def candidates(self, source: Source) -> list[Candidate]:
        if isinstance(source, Mapping):
            if unknown := [title for title in source if not table_named(str(title))]:
                raise InputError(f"No table is called {listing(unknown)}. Use {_TABLE_NAMES}.")
            return [_in_frame(title, frame) for title, frame in source.items()]
        if isinstance(source, pd.DataFrame) or not _path(source).is_dir():
            return self._in_single(source)
        found = self._in_folder(folder := _path(source))
        return (
            [replace(c, hint=f"{folder.name} {c.title}") for c in found]
            if len(found) == 1
            else found
        )

    def tables(self, candidates: list[Candidate], by_columns: Recogniser) -> dict[str, Candidate]:
        """Each table's candidate: by `--read`, else by its title, else by its columns."""
        chosen = self._recalled(candidates, by_columns) | self._chosen(candidates)
        if len(candidates) == 1 and not chosen:
            return {table_named(candidates[0].title) or FLAT: candidates[0]}
        named = {c: chosen.get(c) or table_named(c.title) for c in candidates}
        taken = set(named.values())
        stand_ins = {title: table for title, table in EVERYDAY_TITLES.items() if table not in taken}
        tables: dict[str, Candidate] = {}
        unnamed = []
        for candidate in candidates:
            table = named[candidate] or stand_ins.get(squash(candidate.title))
            if table is None:
                unnamed.append(candidate)
            elif table == NO_TABLE:
                self.notes.append(f"{candidate.origin} was not read, as asked.")
                self.left_out.append(memory.left_out(candidate.origin))
            elif tables.setdefault(table, candidate) is not candidate:
                self._refuse_second(candidate, table, tables[table])
        tables |= self._recognised(unnamed, by_columns, tables)
        if not tables and not self.problems:
            advice = (
                f"Give one flat table, or {_FORMATS} files or sheets named {_TABLE_NAMES}, or say "
                "which table a file is with --read FILE=TABLE."
            )
            raise refusal("", " ".join(["No table was found.", *self.notes[:_NOTES_SHOWN], advice]))
        return tables

    def only_table(self, source: str | os.PathLike[str] | pd.DataFrame) -> Candidate:
        candidates = self._in_single(source)
        if len(candidates) != 1:
            raise refusal(
                _path(source).name, f"has {len(candidates)} filled sheets, and needs one."
            )
        return candidates[0]

    def _in_single(self, source: str | os.PathLike[str] | pd.DataFrame) -> list[Candidate]:
        if isinstance(source, pd.DataFrame):
            return [_in_frame("", source)]
        path = _path(source)
        if path.is_dir():
            raise refusal(path.name, f"is a folder. Give one {_FORMATS} file.")
        if (path.parent / MANIFEST).is_file() and table_named(_title(path)):
            self.manifest = Manifest.read(path.parent)
        return self._in_file(path)

    def _in_folder(self, folder: Path) -> list[Candidate]:
        if (folder / MANIFEST).is_file():
            self.manifest = Manifest.read(folder)
        with _opening(folder):
            paths = sorted(folder.iterdir())
        candidates = []
        for path in paths:
            title = _title(path)
            if path.name == MANIFEST or path.name.startswith((".", "~$")):
                continue
            if squash(title) == "imputed":
                self.notes.append(f"{path.name} was not read: it holds estimates, not facts.")
            elif path.suffix.lower() in _MAY_HOLD_TABLES and not path.is_dir():
                if squash(title) in _PROSE:
                    self.notes.append(f"{path.name} was not read.")
                    continue
                with self.problems.gathering():
                    candidates += self._in_file(path)
            elif table := table_named(title):
                self.problems.add(
                    path.name,
                    f"looks like the {table} table but is not a {_FORMATS} file. "
                    "Save it as one, or move it out of the folder.",
                )
            else:
                self.notes.append(f"{path.name} was not read: it is not a {_FORMATS} file.")
        return candidates

    def _in_file(self, path: Path) -> list[Candidate]:
        with _opening(path), path.open("rb"):
            limits.check_stored(path.name, path.stat().st_size)
        if path.suffix.lower() in _WORKBOOKS:
            return self._in_workbook(path)
        if path.suffix.lower() in _PARQUET:
            return [Candidate(_title(path), path.name, lambda _: read_parquet(path))]
        if path.suffix.lower() not in {*_TEXT, ".dat", ""}:
            raise refusal(path.name, f"is not a {_FORMATS} file. Save it as one.")
        verbatim = self.manifest.escaped
        encoding = self.options.encoding or ("utf-8" if verbatim else None)
        load = partial(read_delimited, path, encoding=encoding, verbatim=verbatim)
        load_as = partial(read_delimited, path, verbatim=verbatim)
        return [Candidate(_title(path), path.name, load, load_as)]

    def _in_workbook(self, path: Path) -> list[Candidate]:
        """Sheets go by their own titles, unless only the file's title speaks of a table."""
        worksheets = {}
        for title, worksheet in open_worksheets(path).items():
            if worksheet.height and squash(title) not in _PROSE:
                worksheets[title] = worksheet
            else:
                why = "" if worksheet.height else ": it is empty"
                self.notes.append(f"{path.name}[{title}] was not read{why}.")
        by_sheet = any(map(table_named, worksheets))
        candidates = []
        for title, worksheet in worksheets.items():
            origin = f"{path.name}[{title}]"
            by_file = not by_sheet and table_resembled(_title(path))
            load = partial(read_worksheet, origin, worksheet)
            candidates.append(Candidate(_title(path) if by_file else title, origin, load))
        return candidates

    def _recalled(
        self, candidates: list[Candidate], by_columns: Recogniser
    ) -> dict[Candidate, str]:
        """Where `--read` overruled a title before."""
        forms = self.options.remembered
        chosen: dict[Candidate, str] = {}
        for candidate in candidates:
            by_title = table_named(candidate.title) or EVERYDAY_TITLES.get(squash(candidate.title))
            others = memory.tables_titled(forms, candidate.title) - {by_title, FLAT}
            if len(candidates) > 1 and memory.left_out(candidate.origin) in forms:
                chosen[candidate] = NO_TABLE
            elif by_title and others and (table := by_columns(candidate)) in others:
                chosen[candidate] = str(table)
        return chosen

    def _chosen(self, candidates: list[Candidate]) -> dict[Candidate, str]:
        chosen: dict[Candidate, str] = {}
        for file, table in self.options.read_as.items():
            found = [c for c in candidates if file == c.origin] or [
                c for c in candidates if squash(file) in (squash(c.origin), squash(c.title))
            ]
            if not found:
                origins = listing([candidate.origin for candidate in candidates], most=30)
                self.problems.add("", f"--read {file}={table} fits no file. There are {origins}.")
            chosen |= dict.fromkeys(found, table_named(table) or NO_TABLE)
        return chosen

    def _recognised(
        self, unnamed: list[Candidate], by_columns: Recogniser, named: Mapping[str, Candidate]
    ) -> dict[str, Candidate]:
        tables: dict[str, Candidate] = {}
        for candidate in unnamed:
            table = None if self.manifest.escaped else by_columns(candidate)
            resembled = table_resembled(candidate.title)
            if table and table not in named:
                if tables.setdefault(table, candidate) is candidate:
                    self.notes.append(f"{candidate.origin} has the columns of {table}.")
                else:
                    self._refuse_second(candidate, table, tables[table])
            elif resembled in named:
                self._refuse_second(candidate, str(resembled), named[str(resembled)])
            elif resembled:
                self.problems.add(
                    candidate.origin,
                    f"looks like the {resembled} table. To have it read, give "
                    f"{_as_table(candidate, resembled)}; or else {_as_table(candidate, NO_TABLE)}.",
                )
            elif table in ("relations", "events"):
                self._refuse_second(candidate, table, named[table])
            elif table:
                self.notes.append(
                    f"{candidate.origin} was not read: {named[table].origin} is the {table} table. "
                    "To add it, load it alone with --append."
                )
            else:
                self.notes.append(f"{candidate.origin} was not read: no table has that name.")
        if not named and list(tables) in (["entities"], ["statements"]):
            return dict.fromkeys([FLAT], *tables.values())
        return tables

    def _refuse_second(self, candidate: Candidate, table: str, first: Candidate) -> None:
        self.problems.add(
            candidate.origin,
            f"looks like a second {table} table, beside {first.origin}. Join the two, or leave it "
            f"out with {_as_table(candidate, NO_TABLE)} and load it alone with --append.",
        )


def _as_table(candidate: Candidate, table: str) -> str:
    return pair("--read", candidate.origin, table)


def _in_frame(title: str, frame: pd.DataFrame) -> Candidate:
    origin = f"DataFrame {title!r}" if title else "DataFrame"
    if not isinstance(frame, pd.DataFrame):
        raise InputError(f"{title!r} must be a pandas DataFrame, not {type(frame).__name__}.")
    origin = str(frame.attrs.get("origin") or origin)
    return Candidate(title, origin, lambda _: read_frame(origin, frame))


def _path(source: object) -> Path:
    if not isinstance(source, str | os.PathLike):
        raise InputError(f"Give a path or pandas DataFrames, not {type(source).__name__}.")
    path = Path(source).expanduser()
    if not os.fspath(source) or not path.exists():
        raise refusal(str(source), "There is no such file or folder.")
    return path


@contextmanager
def _opening(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise refusal(path.name, f"cannot be opened: {error.strerror}.") from None


def _title(path: Path) -> str:
    """The name without its endings: "relations.csv.gz" is "relations"."""
    stem = Path(path.stem)
    return stem.stem if stem.suffix.lower() in _TEXT else stem.name
