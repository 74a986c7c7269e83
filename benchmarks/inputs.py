"""How long reading and validating CSV takes, beside pandas.read_csv, which checks nothing.

python -m benchmarks.inputs
"""

import tempfile
import time
from functools import partial
from pathlib import Path

import pandas as pd

from benchmarks.harness import Steps, timed
from knockon.portfolio.economy import generate
from knockon.portfolio.files import read_tables
from knockon.portfolio.files.manifest import MANIFEST
from knockon.portfolio.files.writing import write_tables

SIZES = (25_000, 250_000)
REPEATS = 2


def write_economy(firms: int, folder: Path) -> dict[str, float]:
    """Without its manifest, so that the reader has to infer all that it would for a user."""
    tables = generate(firms)
    write_tables(tables, folder)
    (folder / MANIFEST).unlink()
    megabytes = sum(path.stat().st_size for path in folder.iterdir()) / 1e6
    return {"megabytes": round(megabytes), **{name: len(rows) for name, rows in tables.frames()}}


def read_with_pandas(folder: Path) -> list[pd.DataFrame]:
    return [pd.read_csv(path, low_memory=False) for path in folder.iterdir()]


def measure() -> dict[str, object]:
    sizes = {}
    for firms in SIZES:
        with tempfile.TemporaryDirectory() as name:
            size = write_economy(firms, Path(name))
            for side, read in (("knockon", read_tables), ("pandas", read_with_pandas)) * REPEATS:
                seconds = timed(partial(read, Path(name)), time.process_time)[0]
                size[side] = min(round(seconds, 2), size.get(side, float("inf")))
        sizes[f"{firms} firms"] = size
    small, large = (size["knockon"] for size in sizes.values())
    return {**sizes, "growth": round(large / small, 1)}


if __name__ == "__main__":
    Steps("inputs").run("CPU seconds", measure)
