"""From a text file, gzipped or not, to UTF-8."""

import codecs
import gzip
import io
import zlib
from pathlib import Path

import chardet
import numpy as np

from knockon.portfolio.files import limits
from knockon.portfolio.files.problems import quote, refusal

ENCODINGS = (
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"),
    *("cp1252", "cp1250", "cp1251", "gb18030", "big5hkscs"),
)
_CHUNK_BYTES = 1 << 24
_FIX = (
    "Give the right --encoding, or save it as UTF-8. If it is a workbook or a packed file, "
    "correct the ending of its name."
)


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
    try:
        return data.decode(encoding).removeprefix("\ufeff").encode(), encoding
    except UnicodeError as error:
        line = data.count(b"\n", 0, getattr(error, "start", 0)) + 1
        raise refusal(path.name, f"is not {encoding} text. {_FIX}", line) from None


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
