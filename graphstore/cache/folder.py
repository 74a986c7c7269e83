"""The cache's folder: `DATABASE/OWNER/KEY.arrows`, within a size, least recently used out first.

Nothing here fails for want of room or rights, or because a file has gone: the caller then
works without the cache.
"""

import hashlib
import logging
import math
import os
import shutil
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import BinaryIO, Self

import pandas as pd
from filelock import FileLock

from knockon.graphstore import disk, portfolios
from knockon.graphstore.cache import files
from knockon.graphstore.cache.files import Arrays
from knockon.graphstore.connection import Store
from knockon.portfolio.errors import InputError

DEFAULT_GIGABYTES = 10
LEFT_FREE = 16 * disk.RESERVE
"""Neo4j may be on the same disk, and needs the room more."""
MOST_MAPPED = 128
"""The files that a process remembers having checked. Each holds a file descriptor."""

_NAME_LENGTH = 24
_NAME = "[0-9a-f]" * _NAME_LENGTH
"""Only files with such names are ever deleted, whichever folder the user has named."""

logger = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Entry:
    """A process gets the same entry for as long as its file is unchanged."""

    arrays: Arrays
    is_mapped: bool = True

    def frame(self) -> pd.DataFrame:
        """Since the entry holds the columns too, pandas copies one before it changes it."""
        return self._frame.copy(deep=False)

    @cached_property
    def _frame(self) -> pd.DataFrame:
        return pd.DataFrame(dict(self.arrays), copy=False)


@dataclass(frozen=True)
class Cache:
    """One portfolio's part of the cache. `limit` is in bytes, for all of `root`."""

    root: Path
    limit: int
    database: str
    owner: str

    @classmethod
    def of(cls, store: Store, owner: str) -> Self:
        return cls(root(), limit(), _database_id(store), owner)

    @property
    def folder(self) -> Path:
        return self.root / _hashed(self.database) / _hashed(self.owner)

    def load(self, key: str) -> Entry | None:
        if not self.limit:
            return None
        path = self._path(key)
        try:
            return _mapped.get(path, f"{self.owner} {key}")
        except files.Damaged as damage:
            logger.warning("%s is dropped from the cache: %s", path, damage)
            _remove(path)
        except OSError:
            pass
        return None

    def save(self, key: str, arrays: Arrays) -> None:
        if not self.limit:
            return
        batch = files.packed(arrays)
        if (size := batch.get_total_buffer_size()) > self.limit:
            return
        path = self._path(key)
        try:
            self._make_folder()
            if not trim(self.root, self.limit, size):
                raise OSError("its disk is too full")
            with _draft(path) as file:
                files.write(file, f"{self.owner} {key}", batch)
        except OSError as error:
            logger.info("Nothing is added to the cache in %s: %s", self.root, error)

    def get(self, key: str, build: Callable[[], Arrays], patience: float) -> Entry:
        """Load, or else build and save. If another is building it, wait so many seconds first."""
        if entry := self.load(key):
            return entry
        with self._turn(key, patience):
            if entry := self.load(key):
                return entry
            arrays = build()
            self.save(key, arrays)
        return self.load(key) or Entry(arrays, is_mapped=False)

    def holds(self, key: str, entry: Entry) -> bool:
        """Whether an entry from `get` is still good. One that found no room cannot be harmed."""
        return bool(self.limit) and (not entry.is_mapped or self.load(key) is entry)

    def clear(self) -> None:
        _clear(self.folder)

    def _path(self, key: str) -> Path:
        return self.folder / f"{_hashed(key)}.arrows"

    def _make_folder(self) -> None:
        for folder in (self.root, self.folder.parent, self.folder):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)

    @contextmanager
    def _turn(self, key: str, patience: float) -> Iterator[None]:
        """This only spares work, so whoever does not get the lock goes on without it."""
        path = self._path(key).with_suffix(".lock")
        with ExitStack() as held:
            if self.limit:
                with suppress(OSError):
                    self._make_folder()
                    held.enter_context(FileLock(path, timeout=patience, mode=0o600))
                    held.callback(_remove, path)
            yield


def root() -> Path:
    chosen = Path(os.environ.get("KNOCKON_DATA_CACHE") or disk.home() / "cache").expanduser()
    if not chosen.is_absolute():
        raise InputError(
            f"KNOCKON_DATA_CACHE is the relative path {str(chosen)!r}, which differs from one "
            f"working directory to the next. Give it in full, such as {chosen.resolve()}."
        )
    return chosen


def limit() -> int:
    text = os.environ.get("KNOCKON_DATA_CACHE_GB") or str(DEFAULT_GIGABYTES)
    with suppress(ValueError):
        if 0 <= float(text) < math.inf:
            return int(float(text) * 1e9)
    raise InputError(f"KNOCKON_DATA_CACHE_GB is a number, or 0 for no cache, not {text!r}.")


def trim(root: Path, limit: int, coming: int = 0) -> bool:
    """Delete the files used longest ago until `coming` more bytes fit. False if they cannot."""
    found = []
    for path in root.glob(f"{_NAME}/{_NAME}/{_NAME}*.arrows"):
        with suppress(OSError):
            found.append((path, path.stat()))
    used = sum(stat.st_size for _, stat in found)
    room = min(limit, used + shutil.disk_usage(root).free - LEFT_FREE)
    fits = coming <= room
    for path, stat in sorted(found, key=lambda each: each[1].st_atime_ns):
        if used + coming * fits <= room:
            break
        _remove(path)
        used -= stat.st_size
    return fits


def tidy(store: Store) -> None:
    """Clear out the portfolios that this Neo4j no longer has, and keep to the size."""
    with suppress(OSError):
        # Listed before the heads are read, so that a portfolio made meanwhile is not among them.
        folders = list((root() / _hashed(_database_id(store))).glob(_NAME))
        kept = {_hashed(head.owner) for head in portfolios.heads(store) if head.revision}
        for folder in folders:
            if folder.name not in kept:
                _clear(folder)
        trim(root(), limit())


def _database_id(store: Store) -> str:
    return store.run("CALL db.info() YIELD id")[0][0]


def _hashed(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:_NAME_LENGTH]


def _remove(path: Path) -> None:
    with suppress(OSError):
        path.unlink()


def _clear(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    _mapped.release_deleted()


@contextmanager
def _draft(path: Path) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` once it is whole. Only its owner can read it."""
    descriptor, name = tempfile.mkstemp(".arrows", f"{path.stem}-draft-", path.parent)
    try:
        with os.fdopen(descriptor, "w+b") as file:
            yield file
            os.fchmod(descriptor, 0o400)
        Path(name).replace(path)
    finally:
        _remove(Path(name))


class _Mapped:
    """The files that this process has checked. It checks one again once that has been changed."""

    def __init__(self) -> None:
        self._entries: dict[Path, tuple[tuple[int, ...], Entry]] = {}
        self._lock = threading.RLock()

    def get(self, path: Path, key: str) -> Entry:
        with self._lock:
            checked, entry = self._entries.pop(path, (None, None))
            with path.open("rb") as file:
                stat = os.fstat(file.fileno())
                if stat.st_uid != os.getuid():
                    raise files.Damaged("it is another user's")
                state = (stat.st_ino, stat.st_size, stat.st_mtime_ns)
                if entry is None or state != checked:
                    self.release_deleted()
                    entry = Entry(files.read(file, key))
                with suppress(OSError):
                    os.utime(file.fileno(), ns=(time.time_ns(), stat.st_mtime_ns))
            self._entries[path] = state, entry
            if len(self._entries) > MOST_MAPPED:
                del self._entries[next(iter(self._entries))]
            return entry

    def release_deleted(self) -> None:
        """A deleted file keeps its room on the disk for as long as it is mapped."""
        with self._lock:
            self._entries = {path: kept for path, kept in self._entries.items() if path.exists()}


_mapped = _Mapped()
