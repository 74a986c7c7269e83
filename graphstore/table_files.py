"""Tables as files that load back equal, and CSV that a spreadsheet can open safely."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from graphstore.errors import InputError
from graphstore.inputs.cells import is_text, is_whole_days
from graphstore.inputs.manifest import MANIFEST, Manifest
from graphstore.inputs.names import table_named
from graphstore.tables import LAYOUTS, Tables

FORMATS = ("csv", "parquet")

_NEEDS_APOSTROPHE = r"^(\s*[=+\-@]|[\t\r'])"
# A spreadsheet may split an unquoted cell at a semicolon or tab, and find a formula behind it.
_NEEDS_QUOTES = r'[",;\t\r\n]'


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
        Manifest(tables.kinds, escaped=True, synthetic=tables.synthetic).write(folder)


def write_csv(frame: pd.DataFrame, path: str | os.PathLike[str]) -> None:
    """Write UTF-8 CSV without the index. Numbers keep every digit, and days have no time.

    Text that a spreadsheet would run as a formula gets an apostrophe in front, as does text
    that starts with one. The file appears whole or not at all.
    """
    with _writing(Path(path)), _replacing(Path(path)) as draft:
        _write_csv(frame, draft)


def _write_csv(frame: pd.DataFrame, path: Path) -> None:
    headers = _escaped(pa.array([str(name) for name in frame.columns], pa.string()))
    columns = [_cells(values) for _, values in frame.items()]
    texts = [column for column in (headers, *columns) if is_text(column)]
    quoted = any(pc.any(pc.match_substring_regex(text, _NEEDS_QUOTES)).as_py() for text in texts)
    options = pyarrow.csv.WriteOptions(
        include_header=False, quoting_style="needed" if quoted else "none"
    )
    names = headers.to_pylist()
    with path.open("wb") as file:
        pyarrow.csv.write_csv(pa.table([[name] for name in names], names), file, options)
        pyarrow.csv.write_csv(pa.table(columns, names), file, options)


def _cells(values: pd.Series) -> pa.Array | pa.ChunkedArray:
    cells = pa.array(values, from_pandas=True)
    if pa.types.is_dictionary(cells.type):
        cells = cells.cast(cells.type.value_type)
    if pa.types.is_timestamp(cells.type) and is_whole_days(cells):
        return cells.cast(pa.date32())
    return _escaped(cells.cast(pa.large_string())) if is_text(cells) else cells


def _escaped(text: pa.Array | pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
    return pc.replace_substring_regex(text, _NEEDS_APOSTROPHE, r"'\0", max_replacements=1)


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
