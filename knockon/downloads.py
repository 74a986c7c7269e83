"""The folder that keeps what Knockon fetches once: Neo4j, Java, Valkey and DGL."""

import os
import shutil
from collections.abc import Callable
from pathlib import Path

import platformdirs
from filelock import FileLock


def cache() -> Path:
    chosen = os.environ.get("KNOCKON_CACHE") or platformdirs.user_cache_dir("knockon")
    return Path(chosen).expanduser().resolve()


def cached(name: str, fetch: Callable[[Path], None]) -> Path:
    """A folder of the cache, filled by `fetch` unless an earlier call got to the end."""
    folder = cache() / name
    complete = folder / ".complete"
    if not complete.exists():
        folder.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(cache() / f"{name}.lock"):
            if not complete.exists():
                shutil.rmtree(folder, ignore_errors=True)
                fetch(folder)
                complete.touch()
    return folder
