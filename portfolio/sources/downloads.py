"""A register's downloaded files: plain, gzipped, or the members of a zip."""

import gzip
import os
import zipfile
import zlib
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO

from knockon.portfolio.files import limits
from knockon.portfolio.files.problems import refusal

UNPACKED_BYTES = 50_000_000_000
FILES = 100_000

_ENDINGS = (".json", ".json.gz", ".csv", ".csv.gz")
_AGAIN = "Download it again."
_DAMAGE = (OSError, EOFError, zlib.error, zipfile.BadZipFile, NotImplementedError, ValueError)


@dataclass(frozen=True)
class Download:
    """One JSON or CSV file. `packed` is the room that it takes as it is stored."""

    origin: str
    packed: int
    opener: Callable[[], IO[bytes] | gzip.GzipFile]

    @property
    def is_json(self) -> bool:
        return self.origin.lower().removesuffix(".gz").endswith(".json")

    def blocks(self, size: int) -> Generator[bytes, None, None]:
        """Its unpacked content, without a byte order mark."""
        total = 0
        with _intact(self.origin), self.opener() as file:
            while block := file.read(size):
                is_first, total = not total, total + len(block)
                _check_unpacked(self.origin, self.packed, total)
                yield block.removeprefix(b"\xef\xbb\xbf") if is_first else block


@contextmanager
def opened(paths: Iterable[str | os.PathLike[str]]) -> Iterator[list[Download]]:
    """All that these files, folders and zips hold."""
    with ExitStack() as stack:
        downloads = []
        for path in paths:
            for file in _files(Path(path).expanduser()):
                with _intact(file.name):
                    downloads += _in_zip(file, stack) if _is(file.name, ".zip") else [_plain(file)]
                if len(downloads) > FILES:
                    raise refusal(file.name, f"brings the files to over the limit of {FILES:,}.")
        yield downloads


def _files(path: Path) -> list[Path]:
    if not path.exists():
        raise refusal(str(path), "There is no such file or folder.")
    with _intact(path.name):
        inside = sorted(path.iterdir()) if path.is_dir() else [path]
    files = [file for file in inside if file.is_file() and _is(file.name, ".zip", *_ENDINGS)]
    if not files:
        raise refusal(
            path.name,
            "is no register's download. Give the SEC's companyfacts as JSON, or GLEIF's golden "
            "copy as CSV; either may be in a gzip, a zip or a folder.",
        )
    return files


def _is(name: str, *endings: str) -> bool:
    return name.lower().endswith(endings) and not name.startswith(".")


def _plain(path: Path) -> Download:
    def opener() -> IO[bytes] | gzip.GzipFile:
        return gzip.GzipFile(path) if _is(path.name, ".gz") else path.open("rb")

    return Download(path.name, path.stat().st_size, opener)


def _in_zip(path: Path, stack: ExitStack) -> list[Download]:
    archive = stack.enter_context(zipfile.ZipFile(path))
    members = [
        member
        for member in archive.infolist()
        if _is(PurePosixPath(member.filename).name, ".json", ".csv")
    ]
    if not members:
        raise refusal(path.name, "holds no JSON or CSV file.")
    _check_unpacked(path.name, path.stat().st_size, sum(member.file_size for member in members))
    # Other methods unpack a block without a bound on its size.
    usual = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
    if any(member.flag_bits & 1 or member.compress_type not in usual for member in members):
        raise refusal(path.name, "is encrypted, or packed in an unusual way. Unpack it first.")
    return [
        Download(f"{path.name}/{each.filename}", each.compress_size, partial(archive.open, each))
        for each in members
    ]


def _check_unpacked(origin: str, packed: int, unpacked: int) -> None:
    if unpacked > UNPACKED_BYTES:
        raise refusal(origin, f"holds over {UNPACKED_BYTES:,} bytes, which is the limit.")
    if unpacked > max(limits.PACKING_ALLOWANCE_BYTES, limits.PACKING_RATIO * packed):
        raise refusal(
            origin,
            f"unpacks to over {limits.PACKING_RATIO} times its size, which is the limit. "
            "If it is sound, unpack it first.",
        )


@contextmanager
def _intact(origin: str) -> Iterator[None]:
    try:
        yield
    except PermissionError as error:
        raise refusal(origin, f"cannot be opened: {error.strerror}.") from None
    except _DAMAGE as error:
        raise refusal(origin, f"is damaged or cut short ({error}). {_AGAIN}") from None
