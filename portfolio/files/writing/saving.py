"""Saving tables to disk. A file appears whole or not at all."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pandas as pd

from knockon.portfolio.errors import InputError
from knockon.portfolio.files.manifest import MANIFEST, Manifest
from knockon.portfolio.files.names import table_named
from knockon.portfolio.files.writing.delimited import stream_csv
from knockon.portfolio.tables import LAYOUTS, Tables

FORMATS = ("csv", "parquet")


def write_tables(tables: Tables, folder: str | os.PathLike[str], format: str = "csv") -> None:
    """Write the six tables and `knockon.json`, replacing an earlier export but nobody's input.

    No file is replaced until all six are written, so a full disk leaves the earlier export whole.
    """
    if format not in FORMATS:
        raise InputError(f"Tables are written as {' or '.join(FORMATS)}, not {format!r}.")
    folder = Path(folder)
    with _writing(folder), ExitStack() as drafts:
        folder.mkdir(parents=True, exist_ok=True)
        _check_replaceable(folder, format)
        for name, frame in tables.frames():
            draft = drafts.enter_context(_replacing(folder / f"{name}.{format}"))
            if format == "csv":
                _write_csv(frame, draft)
            else:
                frame.to_parquet(draft, index=False)
        manifest = Manifest(tables.kinds, True, tables.synthetic, tables.money)
        manifest.write(folder)


def write_csv(frame: pd.DataFrame, path: str | os.PathLike[str]) -> None:
    """Write what `csv_bytes` gives, but for programs: without a byte order mark."""
    with _writing(Path(path)), _replacing(Path(path)) as draft:
        _write_csv(frame, draft)


def _write_csv(frame: pd.DataFrame, path: Path) -> None:
    with path.open("wb") as file:
        stream_csv(frame, file)


def _check_replaceable(folder: Path, format: str) -> None:
    ours = {f"{name}.{format}" for name in LAYOUTS} if (folder / MANIFEST).is_file() else set()
    for path in sorted(folder.iterdir()):
        if table_named(path.name.split(".")[0]) and path.name not in ours:
            raise InputError(f"{folder} already holds {path.name}. Write to another folder.")


@contextmanager
def _replacing(path: Path) -> Iterator[Path]:
    """A draft that takes the place of `path` once it is complete. A device is written directly."""
    if path.exists() and not path.is_file():
        yield path
        return
    target = path.resolve()
    draft = target.with_name(f".{target.name}.{os.getpid()}")
    try:
        yield draft
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}.") from None
