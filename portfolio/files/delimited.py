"""CSV and TSV, gzipped or not, decoded to UTF-8 and read as text cells.

A file with one record of the same length on each line goes through Arrow's parser. Any other
goes through the `csv` module, which can tell the line that each record starts on.
"""

import codecs
import csv
import gzip
import io
import re
import zlib
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import chardet
import numpy as np
import pyarrow as pa
import pyarrow.csv

from knockon.portfolio.files import limits
from knockon.portfolio.files.cells import drop_empty
from knockon.portfolio.files.problems import Fault, InvalidInput, counted, quote, refusal
from knockon.portfolio.files.sheet import (
    HEADER_SEARCH_ROWS,
    NO_HEADER,
    STRING,
    Column,
    HeaderTest,
    Sheet,
    extent,
    find_header,
    ragged_message,
    titled,
)

DELIMITERS = "\t;|,"
_SAMPLE_BYTES = 4_000_000
_BATCH_CELLS = 500_000
_DECLARED_DELIMITER = re.compile(rb'"?sep=([\t -~])"?[,;\t]*[\r\n]', re.IGNORECASE)
_OPEN_QUOTE = 'opens a quote (") that is not closed properly. Close it, or remove it.'

ENCODINGS = (
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"),
    *("cp1252", "cp1250", "cp1251", "gb18030", "big5hkscs"),
)
_CHUNK_BYTES = 1 << 24
_FIX = (
    "Give the right --encoding, or save it as UTF-8. If it is a workbook or a packed file, "
    "correct the ending of its name."
)


class _Fit(NamedTuple):
    """How well a delimiter explains the first rows. Earlier fields count for more."""

    has_needed_headers: bool
    rows_as_wide_as_header: int
    width: int
    is_default: bool


@dataclass(frozen=True)
class _Header:
    delimiter: str
    cells: list[str]
    last_line: int
    titles: list[list[str]]


@dataclass(frozen=True)
class _Text:
    """A file's UTF-8. With `padded_quotes`, a space may come before a cell's opening quote."""

    origin: str
    data: bytes
    delimiter: str
    padded_quotes: bool

    def records(self, start: int, line: int) -> Iterator[tuple[int, list[str]]]:
        """Each record from byte `start`, which begins `line`, with the line that it starts on."""
        record: list[str] = []
        size = 0

        def lines() -> Iterator[str]:
            nonlocal size
            stream = io.BytesIO(self.data)
            stream.seek(start)
            text = io.TextIOWrapper(stream, "utf-8", newline="")
            while part := text.readline(limits.ROW_CHARACTERS + 1):
                if (size := size + len(part)) > limits.ROW_CHARACTERS:
                    message = f"is over the limit of {limits.ROW_CHARACTERS:,} characters."
                    raise refusal(self.origin, message, line)
                record.append(part)
                yield part
            if record:
                raise refusal(self.origin, _OPEN_QUOTE, line)

        try:
            for cells in self._parse(lines(), strict=False):
                if len(record) > 1:  # A stray quote that a later row closes would swallow rows.
                    next(self._parse(record, strict=True))
                yield line, cells
                line, size = line + len(record), 0
                record.clear()
        except csv.Error:
            too_long = f"has a cell over the limit of {limits.CELL_CHARACTERS:,} characters."
            raise refusal(self.origin, _OPEN_QUOTE if len(record) > 1 else too_long, line) from None

    def _parse(self, lines: Iterable[str], strict: bool) -> Iterator[list[str]]:
        return csv.reader(
            lines, delimiter=self.delimiter, skipinitialspace=self.padded_quotes, strict=strict
        )


def read_delimited(
    path: Path, is_header: HeaderTest, encoding: str | None, verbatim: bool
) -> Sheet:
    data, codec = read_utf8(path, encoding)
    top = data[:_SAMPLE_BYTES].splitlines(keepends=True)
    header = _choose_header(path.name, top, is_header)
    padded_quotes = not verbatim and f'{header.delimiter} "'.encode() in data[:_SAMPLE_BYTES]
    text = _Text(path.name, data, header.delimiter, padded_quotes)

    head = b"".join(top[: header.last_line])
    line_end = b"\r" if head.endswith(b"\r") else b"\n"
    lines = data.count(line_end, len(head)) + (data != head and not data.endswith(line_end))
    limits.check_shape(path.name, lines, len(header.cells))
    _check_quotes(replace(text, data=head), start=0, line=1)

    body = pa.py_buffer(data).slice(len(head))
    # Arrow would fill each blank line with cells, so it gets no file that is mostly such lines.
    may_be_regular = not padded_quotes and len(body) + 1 >= lines * len(header.cells)
    table = _parse_regular(body, header) if may_be_regular else None
    if table is not None and table.num_rows == lines:
        last_start = max(len(head), data.rfind(line_end, 0, -1) + 1)
        _check_quotes(text, last_start, header.last_line + lines)
        columns = list(map(Column, header.cells, table.columns))
        sheet = Sheet(path.name, columns, np.arange(lines) + header.last_line + 1)
    else:
        sheet = _parse_irregular(text, len(head), header)
    sheet = titled(sheet, header.titles)
    notes = [*([] if encoding else guess_notes(data, codec)), *sheet.notes]
    return replace(sheet, notes=notes, encoding=codec, delimiter=header.delimiter)


def _check_quotes(text: _Text, start: int, line: int) -> None:
    """The parsers of the header and of regular rows let the end of the file close a quote."""
    for _ in text.records(start, line):
        pass


def _choose_header(origin: str, lines: list[bytes], is_header: HeaderTest) -> _Header:
    declared = _DECLARED_DELIMITER.match(lines[0]) if lines else None
    skipped = 1 if declared else 0
    headers: dict[_Fit, _Header] = {}
    for delimiter in declared[1].decode() if declared else DELIMITERS:
        text = (line.decode(errors="ignore") for line in lines[skipped:])
        reader = csv.reader(text, delimiter=delimiter, skipinitialspace=True)
        rows, ends = [], []
        with suppress(csv.Error):  # A cell too long: a wrong delimiter, or reported by row later.
            for cells in islice(reader, HEADER_SEARCH_ROWS):
                rows.append(cells)
                ends.append(reader.line_num + skipped)
        searched = [cells[: limits.COLUMNS + 1] for cells in rows]
        if (at := find_header(searched, is_header)) is not None:
            width = extent(rows[at])
            fitting = sum(extent(cells) <= width <= len(cells) for cells in rows[at:])
            fit = _Fit(
                has_needed_headers=is_header(searched[at]),
                rows_as_wide_as_header=fitting if width > 1 else 0,
                width=width,
                is_default=delimiter == "," and width == 1,
            )
            headers.setdefault(fit, _Header(delimiter, rows[at], ends[at], rows[:at]))
    if not headers:
        raise refusal(origin, NO_HEADER)
    return headers[max(headers)]


def _schema(width: int) -> pa.Schema:
    return pa.schema([(str(i), STRING) for i in range(width)])


def _parse_regular(body: pa.Buffer, header: _Header) -> pa.Table | None:
    schema = _schema(len(header.cells))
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


def _parse_irregular(text: _Text, start: int, header: _Header) -> Sheet:
    """Blank lines take no room, and short rows are filled up only while they are few."""
    width = extent(header.cells)
    rows: list[int] = []
    ragged: list[int] = []
    blank = 0

    def fitted() -> Iterator[list[str]]:
        nonlocal blank
        for line, cells in text.records(start, header.last_line + 1):
            if len(cells) != width:
                if not extent(cells):
                    blank += 1
                    continue
                if len(cells) < width or extent(cells) > width:
                    ragged.append(line)
                cells = cells[:width] + [""] * (width - len(cells))
            rows.append(line)
            yield cells

    records, schema, batches = fitted(), _schema(width), []
    while batch := list(islice(records, _BATCH_CELLS // width)):
        limits.check_shape(text.origin, len(rows), width)
        if len(ragged) > limits.RAGGED_ROWS:
            message = f"{ragged_message(width, text.delimiter)} Reading stopped at row {rows[-1]}."
            raise InvalidInput([Fault(text.origin, message, rows=np.array(ragged))])
        arrays = [drop_empty(pa.array(cells, STRING)) for cells in zip(*batch, strict=True)]
        batches.append(pa.record_batch(arrays, schema=schema))
    columns = list(map(Column, header.cells, pa.Table.from_batches(batches, schema).columns))
    notes = [f"Skipped {counted(blank, 'blank line')}."] if blank else []
    return Sheet(text.origin, columns, np.array(rows, dtype=np.int64), notes, ragged=ragged)


def read_utf8(path: Path, encoding: str | None) -> tuple[bytes, str]:
    """The text in UTF-8 without a byte-order mark, and the encoding that it was in."""
    data = _unzipped(path) if path.suffix.lower() == ".gz" else path.read_bytes()
    encoding = (
        encoding
        or chardet.detect(data, max_bytes=len(data) + 1, include_encodings=ENCODINGS)["encoding"]
    )
    if encoding is None:
        raise refusal(path.name, f"holds control characters, as binary files do. {_FIX}")
    encoding = codecs.lookup(encoding).name
    if encoding in ("ascii", "utf-8", "utf-8-sig") and _is_text(data, encoding):
        return data.removeprefix(codecs.BOM_UTF8), encoding
    try:
        return data.decode(encoding).removeprefix("\ufeff").encode(), encoding
    except UnicodeError as error:
        line = data.count(b"\n", 0, getattr(error, "start", 0)) + 1
        raise refusal(path.name, f"is not {encoding} text. {_FIX}", line) from None


def _is_text(data: bytes, encoding: str) -> bool:
    """Decoded whole, a file would take up to four times its size again."""
    chunks = (data[start : start + _CHUNK_BYTES] for start in range(0, len(data), _CHUNK_BYTES))
    try:
        deque(codecs.iterdecode(chunks, encoding), maxlen=0)
    except UnicodeError:
        return False
    return True


def guess_notes(utf8: bytes, encoding: str) -> list[str]:
    """No file states its code page, so the user gets a word by which to judge the guess."""
    if encoding.startswith(("ascii", "utf")):
        return []
    at = int(np.argmax(np.frombuffer(utf8, np.uint8) > 127))
    sample = " ".join(utf8[max(0, at - 10) : at + 30].decode(errors="ignore").split())
    return [f"Read as {encoding}. If {quote(sample)} looks wrong, give --encoding."]


def _unzipped(path: Path) -> bytes:
    unpacked = io.BytesIO()
    try:
        with path.open("rb") as packed, gzip.open(packed) as file:
            while chunk := file.read(_CHUNK_BYTES):
                unpacked.write(chunk)
                limits.check_unpacked(path.name, packed.tell(), unpacked.tell())
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise refusal(path.name, f"is not a whole gzip file ({error}). Save it again.") from None
    return unpacked.getvalue()
