"""A fingerprint of Knockon's source, so that one version never uses what another has derived."""

import os
from pathlib import Path

import xxhash


def _fingerprint(package: Path) -> str:
    checksum = xxhash.xxh3_128()
    for folder, _, names in sorted(os.walk(package, followlinks=True)):
        for name in sorted(names):
            if name.endswith(".py"):
                checksum.update(Path(folder, name).read_bytes())
    return checksum.hexdigest()


CODE = _fingerprint(Path(__file__).parents[2])
"""Taken on import: a worker that runs on during an upgrade still has the old code."""
