"""A saved model's files: their names, the folder that holds them, and whether they are whole."""

import hashlib
import json
from collections.abc import Mapping
from typing import Protocol

import pandas as pd

from knockon.portfolio.errors import KnockonError

MANIFEST, SEAL = "manifest.json", "manifest.sha256"
FEATURES, REASONS = "features", "reasons"
FOLDS = "folds"
"""Which model of a bag scores each firm that it has learned from."""
REPORT = "report.html"
SCORES = "scores"
"""Each row's `id`, `date`, `moment`, `label`, `split` and `pd` at training."""


class ModelFolder(Protocol):
    def has(self, name: str) -> bool: ...

    def read(self, name: str) -> bytes: ...


class MemoryFolder(dict[str, bytes]):
    def has(self, name: str) -> bool:
        return name in self

    def read(self, name: str) -> bytes:
        return self[name]


def inside(part: str, files: Mapping[str, bytes]) -> dict[str, bytes]:
    return {f"{part}/{name}": content for name, content in files.items()}


def checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def as_parquet(frame: pd.DataFrame) -> bytes:
    return frame.to_parquet(index=False, write_page_checksum=True)


def damaged(name: str) -> KnockonError:
    return KnockonError(
        f"The file {name} in the model store is damaged. Restore a backup, or train again."
    )


def flaw(files: Mapping[str, bytes]) -> str | None:
    """The first thing that is wrong with the files of a model's folder."""
    if MANIFEST not in files:
        return f"{MANIFEST} is missing" if files else "it has no files"
    found = {name: checksum(content) for name, content in files.items()}
    if SEAL in files and files[SEAL] != found[MANIFEST].encode():
        return f"{MANIFEST} or {SEAL} is damaged"
    try:
        wanted = json.loads(files[MANIFEST]).get("checksums", {})
    except ValueError:
        return f"{MANIFEST} is damaged"
    for name, expected in wanted.items():
        if found.get(name) != expected:
            return f"{name} is {'damaged' if name in found else 'missing'}"
    return None
