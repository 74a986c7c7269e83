"""Room on a disk, and getting files onto it for good."""

import os
import shutil
from pathlib import Path

import platformdirs

from knockon.portfolio.errors import Unavailable

MEGABYTE = 2**20
RESERVE = 64 * MEGABYTE
"""What a write leaves free, so that Neo4j can finish its transaction and undo the others."""
LEAST = 16 * MEGABYTE
"""What starting, undoing and deleting need. They may use the rest of the reserve."""


class NoRoom(Unavailable):
    """A disk is too full for a write."""


def home() -> Path:
    """The folder of the local services and, by default, of the models and the cache."""
    chosen = os.environ.get("KNOCKON_HOME") or platformdirs.user_data_dir("knockon")
    return Path(chosen).expanduser().resolve()


def require_room(path: Path, size: int) -> None:
    """`path` need not exist yet."""
    folder = next(each for each in (path, *path.parents) if each.exists())
    free = shutil.disk_usage(folder).free
    if free < size:
        raise NoRoom(
            f"The disk that holds {folder} is too full: {free // MEGABYTE:,} MB are free, and "
            f"{-(-size // MEGABYTE):,} MB are needed. Free some space. Nothing stored is lost."
        )


def sync(*paths: Path) -> None:
    """Make files, or the names in folders, outlast a power cut."""
    for path in paths:
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
