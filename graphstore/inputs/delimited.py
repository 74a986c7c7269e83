"""CSV, TSV and their gzipped forms, read as text cells.

A file with one record of the same length on each line goes through Arrow's parser. Any other
goes through the `csv` module, which can tell the line that each record starts on.
"""

import codecs
import csv
import gzip
import io
import re
import zlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import chardet
import numpy as np
import pyarrow as pa
import pyarrow.csv

from graphstore.inputs import limits
from graphstore.inputs.problems import Rows, quote, refusal
from graphstore.inputs.sheet import (
    HEADER_SEARCH_ROWS,
    STRING,
    Column,
    HeaderTest,
    Sheet,
    extent,
    find_header,
    title_notes,
)

ENCODINGS = (
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"),
    *("cp1252", "cp1250", "cp1251", "gb18030", "big5hkscs"),
)
DELIMITERS = "\t;|,"
_SAMPLE_BYTES = 4_000_000
_BATCH_CELLS = 500_000
_DECLARED_DELIMITER = re.compile(rb'"?sep=([\t -~])"?[,;\t]*[\r\n]', re.IGNORECASE)
_OPEN_QUOTE = 'opens a quote (") that is not closed properly, so it would swallow later rows.'


@dataclass(frozen=True)
class _Header:
    """The header that one delimiter gives, and how well the rows below it fit."""

    delimiter: str
    cells: list[str]
    last_line: int
    notes: list[str]
    fit: tuple[bool, int, int]


def read_delimited(
    path: Path, is_header: HeaderTest, encoding: str | None, verbatim: bool
) -> Sheet:
    origin = path.name
    data, codec = _to_utf8(origin, _read_bytes(path), encoding)
    notes = [] if encoding or codec.startswith(("ascii", "utf")) else [_guess_note(data, codec)]
    lines = data[:_SAMPLE_BYTES].splitlines(keepends=True)
    header = _choose_header(origin, lines, is_header)
    start = sum(map(len, lines[: header.last_line]))
    line_end = b"\r" if lines[header.last_line - 1].endswith(b"\r") else b"\n"
    line_count = data.count(line_end, start) + (not data.endswith(line_end) and start < len(data))
    limits.check_shape(origin, line_count, len(header.cells))

    padded_quotes = not verbatim and f'{header.delimiter} "'.encode() in data[:_SAMPLE_BYTES]
    table = None if padded_quotes else _parse_regular(pa.py_buffer(data).slice(start), header)
    ragged: list[int] = []
    if table is not None and table.num_rows == line_count:
        rows = np.arange(line_count) + header.last_line + 1
    else:
        stream = io.BytesIO(data)
        stream.seek(start)
        text = io.TextIOWrapper(stream, "utf-8", newline="")
        table, rows, ragged = _parse_irregular(origin, text, header, padded_quotes)
    columns = list(map(Column, header.cells, table.columns))
    return Sheet(origin, columns, rows, notes + header.notes, codec, header.delimiter, ragged)


def _read_bytes(path: Path) -> bytes:
    if path.suffix.lower() != ".gz":
        return path.read_bytes()
    unpacked = io.BytesIO()
    try:
        with path.open("rb") as packed, gzip.open(packed) as file:
            while chunk := file.read(1 << 24):
                unpacked.write(chunk)
                limits.check_unpacked(path.name, packed.tell(), unpacked.tell())
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise refusal(path.name, f"is not a whole gzip file ({error}). Save it again.") from None
    return unpacked.getvalue()


def _to_utf8(origin: str, data: bytes, encoding: str | None) -> tuple[bytes, str]:
    """The text in UTF-8 without a byte-order mark, and the encoding that it was in."""
    encoding = (
        encoding
        or chardet.detect(data, max_bytes=len(data) + 1, include_encodings=ENCODINGS)["encoding"]
    )
    if encoding is None:
        raise refusal(
            origin, "holds control characters, as binary files do. If it is text, give --encoding."
        )
    encoding = codecs.lookup(encoding).name
    if encoding in ("ascii", "utf-8") and data.isascii():
        return data, encoding
    try:
        return data.decode(encoding).removeprefix("\ufeff").encode(), encoding
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise refusal(
            origin, f"is not {encoding} text. Give the right --encoding, or save it as UTF-8.", line
        ) from None


def _guess_note(data: bytes, encoding: str) -> str:
    """No file states its code page, so the user gets a word by which to judge the guess."""
    at = int(np.argmax(np.frombuffer(data, np.uint8) > 127))
    sample = " ".join(data[max(0, at - 10) : at + 30].decode(errors="ignore").split())
    return f"Read as {encoding}. If {quote(sample)} looks wrong, give --encoding."


def _choose_header(origin: str, lines: list[bytes], is_header: HeaderTest) -> _Header:
    declared = _DECLARED_DELIMITER.match(lines[0]) if lines else None
    headers = []
    for delimiter in declared[1].decode() if declared else DELIMITERS:
        text = (line.decode(errors="ignore") for line in lines[bool(declared) :])
        reader = csv.reader(text, delimiter=delimiter, skipinitialspace=True)
        rows, ends = [], []
        with suppress(csv.Error):  # A cell too long: a wrong delimiter, or reported by row later.
            for cells in islice(reader, HEADER_SEARCH_ROWS):
                limits.check_shape(origin, 0, len(cells))
                rows.append(cells)
                ends.append(reader.line_num + bool(declared))
        if (at := find_header(rows, is_header)) is not None:
            width = extent(rows[at])
            fitting = sum(extent(cells) <= width <= len(cells) for cells in rows[at:])
            fit = (is_header(rows[at]), fitting if width > 1 else 0, width)
            headers.append(_Header(delimiter, rows[at], ends[at], title_notes(rows[:at]), fit))
    if not headers:
        raise refusal(origin, "has no header row. A table starts with the names of its columns.")
    return max(headers, key=lambda h: (h.fit, h.delimiter == "," and h.fit[2] == 1))


def _schema(header: _Header) -> pa.Schema:
    return pa.schema([(str(i), STRING) for i in range(len(header.cells))])


def _parse_regular(body: pa.Buffer, header: _Header) -> pa.Table | None:
    schema = _schema(header)
    try:
        return pyarrow.csv.read_csv(
            pa.BufferReader(body),
            pyarrow.csv.ReadOptions(column_names=schema.names, block_size=1 << 22),
            pyarrow.csv.ParseOptions(
                delimiter=header.delimiter, newlines_in_values=True, ignore_empty_lines=False
            ),
            pyarrow.csv.ConvertOptions(
                column_types=schema, null_values=[""], strings_can_be_null=True, check_utf8=False
            ),
        )
    except pa.ArrowInvalid:
        return None


def _parse_irregular(
    origin: str, text: Iterable[str], header: _Header, padded_quotes: bool
) -> tuple[pa.Table, Rows, list[int]]:
    """The cells, each row's line, and the lines of rows that do not fit the header."""
    schema, width, named = _schema(header), len(header.cells), extent(header.cells)
    records = _records(origin, text, header, padded_quotes)
    batches, rows, ragged = [], [], []
    while records_batch := list(islice(records, _BATCH_CELLS // width)):
        for line, cells in records_batch:
            rows.append(line)
            if len(cells) != width:
                if len(cells) < named or extent(cells) > width:
                    ragged.append(line)
                cells[:] = (cells + [""] * width)[:width]
        limits.check_shape(origin, len(rows), width)
        columns = zip(*(cells for _, cells in records_batch), strict=True)
        batches.append(pa.record_batch([pa.array(c, STRING) for c in columns], schema=schema))
    return pa.Table.from_batches(batches, schema), np.array(rows, dtype=np.int64), ragged


def _records(
    origin: str, text: Iterable[str], header: _Header, padded_quotes: bool
) -> Iterator[tuple[int, list[str]]]:
    """Each record with the line that it starts on."""
    consumed: list[str] = []

    def lines() -> Iterator[str]:
        for line in text:
            consumed.append(line)
            yield line

    def parse(source: Iterable[str], strict: bool) -> Iterator[list[str]]:
        return csv.reader(
            source, delimiter=header.delimiter, skipinitialspace=padded_quotes, strict=strict
        )

    number = header.last_line + 1
    try:
        for cells in parse(lines(), strict=False):
            if len(consumed) > 1:
                next(parse(consumed, strict=True))
            yield number, cells
            number += len(consumed)
            consumed.clear()
    except csv.Error:
        too_long = f"has a cell over the limit of {limits.CELL_CHARACTERS:,} characters."
        raise refusal(origin, _OPEN_QUOTE if len(consumed) > 1 else too_long, number) from None
